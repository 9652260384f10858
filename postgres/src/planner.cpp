#include "planner.h"

#include <algorithm>

#include "gpu_scan.h"
#include "scan/heap/page_filter.h"
#include "settings.h"
#include "table_pages.h"
#include "translation.h"
#include "worker_process.h"

namespace flyball::postgres {
namespace {

// PostgreSQL takes about 50 ns for a tuple and one comparison, so one of its units of cost is about 4 µs.
constexpr Cost kScanStartCost = 500;
constexpr Cost kWorkerStartCost = 10'000;
// These three are in multiples of cpu_tuple_cost.
constexpr double kEngineTupleCost = 0.2;
constexpr double kSurvivorCost = 1.5;
constexpr double kBufferedPageCost = 200;  // A backend copies it, twice.
/// `auto` does not consider a smaller table, which also spares it the sample.
constexpr BlockNumber kFewestPages = (64 << 20) / BLCKSZ;
constexpr int kSampledPages = 32;

planner_hook_type earlier_planner = nullptr;
set_rel_pathlist_hook_type earlier_paths = nullptr;
/// Unless a cursor is declared NO SCROLL, it may be asked to go backward, as a sequential scan can.
bool may_go_backward = false;

bool can_scan(PlannerInfo* root, RelOptInfo* relation, const RangeTblEntry* entry) {
  const bool is_plain_table = entry->rtekind == RTE_RELATION && !entry->inh &&
                              entry->tablesample == nullptr &&
                              (entry->relkind == RELKIND_RELATION || entry->relkind == RELKIND_MATVIEW) &&
                              !IsCatalogRelationOid(entry->relid);
  // A row that is to be changed or locked needs its buffer. Under row security, the engine's counts would
  // tell of hidden rows.
  return is_plain_table && !may_go_backward && !IS_DUMMY_REL(relation) && relation->baserestrictinfo != NIL &&
         !bms_is_member(relation->relid, root->all_result_relids) && root->rowMarks == NIL &&
         root->qual_security_level == 0;
}

/// PostgreSQL tests the cheapest first.
List* conditions_in_order(PlannerInfo* root, RelOptInfo* relation) {
  const int count = list_length(relation->baserestrictinfo);
  struct Costed {
    Cost cost;
    int place;
    RestrictInfo* condition;
  }* const all = allocate<Costed>(count);
  foreach_ptr(RestrictInfo, condition, relation->baserestrictinfo) {
    QualCost cost;
    cost_qual_eval_node(&cost, as<Node>(condition), root);
    all[foreach_current_index(condition)] = {cost.per_tuple, foreach_current_index(condition), condition};
  }
  std::sort(all, all + count, [](const Costed& a, const Costed& b) {
    return a.cost != b.cost ? a.cost < b.cost : a.place < b.place;
  });
  List* ordered = NIL;
  for (int i = 0; i < count; ++i) ordered = lappend(ordered, all[i].condition);
  return extract_actual_clauses(ordered, false);
}

struct Shares {
  double surviving = 1;  ///< Of the tuples.
  double buffered = 1;   ///< Of the pages.
};

/// The planner can only guess at a condition such as sin(x) > 0.8, and knows nothing of toasted values. So
/// this runs the engine's own code on some pages. It picks new ones each time, since it leaves them in shared
/// buffers.
Shares sample(Relation table, const scan::heap::Condition& condition) {
  TableAtStart start{};
  start.reset(RelationGetNumberOfBlocks(table));
  const TablePages pages(table, nullptr, start);
  if (pages.count() < kSampledPages) return {};
  auto* const page = allocate<PGAlignedBlock>();
  auto* const survivors = allocate<scan::u8>(scan::heap::kMostSurvivorBytes);
  double tuples = 0;
  double kept = 0;
  double buffered = 0;
  for (int i = 0; i < kSampledPages; ++i) {
    const auto block =
        static_cast<BlockNumber>((i + pg_prng_double(&pg_global_prng_state)) / kSampledPages * pages.count());
    bool is_all_visible = false;
    pages.find_all_visible(block, 1, &is_all_visible);
    buffered += is_all_visible && !pages.is_in_buffers(block) ? 0 : 1;
    pages.copy_visible(block, page->data);
    const scan::heap::Verdict verdict =
        filter_page(condition, as<scan::u8>(page), scan::heap::Source::kBuffer, block, survivors);
    tuples += verdict.tuples;
    kept += verdict.survivors;
  }
  return {(kept + 1) / (tuples + 1), buffered / kSampledPages};
}

/// Reading the pages costs what it does a sequential scan, so the choice between them rests on the CPU's
/// time.
Cost reading_cost(const RelOptInfo* relation) {
  double page_cost = 0;
  get_tablespace_page_costs(relation->reltablespace, nullptr, &page_cost);
  return relation->pages * page_cost;
}

/// How many processes' worth of work a path gets. PostgreSQL counts less of a leader with more to gather.
double processes_of(const Path& path) {
  const bool leader_scans = path.parallel_workers == 0 || parallel_leader_participation;
  return path.parallel_workers + (leader_scans ? std::max(1 - 0.3 * path.parallel_workers, 0.0) : 0);
}

void set_costs(PlannerInfo* root, RelOptInfo* relation, const Translation& translation, Shares shares,
               Path& path) {
  if (translation.waits)
    shares.surviving = clauselist_selectivity(root, translation.tested, relation->relid, JOIN_INNER, nullptr);
  QualCost tested;
  cost_qual_eval(&tested, translation.tested, root);
  const double survivors = clamp_row_est(shares.surviving * relation->tuples);
  const Cost by_engine =
      relation->tuples * (kEngineTupleCost * cpu_tuple_cost + tested.per_tuple) / settings.thread_count();
  const Cost by_backend =
      survivors * (kSurvivorCost * cpu_tuple_cost + relation->baserestrictcost.per_tuple) +
      shares.buffered * (relation->pages * kBufferedPageCost + relation->tuples / 2) * cpu_tuple_cost;
  const double rows = path.param_info != nullptr ? path.param_info->ppi_rows : relation->rows;
  // The sample is too small to plan the rest of the query by: it may miss rows that lie together.
  path.rows = clamp_row_est(rows / processes_of(path));
  path.startup_cost = kScanStartCost + (worker_is_running() ? 0 : kWorkerStartCost) +
                      relation->baserestrictcost.startup + path.pathtarget->cost.startup;
  path.total_cost = path.startup_cost + reading_cost(relation) + by_engine + by_backend / processes_of(path) +
                    path.rows * path.pathtarget->cost.per_tuple;
}

Plan* make_plan(PlannerInfo* /*root*/, RelOptInfo* relation, CustomPath* path, List* targets,
                List* conditions, List* /*children*/) {
  CustomScan* const plan = makeNode(CustomScan);
  plan->scan.scanrelid = relation->relid;
  plan->scan.plan.targetlist = targets;
  plan->scan.plan.qual = extract_actual_clauses(conditions, false);
  plan->flags = path->flags;
  plan->methods = &kGpuScanMethods;
  return as<Plan>(plan);
}

const CustomPathMethods kPathMethods = {"GpuScan", make_plan};

/// As it does to a good index, or to a scan that a LIMIT ends before GpuScan would have started. Such queries
/// are quick, so they must not wait for a translation and a sample.
bool loses_even_at_its_best(PlannerInfo* root, RelOptInfo* relation) {
  const Cost least = kScanStartCost + reading_cost(relation);
  const bool may_stop_early = root->tuple_fraction >= 1 && root->query_pathkeys == NIL &&
                              !root->parse->hasAggs && bms_membership(root->all_baserels) == BMS_SINGLETON;
  foreach_ptr(Path, other, relation->pathlist) {
    const Cost until_limit = other->startup_cost + other->total_cost * root->tuple_fraction / other->rows;
    if (other->param_info == nullptr &&
        (other->total_cost < least || (may_stop_early && until_limit < kScanStartCost)))
      return true;
  }
  return false;
}

Path* make_path(PlannerInfo* root, RelOptInfo* relation, const Translation& translation, Shares shares,
                int parallel_workers) {
  CustomPath* const custom = makeNode(CustomPath);
  custom->flags = CUSTOMPATH_SUPPORT_PROJECTION;
  custom->methods = &kPathMethods;
  Path& path = custom->path;
  path.pathtype = T_CustomScan;
  path.parent = relation;
  path.pathtarget = relation->reltarget;
  path.param_info = get_baserel_parampathinfo(root, relation, relation->lateral_relids);
  // Only a scan that knows of the other processes starts the worker for them, and gathers their counts.
  path.parallel_aware = path.parallel_safe = parallel_workers > 0;
  path.parallel_workers = parallel_workers;
  set_costs(root, relation, translation, shares, path);
  return &path;
}

void offer_paths(PlannerInfo* root, RelOptInfo* relation, Relation table) {
  const Translation translation = translate(table, conditions_in_order(root, relation), nullptr);
  if (translation.tested == NIL) return;
  const Shares shares = relation->pages >= kFewestPages ? sample(table, *translation.condition) : Shares();
  if (settings.scan == kScanAlways) relation->pathlist = relation->partial_pathlist = NIL;
  add_path(relation, make_path(root, relation, translation, shares, 0));
  if (!relation->consider_parallel || relation->lateral_relids != nullptr) return;
  const int workers = compute_parallel_worker(relation, relation->pages, -1, max_parallel_workers_per_gather);
  if (workers > 0) add_partial_path(relation, make_path(root, relation, translation, shares, workers));
}

void add_paths(PlannerInfo* root, RelOptInfo* relation, Index number, RangeTblEntry* entry) {
  if (earlier_paths != nullptr) earlier_paths(root, relation, number, entry);
  const bool is_wanted = settings.scan == kScanAlways ||
                         (settings.scan == kScanAuto && enable_seqscan && relation->pages >= kFewestPages);
  if (!is_wanted || !can_scan(root, relation, entry)) return;
  if (settings.scan == kScanAuto && loses_even_at_its_best(root, relation)) return;
  Relation table = table_open(entry->relid, NoLock);
  if (table->rd_tableam == GetHeapamTableAmRoutine()) offer_paths(root, relation, table);
  table_close(table, NoLock);
}

PlannedStmt* plan_query(Query* query, const char* text, int options, ParamListInfo parameters) {
  const bool outer = may_go_backward;
  may_go_backward =
      (options & (CURSOR_OPT_FAST_PLAN | CURSOR_OPT_SCROLL)) != 0 && (options & CURSOR_OPT_NO_SCROLL) == 0;
  PlannedStmt* volatile plan = nullptr;
  PG_TRY();
  {
    plan =
        (earlier_planner != nullptr ? earlier_planner : standard_planner)(query, text, options, parameters);
  }
  PG_FINALLY();
  {
    may_go_backward = outer;
  }
  PG_END_TRY();
  return plan;
}

}  // namespace

void install_planner_hooks() {
  RegisterCustomScanMethods(&kGpuScanMethods);
  earlier_planner = planner_hook;
  planner_hook = plan_query;
  earlier_paths = set_rel_pathlist_hook;
  set_rel_pathlist_hook = add_paths;
}

}  // namespace flyball::postgres
