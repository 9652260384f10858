// Finds a chunk's pages by their rows. Of a page that is passed over, only the header is read.
#pragma once

#include <arrow/util/compression.h>

#include <bit>
#include <span>
#include <vector>

#include "scan/pages/chunk.h"
#include "scan/pages/encodings.h"
#include "scan/pages/page_header.h"

namespace flyball::scan {

constexpr const char* kBadPage = "a page's values are damaged";
constexpr const char* kCannotDecompress = "a page cannot be decompressed";
constexpr const char* kChecksumDiffers = "a page has a wrong checksum";
constexpr const char* kIndexOutsideDictionary = "a column's index points outside its dictionary";

/// Memory that is used again and again, with kPagePadding after it. It keeps nothing when it grows.
class Scratch {
 public:
  template <class T = u8>
  Result<T*> room_for(i64 count) {
    const i64 size = count * static_cast<i64>(sizeof(T)) + kPagePadding;
    if (!buffer_ || buffer_->size() < size) {
      buffer_.reset();
      FLY_ASSIGN(buffer_, check(arrow::AllocateBuffer(size)));
    }
    return buffer_->mutable_data_as<T>();
  }

 private:
  BufferPtr buffer_;
};

/// A dictionary's entries, or the values of a plain page. All `count` lie within their memory.
struct PlainValues {
  const u8* bytes = nullptr;
  const u32* starts = nullptr;  ///< Of text.
  i64 count = 0;
};

struct Page {
  i64 first_row = 0;
  i64 rows = 0;
  i64 serial = 0;              ///< Differs each time that a page is loaded.
  const u64* valid = nullptr;  ///< Null if every row has a value.
  const u32* ranks = nullptr;  ///< For each word of `valid`, the values before it.
  bool is_coded = false;
  Runs indices{};      ///< If it is coded. They have not been checked.
  PlainValues values;  ///< Its own, or the dictionary if it is coded.

  /// How many values come before a row of the page, or before its end.
  i64 rank(i64 row) const {
    return valid == nullptr ? row : ranks[row / 64] + std::popcount(valid[row / 64] & low_bits(row % 64));
  }
};

class PageReader {
 public:
  PageReader(Chunk chunk, ChunkSource source) : chunk_(std::move(chunk)), source_(std::move(source)) {}

  const Chunk& chunk() const { return chunk_; }
  Error corrupt(std::string_view detail) const { return source_.corrupt(detail); }

  /// The page that has one of the chunk's rows. It lasts until the next call.
  Result<const Page*> page_with(i64 row);

  /// Empty if there is none.
  Result<PlainValues> dictionary();

  // The rest is for an engine that decodes the pages itself.

  struct Found {
    PageHeader header;
    i64 offset = 0;  ///< Of what follows the header.
    i64 first_row = 0;
  };

  /// Of one row or more. They last until the next call.
  Result<std::span<const Found>> pages_with(i64 first, i64 rows);
  /// Known once any page of rows is.
  const std::optional<Found>& dictionary_page() const { return dictionary_page_; }
  bool is_compressed(const PageHeader& header) const {
    return header.is_compressed && chunk_.compression != arrow::Compression::UNCOMPRESSED;
  }
  Status check_header(const PageHeader& header) const;
  /// Checked and decompressed.
  Result<Text> read_body(const Found& found, Scratch& into);

 private:
  struct Memory {
    Scratch bytes;
    Scratch starts;
  };

  Status find_pages_up_to(i64 row);
  Result<PageHeader> read_header(i64 offset);
  Status decompress(Text packed, u8* out, i64 size);
  Status load(const Found& found);
  Status load_nulls(Text levels);
  Status load_values(const PageHeader& header, Text bytes);
  Result<PlainValues> plain_values(Text bytes, i64 count, Scratch& starts) const;

  Chunk chunk_;
  ChunkSource source_;
  std::unique_ptr<arrow::util::Codec> codec_;

  std::vector<Found> found_;  ///< The pages of rows so far.
  std::optional<Found> dictionary_page_;
  i64 next_offset_ = chunk_.offset;
  i64 rows_found_ = 0;

  Page page_;
  i64 loads_ = 0;
  std::optional<PlainValues> dictionary_;
  Memory page_memory_;
  Memory dictionary_memory_;
  Scratch stored_;
  Scratch valid_;
  Scratch ranks_;
};

}  // namespace flyball::scan
