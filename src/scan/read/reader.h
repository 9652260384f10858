// One open file of any format, as a source of Tasks.
#pragma once

#include <map>
#include <set>

#include "scan/expr/pruning.h"
#include "scan/read/morsel.h"
#include "scan/warnings.h"

namespace flyball::scan {

/// Where one file keeps a column of the table.
struct ColumnOrigin {
  int column = 0;  ///< In the catalog.
  /// The index in the file's schema, and then in each struct on the way. Empty if the file lacks the column.
  std::vector<int> path;
  TypePtr type;     ///< The table's, which may be wider than the file's.
  Bounds constant;  ///< The value of a column that the file lacks.
};

/// What the Parquet files' footers say of the table's columns, by their index in the catalog.
struct ColumnFacts {
  std::mutex mutex;
  std::map<int, double> coded_rows;  ///< Those that can be computed on by way of a dictionary.
  std::set<int> decoded_by_arrow;    ///< In some row group, at least.
};

/// What a scan wants. The plan has one for the table, from which each file gets its own.
struct ReadSpec {
  const Program* program = nullptr;
  std::vector<int> columns;  ///< Ascending.
  std::int64_t morsel_bytes = 0;
  Shard shard;
  /// Whether shards take turns at whole record batches and row groups. Otherwise each takes a part of every
  /// one.
  bool shards_whole_units = false;
  bool few_units = false;  ///< Too few to keep the threads busy, so each is decoded a column to a thread.
  bool is_for_gpu = false;
  Warnings* warnings = nullptr;
  std::shared_ptr<ColumnFacts> facts = std::make_shared<ColumnFacts>();  ///< Filled in by `summarize`.
  std::vector<ColumnOrigin> origins;  ///< In a file's own: one for each column that the table's has.
  double made_row_bytes = 0;          ///< What a row gains after it is read, such as keys.

  /// The [begin, end) of this shard's rows in a unit, which is numbered across all the files.
  std::pair<std::int64_t, std::int64_t> rows_of(std::int64_t unit, std::int64_t rows) const;
  int position_of(int column) const {
    return static_cast<int>(std::ranges::lower_bound(columns, column) - columns.begin());
  }
  bool skips(std::int64_t unit) const { return shards_whole_units && unit % shard.world != shard.rank; }
  /// A bare count reads nothing, so its morsels can be of any length.
  bool only_counts() const { return columns.empty() && made_row_bytes == 0 && program->predicate < 0; }
};

/// What can be told of a file without reading its rows.
struct FileSummary {
  const char* format = "";
  bool raw = false;  ///< Its buffers can be used as they lie in the file.
  std::int64_t file_bytes = 0;
  std::optional<std::int64_t> units;  ///< A stream does not say.
  std::int64_t skipped_units = 0;     ///< By their statistics.
  double rows = 0;                    ///< A guess, as is the next.
  double bytes = 0;                   ///< Of the wanted columns, decoded.
  // Of the wanted Parquet pages that flyball decodes itself:
  double page_bytes = 0;         ///< As they are stored.
  double sent_page_bytes = 0;    ///< Of those that a GPU can also decompress.
  double gpu_decoded_bytes = 0;  ///< The same ones, decoded.
};

class Reader {
 public:
  explicit Reader(std::shared_ptr<DataFile> opened) : file(std::move(opened)) {}
  virtual ~Reader() = default;

  virtual SchemaPtr schema() const = 0;
  virtual Result<FileSummary> summarize(const ReadSpec& read_spec) = 0;

  /// In the order of the rows; none at the end. `read_spec` outlives the tasks, which may outlive the reader.
  virtual Result<std::optional<Task>> next_task(const ReadSpec& read_spec) = 0;

  const std::shared_ptr<DataFile> file;
  std::int64_t first_unit = 0;
};

/// Tells the format from the first bytes.
Result<std::unique_ptr<Reader>> open_reader(const std::string& path);

Result<std::unique_ptr<Reader>> open_ipc_file(std::shared_ptr<DataFile> file);
Result<std::unique_ptr<Reader>> open_ipc_stream(std::shared_ptr<DataFile> file);
Result<std::unique_ptr<Reader>> open_parquet(std::shared_ptr<DataFile> file);

/// Whether it begins as a file of one of those formats does.
Result<bool> looks_like_data(const std::string& path);

}  // namespace flyball::scan
