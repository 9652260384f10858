// Maps of tables' files that last from one scan to the next. Copying from a map whose page tables are filled
// in takes a quarter less CPU time than reading. A map always shows what the page cache holds, and pins
// nothing.
#pragma once

#include <map>
#include <mutex>

#include "common/base/clock.h"
#include "scan/read/data_file.h"

namespace flyball::scan::worker {

/// Any thread may call it.
class SegmentMaps {
 public:
  /// `opened` is the file at `path`. Null if it cannot be mapped, or if too many others are.
  std::shared_ptr<const DataFile> find(const std::string& path, const DataFile& opened);

 private:
  struct Entry {
    std::shared_ptr<DataFile> file;
    Seconds used_at;
  };

  std::mutex mutex_;
  std::map<std::string, Entry> entries_;
};

}  // namespace flyball::scan::worker
