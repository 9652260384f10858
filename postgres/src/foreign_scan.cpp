// The foreign data wrapper for Arrow and Parquet files. The worker filters the rows by what it can, and
// PostgreSQL tests the whole condition on the rest.
#include "expressions.h"
#include "file_condition.h"
#include "settings.h"

namespace flyball::postgres {
namespace {

using scan::worker::RowsReport;

struct WantedColumn {
  int index;  ///< In the table's tuples.
  FmgrInfo input;
  Oid input_parameter;
  int32 modifier;
};

struct FileScan {
  const Files* files;
  List* columns;  ///< Of WantedColumn.
  const char* selection;
  const char* condition;  ///< Of the latest pass.
  Channel* channel;
  bool has_started;
  RowsReport report;          ///< Its rows are those of the reply that have yet to be given.
  int64 rows_scanned_before;  ///< In earlier passes.
  int64 rows_received;
};

void estimate_size(PlannerInfo* root, RelOptInfo* relation, Oid table) {
  relation->tuples = describe_files(path_of(table))->rows;
  relation->rows = clamp_row_est(
      relation->tuples * clauselist_selectivity(root, relation->baserestrictinfo, 0, JOIN_INNER, nullptr));
}

void add_foreign_path(PlannerInfo* root, RelOptInfo* relation, Oid /*table*/) {
  constexpr Cost kStartCost = 1000;
  const Cost for_each_row =
      cpu_tuple_cost * (1 + list_length(relation->reltarget->exprs)) + relation->baserestrictcost.per_tuple;
  const Cost total = kStartCost + relation->tuples * cpu_operator_cost / settings.thread_count() +
                     relation->rows * for_each_row;
  add_path(relation, as<Path>(create_foreignscan_path(root, relation, nullptr, relation->rows,
#if PG_VERSION_NUM >= 180000
                                                      0,
#endif
                                                      kStartCost, total, NIL, relation->lateral_relids,
                                                      nullptr, NIL, NIL)));
}

/// Its private list has the numbers of the attributes that the query uses, where 0 stands for all.
ForeignScan* make_foreign_plan(PlannerInfo* /*root*/, RelOptInfo* relation, Oid /*table*/,
                               ForeignPath* /*path*/, List* targets, List* restrictions, Plan* outer) {
  List* const conditions = extract_actual_clauses(restrictions, false);
  Bitmapset* used = nullptr;
  pull_varattnos(as<Node>(relation->reltarget->exprs), relation->relid, &used);
  pull_varattnos(as<Node>(conditions), relation->relid, &used);
  List* attributes = NIL;
  for (int bit = -1; (bit = bms_next_member(used, bit)) >= 0;)
    attributes = lappend_int(attributes, bit + FirstLowInvalidHeapAttributeNumber);
  return make_foreignscan(targets, conditions, relation->relid, NIL, attributes, NIL, NIL, outer);
}

void begin_foreign_scan(ForeignScanState* node, int /*flags*/) {
  Relation table = node->ss.ss_currentRelation;
  List* const used = as<ForeignScan>(node->ss.ps.plan)->fdw_private;
  auto* const scan = allocate<FileScan>();
  node->fdw_state = scan;
  scan->files = describe_files(path_of(RelationGetRelid(table)));
  scan->channel = Channel::create();
  StringInfoData selection;
  initStringInfo(&selection);
  for (int index = 0; index < RelationGetDescr(table)->natts; ++index) {
    const FormData_pg_attribute* const attribute = TupleDescAttr(RelationGetDescr(table), index);
    if (attribute->attisdropped || !(list_member_int(used, 0) || list_member_int(used, index + 1))) continue;
    auto* const column = allocate<WantedColumn>();
    *column = {.index = index, .modifier = attribute->atttypmod};
    Oid input = InvalidOid;
    getTypeInputInfo(attribute->atttypid, &input, &column->input_parameter);
    fmgr_info(input, &column->input);
    if (scan->columns != NIL) appendStringInfoString(&selection, ", ");
    append_quoted(&selection, file_column_for(*scan->files, table, attribute->attnum)->name, '"');
    appendStringInfo(&selection, " AS c%d", index);
    scan->columns = lappend(scan->columns, column);
  }
  scan->selection = selection.data;
}

/// This runs in the memory of one row.
void start_pass(ForeignScanState* node, FileScan* scan) {
  Relation table = node->ss.ss_currentRelation;
  const char* const condition =
      file_condition(*scan->files, table, node->ss.ps.plan->qual, node->ss.ps.ps_ExprContext);
  if (scan->condition != nullptr) pfree(as<char>(scan->condition));
  scan->condition = MemoryContextStrdup(node->ss.ps.state->es_query_cxt, condition);
  const char* const path = path_of(RelationGetRelid(table));
  if (!scan->channel->open(scan::worker::Request::kRows,
                           {{path, strlen(path)}, in_utf8(condition), in_utf8(scan->selection)}))
    scan->channel->raise_error();
  scan->has_started = true;
  scan->rows_scanned_before += scan->report.rows_scanned;
  scan->report = {};
}

TupleTableSlot* next_row(ForeignScanState* node) {
  auto* const scan = as<FileScan>(node->fdw_state);
  TupleTableSlot* const slot = ExecClearTuple(node->ss.ss_ScanTupleSlot);
  if (!scan->has_started) start_pass(node, scan);
  if (scan->report.rows == 0 && scan->channel->is_open()) {
    if (!scan->channel->receive()) scan->channel->raise_error();
    scan->report = *scan->channel->take<RowsReport>();
    scan->rows_received += scan->report.rows;
  }
  if (scan->report.rows == 0) return scan->channel->close(), slot;
  --scan->report.rows;
  memset(slot->tts_isnull, 1, slot->tts_tupleDescriptor->natts);
  foreach_ptr(WantedColumn, column, scan->columns) {
    char* const cell = scan->channel->take_string();
    slot->tts_values[column->index] =
        InputFunctionCall(&column->input, cell, column->input_parameter, column->modifier);
    slot->tts_isnull[column->index] = cell == nullptr;
  }
  return ExecStoreVirtualTuple(slot);
}

void end_foreign_pass(ForeignScanState* node) {
  auto* const scan = as<FileScan>(node->fdw_state);
  scan->channel->close();
  scan->has_started = false;
}

void explain_foreign_scan(ForeignScanState* node, ExplainState* explain) {
  const auto* const scan = as<FileScan>(node->fdw_state);
  Relation table = node->ss.ss_currentRelation;
  const char* const condition = scan->condition != nullptr
                                    ? scan->condition
                                    : file_condition(*scan->files, table, node->ss.ps.plan->qual, nullptr);
  ExplainPropertyText("Files", path_of(RelationGetRelid(table)), explain);
  ExplainPropertyInteger("Columns Read", nullptr, list_length(scan->columns), explain);
  if (condition[0] != '\0') ExplainPropertyText("Engine Filter", condition, explain);
  if (!explain->analyze || scan->condition == nullptr) return;
  const auto dropped =
      static_cast<double>(scan->rows_scanned_before + scan->report.rows_scanned - scan->rows_received);
  ExplainPropertyFloat("Rows Removed by Engine", nullptr, dropped / Max(node->ss.ps.instrument->nloops, 1), 0,
                       explain);
  ExplainPropertyText("Engine", scan->report.by_gpu ? "gpu" : "cpu", explain);
}

}  // namespace

extern "C" {

PG_FUNCTION_INFO_V1(flyball_fdw_handler);
PG_FUNCTION_INFO_V1(flyball_fdw_validator);

Datum flyball_fdw_handler(FunctionCallInfo /*call*/) {
  FdwRoutine* const routine = makeNode(FdwRoutine);
  routine->GetForeignRelSize = estimate_size;
  routine->GetForeignPaths = add_foreign_path;
  routine->GetForeignPlan = make_foreign_plan;
  routine->BeginForeignScan = begin_foreign_scan;
  routine->IterateForeignScan = next_row;
  routine->ReScanForeignScan = end_foreign_pass;
  routine->EndForeignScan = end_foreign_pass;
  routine->ExplainForeignScan = explain_foreign_scan;
  routine->ImportForeignSchema = import_folder;
  PG_RETURN_POINTER(routine);
}

Datum flyball_fdw_validator(PG_FUNCTION_ARGS) {
  List* const options = untransformRelOptions(PG_GETARG_DATUM(0));
  const Oid catalog = PG_GETARG_OID(1);
  const char* const allowed = catalog == ForeignTableRelationId ? "path"
                              : catalog == AttributeRelationId  ? "column_name"
                                                                : "";
  foreach_ptr(DefElem, option, options) {
    if (is(option->defname, allowed)) continue;
    ereport(ERROR, errcode(ERRCODE_FDW_INVALID_OPTION_NAME),
            errmsg("there is no option \"%s\" here", option->defname),
            errhint("A foreign table has the option path, and a column may have column_name."));
  }
  if (catalog != ForeignTableRelationId) PG_RETURN_VOID();
  if (options == NIL) {
    ereport(ERROR, errcode(ERRCODE_FDW_OPTION_NAME_NOT_FOUND), errmsg("the foreign table has no path"),
            errhint("Add OPTIONS (path '/...') with a file, a folder or a pattern."));
  }
  check_may_name(option_in(options, "path"));
  PG_RETURN_VOID();
}
}

}  // namespace flyball::postgres
