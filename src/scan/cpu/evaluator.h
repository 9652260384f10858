// Runs a Program over arrays, a node at a time. Arrow's kernels do the work wherever they mean what SQL
// means. The rest, such as checked arithmetic and the order of NaN, is scalar.h in a loop.
#pragma once

#include <arrow/datum.h>

#include <unordered_map>

#include "scan/arrow_result.h"
#include "scan/expr/program.h"

namespace flyball::scan {

struct Vector {
  ArrayPtr values;
  /// For each row, the fault_code of the node that failed, or 0. Empty if none did.
  std::vector<u16> faults;
};

class Evaluator {
 public:
  /// `column` takes an index in the schema, and gives `rows` rows.
  using Columns = std::function<Result<ArrayPtr>(int)>;

  Evaluator(const Program& program, Columns column, std::int64_t rows)
      : program_(program), column_(std::move(column)), rows_(rows) {}

  /// It lasts as long as the evaluator.
  Result<const Vector*> evaluate(int node);

 private:
  Result<ArrayPtr> read(const Node& node);
  Result<arrow::Datum> argument(int node);
  Result<Vector> compute(int index);
  Result<std::optional<ArrayPtr>> call_on_dictionary(int index);
  Result<Vector> loop(int index, const std::vector<arrow::Datum>& arguments) const;
  Status pass_faults_on(const Node& node, Vector& result) const;

  const Program& program_;
  Columns column_;
  std::int64_t rows_;
  std::unordered_map<int, Vector> known_;
};

}  // namespace flyball::scan
