// The units of work. A morsel, as in other query engines, is as many rows as an engine takes at once. A Task
// runs on one thread and yields Morsels.
#pragma once

#include <functional>
#include <vector>

#include "scan/arrow_result.h"
#include "scan/read/data_file.h"

namespace flyball::scan {

class ChunkDecoder;

/// A row of a Parquet file's column chunk.
struct ChunkRow {
  ChunkDecoder* decoder = nullptr;
  std::int64_t row = 0;
};

/// A column that is made only if an engine asks for it, and only for the rows that it asks for. Rows are
/// counted as in Piece::columns. What it gives has been checked, and does not point into the file.
class DeferredColumn {
 public:
  virtual ~DeferredColumn() = default;
  virtual Result<ArrayPtr> read(std::int64_t first, std::int64_t rows) = 0;
  /// The same values, but as a dictionary if that is cheaper. It is for computing on.
  virtual Result<ArrayPtr> read_coded(std::int64_t first, std::int64_t rows) { return read(first, rows); }
  /// Of those rows, the ones that `survivors` (int32, ascending, not empty) names, counted from `first`.
  virtual Result<ArrayPtr> pick(std::int64_t first, std::int64_t rows, const ArrayPtr& survivors) = 0;
  /// Where a row lies, for an engine that decodes pages itself. It has no decoder unless the column is a
  /// chunk just as the file has it.
  virtual ChunkRow in_chunk(std::int64_t /*row*/) { return {}; }
};

/// Some rows of one record batch or row group.
struct Piece {
  /// The plan's columns, whole. Unless `validated`, nothing in them has been checked but their dictionaries,
  /// and their buffers may be only places in the file.
  std::vector<ArrayPtr> columns;
  std::int64_t offset = 0;
  std::int64_t rows = 0;
  bool validated = false;
  std::int64_t unit = 0;      ///< The batch's or row group's number in its file.
  std::int64_t unit_row = 0;  ///< The row of that unit at which `columns` start.
  /// Empty, or one for each column. Where there is one, the column itself is null.
  std::vector<std::shared_ptr<DeferredColumn>> deferred;

  DeferredColumn* deferred_at(int position) const {
    return columns[position] ? nullptr : deferred[position].get();
  }
};

/// Its pieces have the same dictionaries.
struct Morsel {
  std::shared_ptr<DataFile> file;
  const char* unit_name = "";
  std::vector<Piece> pieces;
  std::int64_t rows = 0;
  std::int64_t bytes = 0;
  double progress = 0;  ///< How far through the file it ends.
};

using Emit = std::function<Status(const Morsel&)>;

struct Task {
  std::function<Status(const Emit&)> run;
  std::int64_t memory = 0;  ///< Roughly what it holds while it runs.
};

}  // namespace flyball::scan
