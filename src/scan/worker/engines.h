// The threads and the engines that all of a session's scans of tables share.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <future>

#include "scan/gpu/heap_engine.h"
#include "scan/worker/protocol.h"
#include "scan/worker/segment_maps.h"

namespace flyball::scan::worker {

struct Filtered {
  heap::BatchResult result;
  BatchReport report{};
};

/// Any thread may call it. It is never destroyed.
class Engines {
 public:
  /// Readies the threads for a scan, and starts the GPU if the scan should have it. Unless the scan insists
  /// on the GPU, it does not wait for that: the CPU takes the batches meanwhile.
  Status prepare(const Opening& opening);

  /// Null unless the scan's batches would go to the GPU now.
  Device* device_for(const Opening& opening);

  std::future<Result<Filtered>> submit(const Opening& opening, heap::Batch batch);

  SegmentMaps maps;  ///< For the GPU engine.

 private:
  using Filter = std::unique_ptr<heap::BatchFilter>;

  void work();
  void start_gpu(const Opening& opening);
  Status gpu_status(const Opening& opening) const;
  Result<Filtered> filter(const Opening& opening, const heap::Batch& batch);
  Result<heap::BatchResult> filter_on_gpu(const heap::Batch& batch);

  std::mutex mutex_;
  std::condition_variable has_task_;
  std::deque<std::packaged_task<Result<Filtered>()>> tasks_;
  int threads_ = 0;
  int busy_ = 0;
  int most_busy_ = 0;

  std::condition_variable gpu_settled_;
  bool is_gpu_starting_ = false;
  Status gpu_trouble_;  ///< Why the GPU is not in use, though it was wanted.
  std::unique_ptr<heap::HeapEngine> gpu_;
  std::vector<Filter> idle_gpu_filters_;
};

}  // namespace flyball::scan::worker
