#include "tracer/cli/trace_input.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <filesystem>
#include <map>

#include "common/base/concurrent.h"
#include "common/base/cores.h"
#include "common/base/files.h"
#include "common/base/text.h"
#include "tracer/analysis/window.h"
#include "tracer/explain/explain.h"
#include "tracer/explain/job.h"
#include "tracer/formats/chrome_event.h"
#include "tracer/formats/load.h"

namespace flyball::tracer {
namespace {

constexpr std::size_t kMostReaders = 6;  // each holds a timeline
constexpr int kMostFolderDepth = 4;      // JAX writes into plugins/profile/DATE
constexpr std::size_t kMostFiles = 10'000;

Status cut_as_asked(Timeline& timeline, const TraceInput& input, const std::string& path) {
  if (!input.from && !input.to) return {};
  const Span wall = timeline.wall;
  const Nanos from = to_nanos(input.from.value_or(Seconds{}) + Seconds{0.5e-9});
  if (from >= wall.length()) {
    return fail(
        "{} lasts only {}, so nothing is left after --from {}. Times count from the start of the trace.",
        printable(path), format_nanos(wall.length()), format_nanos(from));
  }
  const Nanos to = input.to ? std::min(to_nanos(*input.to + Seconds{0.5e-9}), wall.length()) : wall.length();
  cut_to(timeline, {wall.start + from, wall.start + to});
  timeline.notes.push_back(fmt::format("This is the part from {} to {} of a trace of {}.", format_nanos(from),
                                       format_nanos(to), format_nanos(wall.length())));
  return {};
}

Result<Explained> explain_trace(const std::string& path, const TraceInput& input) {
  FLY_ASSIGN(Timeline timeline, load_timeline(path));
  FLY_TRY(cut_as_asked(timeline, input, path));
  std::optional<Loop> loop;
  if (input.range.empty()) {
    loop = find_loop(timeline);
  } else {
    Result<Loop> named = named_loop(timeline, input.range);
    if (!named) return fail("{}: {}", printable(path), named.error().message);
    loop = *std::move(named);
  }
  Report report = explain(timeline, std::move(loop));
  return Explained{std::move(report), std::move(timeline)};
}

/// Whether the folder also has what this file holds in a form that is quicker to read, or under a better
/// name.
bool is_second_copy(std::string_view name, const std::vector<std::string>& names) {
  const auto beside = [&](std::string_view ending, std::string_view other) {
    return name.ends_with(ending) &&
           std::ranges::binary_search(
               names, fmt::format("{}{}", name.substr(0, name.size() - ending.size()), other));
  };
  if (name == "perfetto_trace.json.gz")
    return std::ranges::any_of(names,
                               [](std::string_view other) { return other.ends_with(".trace.json.gz"); });
  return beside(".nsys-rep", ".sqlite") || beside(".json.gz", ".json");
}

Status gather_files(const std::string& folder, int depth, std::vector<std::string>& files) {
  FLY_ASSIGN(const std::vector<std::string> names, list_folder(folder));
  for (const std::string& name : names) {
    if (name.starts_with('.') || name.ends_with(".tmp") || is_second_copy(name, names)) continue;
    const std::string path = (std::filesystem::path(folder) / name).string();
    std::error_code ignored;
    if (std::filesystem::is_directory(path, ignored) && depth < kMostFolderDepth) {
      FLY_TRY(gather_files(path, depth + 1, files));
    } else if (std::filesystem::is_regular_file(path, ignored) &&
               std::filesystem::file_size(path, ignored) > 0) {
      files.push_back(path);
    }
    if (files.size() > kMostFiles)
      return fail("{} holds over {} files. Name a folder with only the job's traces.", printable(folder),
                  kMostFiles);
  }
  return {};
}

/// The number after "rank" in a file's path within the folder, or else that path up to its first ending.
std::string rank_in_name(std::string_view name) {
  const std::size_t word = lower_case(name).rfind("rank");
  if (word != std::string::npos && name.find_first_of("0123456789", word) <= word + 5)
    return std::to_string(number_in(name.substr(word)));
  return std::string(name.substr(0, name.find('.', name.rfind('/') + 1)));
}

struct FolderEntry {
  std::string path;
  std::optional<JobPart> part;
  std::optional<Error> error;

  std::string rank() const { return part->report.devices.empty() ? "" : part->report.devices[0].rank; }
};

void read_entries(std::vector<FolderEntry>& entries, const TraceInput& input) {
  std::atomic<std::size_t> next = 0;
  const auto read = [&] {
    for (std::size_t i = next++; i < entries.size(); i = next++) {
      FolderEntry& entry = entries[i];
      Result<Explained> explained = explain_trace(entry.path, input);
      if (explained) {
        const std::string within = std::filesystem::path(entry.path).lexically_relative(input.path).string();
        entry.part.emplace(explained->timeline, std::move(explained->report), rank_in_name(within));
      } else if (explained.error().fault != Fault::kUnsupported) {
        entry.error = explained.error();
        next = entries.size();
      }
    }
  };
  const std::size_t cores = usable_cores().value_or(kMostReaders);
  run_concurrently(std::vector<std::function<void()>>(std::min({cores, kMostReaders, entries.size()}), read));
}

/// Drops the traces that others stand for: those of a rank that was profiled again later, and a merge of
/// ranks that are there one by one. Returns how many.
std::size_t drop_repeats(std::vector<FolderEntry>& entries) {
  const auto is_merge = [](const FolderEntry& entry) {
    return std::filesystem::path(entry.path).filename().string().starts_with("merged");
  };
  const bool only_merges = std::ranges::all_of(entries, is_merge);
  std::map<std::string, Nanos> latest;
  for (const FolderEntry& entry : entries) {
    Nanos& start = latest.try_emplace(entry.rank(), entry.part->wall.start).first->second;
    start = std::max(start, entry.part->wall.start);
  }
  return std::erase_if(entries, [&](const FolderEntry& entry) {
    return (is_merge(entry) && !only_merges) ||
           (!entry.rank().empty() && entry.part->wall.end < latest[entry.rank()]);
  });
}

Result<Explained> explain_folder(const TraceInput& input, bool with_timeline) {
  std::vector<std::string> files;
  FLY_TRY(gather_files(input.path, 0, files));
  std::vector<FolderEntry> entries;
  entries.reserve(files.size());
  for (std::string& file : files) entries.push_back({std::move(file)});
  read_entries(entries, input);
  for (const FolderEntry& entry : entries) {
    if (entry.error) return *entry.error;
  }
  std::erase_if(entries, [](const FolderEntry& entry) { return !entry.part; });
  const std::size_t repeats = drop_repeats(entries);
  if (entries.empty()) {
    return fail("{} is a directory with no trace in it. Name a trace, or a folder with one for each rank.",
                printable(input.path));
  }
  std::ranges::stable_sort(entries, [](const FolderEntry& a, const FolderEntry& b) {
    return strverscmp(a.rank().c_str(), b.rank().c_str()) < 0;
  });
  std::vector<JobPart> parts;
  parts.reserve(entries.size());
  for (FolderEntry& entry : entries) parts.push_back(*std::move(entry.part));
  Job job = parts.size() == 1 ? Job{std::move(parts[0].report)} : join_job(std::move(parts));
  if (repeats > 0) {
    job.report.notes.push_back(fmt::format(
        "Left out {} of the traces, which are earlier ones of the same ranks, or merged from the rest.",
        repeats));
  }
  if (!with_timeline) return Explained{std::move(job.report)};
  FLY_ASSIGN(Explained pacing, explain_trace(entries[job.pacing].path, input));
  job.report.parts = std::move(pacing.report.parts);
  return Explained{std::move(job.report), std::move(pacing.timeline)};
}

}  // namespace

Result<Explained> explain_input(const TraceInput& input, bool with_timeline) {
  std::error_code ignored;
  return std::filesystem::is_directory(input.path, ignored) ? explain_folder(input, with_timeline)
                                                            : explain_trace(input.path, input);
}

}  // namespace flyball::tracer
