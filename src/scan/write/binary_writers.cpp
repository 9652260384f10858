#include <arrow/array.h>
#include <arrow/compute/api_scalar.h>
#include <arrow/compute/api_vector.h>
#include <arrow/compute/cast.h>
#include <arrow/io/interfaces.h>
#include <arrow/ipc/writer.h>
#include <arrow/record_batch.h>
#include <parquet/arrow/writer.h>

#include <algorithm>

#include "scan/read/columns.h"
#include "scan/write/writer.h"

namespace flyball::scan {
namespace {

namespace compute = arrow::compute;

class Sink final : public arrow::io::OutputStream {
 public:
  explicit Sink(Output& output) : output_(output) {}

  arrow::Status Close() override { return {}; }
  bool closed() const override { return false; }
  arrow::Result<std::int64_t> Tell() const override { return position_; }

  arrow::Status Write(const void* bytes, std::int64_t size) override {
    position_ += size;
    return output_.write({static_cast<const char*>(bytes), static_cast<std::size_t>(size)})
               ? arrow::Status()
               : arrow::Status::IOError("");
  }

  /// The output's own error comes first, since it is the cause.
  Status outcome(const arrow::Status& status, const char* format, const char* remedy) {
    FLY_TRY(output_.flush());
    return status.ok() ? Status() : fail("cannot write this as {}: {}. {}", format, words_of(status), remedy);
  }

  void abandon() { output_.abandon(); }

 private:
  Output& output_;
  std::int64_t position_ = 0;
};

/// An Arrow file has one dictionary for a column, which may only grow. This moves arrays onto such a one.
class GrowingDictionary {
 public:
  arrow::Status adopt(ArrayPtr& array) {
    if (!any_part(*array->type, arrow::is_dictionary)) return {};
    array = array->Copy();
    children_.resize(array->child_data.size());
    for (std::size_t i = 0; i < children_.size(); ++i)
      ARROW_RETURN_NOT_OK(children_[i].adopt(array->child_data[i]));
    if (!array->dictionary) return {};
    if (!known_) known_ = latest_ = array->dictionary;
    const TypePtr& index_type =
        static_cast<const arrow::DictionaryType&>(stored_type(*array->type)).index_type();
    if (array->dictionary != latest_) ARROW_RETURN_NOT_OK(learn(array->dictionary, index_type));
    if (places_) {
      ARROW_ASSIGN_OR_RAISE(const arrow::Datum moved, compute::Take(places_, indices_of(array)));
      array = retyped(moved.array(), array->type);
    }
    array->dictionary = known_;
    return {};
  }

 private:
  arrow::Status learn(const ArrayPtr& entries, const TypePtr& index_type) {
    latest_ = entries;
    places_.reset();
    if (arrow::MakeArray(entries)->Equals(arrow::MakeArray(known_), arrow::EqualOptions().nans_equal(true)))
      return {};
    ARROW_ASSIGN_OR_RAISE(const arrow::Datum is_known,
                          compute::IsIn(comparable(entries), compute::SetLookupOptions(comparable(known_))));
    ARROW_ASSIGN_OR_RAISE(const arrow::Datum is_new, compute::Invert(is_known));
    const auto grow = [&]() -> Result<ArrayPtr> {
      FLY_ASSIGN(const ArrayPtr rows,
                 set_bits(is_new.array()->buffers[1]->data(), is_new.array()->offset, entries->length));
      FLY_ASSIGN(const ArrayPtr added, take_rows(entries, rows));
      return added->length > 0 ? concatenate({known_, added}) : known_;
    };
    const Result<ArrayPtr> grown = grow();
    if (!grown) return arrow::Status::Invalid(grown.error().message);
    known_ = *grown;
    ARROW_ASSIGN_OR_RAISE(
        const arrow::Datum places,
        compute::IndexIn(comparable(entries), compute::SetLookupOptions(comparable(known_))));
    const auto narrowed = compute::Cast(places, index_type);
    if (!narrowed.ok())
      return arrow::Status::Invalid("the dictionaries together have too many entries for ", *index_type,
                                    " indices");
    places_ = narrowed->array();
    return {};
  }

  static ArrayPtr comparable(const ArrayPtr& entries) {
    const Result<ArrayPtr> computed = to_computed(entries);
    return computed ? *computed : entries;
  }

  ArrayPtr known_;
  ArrayPtr latest_;
  ArrayPtr places_;  ///< Of latest_'s entries in known_. Null if they are the same.
  std::vector<GrowingDictionary> children_;
};

class ArrowWriter final : public Writer {
 public:
  ArrowWriter(Output& output, int columns, bool as_stream)
      : sink_(output), dictionaries_(as_stream ? 0 : columns) {}

  Status open(const SchemaPtr& schema, bool as_stream) {
    const arrow::ipc::IpcWriteOptions options{.allow_64bit = true, .emit_dictionary_deltas = !as_stream};
    FLY_ASSIGN(writer_, check(as_stream ? arrow::ipc::MakeStreamWriter(&sink_, schema, options)
                                        : arrow::ipc::MakeFileWriter(&sink_, schema, options)));
    return {};
  }

  Status write(const BatchPtr& batch) override {
    std::vector<ArrayPtr> columns = batch->column_data();
    for (std::size_t i = 0; i < dictionaries_.size(); ++i) {
      if (const arrow::Status adopted = dictionaries_[i].adopt(columns[i]); !adopted.ok())
        return outcome(adopted);
    }
    return outcome(writer_->WriteRecordBatch(
        *arrow::RecordBatch::Make(batch->schema(), batch->num_rows(), std::move(columns))));
  }

  Status finish() override { return outcome(writer_->Close()); }

 private:
  Status outcome(const arrow::Status& status) {
    return sink_.outcome(status, "an Arrow file", "Write a stream, named *.arrows.");
  }

  Sink sink_;
  std::vector<GrowingDictionary> dictionaries_;
  std::shared_ptr<arrow::ipc::RecordBatchWriter> writer_;
};

/// Parquet's writer cannot take a dictionary of views, which is how Polars holds categories.
std::shared_ptr<arrow::Field> without_view_dictionaries(const std::shared_ptr<arrow::Field>& field) {
  const arrow::DataType& type = *field->type();
  arrow::FieldVector parts(type.fields().size());
  std::ranges::transform(type.fields(), parts.begin(), without_view_dictionaries);
  if (type.id() == arrow::Type::STRUCT) return field->WithType(arrow::struct_(parts));
  if (type.id() == arrow::Type::LIST) return field->WithType(arrow::list(parts[0]));
  if (type.id() == arrow::Type::LARGE_LIST) return field->WithType(arrow::large_list(parts[0]));
  if (type.id() != arrow::Type::DICTIONARY) return field;
  const auto& coded = static_cast<const arrow::DictionaryType&>(type);
  if (!arrow::is_binary_view_like(coded.value_type()->id())) return field;
  const TypePtr values =
      coded.value_type()->id() == arrow::Type::STRING_VIEW ? arrow::utf8() : arrow::binary();
  return field->WithType(arrow::dictionary(coded.index_type(), values, coded.ordered()));
}

class ParquetWriter final : public Writer {
 public:
  explicit ParquetWriter(Output& output) : sink_(std::make_shared<Sink>(output)) {}

  /// Parquet's writer adds a footer as it goes away, which would pass off a part as the whole.
  ~ParquetWriter() override {
    if (!finished_) sink_->abandon();
  }

  Status open(const SchemaPtr& schema) {
    arrow::FieldVector fields(schema->fields().size());
    std::ranges::transform(schema->fields(), fields.begin(), without_view_dictionaries);
    schema_ = arrow::schema(std::move(fields), schema->metadata());
    auto writer = parquet::arrow::FileWriter::Open(
        *schema_, arrow::default_memory_pool(), sink_,
        parquet::WriterProperties::Builder().compression(arrow::Compression::SNAPPY)->build(),
        parquet::ArrowWriterProperties::Builder().store_schema()->set_use_threads(true)->build());
    if (!writer.ok()) return outcome(writer.status());
    writer_ = *std::move(writer);
    return {};
  }

  Status write(const BatchPtr& batch) override {
    constexpr std::int64_t kRowGroupBytes = 128 << 20;
    if (buffered_ >= kRowGroupBytes) {
      buffered_ = 0;
      FLY_TRY(outcome(writer_->NewBufferedRowGroup()));
    }
    std::vector<ArrayPtr> columns = batch->column_data();
    for (int i = 0; i < schema_->num_fields(); ++i) {
      buffered_ += bytes_of(*columns[i]);
      const TypePtr& type = schema_->field(i)->type();
      if (type->Equals(columns[i]->type)) continue;
      const auto cast = compute::Cast(columns[i], type);
      if (!cast.ok()) return outcome(cast.status());
      columns[i] = cast->array();
    }
    return outcome(
        writer_->WriteRecordBatch(*arrow::RecordBatch::Make(schema_, batch->num_rows(), std::move(columns))));
  }

  Status finish() override {
    finished_ = true;
    return outcome(writer_->Close());
  }

 private:
  Status outcome(const arrow::Status& status) {
    return sink_->outcome(status, "Parquet", "Select other columns, or write Arrow.");
  }

  std::shared_ptr<Sink> sink_;
  SchemaPtr schema_;
  std::unique_ptr<parquet::arrow::FileWriter> writer_;
  std::int64_t buffered_ = 0;
  bool finished_ = false;
};

}  // namespace

Result<std::unique_ptr<Writer>> make_arrow_writer(const SchemaPtr& schema, Output& output, bool as_stream) {
  auto writer = std::make_unique<ArrowWriter>(output, schema->num_fields(), as_stream);
  FLY_TRY(writer->open(schema, as_stream));
  return writer;
}

Result<std::unique_ptr<Writer>> make_parquet_writer(const SchemaPtr& schema, Output& output) {
  auto writer = std::make_unique<ParquetWriter>(output);
  FLY_TRY(writer->open(schema));
  return writer;
}

}  // namespace flyball::scan
