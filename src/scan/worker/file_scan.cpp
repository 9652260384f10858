#include "scan/worker/file_scan.h"

#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <fmt/ranges.h>

#include "scan/columns/values.h"
#include "scan/exec/run.h"
#include "scan/worker/gpu_permit.h"
#include "scan/write/cells.h"

namespace flyball::scan::worker {
namespace {

using Id = arrow::Type;

struct PostgresType {
  std::string name;
  ColumnKind kind = ColumnKind::kExact;
};

template <class Type>
ColumnKind kind_by_unit(const arrow::DataType& type) {
  return static_cast<const Type&>(type).unit() == arrow::TimeUnit::NANO ? ColumnKind::kInexact
                                                                        : ColumnKind::kExact;
}

PostgresType postgres_type(const arrow::DataType& declared) {
  if (is_uuid(declared)) return {"uuid"};
  if (const TypePtr entries = dictionary_type(declared)) return postgres_type(*entries);
  const arrow::DataType& type = stored_type(declared);
  const Id::type id = type.id();
  if (arrow::is_integer(id)) {
    const int bits = type.bit_width() + (arrow::is_signed_integer(id) ? 0 : 1);
    return {bits <= 16 ? "smallint" : bits <= 32 ? "integer" : bits <= 64 ? "bigint" : "numeric"};
  }
  if (arrow::is_floating(id)) return {id == Id::DOUBLE ? "double precision" : "real"};
  if (arrow::is_decimal(id)) return {"numeric"};
  if (arrow::is_string(id) || id == Id::STRING_VIEW) return {"text"};
  if (arrow::is_binary(id) || id == Id::BINARY_VIEW || id == Id::FIXED_SIZE_BINARY)
    return {"bytea", ColumnKind::kInexact};
  switch (id) {
    case Id::BOOL:
      return {"boolean"};
    case Id::DATE32:
      return {"date"};
    case Id::DATE64:
      return {"date", ColumnKind::kInexact};
    case Id::TIME32:
    case Id::TIME64:
      return {"time", kind_by_unit<arrow::TimeType>(type)};
    case Id::TIMESTAMP:
      return {static_cast<const arrow::TimestampType&>(type).timezone().empty() ? "timestamp" : "timestamptz",
              kind_by_unit<arrow::TimestampType>(type)};
    case Id::DURATION:
      return {"interval", ColumnKind::kInexact};
    case Id::RUN_END_ENCODED:
      return {postgres_type(*type.field(1)->type()).name, ColumnKind::kInexact};
    default:
      return {arrow::is_nested(id) ? "jsonb" : "text", ColumnKind::kInexact};
  }
}

/// A cell as the input function of its PostgreSQL type reads it.
Result<CellPrinter> postgres_printer(const ArrayPtr& array) {
  FLY_ASSIGN(CellPrinter print, make_cell_printer(array));
  const std::string type = postgres_type(*array->type).name;
  if (type == "jsonb") {
    return CellPrinter([print](std::int64_t row, std::string& out) {
      const std::size_t start = out.size();
      append_json(print, row, out);
      if (std::string_view(out).substr(start) != "null") return CellForm::kNested;
      out.resize(start);
      return CellForm::kNull;
    });
  }
  if (type != "bytea" && type != "interval") return print;
  return CellPrinter([print, is_interval = type == "interval"](std::int64_t row, std::string& out) {
    std::string cell;
    const CellForm form = print(row, cell);
    if (is_interval && cell.ends_with(" ns")) cell = fmt::format("{} us", std::stoll(cell) / 1000);
    for (std::size_t at = 0; at < cell.size(); at += cell[at] == '\\' ? 4 : 1) {
      // The scan writes a byte as \xNN, and PostgreSQL reads it in octal.
      out += cell[at] == '\\' ? fmt::format("\\{:03o}", std::stoi(cell.substr(at + 2, 2), nullptr, 16))
                              : cell.substr(at, 1);
    }
    return form;
  });
}

Query query_for(const Connection& connection) {
  const Opening& opening = connection.opening;
  return {.files = {connection.strings.at(0)},
          .engine = static_cast<Engine>(opening.engine),
          .io = static_cast<Io>(opening.io),
          .threads = opening.threads,
          .gpu = opening.gpu};
}

Result<std::shared_ptr<const Plan>> plan_rows(const Connection& connection) {
  Query query = query_for(connection);
  query.where = connection.strings.at(1);
  query.select = connection.strings.at(2);
  if (query.select.empty()) query.aggregates = "count(*)";
  Result<std::shared_ptr<const Plan>> plan = make_plan(query);
  if (!plan && plan.error().fault == Fault::kUsage && !query.where.empty()) {
    query.where.clear();  // It may pass one of the scan's limits. PostgreSQL tests the rows anyway.
    plan = make_plan(query);
  }
  if (!plan || (*plan)->engine != Engine::kGpu) return plan;
  const Status permitted = take_gpu_permit(connection.opening.gpu_sessions);
  if (permitted) return plan;
  if (query.engine == Engine::kGpu) return permitted.error();
  query.engine = Engine::kCpu;
  return make_plan(query);
}

Status send_rows(Connection& connection, const arrow::RecordBatch& batch, RowsReport report) {
  constexpr std::size_t kReplyBytes = 128 << 10;
  std::vector<CellPrinter> printers;
  for (const ArrayPtr& column : batch.column_data()) {
    FLY_ASSIGN(printers.emplace_back(), postgres_printer(column));
  }
  std::string cells;
  std::string cell;
  for (std::int64_t row = 0; row < batch.num_rows(); ++row) {
    for (const CellPrinter& print : printers) {
      static constexpr int kNullSize = -1;
      cell.clear();
      if (print(row, cell) == CellForm::kNull) {
        cells += bytes_of_items(&kNullSize);
      } else {
        append_string(cell, cells);
      }
    }
    ++report.rows;
    if (cells.size() < kReplyBytes && row + 1 < batch.num_rows()) continue;
    FLY_TRY(connection.reply({bytes_of_items(&report), cells}));
    report.rows = 0;
    cells.clear();
  }
  return {};
}

}  // namespace

Status serve_columns(Connection& connection) {
  Query query = query_for(connection);
  query.aggregates = "count(*)";
  FLY_ASSIGN(const auto plan, make_plan(query));
  double rows = 0;
  for (const FileSummary& summary : plan->summaries) rows += summary.rows;
  std::string columns;
  for (const auto& field : plan->table->schema()->fields()) {
    const PostgresType type = postgres_type(*field->type());
    columns += static_cast<char>(type.kind);
    append_string(field->name(), columns);
    append_string(type.name, columns);
  }
  return connection.reply({bytes_of_items(&rows), columns});
}

Status serve_rows(Connection& connection) {
  FLY_ASSIGN(const auto plan, plan_rows(connection));
  FLY_TRY(connection.reply({}));
  Run run(plan, false);
  const auto stop_if_closed = [&connection](double /*share*/) {
    if (connection.is_closed()) throw std::runtime_error("the session has ended it");
  };
  for (;;) {
    FLY_ASSIGN(const BatchPtr batch, run.next(stop_if_closed));
    const RunStats stats = run.stats();
    RowsReport report{0, stats.rows_scanned, stats.engine == Engine::kGpu};
    if (batch && !plan->aggregates()) {
      FLY_TRY(send_rows(connection, *batch, report));
      continue;
    }
    if (batch) report.rows = stats.rows_matched;
    FLY_TRY(connection.reply({bytes_of_items(&report)}));
    if (report.rows == 0) return {};
  }
}

}  // namespace flyball::scan::worker
