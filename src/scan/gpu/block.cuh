// What the threads of a block compute together.
#pragma once

#include "scan/gpu/grid.h"

namespace flyball::scan {

constexpr int kGroup = 16;  // kBlockThreads is its square.

struct Prefix {
  i64 before;
  i64 total;
};

/// Every thread of the block must call it.
__noinline__ Prefix block_prefix(i64 mine) {
  __shared__ i64 values[kBlockThreads];
  __shared__ i64 groups[kGroup];
  const int thread = threadIdx.x;
  values[thread] = mine;
  __syncthreads();
  if (thread < kGroup) {
    i64 sum = 0;
#pragma unroll 1
    for (int i = 0; i < kGroup; ++i) sum += values[thread * kGroup + i];
    groups[thread] = sum;
  }
  __syncthreads();
  Prefix prefix{0, 0};
#pragma unroll 1
  for (int i = 0; i < kGroup; ++i) {
    prefix.total += groups[i];
    prefix.before += (i < thread / kGroup ? groups[i] : 0) +
                     (i < thread % kGroup ? values[thread / kGroup * kGroup + i] : 0);
  }
  __syncthreads();
  return prefix;
}

/// The same for ones and zeros, and much quicker.
inline Prefix block_count(bool mine) {
  __shared__ int counts[kBlockThreads / kWarp];
  const u32 votes = __ballot_sync(~0U, mine);
  if (threadIdx.x % kWarp == 0) counts[threadIdx.x / kWarp] = __popc(votes);
  __syncthreads();
  int before = __popc(votes & ((1U << threadIdx.x % kWarp) - 1));
  int total = 0;
  for (unsigned warp = 0; warp < kBlockThreads / kWarp; ++warp) {
    before += warp < threadIdx.x / kWarp ? counts[warp] : 0;
    total += counts[warp];
  }
  __syncthreads();
  return {before, total};
}

}  // namespace flyball::scan
