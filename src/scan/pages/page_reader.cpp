#include "scan/pages/page_reader.h"

#include <arrow/util/crc32.h>

#include <algorithm>

namespace flyball::scan {
namespace {

constexpr const char* kBadHeader = "a page's header is damaged";

}  // namespace

Result<const Page*> PageReader::page_with(i64 row) {
  if (row >= page_.first_row && row < page_.first_row + page_.rows) return &page_;
  FLY_ASSIGN(const std::span<const Found> found, pages_with(row, 1));
  const Status loaded = load(found[0]);
  if (loaded) return &page_;
  page_ = {};
  return loaded.error();
}

Result<std::span<const PageReader::Found>> PageReader::pages_with(i64 first, i64 rows) {
  FLY_TRY(find_pages_up_to(first + rows - 1));
  return std::span<const Found>(std::ranges::upper_bound(found_, first, {}, &Found::first_row) - 1,
                                std::ranges::lower_bound(found_, first + rows, {}, &Found::first_row));
}

Result<PlainValues> PageReader::dictionary() {
  if (dictionary_) return *dictionary_;
  FLY_TRY(find_pages_up_to(0));
  if (!dictionary_page_) return PlainValues{};
  FLY_ASSIGN(const Text bytes, read_body(*dictionary_page_, dictionary_memory_.bytes));
  FLY_ASSIGN(dictionary_, plain_values(bytes, dictionary_page_->header.values, dictionary_memory_.starts));
  return *dictionary_;
}

Status PageReader::find_pages_up_to(i64 row) {
  while (rows_found_ <= row) {
    FLY_ASSIGN(const PageHeader header, read_header(next_offset_));
    const Found found{header, next_offset_ + header.size, rows_found_};
    if (header.stored_size > source_.size - found.offset) return corrupt("a page ends outside the file");
    if (header.kind == PageHeader::kDictionary) {
      if (dictionary_page_ || !found_.empty()) return corrupt("a column has a dictionary in the wrong place");
      dictionary_page_ = found;
    } else if ((header.kind == PageHeader::kData || header.kind == PageHeader::kDataV2) &&
               header.values > 0) {
      if (header.values > chunk_.rows - rows_found_)
        return corrupt("a column has more rows than its row group");
      found_.push_back(found);
      rows_found_ += header.values;
    }
    next_offset_ = found.offset + header.stored_size;
  }
  return {};
}

/// A header does not say how long it is. Most are short, but its statistics may hold long text.
Result<PageHeader> PageReader::read_header(i64 offset) {
  constexpr i64 kLongestHeader = 16 << 20;
  if (offset < 0 || offset >= source_.size) return corrupt("a page begins outside the file");
  for (i64 guess = 256;; guess *= 16) {
    const i64 size = std::min(guess, source_.size - offset);
    FLY_ASSIGN(u8 * bytes, stored_.room_for(size));
    FLY_TRY(source_.read(bytes, offset, size));
    if (const std::optional<PageHeader> header = parse_page_header({bytes, size})) return *header;
    if (size < guess || size >= kLongestHeader) return corrupt(kBadHeader);
  }
}

Status PageReader::check_header(const PageHeader& header) const {
  const bool is_plain =
      header.encoding == PageHeader::kPlain || header.encoding == PageHeader::kPlainDictionary;
  if (header.level_bytes() > header.stored_size || (header.kind == PageHeader::kDictionary && !is_plain))
    return corrupt(kBadHeader);
  if (!is_compressed(header)) return {};
  // A false size must not become an allocation. Snappy's longest step makes 64 bytes from 3.
  const bool is_too_long =
      chunk_.compression == arrow::Compression::SNAPPY && header.decompressed_size / 22 > header.stored_size;
  return header.level_bytes() > header.decompressed_size || is_too_long ? corrupt(kBadHeader) : Status();
}

Result<Text> PageReader::read_body(const Found& found, Scratch& into) {
  const PageHeader& header = found.header;
  FLY_TRY(check_header(header));
  FLY_ASSIGN(u8 * stored, (is_compressed(header) ? stored_ : into).room_for(header.stored_size));
  FLY_TRY(source_.read(stored, found.offset, header.stored_size));
  if (header.checksum >= 0 && arrow::internal::crc32(0, stored, header.stored_size) != header.checksum)
    return corrupt(kChecksumDiffers);
  if (!is_compressed(header)) return Text{stored, header.stored_size};
  const i64 levels = header.level_bytes();
  FLY_ASSIGN(u8 * bytes, into.room_for(header.decompressed_size));
  std::copy_n(stored, levels, bytes);
  FLY_TRY(decompress(after({stored, header.stored_size}, levels), bytes + levels,
                     header.decompressed_size - levels));
  return Text{bytes, header.decompressed_size};
}

Status PageReader::decompress(Text packed, u8* out, i64 size) {
  if (size == 0) return {};
  bool is_whole = false;
  if (chunk_.compression == arrow::Compression::SNAPPY) {
    is_whole = decompress_snappy(packed, out, size);
  } else {
    if (!codec_) {
      FLY_ASSIGN(codec_, check(arrow::util::Codec::Create(chunk_.compression)));
    }
    is_whole = codec_->Decompress(packed.size, packed.bytes, size, out).ValueOr(-1) == size;
  }
  return is_whole ? Status() : corrupt(kCannotDecompress);
}

Status PageReader::load(const Found& found) {
  const PageHeader& header = found.header;
  page_ = {found.first_row, header.values, ++loads_};
  FLY_ASSIGN(Text bytes, read_body(found, page_memory_.bytes));
  Text levels{};
  if (!take_levels(header, chunk_.is_optional, bytes, levels)) return corrupt(kBadPage);
  if (chunk_.is_optional) FLY_TRY(load_nulls(levels));
  return load_values(header, bytes);
}

Status PageReader::load_nulls(Text levels) {
  Runs runs{levels, 1};
  if (find_run(runs) && runs.bit < 0 && runs.value == 1 && runs.left >= page_.rows) return {};
  const i64 words = page_.rows / 64 + 1;
  FLY_ASSIGN(u64 * valid, valid_.room_for<u64>(words));
  FLY_ASSIGN(u32 * ranks, ranks_.room_for<u32>(words));
  std::fill_n(valid, words, 0);
  runs = {levels, 1};
  if (!read_run_bits(runs, page_.rows, reinterpret_cast<u8*>(valid))) return corrupt(kBadPage);
  u32 values = 0;
  for (i64 word = 0; word < words; ++word)
    ranks[word] = std::exchange(values, values + std::popcount(valid[word]));
  if (values == page_.rows) return {};
  page_.valid = valid;
  page_.ranks = ranks;
  return {};
}

Status PageReader::load_values(const PageHeader& header, Text bytes) {
  const i64 count = page_.rank(page_.rows);
  const bool is_boolean = chunk_.physical == parquet::Type::BOOLEAN;
  if (header.encoding == PageHeader::kPlain && count > 0 && !is_boolean) {
    FLY_ASSIGN(page_.values, plain_values(bytes, count, page_memory_.starts));
    return {};
  }
  // A page of nulls may as well be coded, whatever it says. Booleans are indices into false and true.
  static constexpr u8 kBoth[2 + kPagePadding] = {0, 1};
  page_.is_coded = true;
  FLY_ASSIGN(page_.values, is_boolean ? PlainValues({kBoth, nullptr, 2}) : dictionary());
  return count == 0 || find_indices(header, is_boolean, bytes, page_.indices) ? Status() : corrupt(kBadPage);
}

Result<PlainValues> PageReader::plain_values(Text bytes, i64 count, Scratch& starts) const {
  if (count * (chunk_.width > 0 ? chunk_.width : 4) > bytes.size) return corrupt(kBadPage);
  if (chunk_.width > 0) return PlainValues{bytes.bytes, nullptr, count};
  FLY_ASSIGN(u32 * found, starts.room_for<u32>(count + 1));
  if (find_plain_texts(bytes, count, found) < count) return corrupt(kBadPage);
  return PlainValues{bytes.bytes, found, count};
}

}  // namespace flyball::scan
