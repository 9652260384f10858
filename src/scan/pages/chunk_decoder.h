// From a chunk's pages to Arrow's arrays, for just the rows that are asked for. Rows may be asked for in any
// order, but ascending is the quickest.
#pragma once

#include <span>

#include "scan/pages/page_reader.h"

namespace flyball::scan {

/// For text that offsets of 32 bits cannot reach.
Error too_much_text();

class ChunkDecoder {
 public:
  /// The chunk has a known type. If that is a dictionary, every page must be coded.
  ChunkDecoder(Chunk chunk, ChunkSource source) : pages_(std::move(chunk), std::move(source)) {}

  /// These are as a DeferredColumn's. The rows are within the chunk.
  Result<ArrayPtr> read(i64 first, i64 rows) { return decode({first, rows}); }
  Result<ArrayPtr> read_coded(i64 first, i64 rows);
  Result<ArrayPtr> pick(i64 first, std::span<const int> survivors) {
    return decode({first, std::ssize(survivors), survivors.data()});
  }

  /// What a row takes once it is decoded, by the dictionary and by the latest rows.
  Result<double> row_bytes();

  /// The dictionary's. It is the same array each time.
  Result<ArrayPtr> entries();
  PageReader& pages() { return pages_; }

 private:
  struct Rows {
    i64 first = 0;
    i64 count = 0;
    const int* picked = nullptr;  ///< Counted from `first`. Null for all of them.
  };

  /// Some of a page's values: `count` from `first`, or those that `places` names.
  struct Values {
    i64 first = 0;
    i64 count = 0;
    u32* places = nullptr;
  };

  class ArrayMaker;

  Result<ArrayPtr> decode(const Rows& rows);
  /// Null if a page is not coded.
  Result<ArrayPtr> decode_indices(const Rows& rows, const TypePtr& type);
  Result<bool> gather(const Rows& rows, ArrayMaker& maker);
  Status look_up_indices(const Page& page, Values& values, u32* places);

  PageReader pages_;
  ArrayPtr entries_;
  i64 first_plain_row_ = kHighest<i64>;  ///< A writer gives up its dictionary once it grows too large.
  double latest_row_bytes_ = 0;
  Scratch places_;
  Scratch compact_;

  Runs indices_{};  ///< The place that has been reached in a page's indices.
  i64 indices_page_ = -1;
  i64 indices_passed_ = 0;
};

}  // namespace flyball::scan
