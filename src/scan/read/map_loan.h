// The stretches of a file's map that one piece of work reads in place. When the loan ends their pages leave
// this process's memory, which therefore does not grow with the file.
#pragma once

#include <vector>

#include "scan/read/data_file.h"

namespace flyball::scan {

class MapLoan {
 public:
  explicit MapLoan(DataFile& file) : file_(file) {}
  MapLoan(const MapLoan&) = delete;
  MapLoan& operator=(const MapLoan&) = delete;
  ~MapLoan();

  /// For bytes of which few will be read. An address outside the map is ignored.
  void touch(const void* address, std::int64_t size);

  /// For bytes that will all be read, and so count as traffic. It leaves out what lies past the file's end.
  std::span<const std::uint8_t> read(std::int64_t offset, std::int64_t size);

 private:
  DataFile& file_;
  std::vector<std::pair<std::int64_t, std::int64_t>> stretches_;  ///< [begin, end) in the file.
};

}  // namespace flyball::scan
