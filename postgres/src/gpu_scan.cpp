#include "gpu_scan.h"

#include <new>
#include <type_traits>

#include "scan/query.h"
#include "survivors.h"
#include "translation.h"
#include "worker_process.h"

namespace flyball::postgres {
namespace {

static_assert(std::is_trivially_destructible_v<Survivors>);

/// What the processes of a parallel scan share.
struct SharedScan {
  slock_t lock;           ///< For the next.
  ScanCounts counts;      ///< Of those that have finished, but for the leader.
  ScanPosition position;  ///< Last, since its map of buffers follows it.
};

struct GpuScanState {
  CustomScanState base;
  MemoryContext pass_memory;
  Survivors* survivors;      ///< Null until the pass's first row is asked for.
  SharedScan* shared;        ///< Null unless it runs in parallel.
  BlockNumber shared_pages;  ///< How many pages that has room for.
  ScanCounts counts;
  int64 counted_drops;  ///< In the table's statistics.
};

ScanPosition& start_alone(Relation table) {
  const BlockNumber pages = RelationGetNumberOfBlocks(table);
  auto& position = *as<ScanPosition>(palloc(sizeof(ScanPosition) + TableAtStart::buffer_map_bytes(pages)));
  position.reset(pages);
  return position;
}

TupleTableSlot* next_survivor(ScanState* scan) {
  auto* const state = as<GpuScanState>(scan);
  Relation table = scan->ss_currentRelation;
  if (state->survivors == nullptr) {
    // As a sequential scan does, so that a serializable transaction conflicts with any write to the table.
    PredicateLockRelation(table, scan->ps.state->es_snapshot);
    pgstat_count_heap_scan(table);
    MemoryContext outer = MemoryContextSwitchTo(state->pass_memory);
    ScanPosition& position = state->shared != nullptr ? state->shared->position : start_alone(table);
    state->survivors = new (allocate<Survivors>()) Survivors(scan, position, state->counts);
    MemoryContextSwitchTo(outer);
  }
  HeapTuple tuple = state->survivors->next();
  if (pgstat_should_count_relation(table)) {
    table->pgstat_info->counts.tuples_returned +=
        state->counts.rows_dropped - state->counted_drops + (tuple != nullptr ? 1 : 0);
    state->counted_drops = state->counts.rows_dropped;
  }
  if (tuple == nullptr) return ExecClearTuple(scan->ss_ScanTupleSlot);
  ExecStoreHeapTuple(tuple, scan->ss_ScanTupleSlot, false);
  return scan->ss_ScanTupleSlot;
}

void begin_scan(CustomScanState* node, EState* /*executor*/, int /*flags*/) {
  as<GpuScanState>(node)->pass_memory =
      AllocSetContextCreateInternal(CurrentMemoryContext, "GpuScan", ALLOCSET_DEFAULT_SIZES);
}

TupleTableSlot* run_scan(CustomScanState* node) {
  return ExecScan(&node->ss, next_survivor,
                  [](ScanState* /*scan*/, TupleTableSlot* /*slot*/) { return true; });
}

void end_pass(CustomScanState* node) {
  auto* const state = as<GpuScanState>(node);
  ExecClearTuple(node->ss.ss_ScanTupleSlot);
  state->survivors = nullptr;
  MemoryContextReset(state->pass_memory);
}

void restart_scan(CustomScanState* node) {
  end_pass(node);
  ExecScanReScan(&node->ss);
}

/// Pages that are added later hold no tuple that the query's snapshot sees.
Size shared_size(CustomScanState* node, ParallelContext* /*context*/) {
  auto* const state = as<GpuScanState>(node);
  state->shared_pages = RelationGetNumberOfBlocks(node->ss.ss_currentRelation);
  return sizeof(SharedScan) + TableAtStart::buffer_map_bytes(state->shared_pages);
}

void join_parallel_scan(CustomScanState* node, shm_toc* /*contents*/, void* shared) {
  as<GpuScanState>(node)->shared = as<SharedScan>(shared);
}

/// If the worker cannot start, each process finds that out for itself.
void begin_parallel_pass(CustomScanState* node, ParallelContext* /*context*/, void* shared) {
  as<SharedScan>(shared)->position.reset(as<GpuScanState>(node)->shared_pages);
  start_worker();
}

void lead_parallel_scan(CustomScanState* node, ParallelContext* context, void* memory) {
  auto* const shared = new (memory) SharedScan{};
  SpinLockInit(&shared->lock);
  join_parallel_scan(node, context->toc, shared);
  begin_parallel_pass(node, context, shared);
}

void leave_parallel_scan(CustomScanState* node) {
  auto* const state = as<GpuScanState>(node);
  SharedScan* const shared = state->shared;
  if (shared == nullptr) return;
  end_pass(node);
  state->shared = nullptr;
  SpinLockAcquire(&shared->lock);
  if (IsParallelWorker()) {
    shared->counts.add(state->counts);
  } else {
    state->counts.add(shared->counts);
  }
  SpinLockRelease(&shared->lock);
}

const char* engines_text(const ScanCounts& counts) {
  const char* const gpu = psprintf("gpu (%s)", counts.gpu_note);
  if (counts.pages_by_cpu == 0) return counts.pages_by_gpu > 0 ? gpu : "none";
  if (counts.pages_by_gpu == 0) return psprintf("cpu, because %s", counts.cpu_note);
  return psprintf("%s, but cpu for " INT64_FORMAT " pages, because %s", gpu, counts.pages_by_cpu,
                  counts.cpu_note);
}

const char* paths_text(const ScanCounts& counts) {
  static const char* const kPaths[] = {"", "page cache", "O_DIRECT", "cuFile"};  // By scan::Io
  const char* text = "";
  for (int io = 1; io < static_cast<int>(lengthof(kPaths)); ++io) {
    if ((counts.paths >> io & 1) != 0) text = psprintf("%s, %s", text, kPaths[io]);
  }
  if (counts.pages_from_buffers > 0) text = psprintf("%s, shared buffers", text);
  return text[0] != '\0' ? text + 2 : "none";
}

void explain_scan(CustomScanState* node, List* ancestors, ExplainState* explain) {
  Plan* const plan = node->ss.ps.plan;
  if (List* const tested = translate(node->ss.ss_currentRelation, plan->qual, nullptr).tested;
      tested != NIL) {
    List* const names = set_deparse_context_plan(explain->deparse_cxt, plan, ancestors);
    ExplainPropertyText(
        "Engine Filter",
        deparse_expression(as<Node>(make_ands_explicit(tested)), names, explain->verbose, false), explain);
  }
  if (!explain->analyze) return;
  const ScanCounts& counts = as<GpuScanState>(node)->counts;
  // Rows are for each loop, as they are throughout a plan.
  const double loops = Max(node->ss.ps.instrument->nloops, 1);
  ExplainPropertyFloat("Rows Removed by Engine", nullptr, static_cast<double>(counts.rows_dropped) / loops, 0,
                       explain);
  ExplainPropertyText("Engine", engines_text(counts), explain);
  ExplainPropertyText("Path", paths_text(counts), explain);
  ExplainPropertyInteger("Pages from File", nullptr, counts.pages_from_file, explain);
  ExplainPropertyInteger("Pages from Buffers", nullptr, counts.pages_from_buffers, explain);
}

const CustomExecMethods kExecution = {.CustomName = "GpuScan",
                                      .BeginCustomScan = begin_scan,
                                      .ExecCustomScan = run_scan,
                                      .EndCustomScan = end_pass,
                                      .ReScanCustomScan = restart_scan,
                                      .EstimateDSMCustomScan = shared_size,
                                      .InitializeDSMCustomScan = lead_parallel_scan,
                                      .ReInitializeDSMCustomScan = begin_parallel_pass,
                                      .InitializeWorkerCustomScan = join_parallel_scan,
                                      .ShutdownCustomScan = leave_parallel_scan,
                                      .ExplainCustomScan = explain_scan};

Node* create_state(CustomScan* /*plan*/) {
  auto* const state = allocate<GpuScanState>();
  NodeSetTag(state, T_CustomScanState);
  state->base.methods = &kExecution;
  state->base.slotOps = &TTSOpsHeapTuple;
  return as<Node>(state);
}

}  // namespace

const CustomScanMethods kGpuScanMethods = {"GpuScan", create_state};

}  // namespace flyball::postgres
