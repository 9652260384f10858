// What the host tells the kernels that decode Parquet's pages. Compiled for both sides. A name that ends in
// `_at` is a place in the job's memory.
#pragma once

#include "scan/pages/page_body.h"

namespace flyball::scan {

/// One column of a morsel, and what its values are to become.
struct PageColumn {
  enum Form : int {
    kBytes,             ///< The first `out_width` bytes of each. That also narrows an integer.
    kWidened,           ///< A decimal from an integer.
    kBigEndianDecimal,  ///< A decimal from bytes.
    kInt96,
    kBits,
    kText,   ///< A Text that points into its page.
    kIndex,  ///< Its place in the dictionary, which the host decodes.
  };

  Form form;
  int width;  ///< As in Chunk.
  int out_width;
  int dictionary;  ///< The number of that page in the job, or -1.
  i64 entries;     ///< For kIndex.
  bool is_optional;
  i64 valid_at;  ///< Starts as zeros, as do values that are bits.
  i64 values_at;
};

struct StoredPage {
  PageHeader header;
  int column;
  bool is_snappy;
  i64 size;       ///< Decompressed.
  i64 first_row;  ///< In the morsel. Negative if the page begins before it.
  i64 stored_at;
  i64 bytes_at;     ///< Where it is decompressed to, or else `stored_at`.
  i64 starts_at;    ///< Room for find_plain_texts.
  i64 plain_count;  ///< The plain values that it holds whole. pages_open fills this in.
};

/// The greatest is reported, since a wrong checksum explains any other damage.
enum PageDamage : u64 { kSoundPages, kIndexOutside, kBadValues, kBadCompression, kWrongChecksum };

struct PageJob {
  u8* memory;
  StoredPage* pages;  ///< A block takes each.
  const PageColumn* columns;
  const u32* wanted;  ///< A bit for each row. Null for all.
  u64* damage;
  i64 rows;
};

}  // namespace flyball::scan
