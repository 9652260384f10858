// An Arrow file, or a Parquet row group, has one dictionary for a column, while each batch may bring its own.
#pragma once

#include "scan/arrow_result.h"

namespace flyball::scan {

class GrowingDictionary {
 public:
  /// Moves the array, and those inside it, onto a dictionary that starts with all the earlier entries. It
  /// fails if that outgrows the indices.
  arrow::Status adopt(ArrayPtr& array);

 private:
  arrow::Status learn(const ArrayPtr& entries, const TypePtr& index_type);

  ArrayPtr known_;
  ArrayPtr latest_;
  ArrayPtr places_;  ///< Of latest_'s entries in known_. Null if they are the same.
  std::vector<GrowingDictionary> children_;
};

}  // namespace flyball::scan
