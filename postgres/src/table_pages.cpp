#include "table_pages.h"

namespace flyball::postgres {

TablePages::TablePages(Relation table, Snapshot snapshot)
    : table_(table), snapshot_(snapshot), count_(RelationGetNumberOfBlocks(table)) {
  // As in a sequential scan, a large table goes through a small ring of buffers.
  if (count_ > static_cast<BlockNumber>(NBuffers) / 4) strategy_ = GetAccessStrategy(BAS_BULKREAD);
  // A standby's queries cannot trust a page that says it is all-visible, and a table with no log has no
  // positions.
  const bool trusts_map = snapshot == nullptr || (IsMVCCSnapshot(snapshot) && !snapshot->takenDuringRecovery);
  if (!trusts_map || RecoveryInProgress() || !RelationNeedsWAL(table)) return;
  started_at_ = GetXLogInsertRecPtr();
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
void TablePages::expect_questions(BlockNumber pages) {
  constexpr BlockNumber kBuffersForOneLookUp = 16;
  if (XLogRecPtrIsInvalid(started_at_) || pages <= NBuffers / kBuffersForOneLookUp) return;
  buffered_ = allocate<bits8>(count_ / 8 + 1);
  for (int i = 0; i < NBuffers; ++i) {
    const BufferTag tag = GetBufferDescriptor(i)->tag;
    if (BufTagMatchesRelFileLocator(&tag, &table_->rd_locator) && tag.forkNum == MAIN_FORKNUM &&
        tag.blockNum < count_)
      buffered_[tag.blockNum / 8] |= 1 << tag.blockNum % 8;
  }
}

bool TablePages::is_in_buffers(BlockNumber block) const {
  if (buffered_ != nullptr) return (buffered_[block / 8] >> block % 8 & 1) != 0;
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
  if (XLogRecPtrIsInvalid(started_at_)) return;
  for (int begin = 0, end = 0; begin < count; begin = end) {
    Buffer map = InvalidBuffer;
    // The pages that one page of the map covers
    do {
      answers[end] = VM_ALL_VISIBLE(table_, first + end, &map);
      ++end;
    } while (end < count && visibilitymap_pin_ok(first + end, map));
    if (!BufferIsValid(map)) return;
    LockBuffer(map, BUFFER_LOCK_SHARE);
    if (PageGetLSN(BufferGetPage(map)) > started_at_) memset(answers + begin, 0, end - begin);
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
