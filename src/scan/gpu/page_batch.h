// Parquet's pages for some columns of one morsel, on their way to be decoded by the GPU.
#pragma once

#include <deque>

#include "scan/gpu/copy_stream.h"
#include "scan/gpu/job.h"
#include "scan/gpu/page_job.h"
#include "scan/pages/chunk_decoder.h"

namespace flyball::scan {

/// Null if the plan has no pages.
struct PageKernels {
  cuda::Kernel open = nullptr;
  cuda::Kernel decode = nullptr;
};

/// Whether the GPU should decode these rows. It keeps nothing between morsels, so it leaves to the host those
/// that are only a small part of their pages.
Result<bool> suits_gpu(ChunkDecoder& decoder, i64 first, i64 rows);

/// The error for what the kernels reported.
Error page_error(const DataFile& file, PageDamage damage);

/// Add the columns, then call `place`, make room in an arena, send the layout there, and call `decode`.
class PageBatch {
 public:
  /// `wanted` has a bit for each row, or is null for all. A page with no wanted row is not read.
  PageBatch(Layout& layout, i64 rows, const u8* wanted) : layout_(layout), rows_(rows), wanted_(wanted) {}

  /// The morsel begins at the chunk's row `first`. `place` fills in `column`, with relative pointers.
  Status add(ChunkDecoder& decoder, i64 first, Column& column);

  /// Adds to the layout the room that the kernels write in.
  void place();

  /// `job` has the GPU's copy of `wanted`, and takes any damage.
  Status decode(const PageKernels& kernels, CopyStream& copies, const Arena& arena, const Job& job) const;

 private:
  Status add_page(PageReader& reader, const PageReader::Found& found, i64 first_row, bool gpu_decompresses);
  bool has_wanted_row(i64 first, i64 rows) const;

  Layout& layout_;
  i64 rows_;
  const u8* wanted_;
  std::vector<StoredPage> pages_;
  std::vector<PageColumn> columns_;
  std::vector<Column*> decoded_;
  std::deque<Scratch> decompressed_;  ///< By the host.
  i64 pages_at_ = 0;
  i64 columns_at_ = 0;
  i64 bitmaps_at_ = 0;
  i64 bitmaps_size_ = 0;
};

}  // namespace flyball::scan
