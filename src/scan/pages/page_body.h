// A page's header, and how it divides the page's bytes. Both engines compile this.
#pragma once

#include "scan/pages/encodings.h"

namespace flyball::scan {

/// What a reader needs of the header before each page. The numbers are those of Parquet's specification.
struct PageHeader {
  enum Kind { kData = 0, kDictionary = 2, kDataV2 = 3 };
  enum Encoding { kPlain = 0, kPlainDictionary = 2, kRunLength = 3, kRunLengthDictionary = 8 };

  i64 size = 0;  ///< Of the header itself.
  int kind = -1;
  int stored_size = -1;
  int decompressed_size = -1;
  i64 checksum = -1;  ///< Negative if it has none.
  int values = 0;     ///< With the nulls.
  int encoding = -1;
  int level_encoding = kRunLength;
  /// In version 2, the levels come first and are never compressed.
  int repetition_bytes = 0;
  int definition_bytes = 0;
  bool is_compressed = true;

  i64 level_bytes() const { return static_cast<i64>(repetition_bytes) + definition_bytes; }
};

/// Takes off the front a length of four bytes, and that many more.
inline bool take_sized(Text& bytes, Text& taken) {
  if (bytes.size < 4) return false;
  taken = {bytes.bytes + 4, load_unaligned<u32>(bytes.bytes)};
  if (4 + taken.size > bytes.size) return false;
  bytes = after(bytes, 4 + taken.size);
  return true;
}

/// Takes off the front of a decompressed page its levels, which say which rows have a value. The page is no
/// shorter than the header's levels.
inline bool take_levels(const PageHeader& header, bool is_optional, Text& bytes, Text& levels) {
  if (header.kind == PageHeader::kDataV2) {
    levels = {bytes.bytes + header.repetition_bytes, header.definition_bytes};
    bytes = after(bytes, header.level_bytes());
    return true;
  }
  if (header.kind == PageHeader::kDictionary || !is_optional) return true;
  return header.level_encoding == PageHeader::kRunLength && take_sized(bytes, levels);
}

/// Finds the runs among the values of a page that has a dictionary's indices, or booleans.
inline bool find_indices(const PageHeader& header, bool is_boolean, Text values, Runs& indices) {
  if (is_boolean && header.encoding == PageHeader::kPlain) {
    indices = {values, 1, values.size, 8 * values.size, 0};
    return true;
  }
  if (is_boolean) {
    indices = {{}, 1};
    return header.encoding == PageHeader::kRunLength && take_sized(values, indices.bytes);
  }
  const bool is_coded =
      header.encoding == PageHeader::kPlainDictionary || header.encoding == PageHeader::kRunLengthDictionary;
  if (!is_coded || values.size == 0 || values.bytes[0] > 32) return false;
  indices = {after(values, 1), values.bytes[0]};
  return true;
}

}  // namespace flyball::scan
