// Filters PostgreSQL's pages. A block takes a page, and a thread a tuple. It gives what filter_page gives.
#pragma once

#include "scan/gpu/block.cuh"
#include "scan/gpu/heap_job.h"
#include "scan/heap/judge.h"

namespace flyball::scan::heap {

constexpr int kItemsPerThread = (kMostItems + kBlockThreads - 1) / kBlockThreads;

/// Every thread of the block must call it.
inline bool checksum_holds(const Condition& condition, const u8* page, u32 block) {
  __shared__ u32 hashes[kChecksumLanes];
  if (const int lane = threadIdx.x; lane < kChecksumLanes) {
    u32 hash = start_hash(condition, page, lane);
#pragma unroll 9
    for (int round = 1; round < kChecksumRounds; ++round) hash = continue_hash(hash, page, round, lane);
    hashes[lane] = finish_hash(hash);
  }
  __syncthreads();
  u32 joined = 0;
  for (const u32 hash : hashes) joined ^= hash;
  return has_checksum(page, block, joined);
}

inline void copy_survivor(const Tuple& tuple, u8* out) {
  auto* words = reinterpret_cast<u64*>(out);
  words[0] = static_cast<u64>(tuple.size) << 16 | tuple.item;
  for (int i = 0; 8 * i < tuple.size; ++i) words[1 + i] = aligned_at<u64>(tuple.bytes + 8 * i);
}

extern "C" __global__ void __launch_bounds__(kBlockThreads) heap_filter(HeapJob job) {
  __shared__ u32 survivors_at;
  const Condition& condition = *job.condition;
  const PagePlace place = job.pages[blockIdx.x];
  const u8* const page = job.memory + place.at;
  const int items = place.source != Source::kNowhere ? count_items(page) : -1;
  if (items < 0) return;
  if (place.source == Source::kFile &&
      (!is_all_visible(page) ||
       (condition.has_checksums && !checksum_holds(condition, page, job.first_block + blockIdx.x)))) {
    return;
  }
  Tuple kept[kItemsPerThread] = {};
  int starts[kItemsPerThread] = {};
  // One sum counts the tuples from bit 48, the survivors from bit 32, and their bytes below.
  i64 total = 0;
  bool is_damaged = false;
#pragma unroll 1
  for (int turn = 0; turn * kBlockThreads < items; ++turn) {
    const int item = turn * kBlockThreads + threadIdx.x;
    Tuple tuple{};
    const ItemKind kind = item < items ? find_tuple(page, item, tuple) : ItemKind::kEmpty;
    is_damaged = is_damaged || kind == ItemKind::kDamaged;
    const i64 count = kind == ItemKind::kTuple ? 1 : 0;
    judge<1>(condition, &tuple, count, [&](const Tuple& survivor) { kept[turn] = survivor; });
    const Prefix prefix = block_prefix(
        count << 48 | (kept[turn].bytes != nullptr ? count << 32 | survivor_bytes(kept[turn].size) : 0));
    starts[turn] = static_cast<int>(total + prefix.before);
    total += prefix.total;
  }
  const auto bytes = static_cast<u32>(total);
  if (__syncthreads_or(is_damaged) != 0 || bytes > kMostSurvivorBytes) return;
  if (threadIdx.x == 0) {
    survivors_at = atomicAdd(job.survivor_bytes, bytes);
    job.verdicts[blockIdx.x] = {survivors_at, bytes, static_cast<u16>(total >> 48),
                                static_cast<u16>(total >> 32), true};
  }
  __syncthreads();
  for (int turn = 0; turn < kItemsPerThread; ++turn) {
    if (kept[turn].bytes != nullptr) copy_survivor(kept[turn], job.survivors + survivors_at + starts[turn]);
  }
}

}  // namespace flyball::scan::heap
