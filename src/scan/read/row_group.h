// One row group of a Parquet file: how each wanted column will be decoded, and the task that does it.
#pragma once

#include "scan/pages/chunk.h"
#include "scan/read/parquet_file.h"

namespace flyball::scan {

class RowGroup {
 public:
  /// Reads only the footer.
  RowGroup(std::shared_ptr<const ParquetFooter> footer, const ReadSpec& read_spec, int unit);

  /// Adds its rows and bytes, and what it says of how its columns are decoded.
  void add_to(FileSummary& summary, ColumnFacts& facts) const;

  /// Whether a part of it can be decoded without the rows before.
  bool is_divisible() const { return arrow_leaves_.empty(); }
  std::int64_t memory() const;

  Status run(RowRange rows, const Emit& emit) const;

 private:
  struct Column {
    std::optional<Chunk> chunk;  ///< None if it is left to Arrow's reader.
    bool is_coded = false;       ///< Every page is known to be.
    bool hides_its_size = false;
    bool is_sent_as_stored = false;  ///< To the GPU engine, which can decompress it.
    double bytes = 0;                ///< Decoded.
    double page_bytes = 0;           ///< In the file, if it has a chunk.
  };

  class Pass;

  std::shared_ptr<const ParquetFooter> footer_;
  const ReadSpec* read_spec_;
  int unit_;
  std::int64_t rows_;
  std::vector<Column> columns_;  ///< As in the read spec.
  std::vector<int> arrow_leaves_;
  double bytes_ = 0;
};

}  // namespace flyball::scan
