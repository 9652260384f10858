#include "scan/worker/engines.h"

#include <algorithm>

#include "scan/worker/gpu_permit.h"

namespace flyball::scan::worker {
namespace {

/// A smaller table is done before a GPU has started, and would hold a permit for nothing.
constexpr u32 kFewestBlocksForGpu = (256 << 20) / heap::kPageBytes;

bool insists_on_gpu(const Opening& opening) { return static_cast<Engine>(opening.engine) == Engine::kGpu; }

bool wants_gpu(const Opening& opening) {
  return insists_on_gpu(opening) ||
         (static_cast<Engine>(opening.engine) == Engine::kAuto && opening.blocks >= kFewestBlocksForGpu);
}

// A thread sleeps for part of each batch while it waits for a GPU, and for most of it if it waits for a disk.
int threads_for_gpu(const Opening& opening) { return opening.threads + (opening.threads + 3) / 4; }
int threads_for_disk(const Opening& opening) { return 2 * opening.threads; }

}  // namespace

Status Engines::prepare(const Opening& opening) {
  std::unique_lock lock(mutex_);
  if (!wants_gpu(opening)) return {};
  if (!is_gpu_starting_ && (!gpu_ || !gpu_trouble_)) {
    // Another session may have given up its permit or its memory since the last try.
    gpu_trouble_ = take_gpu_permit(opening.gpu_sessions);
    is_gpu_starting_ = gpu_trouble_ && !gpu_;
    if (is_gpu_starting_) std::thread([this, opening] { start_gpu(opening); }).detach();
  }
  if (!insists_on_gpu(opening)) return {};
  gpu_settled_.wait(lock, [this] { return !is_gpu_starting_; });
  return gpu_trouble_;
}

void Engines::start_gpu(const Opening& opening) {
  std::unique_ptr<heap::HeapEngine> engine;
  std::vector<Filter> filters;
  const Status started = caught([&]() -> Status {
    FLY_ASSIGN(engine, heap::HeapEngine::start(opening.gpu));
    const i64 batches = opening.blocks / kBatchPages + 1;
    while (std::ssize(filters) < std::min<i64>(threads_for_gpu(opening), batches)) {
      FLY_ASSIGN(filters.emplace_back(), engine->make_filter());
    }
    return {};
  });
  const std::lock_guard lock(mutex_);
  if (started) {
    gpu_ = std::move(engine);
    idle_gpu_filters_ = std::move(filters);
  }
  gpu_trouble_ = started;
  is_gpu_starting_ = false;
  gpu_settled_.notify_all();
}

/// The mutex is held.
Status Engines::gpu_status(const Opening& opening) const {
  if (static_cast<Engine>(opening.engine) == Engine::kCpu) return fail("it was asked for");
  if (!wants_gpu(opening)) return fail("the table is small");
  return is_gpu_starting_ ? fail("the GPU was still starting") : gpu_trouble_;
}

Device* Engines::device_for(const Opening& opening) {
  const std::lock_guard lock(mutex_);
  return gpu_status(opening) ? &gpu_->device : nullptr;
}

std::future<Result<Filtered>> Engines::submit(const Opening& opening, heap::Batch batch) {
  const std::lock_guard lock(mutex_);
  most_busy_ = batch.file->is_direct() ? threads_for_disk(opening)
               : gpu_status(opening)   ? threads_for_gpu(opening)
                                       : opening.threads;
  if (threads_ < std::min(most_busy_, busy_ + static_cast<int>(tasks_.size()) + 1)) {
    std::thread([this] { work(); }).detach();
    ++threads_;
  }
  tasks_.emplace_back(
      [this, opening, batch = std::move(batch)] { return caught([&] { return filter(opening, batch); }); });
  has_task_.notify_one();
  return tasks_.back().get_future();
}

void Engines::work() {
  for (std::unique_lock lock(mutex_);; --busy_) {
    has_task_.wait(lock, [this] { return !tasks_.empty() && busy_ < most_busy_; });
    auto task = std::move(tasks_.front());
    tasks_.pop_front();
    ++busy_;
    lock.unlock();
    task();
    task = {};
    lock.lock();
  }
}

Result<heap::BatchResult> Engines::filter_on_gpu(const heap::Batch& batch) {
  std::unique_lock lock(mutex_);
  Filter filter;
  if (!idle_gpu_filters_.empty()) {
    filter = std::move(idle_gpu_filters_.back());
    idle_gpu_filters_.pop_back();
  }
  lock.unlock();
  if (!filter) {
    FLY_ASSIGN(filter, gpu_->make_filter());
  }
  FLY_ASSIGN(heap::BatchResult result, filter->run(batch));
  lock.lock();
  idle_gpu_filters_.push_back(std::move(filter));
  return result;
}

Result<Filtered> Engines::filter(const Opening& opening, const heap::Batch& batch) {
  if (batch.file->io_counters->stopped) return fail("the scan was stopped.");
  std::unique_lock lock(mutex_);
  Status status = gpu_status(opening);
  lock.unlock();
  Filtered filtered;
  const auto note = [&filtered](const std::string& text) {
    text.copy(filtered.report.engine_note, sizeof filtered.report.engine_note - 1);
  };
  if (status) {
    Result<heap::BatchResult> result = filter_on_gpu(batch);
    if (result) {
      filtered = {*std::move(result), {.by_gpu = true}};
      note(gpu_->device.name);
      return filtered;
    }
    lock.lock();
    gpu_trouble_ = status = result.error();
    lock.unlock();
  }
  if (insists_on_gpu(opening)) return status.error();
  thread_local const Filter cpu = heap::make_cpu_filter();
  FLY_ASSIGN(filtered.result, cpu->run(batch));
  note(status.error().message);
  return filtered;
}

}  // namespace flyball::scan::worker
