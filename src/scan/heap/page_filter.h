// The CPU engine's work on one page. The planner uses it too, on a sample.
#pragma once

#include "scan/heap/judge.h"
#include "scan/heap/verdict.h"

namespace flyball::scan::heap {

inline u32 joined_hashes(const Condition& condition, const u8* page) {
  u32 hashes[kChecksumLanes];
  for (int lane = 0; lane < kChecksumLanes; ++lane) hashes[lane] = start_hash(condition, page, lane);
  for (int round = 1; round < kChecksumRounds; ++round) {
    for (int lane = 0; lane < kChecksumLanes; ++lane)
      hashes[lane] = continue_hash(hashes[lane], page, round, lane);
  }
  u32 joined = 0;
  for (const u32 hash : hashes) joined ^= finish_hash(hash);
  return joined;
}

/// `out` has room for kMostSurvivorBytes. The caller fills in `survivors_at`.
inline Verdict filter_page(const Condition& condition, const u8* page, Source source, u32 block, u8* out) {
  constexpr int kTuplesAtOnce = 64;
  const int items = count_items(page);
  const bool is_unchecked = source == Source::kFile;
  if (items < 0 || (is_unchecked && !is_all_visible(page))) return {};
  if (is_unchecked && condition.has_checksums && !has_checksum(page, block, joined_hashes(condition, page)))
    return {};
  Verdict verdict{.is_judged = true};
  bool is_kept[kMostItems] = {};
  for (int item = 0; item < items;) {
    Tuple tuples[kTuplesAtOnce];
    int count = 0;
    for (; item < items && count < kTuplesAtOnce; ++item) {
      const ItemKind kind = find_tuple(page, item, tuples[count]);
      if (kind == ItemKind::kDamaged) return {};
      count += kind == ItemKind::kTuple ? 1 : 0;
    }
    verdict.tuples += count;
    judge<kTuplesAtOnce>(condition, tuples, count, [&](const Tuple& tuple) { is_kept[tuple.item] = true; });
  }
  for (int item = 0; item < items; ++item) {
    Tuple tuple{};
    if (!is_kept[item] || find_tuple(page, item, tuple) != ItemKind::kTuple) continue;
    const int size = survivor_bytes(tuple.size);
    if (verdict.survivor_bytes + size > kMostSurvivorBytes) return {};
    const Survivor survivor{static_cast<u16>(item), static_cast<u16>(tuple.size)};
    memcpy(out + verdict.survivor_bytes, &survivor, sizeof survivor);
    memcpy(out + verdict.survivor_bytes + sizeof survivor, tuple.bytes, size - sizeof survivor);
    verdict.survivor_bytes += size;
    ++verdict.survivors;
  }
  return verdict;
}

}  // namespace flyball::scan::heap
