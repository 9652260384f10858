#include "scan/printers/summary.h"

#include <arrow/array/builder_binary.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <fmt/ranges.h>
#include <sys/resource.h>

#include <algorithm>
#include <set>

#include "common/base/json.h"
#include "common/base/process.h"

namespace flyball::scan {
namespace {

struct Inputs {
  std::set<std::string> formats;
  std::int64_t bytes = 0;
  std::int64_t row_groups = 0;
  std::int64_t skipped = 0;

  explicit Inputs(const Plan& plan) {
    for (const FileSummary& summary : plan.summaries) {
      formats.insert(summary.format);
      bytes += summary.file_bytes;
      row_groups += std::string_view(summary.format) == "parquet" ? *summary.units : 0;
      skipped += summary.skipped_units;
    }
  }
};

std::string line(std::string_view label, std::string_view text) {
  return fmt::format("{:<12}{}\n", label, text);
}

std::string size_text(std::int64_t bytes) { return format_bytes(static_cast<double>(bytes)); }

std::string sentence(const std::string& text) { return text.ends_with('.') ? text : text + "."; }

const char* decoder_place(const Plan& plan, const RunStats& stats) {
  if (stats.engine != Engine::kGpu) return "CPU";
  const bool host_decompresses = std::ranges::any_of(plan.summaries, [](const FileSummary& summary) {
    return summary.sent_page_bytes < summary.page_bytes;
  });
  return host_decompresses ? "GPU once the CPU has decompressed the pages" : "GPU";
}

std::string choices_text(const Plan& plan, const RunStats& stats) {
  const std::string engine = stats.engine == Engine::kGpu ? fmt::format("gpu ({})", stats.gpu) : "cpu";
  std::string text = line("engine", sentence(fmt::format("{}, because {}", engine, stats.engine_reason)));
  if (stats.engine == Engine::kGpu)
    text += line("kernel", stats.kernel_cached ? "from the cache" : "compiled by NVRTC");
  for (const auto& [route, files] : stats.routes) {
    const std::string which = stats.routes.size() > 1 ? fmt::format("{} file(s): ", files) : "";
    text += line(
        "path", sentence(fmt::format("{}{}, because {}", which, path_of(route, stats.engine), route.reason)));
  }
  if (plan.skipped_files > 0) {
    text += line("files", fmt::format("{} of {} skipped by their partitions", plan.skipped_files,
                                      plan.skipped_files + plan.files.size()));
  }
  if (const Inputs inputs(plan); inputs.row_groups > 0) {
    text += line("row groups",
                 fmt::format("{} of {} skipped by their statistics", inputs.skipped, inputs.row_groups));
  }
  return text;
}

Json choices_json(const Plan& plan, const RunStats& stats) {
  const Inputs inputs(plan);
  const bool gpu = stats.engine == Engine::kGpu;
  Json paths = Json::array();
  for (const auto& [route, files] : stats.routes) {
    paths.push_back({{"io", kIoNames[static_cast<int>(route.io)]},
                     {"dma", route.dma},
                     {"reason", route.reason},
                     {"files", files}});
  }
  return {{"engine", kEngineNames[static_cast<int>(stats.engine)]},
          {"engine_reason", stats.engine_reason},
          {"gpu", gpu ? Json(stats.gpu) : Json()},
          {"kernel_cached", gpu ? Json(stats.kernel_cached) : Json()},
          {"threads", plan.query.threads},
          {"paths", paths},
          {"files", plan.summaries.size()},
          {"files_skipped", plan.skipped_files},
          {"file_bytes", inputs.bytes},
          {"row_groups", inputs.row_groups},
          {"row_groups_skipped", inputs.skipped}};
}

}  // namespace

std::string path_of(const Route& route, Engine engine) {
  if (route.io == Io::kCuFile)
    return route.dma ? "cuFile, by DMA from the disk to the GPU" : "cuFile, without DMA";
  return fmt::format("{} to {}", route.io == Io::kDirect ? "O_DIRECT reads" : "the page cache",
                     engine == Engine::kGpu ? "pinned buffers" : "host memory");
}

std::string explanation(const Plan& plan, const RunStats& stats, bool json) {
  std::vector<std::string> read;
  read.reserve(plan.read_spec.columns.size());
  for (const int column : plan.read_spec.columns) read.push_back(plan.input.schema->field(column)->name());
  std::vector<std::string> by_arrow;
  for (const int column : plan.read_spec.facts->decoded_by_arrow)
    by_arrow.push_back(plan.input.schema->field(column)->name());
  if (json) {
    Json all = choices_json(plan, stats);
    all["columns_read"] = read;
    all["columns_decoded_by_arrow"] = by_arrow;
    Json& output = all["output"] = Json::array();
    for (const auto& field : plan.output->fields())
      output.push_back({{"name", field->name()}, {"type", field->type()->ToString()}});
    return json_line(all);
  }
  const Inputs inputs(plan);
  std::string text =
      line("input", fmt::format("{} file(s), {}{}{}", plan.summaries.size(), size_text(inputs.bytes),
                                inputs.formats.empty() ? "" : ", ", fmt::join(inputs.formats, " and ")));
  text += line("reads",
               printable(fmt::format("{} of {} columns{}{}", read.size(), plan.table->schema()->num_fields(),
                                     read.empty() ? "" : ": ", fmt::join(read, ", "))));
  if (inputs.row_groups > inputs.skipped && !read.empty()) {
    text += line("decoder", printable(fmt::format("flyball's, on the {}{}{}", decoder_place(plan, stats),
                                                  by_arrow.empty() ? "" : ", but Arrow's for ",
                                                  fmt::join(by_arrow, ", "))));
  }
  const char* label = "output";
  for (const auto& field : plan.output->fields()) {
    text += line(std::exchange(label, ""),
                 printable(fmt::format("{}: {}", field->name(), field->type()->ToString())));
  }
  return text + choices_text(plan, stats);
}

Result<BatchPtr> column_list(const arrow::Schema& schema) {
  arrow::StringBuilder names;
  arrow::StringBuilder types;
  for (const auto& field : schema.fields()) {
    FLY_TRY(check(names.Append(field->name())));
    FLY_TRY(check(types.Append(field->type()->ToString())));
  }
  arrow::ArrayVector columns(2);
  FLY_TRY(check(names.Finish(&columns[0])));
  FLY_TRY(check(types.Finish(&columns[1])));
  return arrow::RecordBatch::Make(arrow::schema({{"name", arrow::utf8()}, {"type", arrow::utf8()}}),
                                  schema.num_fields(), columns);
}

std::string new_warnings_json(const Plan& plan) { return json_line(plan.warnings.take_new()); }

std::string statistics(const Plan& plan, const RunStats& stats, bool json) {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  const double cpu = static_cast<double>(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
                     static_cast<double>(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1e-6;
  const double rate = static_cast<double>(stats.bytes_scanned) / std::max(stats.scan_time.count(), 1e-9);
  // That the test read went by DMA does not show that the later reads did.
  RunStats shown = stats;
  for (auto& [route, files] : shown.routes) {
    if (!route.dma || stats.dma || stats.cufile_bytes == 0) continue;
    route = {route.io, "cuFile's counters show that it fell back to ordinary reads after the test read"};
  }
  if (json) {
    Json all = choices_json(plan, shown);
    all.update(
        {{"dma", stats.dma},
         {"rows_scanned", stats.rows_scanned},
         {"rows_matched", stats.rows_matched},
         {"rows_skipped",
          {{"bloom_filter", stats.rows_skipped_by_bloom}, {"page_index", stats.rows_skipped_by_index}}},
         {"bytes_scanned", stats.bytes_scanned},
         {"bytes_read",
          {{"cache", stats.cache_bytes}, {"direct", stats.direct_bytes}, {"cufile", stats.cufile_bytes}}},
         {"start_seconds", stats.start_time.count()},
         {"scan_seconds", stats.scan_time.count()},
         {"bytes_per_second", rate},
         {"cpu_seconds", cpu},
         {"peak_memory_bytes", peak_memory()}});
    return json_line(all);
  }
  std::string text = choices_text(plan, shown);
  if (stats.rows_skipped_by_bloom + stats.rows_skipped_by_index > 0) {
    text += line("skipped", fmt::format("{} rows by Bloom filters, and {} by page indexes",
                                        stats.rows_skipped_by_bloom, stats.rows_skipped_by_index));
  }
  return text + line("rows", fmt::format("{} of {} matched", stats.rows_matched, stats.rows_scanned)) +
         line("read", fmt::format("{} through the page cache, {} by O_DIRECT, {} by cuFile",
                                  size_text(stats.cache_bytes), size_text(stats.direct_bytes),
                                  size_text(stats.cufile_bytes))) +
         line("time", fmt::format("{} to start, then {} in {}: {}/s", format_duration(stats.start_time),
                                  size_text(stats.bytes_scanned), format_duration(stats.scan_time),
                                  format_bytes(rate))) +
         line("process", fmt::format("{} of CPU, {} of memory at most", format_duration(Seconds{cpu}),
                                     size_text(peak_memory())));
}

}  // namespace flyball::scan
