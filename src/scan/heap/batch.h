// Consecutive pages of a table, which one thread filters, and the interface of the engines that do it.
#pragma once

#include <vector>

#include "scan/heap/verdict.h"
#include "scan/read/data_file.h"

namespace flyball::scan::heap {

struct Batch {
  std::shared_ptr<const Condition> condition;
  std::shared_ptr<DataFile> file;          ///< It need not be open unless a page is to come from it.
  std::shared_ptr<const DataFile> mapped;  ///< The same file, if it is quicker to copy from its map.
  u32 first_block = 0;
  i64 file_offset = 0;
  std::vector<Source> sources;
  std::vector<u8> buffered;  ///< The pages whose source is kBuffer.

  /// How many pages, from one on, have the same source.
  int run_from(int page) const {
    int end = page;
    while (end < std::ssize(sources) && sources[end] == sources[page]) ++end;
    return end - page;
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
