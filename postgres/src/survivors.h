// One pass over a table: its visible tuples that an engine has not dropped, in the order of its pages.
#pragma once

#include "channel.h"
#include "table_pages.h"

namespace flyball::postgres {

/// For EXPLAIN, over all of a scan's passes.
struct ScanCounts {
  int64 pages_by_gpu;
  int64 pages_by_cpu;
  int64 pages_from_file;
  int64 pages_from_buffers;
  int64 rows_dropped;
  int paths;  ///< A bit for each scan::Io.
  char gpu_note[sizeof scan::worker::BatchReport::engine_note];
  char cpu_note[sizeof gpu_note];
  bool has_lost_worker;

  void add(const ScanCounts& other);
};

/// How far a pass has come. A parallel scan keeps it in shared memory, and its processes take pages in turn.
struct ScanPosition {
  pg_atomic_uint32 next_block;
  pg_atomic_uint32 processes;  ///< That have joined the pass.
  TableAtStart table;          ///< Last, since its map of buffers follows it.

  void reset(BlockNumber pages);
};

/// Without a worker, and for any page that an engine cannot judge, it gives every visible tuple.
class Survivors {
 public:
  /// Its memory is the current context's, whose end also ends the pass.
  Survivors(ScanState* scan, ScanPosition& position, ScanCounts& counts);

  /// It lasts until the next call. Null at the end.
  HeapTuple next();

 private:
  using BatchRequest = scan::worker::BatchRequest;

  struct Range {
    BlockNumber first;
    int pages;  ///< 0 at the end of the table.
  };

  Range take_pages(BlockNumber most);
  bool move_to_next_page();
  void try_to_start_engine();
  void go_on_without_worker();
  bool send_batches();
  bool send_batch(BatchRequest& request);
  void receive_batch();
  void open_page_of_batch();
  void read_page_here(BlockNumber block);

  ScanState* scan_;
  ScanPosition& position_;
  ScanCounts& counts_;
  MemoryContext memory_ = CurrentMemoryContext;
  TablePages pages_;
  Channel* channel_ = Channel::create();
  bool is_first_;  ///< Of the processes that joined the pass.
  bool may_start_engine_;

  // The batches that the worker has yet to answer, in a ring.
  int most_pending_;
  BatchRequest* pending_;
  int64 sent_ = 0;
  int64 received_ = 0;
  int buffered_pending_ = 0;  ///< Their pages that came from shared buffers.
  char* buffered_ = nullptr;

  // The batch that is being given out.
  BatchRequest batch_{};
  int next_page_ = 0;
  const scan::heap::Verdict* verdicts_ = nullptr;  ///< Null if the worker has not answered.
  const char* survivors_ = nullptr;
  bool is_still_all_visible_[scan::worker::kBatchPages];

  // The page that is being given out: either its survivors, or the items of a copy.
  BlockNumber block_ = 0;
  const char* next_survivor_ = nullptr;
  const char* survivors_end_ = nullptr;
  OffsetNumber next_item_ = FirstOffsetNumber;
  OffsetNumber last_item_ = InvalidOffsetNumber;
  PGAlignedBlock copy_;
  HeapTupleData tuple_{};
};

}  // namespace flyball::postgres
