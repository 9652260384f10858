// Consecutive pages of a table, which one thread filters, and the interface of the engines that do it.
#pragma once

#include <climits>
#include <vector>

#include "scan/heap/verdict.h"
#include "scan/read/data_file.h"

namespace flyball::scan::heap {

/// Consecutive pages of a batch that have the same source.
struct PageRun {
  Source source;
  int first = 0;
  int count = 0;
  i64 offset = 0;  ///< In the file, or in the batch's `buffered` if the source is kBuffer.

  i64 bytes() const { return i64{count} * kPageBytes; }
};

struct Batch {
  std::shared_ptr<const Condition> condition;
  std::shared_ptr<DataFile> file;          ///< It need not be open unless a page is to come from it.
  std::shared_ptr<const DataFile> mapped;  ///< The same file, if it is quicker to copy from its map.
  u32 first_block = 0;
  i64 file_offset = 0;
  std::vector<Source> sources;
  std::vector<u8> buffered;  ///< The pages whose source is kBuffer.

  /// The pages that have a source, in runs of at most `longest`.
  std::vector<PageRun> runs(int longest = INT_MAX) const {
    std::vector<PageRun> all;
    i64 buffered_pages = 0;
    for (int page = 0; page < std::ssize(sources); ++page) {
      const Source source = sources[page];
      if (source == Source::kNowhere) continue;
      const i64 offset =
          source == Source::kBuffer ? buffered_pages++ * kPageBytes : file_offset + i64{page} * kPageBytes;
      if (page == 0 || source != sources[page - 1] || all.back().count == longest)
        all.push_back({.source = source, .first = page, .offset = offset});
      ++all.back().count;
    }
    return all;
  }
};

struct BatchResult {
  std::vector<Verdict> verdicts;
  std::vector<u8> survivors;
};

class BatchFilter {
 public:
  virtual ~BatchFilter() = default;
  virtual Result<BatchResult> run(const Batch& batch) = 0;
};

/// It cannot fail. A page that cannot be read is left to PostgreSQL, which then says why.
std::unique_ptr<BatchFilter> make_cpu_filter();

}  // namespace flyball::scan::heap
