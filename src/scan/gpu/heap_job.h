// What the host tells the kernel that filters PostgreSQL's pages. Compiled for both sides; every pointer is
// the GPU's.
#pragma once

#include "scan/heap/verdict.h"

namespace flyball::scan::heap {

struct PagePlace {
  i64 at;
  Source source;
};

struct HeapJob {
  const u8* memory;
  const PagePlace* pages;  ///< A block takes each.
  const Condition* condition;
  u32* survivor_bytes;  ///< Starts as zero.
  Verdict* verdicts;
  u8* survivors;
  u32 first_block;
};

}  // namespace flyball::scan::heap
