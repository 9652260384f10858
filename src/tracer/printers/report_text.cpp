#include <algorithm>
#include <cmath>

#include "common/base/text.h"
#include "common/printers/table.h"
#include "tracer/analysis/statistics.h"
#include "tracer/printers/prose.h"
#include "tracer/printers/report_printers.h"

namespace flyball::tracer {
namespace {

// To fit one screen. JSON and HTML have everything.
constexpr std::size_t kMostKernels = 3;
constexpr std::size_t kMostDevicesShown = 8;

std::string headline(const Report& report, std::size_t width) {
  std::string text =
      fmt::format("{} of wall time, from {}.", format_nanos(report.run.wall), name_of(report.source).label);
  if (const auto& loop = report.iteration) {
    const bool one = loop->spans.size() == 1;
    text += fmt::format(
        " {} iteration{} of {}{} ({}).", loop->spans.size(), one ? "" : "s", format_nanos(loop->mean.wall),
        one ? "" : " on average, median " + format_nanos(loop->median),
        loop->range.empty() ? "found in the GPU's work" : "marked " + shorten(printable(loop->range), 30));
  }
  return paragraph("", text, width);
}

std::string split_table(const Report& report, std::size_t width) {
  std::vector<std::pair<const char*, const Split*>> splits{{">run", &report.run}};
  if (report.iteration) splits.emplace_back(">iteration", &report.iteration->mean);
  std::vector<std::string> headings{"where it went"};
  for (const auto& [heading, split] : splits) {
    headings.insert(headings.end(), {heading, ">share"});
    if (split->energy) headings.emplace_back(">energy");
  }
  headings.emplace_back("");
  Table table(headings);
  for (std::size_t part = 0; part < kParts; ++part) {
    if (report.run.time[part] == 0) continue;
    std::vector<std::string> row{std::string(kPartNames[part].label)};
    for (const auto& [heading, split] : splits) {
      row.insert(row.end(), {format_nanos(split->time[part]), share_text(split->time[part], split->wall)});
      if (split->energy) row.push_back(format_energy((*split->energy)[part]));
    }
    const Split& shown = *splits.back().second;
    row.emplace_back(std::lround(16 * share_of(shown.time[part], shown.wall)), '#');
    table.add(row);
  }
  std::string text = table.text(width);
  if (report.run.hidden_host.value_or(0) > 0) {
    text += paragraph(
        "",
        fmt::format("The host also worked for {}{} while the GPU was busy. The table leaves that out.",
                    format_nanos(*report.run.hidden_host),
                    report.iteration
                        ? fmt::format(" ({} an iteration)", format_nanos(*report.iteration->mean.hidden_host))
                        : ""),
        width);
  }
  if (const Overlap& overlap = report.overlap; overlap.both > 0) {
    text += paragraph("",
                      fmt::format("Copies overlap kernels for {}: {} of kernel time, {} of copy time.",
                                  format_nanos(overlap.both), share_text(overlap.both, overlap.kernels),
                                  share_text(overlap.both, overlap.copies)),
                      width);
  }
  return text;
}

/// Adds a line that counts the rows which are not shown.
std::string first_rows(const Table& table, std::size_t of, std::size_t width) {
  return table.text(width) +
         (of > kMostDevicesShown ? fmt::format("and {} more: see --json\n", of - kMostDevicesShown) : "");
}

std::string device_table(const Report& report, std::size_t width) {
  const auto any = [&](auto test) { return std::ranges::any_of(report.devices, test); };
  const bool ranks = any([&](const DeviceReport& device) { return device.rank != report.devices[0].rank; });
  const bool unknown = any([](const DeviceReport& device) {
    return share_of(device.split.time[Part::kUnknown], device.split.wall) >= 0.0005;
  });
  std::vector<std::string> headings{"GPU",      "model",  ">ops",    ">span", ">busy",
                                    ">compute", ">comms", ">copies", ">idle"};
  if (ranks) headings.insert(headings.begin(), "rank");
  if (unknown) headings.emplace_back(">unknown");
  Table table(headings);
  for (const DeviceReport& device :
       std::span(report.devices).first(std::min(kMostDevicesShown, report.devices.size()))) {
    const auto& time = device.split.time;
    const Nanos wall = device.split.wall;
    const Nanos copies = time[Part::kToDevice] + time[Part::kToHost] + time[Part::kOnDevice];
    const Nanos idle =
        wall - time[Part::kCompute] - time[Part::kCommunication] - copies - time[Part::kUnknown];
    std::vector<std::string> row{std::to_string(device.id),
                                 shorten(printable(device.name), 24),
                                 std::to_string(device.ops),
                                 format_nanos(device.span),
                                 format_nanos(device.busy),
                                 share_text(time[Part::kCompute], wall),
                                 share_text(time[Part::kCommunication], wall),
                                 share_text(copies, wall),
                                 share_text(idle, wall)};
    if (ranks) row.insert(row.begin(), shorten(printable(device.rank), 16));
    if (unknown) row.push_back(share_text(time[Part::kUnknown], wall));
    table.add(row);
  }
  return first_rows(table, report.devices.size(), width);
}

/// The ranks that delay the others most come first.
std::string rank_table(const Report& report, std::size_t width) {
  std::vector<RankReport> ranks = report.ranks;
  std::ranges::stable_sort(ranks, std::greater(), &RankReport::delay);
  Table table({"in collectives", ">count", ">transfer", ">waiting", ">came last", ">delayed others"});
  for (const RankReport& rank : std::span(ranks).first(std::min(kMostDevicesShown, ranks.size()))) {
    table.add({shorten(printable(rank.label()), 24), std::to_string(rank.collectives),
               format_nanos(rank.transfer), format_nanos(rank.waiting), std::to_string(rank.came_last),
               format_nanos(rank.delay)});
  }
  return first_rows(table, ranks.size(), width);
}

std::string totals_table(const std::vector<KernelReport>& rows, std::string_view what, std::size_t width) {
  Table table({">time", ">calls", fmt::format("top {}, of {}", what, rows.size())});
  for (const KernelReport& row : std::span(rows).first(std::min(kMostKernels, rows.size())))
    table.add({format_nanos(row.total), std::to_string(row.calls), short_kernel_name(row.name)});
  return table.text(width);
}

/// The first line is given in full.
std::string source_lines(const std::vector<SourceLine>& lines, std::size_t width) {
  constexpr std::size_t kMostLinesShown = 3;
  std::string text;
  for (std::size_t i = 0; i < std::min(kMostLinesShown, lines.size()); ++i)
    text += paragraph(i == 0 ? "   Where: " : "          ", line_text(lines[i], i == 0), width);
  return text;
}

/// What no finding has placed in the source.
std::string other_host_time(const Report& report, std::size_t width) {
  std::string text;
  const Nanos focus = report.steady_loop ? report.steady_loop->length() : report.run.wall;
  if (!report.idle_lines.empty() && report.idle_lines[0].time >= focus / 50 &&
      std::ranges::all_of(report.findings, [](const Finding& finding) { return finding.lines.empty(); }))
    text += "While the GPU was idle:\n" + source_lines(report.idle_lines, width);
  if (report.start_up)
    text += paragraph("Start-up: ", start_up_text(*report.start_up), width) +
            source_lines(report.start_up->lines, width);
  return text;
}

std::string findings(const Report& report, std::size_t width) {
  std::string text;
  int rank = 0;
  for (const Finding& finding : report.findings) {
    text += fmt::format("{}. {}", ++rank, finding.id);
    if (finding.gain) {
      const bool of_loop = report.start_up && (finding.iteration_gain || finding.traced_gain);
      text += fmt::format(": a fix would save {} ({} of the {})", format_nanos(*finding.gain),
                          share_text(*finding.gain, of_loop ? report.steady_loop->length() : report.run.wall),
                          of_loop ? "loop" : "run");
    }
    if (finding.iteration_gain)
      text += fmt::format(", {} an iteration", format_nanos(*finding.iteration_gain));
    text += '\n' + paragraph("   ", finding.evidence, width) + source_lines(finding.lines, width) +
            paragraph("   Fix: ", finding.fix, width);
  }
  if (rank == 0)
    text += report.unchecked.empty()
                ? "No findings: no fix that flyball knows would save a tenth of the time.\n"
                : "No findings in what was recorded.\n";
  text += other_host_time(report, width);
  for (const Unchecked& unchecked : report.unchecked) {
    std::string ids;
    for (const std::string_view id : unchecked.ids) ids += fmt::format("{}{}", ids.empty() ? "" : ", ", id);
    text += paragraph("Not checked: ", fmt::format("{}. {}", ids, unchecked.remedy), width);
  }
  for (const std::string& note : report.notes) text += paragraph("Note: ", note, width);
  return text;
}

}  // namespace

std::string report_as_text(const Report& report, std::size_t width) {
  std::string text = headline(report, width) + '\n' + split_table(report, width);
  if (!report.devices.empty()) text += '\n' + device_table(report, width);
  if (!report.ranks.empty()) text += '\n' + rank_table(report, width);
  if (!report.kernels.empty()) text += '\n' + totals_table(report.kernels, "kernels", width);
  if (!report.calls.empty()) text += '\n' + totals_table(report.calls, "CUDA calls", width);
  return text + '\n' + findings(report, width);
}

}  // namespace flyball::tracer
