#include "scan/exec/run_engine.h"

#include <future>

#include "scan/cpu/cpu_lane.h"
#include "scan/exec/computing_lane.h"

namespace flyball::scan {

Status RunEngine::start_gpu() {
  FLY_ASSIGN(device_, Device::find(plan_.query.gpu));
  FLY_ASSIGN(gpu_, GpuEngine::start(plan_, *device_));
  return {};
}

Result<RunStats> RunEngine::start() {
  RunStats chosen{plan_.engine, plan_.engine_reason};
  const bool automatic = plan_.query.engine == Engine::kAuto;
  if (on_gpu_) {
    FLY_ASSIGN(device_, Device::find(plan_.query.gpu));
    if (automatic) chosen = {Engine::kGpu, "the batches are to stay on the GPU"};
  }
  if (const Status started = chosen.engine == Engine::kGpu ? start_gpu() : Status(); !started) {
    if (!automatic)
      return Error{started.error().message + " Or choose the CPU engine.", started.error().fault};
    chosen = {Engine::kCpu, "the GPU cannot be used: " + started.error().message};
  }
  if (gpu_) {
    chosen.gpu = device_->name;
    chosen.kernel_cached = gpu_->is_from_cache();
  }
  return chosen;
}

// Pinning a GPU lane's memory is slow, so the lanes that are sure to be needed are made side by side.
Result<std::vector<std::unique_ptr<Lane>>> RunEngine::make_first_lanes() const {
  std::vector<std::unique_ptr<Lane>> lanes(plan_.query.threads);
  double bytes = 0;
  for (const FileSummary& summary : plan_.summaries)
    bytes += gpu_ ? summary.bytes / plan_.query.shard.world : 0;
  std::vector<std::future<Result<std::unique_ptr<Lane>>>> made;
  while (made.size() < lanes.size() && (bytes -= static_cast<double>(plan_.read_spec.morsel_bytes)) > 0) {
    made.push_back(std::async(std::launch::async, [this] { return make_lane(); }));
  }
  for (std::size_t i = 0; i < made.size(); ++i) {
    FLY_ASSIGN(lanes[i], made[i].get());
  }
  return lanes;
}

Result<std::unique_ptr<Lane>> RunEngine::make_lane() const {
  // The GPU has nothing to do unless a column is read or a condition tested.
  const bool has_work = !plan_.read_spec.columns.empty() || plan_.program.predicate >= 0;
  FLY_ASSIGN(std::unique_ptr<Lane> lane,
             gpu_ && has_work ? gpu_->make_lane(on_gpu_ && !plan_.computes_columns()) : make_cpu_lane(plan_));
  return plan_.computes_columns() ? with_computed_columns(plan_, std::move(lane)) : std::move(lane);
}

}  // namespace flyball::scan
