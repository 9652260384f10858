#include "scan/gpu/heap_engine.h"

#include <algorithm>

#include "kernel_sources.h"
#include "scan/gpu/copy_stream.h"
#include "scan/gpu/heap_job.h"

namespace flyball::scan::heap {
namespace {

/// Smaller copies leave the bus idle between them, and larger ones no longer stay in the CPU's cache until
/// the GPU has fetched them. The extra room is for a batch's tables, which would otherwise need a copy of
/// their own.
constexpr i64 kChunkBytes = (2 << 20) + (32 << 10);

class GpuFilter final : public BatchFilter {
 public:
  GpuFilter(Device& device, cuda::Kernel kernel)
      : device_(device), kernel_(kernel), copies(device, kChunkBytes) {
    copies.wait_by(CopyStream::Waiting::kPolling);
  }

  Result<BatchResult> run(const Batch& batch) override {
    const Device::Scope scope(device_);
    FLY_TRY(scope.status);
    const i64 pages = std::ssize(batch.sources);
    Layout layout;
    const std::vector<PagePlace> places = place_pages(batch, layout);
    const i64 places_at = layout.add_table(places);
    const i64 condition_at =
        layout.add_memory(batch.condition.get(), sizeof(Condition) + batch.condition->constant_bytes);
    // The count of the survivors' bytes, the verdicts and the survivors lie together, so one copy brings
    // them back. The first two start as zeros, which go with the pages.
    const std::vector<u8> zeros(sizeof(Verdict) * (1 + pages));
    const i64 result_at = layout.add_table(zeros);
    const i64 head_bytes = layout.reserve(pages * kMostSurvivorBytes) - result_at;
    FLY_TRY(arena_.make_room(device_, layout.size, batch.file->cufile != nullptr));
    const HeapJob job{.memory = arena_.at<u8>(0),
                      .pages = arena_.at<PagePlace>(places_at),
                      .condition = arena_.at<Condition>(condition_at),
                      .survivor_bytes = arena_.at<u32>(result_at),
                      .verdicts = arena_.at<Verdict>(result_at) + 1,
                      .survivors = arena_.at<u8>(result_at + head_bytes),
                      .first_block = batch.first_block};
    FLY_TRY(copies.send(layout, *batch.file, arena_));
    FLY_TRY(copies.launch(kernel_, static_cast<int>(pages), 1, &job));
    return receive(job, pages, head_bytes);
  }

 private:
  static std::vector<PagePlace> place_pages(const Batch& batch, Layout& layout) {
    std::vector<PagePlace> places(batch.sources.size());
    const i64 buffered_at = layout.add_table(batch.buffered);
    for (const PageRun& run : batch.runs()) {
      const i64 at = run.source == Source::kBuffer ? buffered_at + run.offset
                     : batch.mapped ? layout.add_memory(&batch.mapped->mapped()[run.offset], run.bytes())
                                    : layout.add_from_file(run.offset, run.bytes());
      for (int i = 0; i < run.count; ++i) places[run.first + i] = {at + i64{i} * kPageBytes, run.source};
    }
    return places;
  }

  /// It guesses the survivors' size from the batch before, which usually saves a second wait.
  Result<BatchResult> receive(const HeapJob& job, i64 pages, i64 head_bytes) {
    const i64 guess = std::min(last_bytes_ + last_bytes_ / 2, pages * kMostSurvivorBytes);
    received_.resize(head_bytes + guess);
    FLY_TRY(copies.receive(job.survivor_bytes, std::ssize(received_), received_.data()));
    last_bytes_ = load_unaligned<u32>(received_.data());
    BatchResult result{std::vector<Verdict>(pages), std::vector<u8>(last_bytes_)};
    memcpy(result.verdicts.data(), received_.data() + sizeof(Verdict), pages * sizeof(Verdict));
    const i64 here = std::min(guess, last_bytes_);
    std::copy_n(received_.data() + head_bytes, here, result.survivors.data());
    FLY_TRY(copies.receive(job.survivors + here, last_bytes_ - here, result.survivors.data() + here));
    return result;
  }

  Device& device_;
  cuda::Kernel kernel_;
  Arena arena_;
  std::vector<u8> received_;
  i64 last_bytes_ = 0;

 public:
  CopyStream copies;  ///< Last, so that its work ends before the arena goes.
};

}  // namespace

HeapEngine::HeapEngine(Device& chosen) : device(chosen), module_(chosen, std::string(kSourceHeap)) {}

Result<std::unique_ptr<HeapEngine>> HeapEngine::start(int ordinal) {
  FLY_ASSIGN(Device* const device, Device::find(ordinal));
  auto engine = std::make_unique<HeapEngine>(*device);
  const Device::Scope scope(*device);
  FLY_TRY(scope.status);
  FLY_ASSIGN(engine->kernel_, engine->module_.kernel("heap_filter"));
  return engine;
}

Result<std::unique_ptr<BatchFilter>> HeapEngine::make_filter() const {
  const Device::Scope scope(device);
  FLY_TRY(scope.status);
  auto filter = std::make_unique<GpuFilter>(device, kernel_);
  FLY_TRY(filter->copies.open());
  return filter;
}

}  // namespace flyball::scan::heap
