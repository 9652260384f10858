// What an engine makes of one page.
#pragma once

#include "scan/heap/page.h"

namespace flyball::scan::heap {

enum class Source : u8 {
  kNowhere,  ///< It has no visible tuple.
  kFile,     ///< It is judged only if it is all-visible, and has the right checksum.
  kBuffer,   ///< PostgreSQL has checked it, and has cleared the line pointers of the tuples that are not
             ///< visible.
};

/// The tuple follows it, padded to 8 bytes.
struct alignas(8) Survivor {
  u16 item;
  u16 size;
};

constexpr int survivor_bytes(int tuple_size) {
  return static_cast<int>(sizeof(Survivor)) + (tuple_size + 7) / 8 * 8;
}

/// Only a damaged page, whose tuples overlap, could need more.
constexpr int kMostSurvivorBytes = kPageBytes + kMostItems * static_cast<int>(sizeof(Survivor));

struct alignas(8) Verdict {
  u32 survivors_at;  ///< Among those of the batch. A page's own are in the order of their line pointers.
  u32 survivor_bytes;
  u16 tuples;
  u16 survivors;
  bool is_judged;  ///< Otherwise PostgreSQL has to read the page itself.
};

}  // namespace flyball::scan::heap
