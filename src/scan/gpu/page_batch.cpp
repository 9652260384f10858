#include "scan/gpu/page_batch.h"

#include <arrow/util/bitmap_ops.h>

#include <algorithm>

#include "scan/columns/columns.h"
#include "scan/gpu/placement.h"

namespace flyball::scan {
namespace {

using Found = PageReader::Found;

bool needs_dictionary(const Found& page) { return page.header.encoding != PageHeader::kPlain; }

/// A block of threads decompresses each page, and a morsel waits for the slowest. Writers let a dictionary
/// grow to a million bytes, which would take a block several times as long as all the rest. One that has
/// hardly shrunk is mostly copied, which is quick.
bool would_hold_up_gpu(const PageHeader& dictionary, std::span<const Found> pages) {
  i64 largest = 64 << 10;
  for (const Found& page : pages) largest = std::max<i64>(largest, page.header.decompressed_size);
  return dictionary.decompressed_size > 4 * largest &&
         dictionary.stored_size < 0.9 * dictionary.decompressed_size;
}

/// What `to_logical` does on the host.
PageColumn::Form form_of(const Chunk& chunk) {
  if (dictionary_type(*chunk.type)) return PageColumn::kIndex;
  if (chunk.physical == parquet::Type::BYTE_ARRAY) return PageColumn::kText;
  if (chunk.physical == parquet::Type::BOOLEAN) return PageColumn::kBits;
  if (chunk.physical == parquet::Type::INT96) return PageColumn::kInt96;
  if (stored_type(*chunk.type).id() != arrow::Type::DECIMAL128) return PageColumn::kBytes;
  return chunk.physical == parquet::Type::FIXED_LEN_BYTE_ARRAY ? PageColumn::kBigEndianDecimal
                                                               : PageColumn::kWidened;
}

}  // namespace

Result<bool> suits_gpu(ChunkDecoder& decoder, i64 first, i64 rows) {
  constexpr i64 kMostValuesForEachRow = 4;
  PageReader& reader = decoder.pages();
  FLY_ASSIGN(const std::span<const Found> pages, reader.pages_with(first, rows));
  const i64 entries = reader.dictionary_page() ? reader.dictionary_page()->header.values : 0;
  // The host reports a dictionary that its indices cannot count.
  if (const Storage index = storage_of(*reader.chunk().type); form_of(reader.chunk()) == PageColumn::kIndex &&
                                                              index.width < 4 &&
                                                              entries > 1 << (8 * index.width - 1)) {
    return false;
  }
  const i64 values = pages.back().first_row + pages.back().header.values - pages.front().first_row;
  return values + (std::ranges::any_of(pages, needs_dictionary) ? entries : 0) <=
         kMostValuesForEachRow * rows;
}

Error page_error(const DataFile& file, PageDamage damage) {
  constexpr const char* kDetails[] = {"", kIndexOutsideDictionary, kBadPage, kCannotDecompress,
                                      kChecksumDiffers};
  return file.corrupt(kDetails[damage]);
}

bool PageBatch::has_wanted_row(i64 first, i64 rows) const {
  const i64 begin = std::max<i64>(first, 0);
  return wanted_ == nullptr ||
         arrow::internal::CountSetBits(wanted_, begin, std::min(first + rows, rows_) - begin) > 0;
}

Status PageBatch::add(ChunkDecoder& decoder, i64 first, Column& column) {
  PageReader& reader = decoder.pages();
  const Chunk& chunk = reader.chunk();
  FLY_ASSIGN(const std::span<const Found> all, reader.pages_with(first, rows_));
  std::vector<Found> pages(all.begin(), all.end());
  std::erase_if(
      pages, [&](const Found& page) { return !has_wanted_row(page.first_row - first, page.header.values); });
  const PageColumn::Form form = form_of(chunk);
  PageColumn& added = columns_.emplace_back(
      PageColumn{.form = form,
                 .width = chunk.width,
                 .out_width = form == PageColumn::kText ? int{sizeof(Text)} : storage_of(*chunk.type).width,
                 .dictionary = -1,
                 .is_optional = chunk.is_optional});
  decoded_.push_back(&column);
  const bool is_snappy = chunk.compression == arrow::Compression::SNAPPY;
  if (const std::optional<Found>& dictionary = reader.dictionary_page()) {
    added.entries = dictionary->header.values;
    if (form != PageColumn::kIndex && std::ranges::any_of(pages, needs_dictionary)) {
      added.dictionary = static_cast<int>(pages_.size());
      FLY_TRY(add_page(reader, *dictionary, 0, is_snappy && !would_hold_up_gpu(dictionary->header, pages)));
    }
  }
  for (const Found& page : pages) FLY_TRY(add_page(reader, page, page.first_row - first, is_snappy));
  return {};
}

Status PageBatch::add_page(PageReader& reader, const Found& found, i64 first_row, bool gpu_decompresses) {
  StoredPage& page = pages_.emplace_back(StoredPage{.header = found.header,
                                                    .column = static_cast<int>(columns_.size()) - 1,
                                                    .size = found.header.stored_size,
                                                    .first_row = first_row});
  const bool is_compressed = reader.is_compressed(found.header);
  if (is_compressed && !gpu_decompresses) {
    FLY_ASSIGN(const Text bytes, reader.read_body(found, decompressed_.emplace_back()));
    page.header.checksum = -1;
    page.size = bytes.size;
    page.stored_at = layout_.add_memory(bytes.bytes, bytes.size);
    return {};
  }
  FLY_TRY(reader.check_header(found.header));
  page.is_snappy = is_compressed;
  if (is_compressed) page.size = found.header.decompressed_size;
  page.stored_at = layout_.add_from_file(found.offset, found.header.stored_size);
  return {};
}

void PageBatch::place() {
  if (pages_.empty()) return;
  pages_at_ = layout_.add_table(pages_);
  columns_at_ = layout_.add_table(columns_);
  bitmaps_at_ = layout_.reserve(0);
  for (PageColumn& column : columns_) {
    if (column.is_optional) column.valid_at = layout_.reserve((rows_ + 7) / 8);
    if (column.form == PageColumn::kBits) column.values_at = layout_.reserve((rows_ + 7) / 8);
  }
  bitmaps_size_ = layout_.size - bitmaps_at_;
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    PageColumn& column = columns_[i];
    if (column.form != PageColumn::kBits) column.values_at = layout_.reserve(rows_ * column.out_width);
    *decoded_[i] = {.valid = column.is_optional ? relative(column.valid_at) : nullptr,
                    .values = relative(column.values_at),
                    .entries = column.entries,
                    .is_from_pages = true};
  }
  for (StoredPage& page : pages_) {
    page.bytes_at = page.is_snappy ? layout_.reserve(page.size) : page.stored_at;
    if (columns_[page.column].width == 0)
      page.starts_at = layout_.reserve(4 * (std::min<i64>(page.header.values, page.size / 4) + 1));
  }
}

Status PageBatch::decode(const PageKernels& kernels, CopyStream& copies, const Arena& arena,
                         const Job& job) const {
  if (pages_.empty()) return {};
  const PageJob page_job{.memory = arena.at<u8>(0),
                         .pages = arena.at<StoredPage>(pages_at_),
                         .columns = arena.at<PageColumn>(columns_at_),
                         .wanted = wanted_ != nullptr ? job.mask : nullptr,
                         .damage = &job.kernel_status->page_damage,
                         .rows = rows_};
  FLY_TRY(copies.clear(arena.at<u8>(bitmaps_at_), bitmaps_size_));
  FLY_TRY(copies.launch(kernels.open, static_cast<int>(pages_.size()), 1, &page_job));
  return copies.launch(kernels.decode, static_cast<int>(pages_.size()), 1, &page_job);
}

}  // namespace flyball::scan
