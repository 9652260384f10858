// The checksum of Parquet's pages, computed by all the threads of a block together.
#pragma once

#include "scan/gpu/grid.h"

namespace flyball::scan {

// A CRC is a polynomial over single bits, modulo a fixed one. The highest bit holds the constant term.

inline u32 times_x(u32 a) { return a >> 1 ^ ((a & 1) != 0 ? 0xEDB88320 : 0); }

__noinline__ u32 crc_product(u32 a, u32 b) {
  u32 product = 0;
#pragma unroll 1
  for (; a != 0; a <<= 1, b = times_x(b)) product ^= a >> 31 != 0 ? b : 0;
  return product;
}

/// Every thread of the block must call it. Each takes a part, whose CRC it multiplies by x for every bit that
/// follows the part. The sum of those is the CRC of the whole.
inline u32 crc32_together(Text bytes) {
  __shared__ u32 table[kBlockThreads];
  __shared__ u32 sum;
  u32 entry = threadIdx.x;
  for (int bit = 0; bit < 8; ++bit) entry = times_x(entry);
  table[threadIdx.x] = entry;
  if (threadIdx.x == 0) sum = 0;
  __syncthreads();
  const i64 end = bytes.size * (threadIdx.x + 1) / kBlockThreads;
  u32 crc = ~0U;
  for (i64 i = bytes.size * threadIdx.x / kBlockThreads; i < end; ++i)
    crc = table[(crc ^ bytes.bytes[i]) & 0xFF] ^ crc >> 8;
  crc = ~crc;
  u32 power = 1U << (31 - 8);
  for (i64 following = bytes.size - end; following > 0; following >>= 1, power = crc_product(power, power)) {
    if ((following & 1) != 0) crc = crc_product(crc, power);
  }
  atomicXor(&sum, crc);
  __syncthreads();
  return sum;
}

}  // namespace flyball::scan
