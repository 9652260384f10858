#include "scan/exec/task_source.h"

#include <algorithm>

#include "scan/plan/route.h"

namespace flyball::scan {

TaskSource::TaskSource(const Plan& plan, const RunEngine& engine) : plan_(plan), engine_(engine) {
  for (const FileSummary& summary : plan_.summaries)
    file_starts_.push_back(file_starts_.back() + static_cast<double>(summary.file_bytes) + 1);
}

Result<TableFile> TaskSource::open(std::size_t file) {
  FLY_ASSIGN(TableFile opened, plan_.open(file));
  DataFile& data = *opened.reader().file;
  const Io wanted = plan_.query.io;
  Route route = choose_route(data, plan_.summaries[file], wanted,
                             engine_.computes_on_gpu() ? Engine::kGpu : Engine::kCpu);
  if (route.io == Io::kDirect && wanted == Io::kCuFile && !engine_.computes_on_gpu())
    route.reason = "cuFile serves only the GPU engine";
  if (route.io == Io::kDirect && wanted != Io::kDirect && engine_.computes_on_gpu()) {
    const std::string cold = wanted == Io::kAuto ? route.reason + ", and " : "";
    route = try_cufile(engine_.device(), data, wanted == Io::kCuFile, cufile_driver_);
    route.reason.insert(0, cold);
  }
  data.io_counters = io_counters_;
  const std::lock_guard lock(mutex_);
  if (route.io == Io::kCuFile && !cufile_before_) cufile_before_ = cufile_reads();
  const auto known = std::ranges::find(routes_, route, &std::pair<Route, int>::first);
  ++(known != routes_.end() ? *known : routes_.emplace_back(route, 0)).second;
  return opened;
}

Result<std::optional<Task>> TaskSource::next() {
  for (; file_ < plan_.summaries.size() && !io_counters_->stopped; ++file_, reader_.reset()) {
    if (!reader_) {
      FLY_ASSIGN(reader_, open(file_));
    }
    FLY_ASSIGN(std::optional<Task> task, reader_->next_task());
    if (task) return task;
  }
  return std::optional<Task>();
}

Status TaskSource::dry_run() {
  for (std::size_t file = 0; file < plan_.summaries.size(); ++file) {
    if (!plan_.is_pipe(file)) FLY_TRY(open(file));
  }
  return {};
}

double TaskSource::progress(std::size_t file, double share) const {
  const double begin = file_starts_[file];
  return (begin + share * (file_starts_[file + 1] - begin)) / file_starts_.back();
}

void TaskSource::describe(RunStats& stats) const {
  const std::lock_guard lock(mutex_);
  stats.routes = routes_;
  stats.rows_skipped_by_bloom = io_counters_->rows_skipped_by_bloom;
  stats.rows_skipped_by_index = io_counters_->rows_skipped_by_index;
  stats.cache_bytes = io_counters_->cache_bytes;
  stats.direct_bytes = io_counters_->direct_bytes;
  stats.cufile_bytes = io_counters_->cufile_bytes;
  stats.dma = cufile_before_ && cufile_reads().only_dma_since(*cufile_before_);
}

}  // namespace flyball::scan
