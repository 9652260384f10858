#include "scan/plan/plan.h"

#include <arrow/compute/initialize.h>

#include <algorithm>

#include "scan/plan/survey.h"
#include "scan/plan/tuning.h"

namespace flyball::scan {
namespace {

/// This depends on nothing but the files and the condition, so every worker of a job decides alike.
void number_units(Plan& plan) {
  constexpr std::int64_t kUnitsForBalance = 8;
  std::int64_t units = 0;
  bool counted = true;
  for (const FileSummary& summary : plan.summaries) {
    plan.first_units.push_back(units);
    units += summary.units.value_or(1);
    counted = counted && summary.units;
  }
  plan.read_spec.shards_whole_units = counted && units >= kUnitsForBalance * plan.query.shard.world;
  plan.read_spec.few_units = units < plan.query.threads;
}

Status check_query(const Query& query) {
  if (query.files.empty()) return fail(Fault::kUsage, "there is no file to scan. Name at least one.");
  if (query.shard.rank < 0 || query.shard.rank >= query.shard.world) {
    return fail(Fault::kUsage,
                "there is no shard {} of {}. Ranks go from 0 to one less than the world's size.",
                query.shard.rank, query.shard.world);
  }
  if (query.threads < 0 || query.threads > kMostThreads)
    return fail(Fault::kUsage, "give from 1 to {} threads.", kMostThreads);
  if (!query.select.empty() && !query.aggregates.empty()) {
    return fail(Fault::kUsage, "a scan gives either selected columns or aggregates. Leave one of them out.");
  }
  return {};
}

}  // namespace

bool Plan::is_pipe(std::size_t place) const {
  const std::lock_guard lock(pipes_mutex);
  return pipes.contains(files[place]);
}

Result<TableFile> Plan::open(std::size_t place) const {
  const std::string& path = table->files()[files[place]].path;
  std::shared_ptr<Reader> reader;
  if (is_pipe(place)) {
    const std::lock_guard lock(pipes_mutex);
    reader = std::move(pipes[files[place]]);
    if (!reader)
      return fail("{} is a pipe, and has been read already. Save it to a file first.", printable(path));
  } else {
    FLY_ASSIGN(reader, open_reader(path));
    if (query.shard.world > 1 && reader->file->size() != summaries[place].file_bytes) {
      return fail("{} has changed since its shards were planned. Start the scan again.",
                  reader->file->name());
    }
  }
  reader->first_unit = first_units[place];
  return TableFile::fit(*table, files[place], input, read_spec, std::move(reader));
}

Result<std::shared_ptr<const Plan>> make_plan(Query query) {
  static const arrow::Status kernels = arrow::compute::Initialize();
  FLY_TRY(check(kernels));
  FLY_TRY(check_query(query));
  if (query.threads == 0) query.threads = default_threads();
  auto plan = std::make_shared<Plan>();
  plan->query = std::move(query);
  FLY_ASSIGN(Listing listing, list_files(plan->query.files, plan->warnings));
  plan->table.emplace(std::move(listing));
  FLY_TRY(survey_files(*plan));
  number_units(*plan);
  choose_engine(*plan);
  plan->read_spec.is_for_gpu = plan->engine == Engine::kGpu;
  if (plan->engine == Engine::kCpu) spread_over_threads(*plan);
  return plan;
}

}  // namespace flyball::scan
