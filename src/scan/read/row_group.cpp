#include "scan/read/row_group.h"

#include <arrow/record_batch.h>
#include <parquet/size_statistics.h>

#include <algorithm>

#include "scan/columns/columns.h"
#include "scan/pages/chunk_decoder.h"
#include "scan/read/load.h"
#include "scan/read/parquet_pruning.h"

namespace flyball::scan {
namespace {

using parquet::arrow::SchemaField;
using std::int64_t;

constexpr int64_t kTrialRows = 256;

void add_leaves(const SchemaField& field, std::vector<int>& leaves) {
  if (field.is_leaf()) leaves.push_back(field.column_index);
  for (const SchemaField& child : field.children) add_leaves(child, leaves);
}

bool has_extension(const SchemaField& field) {
  return !field.is_leaf() && (field.field->type()->id() == arrow::Type::EXTENSION ||
                              std::ranges::any_of(field.children, has_extension));
}

/// For each of the read spec's columns. Of a struct, just the fields that are wanted.
std::vector<std::vector<int>> wanted_leaves(const ParquetFooter& footer, const ReadSpec& read_spec) {
  std::vector<std::vector<int>> all(read_spec.columns.size());
  for (const ColumnOrigin& origin : read_spec.origins) {
    if (origin.path.empty()) continue;
    const SchemaField& column = footer.field({origin.path[0]});
    // Arrow cannot leave fields out of an extension type.
    add_leaves(has_extension(column) ? column : footer.field(origin.path),
               all[read_spec.position_of(origin.path[0])]);
  }
  for (std::vector<int>& leaves : all) {
    std::ranges::sort(leaves);
    leaves.erase(std::unique(leaves.begin(), leaves.end()), leaves.end());
  }
  return all;
}

bool is_dictionary_encoding(parquet::Encoding::type encoding) {
  return encoding == parquet::Encoding::PLAIN_DICTIONARY || encoding == parquet::Encoding::RLE_DICTIONARY;
}

bool is_wholly_coded(const parquet::ColumnChunkMetaData& stored) {
  // Without counts of its pages, a chunk that does not list the plain encoding has only coded ones.
  if (stored.encoding_stats().empty()) {
    return std::ranges::count(stored.encodings(), parquet::Encoding::PLAIN) == 0 &&
           std::ranges::any_of(stored.encodings(), is_dictionary_encoding);
  }
  return std::ranges::all_of(stored.encoding_stats(), [](const parquet::PageEncodingStats& pages) {
    return pages.page_type == parquet::PageType::DICTIONARY_PAGE || is_dictionary_encoding(pages.encoding);
  });
}

/// None unless the scan's own decoder can read it.
std::optional<Chunk> own_chunk(const SchemaField& field, const parquet::ColumnDescriptor& leaf,
                               const parquet::ColumnChunkMetaData& stored, int64_t rows) {
  using Encoding = parquet::Encoding;
  const auto lists = [&stored](Encoding::type encoding) {
    return std::ranges::count(stored.encodings(), encoding) > 0;
  };
  const auto is_known = [&](Encoding::type encoding) {
    // Old writers list the old encoding of levels even where there are none.
    if (encoding == Encoding::BIT_PACKED) return leaf.max_definition_level() == 0 || lists(Encoding::RLE);
    return encoding == Encoding::PLAIN || encoding == Encoding::RLE || is_dictionary_encoding(encoding);
  };
  if (!field.is_leaf() || leaf.max_repetition_level() > 0 || leaf.max_definition_level() > 1 ||
      stored.num_values() != rows || stored.type() != leaf.physical_type() || stored.crypto_metadata() ||
      stored.encodings().empty() || !std::ranges::all_of(stored.encodings(), is_known) ||
      !arrow::util::Codec::IsAvailable(stored.compression())) {
    return std::nullopt;
  }
  const parquet::Type::type physical = leaf.physical_type();
  const int64_t dictionary = stored.has_dictionary_page() ? stored.dictionary_page_offset() : 0;
  Chunk chunk{
      .offset = dictionary > 0 ? std::min(dictionary, stored.data_page_offset()) : stored.data_page_offset(),
      .rows = rows,
      .physical = physical,
      .width = physical == parquet::Type::BYTE_ARRAY             ? 0
               : physical == parquet::Type::FIXED_LEN_BYTE_ARRAY ? leaf.type_length()
                                                                 : parquet::GetTypeByteSize(physical),
      .is_optional = leaf.max_definition_level() == 1,
      .compression = stored.compression(),
      .type = field.field->type()};
  if (!has_known_type(chunk) || (dictionary_type(*chunk.type) && !is_wholly_coded(stored)))
    return std::nullopt;
  return chunk;
}

}  // namespace

class DecodedColumn final : public DeferredColumn {
 public:
  DecodedColumn(const Chunk& chunk, DataFile& file)
      : decoder(chunk, {file.size(),
                        [&file](void* into, int64_t offset, int64_t size) {
                          return file.read_exactly(into, offset, size);
                        },
                        [&file](std::string_view detail) { return file.corrupt(detail); }}) {}

  Result<ArrayPtr> read(int64_t first, int64_t rows) override { return decoder.read(first, rows); }
  Result<ArrayPtr> read_coded(int64_t first, int64_t rows) override {
    return decoder.read_coded(first, rows);
  }
  Result<ArrayPtr> pick(int64_t first, int64_t /*rows*/, const ArrayPtr& survivors) override {
    return decoder.pick(first, {survivors->GetValues<int>(1), static_cast<std::size_t>(survivors->length)});
  }
  ChunkRow in_chunk(int64_t row) override { return {&decoder, row}; }

  ChunkDecoder decoder;
};

/// A DecodedColumn whose rows are counted from where one of Arrow's batches begins.
class ShiftedColumn final : public DeferredColumn {
 public:
  ShiftedColumn(DeferredColumn& column, int64_t shift) : column_(column), shift_(shift) {}

  Result<ArrayPtr> read(int64_t first, int64_t rows) override { return column_.read(shift_ + first, rows); }
  Result<ArrayPtr> read_coded(int64_t first, int64_t rows) override {
    return column_.read_coded(shift_ + first, rows);
  }
  Result<ArrayPtr> pick(int64_t first, int64_t rows, const ArrayPtr& survivors) override {
    return column_.pick(shift_ + first, rows, survivors);
  }
  ChunkRow in_chunk(int64_t row) override { return column_.in_chunk(shift_ + row); }

 private:
  DeferredColumn& column_;
  int64_t shift_;
};

/// Goes through the row group a morsel at a time. Arrow's reader decodes its columns as it goes, whether the
/// rows are wanted or not. The others wait until an engine asks.
class RowGroup::Pass {
 public:
  Pass(const RowGroup& group, const Emit& emit) : group_(group), file_(*group.footer_->file), emit_(emit) {
    for (const Column& column : group.columns_)
      decoders_.push_back(column.chunk ? std::make_unique<DecodedColumn>(*column.chunk, file_) : nullptr);
    longest_step_ = step_for(group.bytes_ / static_cast<double>(group.rows_));
    const bool is_unsure = std::ranges::any_of(group.columns_, &Column::hides_its_size);
    step_ = is_unsure ? std::min(longest_step_, kTrialRows) : longest_step_;
  }

  /// The ranges come in order.
  Status send(RowRange rows) {
    while (rows.begin < rows.end) {
      FLY_TRY(move_to(rows.begin));
      const int64_t count = std::min(rows.end, held_.end) - rows.begin;
      FLY_TRY(emit_(morsel_of(rows.begin, count)));
      rows.begin += count;
      FLY_TRY(adapt_step());
    }
    return {};
  }

 private:
  int64_t step_for(double row_bytes) const {
    const ReadSpec& read_spec = *group_.read_spec_;
    if (read_spec.only_counts()) return group_.rows_;
    // What the host decodes should stay in its caches. A GPU wants a whole row group of the usual size, since
    // it decodes the dictionaries again for each step.
    const int64_t bytes = read_spec.is_for_gpu && group_.is_divisible() ? 3 * read_spec.morsel_bytes
                                                                        : read_spec.morsel_bytes / 8;
    const auto most = static_cast<int64_t>(
        std::clamp(static_cast<double>(bytes) / (1 + row_bytes + read_spec.made_row_bytes), 1.0, 1048576.0));
    const int64_t steps = (group_.rows_ - 1) / most + 1;
    return (group_.rows_ - 1) / steps + 1;
  }

  Status adapt_step() {
    double row_bytes = 0;
    for (std::size_t i = 0; i < decoders_.size(); ++i) {
      if (!decoders_[i] || !group_.columns_[i].hides_its_size) continue;
      FLY_ASSIGN(const double bytes, decoders_[i]->decoder.row_bytes());
      row_bytes += bytes;
    }
    step_ = std::min(longest_step_, step_for(row_bytes + batch_row_bytes_));
    return {};
  }

  Status move_to(int64_t row) {
    if (group_.arrow_leaves_.empty()) held_ = {row, row + std::min(step_, group_.rows_ - row)};
    while (held_.end <= row) FLY_TRY(read_batch());
    return {};
  }

  Status read_batch() {
    if (!reader_) {
      FLY_ASSIGN(reader_, open_arrows_reader(group_.footer_->file, group_.footer_->metadata));
      reader_->set_use_threads(group_.read_spec_->few_units);
    }
    reader_->set_batch_size(step_);
    if (!batches_) {
      FLY_ASSIGN(batches_,
                 check_read(file_, reader_->GetRecordBatchReader({group_.unit_}, group_.arrow_leaves_)));
    }
    FLY_ASSIGN(batch_, check_read(file_, batches_->Next()));
    if (!batch_) return file_.corrupt("a row group has fewer rows than it says");
    FLY_TRY(check_read(file_, batch_->Validate()));
    double bytes = 0;
    for (const ArrayPtr& column : batch_->column_data()) {
      bytes += static_cast<double>(bytes_of(*column));
      // Parquet's reader leaves these indices as it finds them.
      if (any_part(*column->type, arrow::is_dictionary))
        FLY_TRY(load_rows(file_, *column, 0, column->length));
    }
    held_ = {held_.end, held_.end + batch_->num_rows()};
    batch_row_bytes_ = bytes / static_cast<double>(std::max<int64_t>(batch_->num_rows(), 1));
    return adapt_step();
  }

  Morsel morsel_of(int64_t first, int64_t count) const {
    Piece piece{.offset = first - held_.begin,
                .rows = count,
                .validated = true,
                .unit = group_.unit_,
                .unit_row = held_.begin};
    int from_arrow = 0;
    for (const std::unique_ptr<DecodedColumn>& decoder : decoders_) {
      piece.columns.push_back(decoder ? nullptr : batch_->column_data(from_arrow++));
      piece.deferred.push_back(decoder ? std::make_shared<ShiftedColumn>(*decoder, held_.begin) : nullptr);
    }
    const auto share = [this](int64_t rows) {
      return static_cast<double>(rows) / static_cast<double>(group_.rows_);
    };
    return {.file = group_.footer_->file,
            .unit_name = "row group",
            .pieces = {std::move(piece)},
            .rows = count,
            .bytes = static_cast<int64_t>(std::min(group_.bytes_ * share(count), 1e15)),
            .progress = (group_.unit_ + share(first + count)) / group_.footer_->metadata->num_row_groups()};
  }

  const RowGroup& group_;
  DataFile& file_;
  const Emit& emit_;
  std::vector<std::unique_ptr<DecodedColumn>> decoders_;  ///< Null for Arrow's columns.
  int64_t longest_step_ = 0;
  int64_t step_ = 0;
  RowRange held_;  ///< The rows of `batch_`, or of this step if there is none.
  std::unique_ptr<parquet::arrow::FileReader> reader_;
  std::unique_ptr<arrow::RecordBatchReader> batches_;
  BatchPtr batch_;
  double batch_row_bytes_ = 0;
};

RowGroup::RowGroup(std::shared_ptr<const ParquetFooter> footer, const ReadSpec& read_spec, int unit)
    : footer_(std::move(footer)), read_spec_(&read_spec), unit_(unit) {
  const auto group = footer_->metadata->RowGroup(unit);
  rows_ = group->num_rows();
  for (const std::vector<int>& leaves : wanted_leaves(*footer_, read_spec)) {
    const SchemaField& field = footer_->field({read_spec.columns[columns_.size()]});
    Column& column = columns_.emplace_back();
    for (const int leaf : leaves) {
      const auto stored = group->ColumnChunk(leaf);
      const parquet::ColumnDescriptor& descriptor = *footer_->metadata->schema()->Column(leaf);
      const auto sizes = stored->size_statistics();
      const int64_t text = sizes ? sizes->unencoded_byte_array_data_bytes.value_or(0) : 0;
      const int width = stored->type() == parquet::Type::FIXED_LEN_BYTE_ARRAY ? descriptor.type_length()
                        : stored->type() == parquet::Type::BYTE_ARRAY
                            ? 4
                            : parquet::GetTypeByteSize(stored->type());
      column.bytes += std::max({static_cast<double>(stored->num_values()) * width + static_cast<double>(text),
                                static_cast<double>(stored->total_uncompressed_size()), 0.0});
      // Long values that repeat take little room in the file, and few writers say how much they take decoded.
      column.hides_its_size =
          column.hides_its_size || (stored->type() == parquet::Type::BYTE_ARRAY && text <= 0);
      column.chunk = own_chunk(field, descriptor, *stored, rows_);
      if (column.chunk) {
        column.is_sent_as_stored = stored->compression() == arrow::Compression::SNAPPY ||
                                   stored->compression() == arrow::Compression::UNCOMPRESSED;
        column.page_bytes = static_cast<double>(std::max<int64_t>(stored->total_compressed_size(), 1));
      }
      column.is_coded = column.chunk && is_wholly_coded(*stored);
    }
    bytes_ += column.bytes;
    if (!column.chunk) arrow_leaves_.insert(arrow_leaves_.end(), leaves.begin(), leaves.end());
  }
}

void RowGroup::add_to(FileSummary& summary, ColumnFacts& facts) const {
  summary.rows += static_cast<double>(rows_);
  summary.bytes += bytes_;
  for (const Column& column : columns_) {
    summary.page_bytes += column.page_bytes;
    summary.sent_page_bytes += column.is_sent_as_stored ? column.page_bytes : 0;
    summary.gpu_decoded_bytes += column.is_sent_as_stored ? column.bytes : 0;
  }
  const std::lock_guard lock(facts.mutex);
  for (const ColumnOrigin& origin : read_spec_->origins) {
    const Column* column = origin.path.empty() ? nullptr : &columns_[read_spec_->position_of(origin.path[0])];
    if (column == nullptr || column->is_coded) facts.coded_rows[origin.column] += static_cast<double>(rows_);
    if (column != nullptr && !column->chunk) facts.decoded_by_arrow.insert(origin.column);
  }
}

int64_t RowGroup::memory() const {
  const int64_t own =
      std::ranges::count_if(columns_, [](const Column& column) { return column.chunk.has_value(); });
  return read_spec_->morsel_bytes / 2 + kColumnBuffer * (3 * std::ssize(arrow_leaves_) + own);
}

Status RowGroup::run(RowRange rows, const Emit& emit) const {
  const bool passes = passes_bloom_filters(*footer_, *read_spec_, unit_);
  const std::vector<RowRange> ranges =
      passes ? rows_by_page_index(*footer_, *read_spec_, unit_, rows) : std::vector<RowRange>();
  int64_t skipped = rows.end - rows.begin;
  for (const RowRange& range : ranges) skipped -= range.end - range.begin;
  IoCounters& counters = *footer_->file->io_counters;
  (passes ? counters.rows_skipped_by_index : counters.rows_skipped_by_bloom) += skipped;
  Pass pass(*this, emit);
  for (const RowRange& range : ranges) FLY_TRY(pass.send(range));
  return {};
}

}  // namespace flyball::scan
