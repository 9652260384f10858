#include "table_pages.h"

namespace flyball::postgres {

void TableAtStart::reset(BlockNumber table_pages) {
  pages = table_pages;
  log_position = RecoveryInProgress() ? InvalidXLogRecPtr : GetXLogInsertRecPtr();
  pg_atomic_init_u32(&has_buffer_map, 0);
}

TablePages::TablePages(Relation table, Snapshot snapshot, TableAtStart& start)
    : table_(table), snapshot_(snapshot), start_(start) {
  // As in a sequential scan, a large table goes through a small ring of buffers.
  if (count() > static_cast<BlockNumber>(NBuffers) / 4) strategy_ = GetAccessStrategy(BAS_BULKREAD);
  // A standby's queries cannot trust a page that says it is all-visible, and a table with no log has no
  // positions.
  const bool trusts_map = snapshot == nullptr || (IsMVCCSnapshot(snapshot) && !snapshot->takenDuringRecovery);
  may_read_file_ = trusts_map && !XLogRecPtrIsInvalid(start.log_position) && RelationNeedsWAL(table);
}

const char* TablePages::path() const {
#if PG_VERSION_NUM >= 180000
  return pstrdup(relpathperm(table_->rd_locator, MAIN_FORKNUM).str);
#else
  return relpathperm(table_->rd_locator, MAIN_FORKNUM);
#endif
}

/// One look at every buffer can be quicker than looking each page up. It takes no lock: a buffer that is
/// changing its page is clean, so either answer is right for it.
void TablePages::map_buffers_if_due(BlockNumber pages_taken) {
  constexpr BlockNumber kBuffersForOneLookUp = 16;
  const BlockNumber break_even = NBuffers / kBuffersForOneLookUp;
  // It waits a little, so that a LIMIT does not pay for it, and the engine has work meanwhile.
  if (!may_read_file_ || pg_atomic_read_u32(&start_.has_buffer_map) != 0 || pages_taken < break_even / 4 ||
      count() - pages_taken <= break_even) {
    return;
  }
  bits8* const map = start_.buffer_map();
  memset(map, 0, TableAtStart::buffer_map_bytes(count()));
  for (int i = 0; i < NBuffers; ++i) {
    const BufferTag tag = GetBufferDescriptor(i)->tag;
    if (BufTagMatchesRelFileLocator(&tag, &table_->rd_locator) && tag.forkNum == MAIN_FORKNUM &&
        tag.blockNum < count())
      map[tag.blockNum / 8] |= 1 << tag.blockNum % 8;
  }
  pg_write_barrier();
  pg_atomic_write_u32(&start_.has_buffer_map, 1);
}

bool TablePages::is_in_buffers(BlockNumber block) const {
  if (pg_atomic_read_u32(&start_.has_buffer_map) != 0) {
    pg_read_barrier();
    return (start_.buffer_map()[block / 8] >> block % 8 & 1) != 0;
  }
  BufferTag tag;
  InitBufferTag(&tag, &table_->rd_locator, MAIN_FORKNUM, block);
  const uint32 hash = BufTableHashCode(&tag);
  LWLockAcquire(BufMappingPartitionLock(hash), LW_SHARED);
  const bool is_there = BufTableLookup(&tag, hash) >= 0;
  LWLockRelease(BufMappingPartitionLock(hash));
  return is_there;
}

void TablePages::find_all_visible(BlockNumber first, int count, bool* answers) const {
  memset(answers, 0, count);
  if (!may_read_file_) return;
  for (int begin = 0, end = 0; begin < count; begin = end) {
    Buffer map = InvalidBuffer;
    // The pages that one page of the map covers
    do {
      answers[end] = VM_ALL_VISIBLE(table_, first + end, &map);
      ++end;
    } while (end < count && visibilitymap_pin_ok(first + end, map));
    if (!BufferIsValid(map)) return;
    LockBuffer(map, BUFFER_LOCK_SHARE);
    if (PageGetLSN(BufferGetPage(map)) > start_.log_position) memset(answers + begin, 0, end - begin);
    UnlockReleaseBuffer(map);
  }
}

int TablePages::copy_visible(BlockNumber block, char* copy) const {
  CHECK_FOR_INTERRUPTS();
  const Buffer buffer = ReadBufferExtended(table_, MAIN_FORKNUM, block, RBM_NORMAL, strategy_);
  if (snapshot_ != nullptr) heap_page_prune_opt(table_, buffer);
  LockBuffer(buffer, BUFFER_LOCK_SHARE);
  Page page = BufferGetPage(buffer);
  memcpy(copy, page, BLCKSZ);
  const bool sees_all = snapshot_ == nullptr || (PageIsAllVisible(page) && !snapshot_->takenDuringRecovery);
  const bool may_conflict = snapshot_ != nullptr && CheckForSerializableConflictOutNeeded(table_, snapshot_);
  int visible = 0;
  for (OffsetNumber item = FirstOffsetNumber; item <= PageGetMaxOffsetNumber(page); ++item) {
    ItemId pointer = PageGetItemId(page, item);
    if (!ItemIdIsNormal(pointer)) continue;
    HeapTupleData tuple{ItemIdGetLength(pointer),
                        {},
                        RelationGetRelid(table_),
                        as<HeapTupleHeaderData>(PageGetItem(page, pointer))};
    ItemPointerSet(&tuple.t_self, block, item);
    const bool is_visible = sees_all || HeapTupleSatisfiesVisibility(&tuple, snapshot_, buffer);
    if (may_conflict) HeapCheckForSerializableConflictOut(is_visible, table_, &tuple, buffer, snapshot_);
    if (!is_visible) ItemIdSetUnused(PageGetItemId(copy, item));
    visible += is_visible ? 1 : 0;
  }
  UnlockReleaseBuffer(buffer);
  return visible;
}

}  // namespace flyball::postgres
