// Choosing the bytes of a column that some rows need, and their places on the GPU.
#pragma once

#include "scan/gpu/copy_stream.h"
#include "scan/gpu/job.h"

namespace flyball::scan {

/// Checks that the buffers are long enough; the kernels check what is in them. The result's pointers are
/// relative until it has been through `relocate`.
Result<Column> place_column(Layout& layout, DataFile& file, const arrow::ArrayData& array,
                            std::int64_t offset, std::int64_t rows);

/// A pointer to a place in a layout, for `relocate` to complete.
const u8* relative(std::int64_t place);

void relocate(Column& column, const Arena& arena);

/// Whether its buffers are aligned as the format demands, so that the GPU can use them as they are.
bool is_aligned(const arrow::ArrayData& array);

}  // namespace flyball::scan
