// Bringing rows of an unchecked array into memory. This is where a file's offsets and indices are checked.
#pragma once

#include "scan/read/morsel.h"

namespace flyball::scan {

constexpr const char* kBadOffsets = "a column's offsets point outside its buffer";
constexpr const char* kBadIndex = "a column's index points outside its dictionary";

/// Reads only those rows' bytes. The result is safe for Arrow's kernels, and does not point into the file.
Result<ArrayPtr> load_rows(DataFile& file, const arrow::ArrayData& array, std::int64_t offset,
                           std::int64_t rows);

/// One column of a piece, from the piece's row `first`.
Result<ArrayPtr> load_column(DataFile& file, const Piece& piece, int position, std::int64_t first,
                             std::int64_t rows);

/// The address of `count` values of `width` bytes, from value `first`, if the buffer has them all.
Result<const std::uint8_t*> locate(const DataFile& file, const BufferPtr& buffer, std::int64_t first,
                                   std::int64_t count, std::int64_t width);

/// Checks that the array has those rows, and a validity bitmap if it has nulls.
Status check_extent(const DataFile& file, const arrow::ArrayData& array, std::int64_t offset,
                    std::int64_t rows);

/// Of a dictionary array in memory.
Status check_indices(const DataFile& file, const ArrayPtr& array);

}  // namespace flyball::scan
