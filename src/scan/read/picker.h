// When few rows survive and the file is in the page cache, the columns that the filter did not need are never
// read whole, nor sent to a GPU: the survivors are picked straight out of the file's map.
#pragma once

#include "scan/read/morsel.h"

namespace flyball::scan {

/// One for each morsel.
class Picker {
 public:
  explicit Picker(DataFile& file) : file_(file) {}

  static bool is_worthwhile(const DataFile& file, std::int64_t kept, std::int64_t rows) {
    return file.is_resident && kept <= rows / 16;
  }

  /// Of one column, the rows that `survivors` (int32, ascending, not empty) names, counted from the piece's
  /// row `first`. Layouts that it does not know are loaded, `rows` of them, and then taken from.
  Result<ArrayPtr> pick(const Piece& piece, int position, std::int64_t first, std::int64_t rows,
                        const ArrayPtr& survivors);

  /// Gives the touched pages back, and checks that the file held still.
  Status finish();

 private:
  class Rows;

  DataFile& file_;
  std::vector<std::pair<std::int64_t, std::int64_t>> touched_;  ///< [begin, end) in the file.
};

}  // namespace flyball::scan
