// Touching a mapped page that its file no longer has, or cannot deliver, raises SIGBUS. For a guarded map
// that gives zeros and sets a flag instead. Every other SIGBUS goes to whoever handled it before.
#pragma once

#include <cstddef>

namespace flyball::scan {

class MapGuard {
 public:
  MapGuard(const void* begin, std::size_t size);
  MapGuard(const MapGuard&) = delete;
  MapGuard& operator=(const MapGuard&) = delete;
  ~MapGuard();

  /// Whether anything read from the map may have been those zeros.
  bool tripped() const;

  struct Entry;

 private:
  Entry* entry_;
};

}  // namespace flyball::scan
