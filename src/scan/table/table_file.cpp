#include "scan/table/table_file.h"

#include <arrow/array/array_nested.h>
#include <arrow/array/util.h>
#include <arrow/type.h>

#include <algorithm>

#include "scan/columns/columns.h"
#include "scan/columns/values.h"
#include "scan/read/load.h"
#include "scan/read/sparse_reader.h"
#include "scan/table/schemas.h"

namespace flyball::scan {

struct TableFile::Mapping {
  /// How one of the table's columns comes from this file's.
  struct Column {
    std::shared_ptr<arrow::Field> field;  ///< The table's.
    ArrayPtr constant;                    ///< One row, if the file lacks it.
    int position = 0;                     ///< In the file's read spec.
    std::vector<std::string> path;        ///< From there down through structs.
    bool is_as_stored = false;
  };

  ReadSpec read_spec;
  std::vector<Column> columns;
  bool changes_nothing = false;
  bool makes_dictionaries = false;
};

namespace {

using std::int64_t;
using MappedColumn = TableFile::Mapping::Column;

/// A key, or a column that was added after the file was written.
class ConstantColumn final : public DeferredColumn {
 public:
  explicit ConstantColumn(ArrayPtr value) : value_(std::move(value)) {}

  Result<ArrayPtr> read(int64_t /*first*/, int64_t rows) override {
    if (!repeated_ || repeated_->length < rows) {
      FLY_ASSIGN(const ArrayPtr indices, zeros(rows));
      FLY_ASSIGN(repeated_, take_rows(value_, indices));
    }
    return repeated_->Slice(0, rows);
  }

  Result<ArrayPtr> read_coded(int64_t first, int64_t rows) override {
    if (storage_of(*value_->type).shape != Shape::kText) return read(first, rows);
    FLY_ASSIGN(ArrayPtr coded, zeros(rows));
    coded->type = arrow::dictionary(arrow::int32(), value_->type);
    coded->dictionary = value_;
    return coded;
  }

  Result<ArrayPtr> pick(int64_t first, int64_t /*rows*/, const ArrayPtr& survivors) override {
    return read(first, survivors->length);
  }

 private:
  Result<ArrayPtr> zeros(int64_t rows) {
    if (!zeros_ || zeros_->size() < rows * 4) {
      FLY_ASSIGN(zeros_, check(arrow::AllocateEmptyBitmap(rows * 32)));
    }
    return arrow::ArrayData::Make(arrow::int32(), rows, {nullptr, zeros_}, 0);
  }

  ArrayPtr value_;
  ArrayPtr repeated_;
  BufferPtr zeros_;
};

/// The struct with only the fields on the way to one, so that no other is read.
ArrayPtr narrowed(const ArrayPtr& array, std::span<const std::string> path) {
  if (path.empty()) return array;
  const auto& type = static_cast<const arrow::StructType&>(stored_type(*array->type));
  const ArrayPtr child = narrowed(array->child_data[type.GetFieldIndex(path[0])], path.subspan(1));
  ArrayPtr copy = retyped(array, arrow::struct_({arrow::field(path[0], child->type)}));
  copy->child_data = {child};
  return copy;
}

/// A field of a struct, or a column whose type the table has widened.
class ConvertedColumn final : public DeferredColumn {
 public:
  ConvertedColumn(DataFile& file, const Piece& piece, const MappedColumn& column)
      : file_(file), column_(column), stored_{{}, piece.offset, piece.rows, piece.validated} {
    const ArrayPtr& stored = piece.columns[column.position];
    stored_.columns = {stored ? narrowed(stored, column.path) : nullptr};
    if (!stored) stored_.deferred = {piece.deferred[column.position]};
  }

  Result<ArrayPtr> read(int64_t first, int64_t rows) override {
    first -= stored_.offset;
    if (!has_dictionary()) return converted(load_column(file_, stored_, 0, first, rows));
    // All its rows must come with the same dictionary.
    if (!whole_) {
      FLY_ASSIGN(whole_, converted(load_column(file_, stored_, 0, 0, stored_.rows)));
    }
    return whole_->Slice(first, rows);
  }

  Result<ArrayPtr> pick(int64_t first, int64_t rows, const ArrayPtr& survivors) override {
    if (!has_dictionary())
      return converted(SparseReader(file_).pick(stored_, 0, first - stored_.offset, rows, survivors));
    FLY_ASSIGN(const ArrayPtr all, read(first, rows));
    return take_rows(all, survivors);
  }

 private:
  bool has_dictionary() const { return any_part(*column_.field->type(), arrow::is_dictionary); }

  Result<ArrayPtr> converted(Result<ArrayPtr> loaded) const {
    FLY_ASSIGN(ArrayPtr array, std::move(loaded));
    for (std::size_t depth = 0; depth < column_.path.size(); ++depth) {
      FLY_ASSIGN(const auto field, check(arrow::StructArray(array).GetFlattenedField(0)));
      array = field->data();
    }
    Result<ArrayPtr> result = convert_column(array, column_.field->type());
    if (result) return result;
    return fail(
        "column \"{}\" of {} does not fit {}, which it is in the whole table: {} Scan that file separately.",
        shorten(printable(column_.field->name()), 60), file_.name(), describe(*column_.field->type()),
        result.error().message);
  }

  DataFile& file_;
  const MappedColumn& column_;
  Piece stored_;
  ArrayPtr whole_;
};

/// Gives the morsels of one task the table's columns.
class MorselMapper {
 public:
  explicit MorselMapper(const TableFile::Mapping& mapping) : mapping_(mapping) {
    for (const MappedColumn& column : mapping.columns)
      constants_.push_back(column.constant ? std::make_shared<ConstantColumn>(column.constant) : nullptr);
  }

  Status emit_mapped(Morsel morsel, const Emit& emit) const {
    for (Piece& piece : morsel.pieces) map(*morsel.file, piece);
    if (!mapping_.makes_dictionaries) return emit(morsel);
    // A morsel's pieces share their dictionaries, and these would not.
    const double row_bytes = static_cast<double>(morsel.bytes) / static_cast<double>(morsel.rows);
    for (Piece& piece : std::exchange(morsel.pieces, {})) {
      morsel.rows = piece.rows;
      morsel.bytes = static_cast<int64_t>(row_bytes * static_cast<double>(piece.rows));
      morsel.pieces = {std::move(piece)};
      FLY_TRY(emit(morsel));
    }
    return {};
  }

 private:
  void map(DataFile& file, Piece& piece) const {
    std::vector<ArrayPtr> columns(constants_.size());
    std::vector<std::shared_ptr<DeferredColumn>> deferred = constants_;
    for (std::size_t i = 0; i < columns.size(); ++i) {
      const MappedColumn& column = mapping_.columns[i];
      if (column.constant) continue;
      if (!column.is_as_stored) {
        deferred[i] = std::make_shared<ConvertedColumn>(file, piece, column);
      } else if (const ArrayPtr& stored = piece.columns[column.position]) {
        columns[i] = stored;
      } else {
        deferred[i] = piece.deferred[column.position];
      }
    }
    piece.columns = std::move(columns);
    piece.deferred = std::move(deferred);
  }

  const TableFile::Mapping& mapping_;
  std::vector<std::shared_ptr<DeferredColumn>> constants_;
};

Result<Bounds> bounds_of_constant(const ArrayPtr& value, const ColumnType& column) {
  FLY_ASSIGN(const ArrayPtr present, presence(value));
  if (present->IsNull(0)) return Bounds{.may_have_value = false};
  if (!column.type || value->dictionary) return Bounds{.may_be_null = false};
  FLY_ASSIGN(const ArrayPtr held, to_kind(value, column.stored));
  const Value only = value_at(*held, column.stored, 0);
  return Bounds{only, only, false};
}

/// Finds the table's columns in one file.
class ColumnLocator {
 public:
  ColumnLocator(const Table& table, std::size_t file, const NamedColumns& columns, const Reader& reader)
      : table_(table),
        file_(file),
        columns_(columns),
        reader_(reader),
        stored_(reader.schema()),
        in_file_(table.schema()->num_fields(), -1) {
    const std::vector<int> matches = match_columns(table.schema()->fields(), stored_->fields());
    for (int i = 0; i < std::ssize(matches); ++i) {
      if (matches[i] >= 0) in_file_[matches[i]] = i;
    }
  }

  /// Fills in all but the column's position.
  Status locate(int index, ColumnOrigin& origin, MappedColumn& column) const {
    const std::vector<ColumnType>& known = columns_.catalog.columns;
    column.field = columns_.schema->field(index);
    origin = {index, {}, column.field->type()};
    int top = index;
    for (; known[top].parent >= 0; top = known[top].parent)
      column.path.insert(column.path.begin(), known[top].name);
    const TypePtr type = follow(in_file_[top], column.path, origin.path);
    if (type) {
      column.is_as_stored = column.path.empty() && type->Equals(origin.type);
      if (join_types(origin.type, type, table_.files()[file_].is_declared)) return {};
      return fail("column \"{}\" is {} in {}, but {} in its table. Check whether the file has been replaced.",
                  shorten(printable(column.field->name()), 60), describe(*type), reader_.file->name(),
                  describe(*origin.type));
    }
    origin.path.clear();
    if (index == top) {
      FLY_ASSIGN(column.constant, table_.constant(file_, index));
    } else {
      FLY_ASSIGN(const auto null, check(arrow::MakeArrayOfNull(origin.type, 1)));
      column.constant = null->data();
    }
    FLY_ASSIGN(origin.constant, bounds_of_constant(column.constant, known[index]));
    return {};
  }

 private:
  /// The type at the end of the names, or null if the file has nothing there.
  TypePtr follow(int column, const std::vector<std::string>& names, std::vector<int>& path) const {
    if (column < 0) return nullptr;
    path = {column};
    TypePtr type = stored_->field(column)->type();
    for (const std::string& name : names) {
      if (stored_type(*type).id() != arrow::Type::STRUCT) return nullptr;
      const auto& parent = static_cast<const arrow::StructType&>(stored_type(*type));
      if (path.emplace_back(parent.GetFieldIndex(name)) < 0) return nullptr;
      type = TypePtr(parent.field(path.back())->type());
    }
    return type;
  }

  const Table& table_;
  std::size_t file_;
  const NamedColumns& columns_;
  const Reader& reader_;
  SchemaPtr stored_;
  std::vector<int> in_file_;  ///< For each of the table's columns, the file's, or -1.
};

}  // namespace

Result<TableFile> TableFile::fit(const Table& table, std::size_t file, const NamedColumns& columns,
                                 const ReadSpec& read_spec, std::shared_ptr<Reader> reader) {
  const ColumnLocator locator(table, file, columns, *reader);
  const auto mapping = std::make_shared<Mapping>(Mapping{read_spec});
  ReadSpec& own = mapping->read_spec;
  own.columns.clear();
  for (const int index : read_spec.columns) {
    ColumnOrigin& origin = own.origins.emplace_back();
    MappedColumn& column = mapping->columns.emplace_back();
    FLY_TRY(locator.locate(index, origin, column));
    if (!origin.path.empty()) own.columns.push_back(origin.path[0]);
    if (column.constant)
      own.made_row_bytes +=
          std::max(bytes_per_row(*origin.type), static_cast<double>(bytes_of(*column.constant)) - 128);
    if (!column.constant && !column.is_as_stored && any_part(*origin.type, arrow::is_dictionary))
      mapping->makes_dictionaries = true;
  }
  std::ranges::sort(own.columns);
  own.columns.erase(std::unique(own.columns.begin(), own.columns.end()), own.columns.end());
  mapping->changes_nothing = true;
  for (int i = 0; i < std::ssize(mapping->columns); ++i) {
    MappedColumn& column = mapping->columns[i];
    if (!column.constant) column.position = own.position_of(own.origins[i].path[0]);
    mapping->changes_nothing = mapping->changes_nothing && column.is_as_stored && column.position == i;
  }
  TableFile fitted;
  fitted.reader_ = std::move(reader);
  fitted.mapping_ = mapping;
  return fitted;
}

Result<FileSummary> TableFile::summarize() const { return reader_->summarize(mapping_->read_spec); }

Result<std::optional<Task>> TableFile::next_task() const {
  FLY_ASSIGN(std::optional<Task> task, reader_->next_task(mapping_->read_spec));
  if (!task) return task;
  // The task holds the mapping, since it points to the mapping's read spec.
  task->run = [mapping = mapping_, run = std::move(task->run)](const Emit& emit) {
    if (mapping->changes_nothing) return run(emit);
    const MorselMapper mapper(*mapping);
    return run([&](const Morsel& morsel) { return mapper.emit_mapped(morsel, emit); });
  };
  return task;
}

}  // namespace flyball::scan
