#include "survivors.h"

#include <algorithm>

#include "scan/query.h"
#include "settings.h"
#include "translation.h"

namespace flyball::postgres {
namespace {

using scan::heap::Source;
using scan::heap::Survivor;
using scan::heap::Verdict;
using scan::worker::BatchReport;
using scan::worker::kBatchPages;

/// PostgreSQL runs a subquery when the first row needs its result. It gets this many pages to come to that.
constexpr BlockNumber kPagesToWaitForParameters = 64;
/// The first batches are few and small, since a LIMIT may need no more. Each is as large as all before it.
constexpr int kFirstBatchPages = 16;
/// The worker holds those that it has not yet filtered.
constexpr int kMostBufferedPagesPending = 2 * kBatchPages;

}  // namespace

void ScanCounts::add(const ScanCounts& other) {
  pages_by_gpu += other.pages_by_gpu;
  pages_by_cpu += other.pages_by_cpu;
  pages_from_file += other.pages_from_file;
  pages_from_buffers += other.pages_from_buffers;
  rows_dropped += other.rows_dropped;
  paths |= other.paths;
  if (other.pages_by_gpu > 0) memcpy(gpu_note, other.gpu_note, sizeof gpu_note);
  if (other.pages_by_cpu > 0) memcpy(cpu_note, other.cpu_note, sizeof cpu_note);
}

void ScanPosition::reset(BlockNumber pages) {
  table.reset(pages);
  pg_atomic_init_u32(&next_block, 0);
  pg_atomic_init_u32(&processes, 0);
}

Survivors::Survivors(ScanState* scan, ScanPosition& position, ScanCounts& counts)
    : scan_(scan),
      position_(position),
      counts_(counts),
      pages_(scan->ss_currentRelation, scan->ps.state->es_snapshot, position.table),
      is_first_(pg_atomic_add_fetch_u32(&position.processes, 1) == 1),
      may_start_engine_(!counts.has_lost_worker),
      most_pending_(3 * settings.thread_count()),
      pending_(allocate<BatchRequest>(most_pending_)) {
  tuple_.t_tableOid = RelationGetRelid(scan->ss_currentRelation);
}

HeapTuple Survivors::next() {
  for (;;) {
    if (next_survivor_ != survivors_end_) {
      const auto survivor = *as<Survivor>(next_survivor_);
      tuple_.t_len = survivor.size;
      tuple_.t_data = as<HeapTupleHeaderData>(next_survivor_ + sizeof survivor);
      ItemPointerSet(&tuple_.t_self, block_, FirstOffsetNumber + survivor.item);
      next_survivor_ += scan::heap::survivor_bytes(survivor.size);
      // The worker's threads brought it here, so it is in no cache of this core's.
      __builtin_prefetch(next_survivor_ + 256);
      return &tuple_;
    }
    while (next_item_ <= last_item_) {
      ItemId pointer = PageGetItemId(copy_.data, next_item_++);
      if (!ItemIdIsNormal(pointer)) continue;
      tuple_.t_len = ItemIdGetLength(pointer);
      tuple_.t_data = as<HeapTupleHeaderData>(PageGetItem(copy_.data, pointer));
      ItemPointerSet(&tuple_.t_self, block_, next_item_ - 1);
      return &tuple_;
    }
    if (!move_to_next_page()) return nullptr;
  }
}

/// They are all in one segment.
Survivors::Range Survivors::take_pages(BlockNumber most) {
  for (BlockNumber first = pg_atomic_read_u32(&position_.next_block); first < pages_.count();) {
    const BlockNumber pages = std::min({most, pages_.count() - first, RELSEG_SIZE - first % RELSEG_SIZE});
    if (pg_atomic_compare_exchange_u32(&position_.next_block, &first, first + pages))
      return {first, static_cast<int>(pages)};
  }
  return {};
}

bool Survivors::move_to_next_page() {
  CHECK_FOR_INTERRUPTS();
  if (next_page_ < batch_.pages) return open_page_of_batch(), true;
  MemoryContext outer = MemoryContextSwitchTo(memory_);
  if (may_start_engine_) try_to_start_engine();
  if (channel_->is_open() && !send_batches()) go_on_without_worker();
  const bool has_batch = received_ < sent_;
  if (has_batch) receive_batch();
  MemoryContextSwitchTo(outer);
  if (has_batch) return true;
  const Range page = take_pages(1);
  if (page.pages == 0) return channel_->close(), false;
  read_page_here(page.first);
  return true;
}

void Survivors::try_to_start_engine() {
  const BlockNumber next_block = pg_atomic_read_u32(&position_.next_block);
  if (next_block >= pages_.count()) return;
  const Translation translation =
      translate(scan_->ss_currentRelation, scan_->ps.plan->qual, scan_->ps.ps_ExprContext);
  may_start_engine_ = translation.waits && next_block < kPagesToWaitForParameters;
  if (!may_start_engine_ && translation.tested != NIL) {
    const char* const path = pages_.path();
    if (!channel_->open(scan::worker::Request::kHeap,
                        {{path, strlen(path)}, {translation.condition, translation.bytes()}}, pages_.count()))
      go_on_without_worker();
  }
  pfree(translation.condition);
}

void Survivors::go_on_without_worker() {
  if (settings.engine == static_cast<int>(scan::Engine::kGpu)) channel_->raise_error();
  ereport(WARNING, errmsg("flyball: %s", channel_->error.data),
          errdetail("The scan goes on without its engines."));
  counts_.has_lost_worker = true;
}

bool Survivors::send_batches() {
  // The processes share the worker's threads.
  const int share = std::max(most_pending_ / static_cast<int>(pg_atomic_read_u32(&position_.processes)), 3);
  const int64 window = std::min<int64>(1 + 4 * received_, share);
  while (sent_ - received_ < window && buffered_pending_ < kMostBufferedPagesPending) {
    const BlockNumber taken = pg_atomic_read_u32(&position_.next_block);
    const Range range = take_pages(std::min<BlockNumber>(kFirstBatchPages + taken, kBatchPages));
    if (range.pages == 0) break;
    BatchRequest& request = pending_[sent_++ % most_pending_];
    request.first_block = range.first;
    request.pages = range.pages;
    if (!send_batch(request)) return false;
  }
  if (is_first_) pages_.map_buffers_if_due(pg_atomic_read_u32(&position_.next_block));
  return true;
}

bool Survivors::send_batch(BatchRequest& request) {
  bool is_all_visible[kBatchPages];
  pages_.find_all_visible(request.first_block, request.pages, is_all_visible);
  std::size_t buffered = 0;
  for (int i = 0; i < request.pages; ++i) {
    const BlockNumber block = request.first_block + i;
    request.sources[i] = Source::kFile;
    if (is_all_visible[i] && !pages_.is_in_buffers(block)) continue;
    if (buffered_ == nullptr)
      buffered_ = as<char>(palloc(std::min<std::size_t>(kBatchPages, pages_.count()) * BLCKSZ));
    const bool has_tuples = pages_.copy_visible(block, buffered_ + buffered * BLCKSZ) > 0;
    request.sources[i] = has_tuples ? Source::kBuffer : Source::kNowhere;
    buffered += has_tuples ? 1 : 0;
  }
  buffered_pending_ += static_cast<int>(buffered);
  return channel_->send(&request, sizeof request) && channel_->send(buffered_, buffered * BLCKSZ);
}

void Survivors::receive_batch() {
  if (channel_->is_open() && !channel_->receive()) go_on_without_worker();
  batch_ = pending_[received_++ % most_pending_];
  buffered_pending_ -=
      static_cast<int>(std::count(batch_.sources, batch_.sources + batch_.pages, Source::kBuffer));
  next_page_ = 0;
  verdicts_ = nullptr;
  if (!channel_->is_open()) return;
  const BatchReport& report = *channel_->take<BatchReport>();
  verdicts_ = channel_->take<Verdict>(batch_.pages);
  survivors_ = channel_->take<char>(0);
  pages_.find_all_visible(batch_.first_block, batch_.pages, is_still_all_visible_);
  (report.by_gpu ? counts_.pages_by_gpu : counts_.pages_by_cpu) += batch_.pages;
  memcpy(report.by_gpu ? counts_.gpu_note : counts_.cpu_note, report.engine_note, sizeof report.engine_note);
  counts_.paths |= 1 << report.io;
}

void Survivors::open_page_of_batch() {
  const int page = next_page_++;
  const Source source = batch_.sources[page];
  block_ = batch_.first_block + page;
  if (verdicts_ == nullptr) return read_page_here(block_);
  const Verdict& verdict = verdicts_[page];
  if (source != Source::kNowhere &&
      (!verdict.is_judged || (source == Source::kFile && !is_still_all_visible_[page])))
    return read_page_here(block_);
  ++(source == Source::kFile ? counts_.pages_from_file : counts_.pages_from_buffers);
  next_survivor_ = survivors_ + verdict.survivors_at;
  survivors_end_ = next_survivor_ + verdict.survivor_bytes;
  counts_.rows_dropped += verdict.tuples - verdict.survivors;
}

void Survivors::read_page_here(BlockNumber block) {
  pages_.copy_visible(block_ = block, copy_.data);
  ++counts_.pages_from_buffers;
  next_item_ = FirstOffsetNumber;
  last_item_ = PageGetMaxOffsetNumber(copy_.data);
}

}  // namespace flyball::postgres
