// Which of a table's pages can be read straight from its file, and how the others are read.
//
// A page in the file will do if it has been all-visible from the start of the scan until after it was read,
// and if at some time in between it was not in shared buffers. Then the file has its latest tuples, every
// snapshot sees them all, and no write can have moved them during the read. Setting a page's bit in the
// visibility map advances the log position of the map's page, so a bit that is set under an old position has
// been set all along.
#pragma once

#include "scan/heap/verdict.h"
#include "server.h"

namespace flyball::postgres {

class TablePages {
 public:
  /// Its memory is the current context's.
  TablePages(Relation table, Snapshot snapshot);

  /// Readies `is_in_buffers` for so many calls.
  void expect_questions(BlockNumber pages);

  BlockNumber count() const { return count_; }
  /// Of its first segment, from the server's data folder.
  const char* path() const;

  /// Says for each page whether it may be read from the file. Ask again once they have been read.
  void find_all_visible(BlockNumber first, int count, bool* answers) const;
  bool is_in_buffers(BlockNumber block) const;

  /// Copies a page from shared buffers, with only the tuples that the snapshot sees. Returns how many those
  /// are. With no snapshot, it keeps them all.
  int copy_visible(BlockNumber block, char* copy) const;

 private:
  Relation table_;
  Snapshot snapshot_;
  BlockNumber count_;
  BufferAccessStrategy strategy_ = nullptr;
  XLogRecPtr started_at_ = InvalidXLogRecPtr;  ///< Invalid if no page may come from the file.
  bits8* buffered_ = nullptr;                  ///< A bit for each page, unless each is to be looked up.
};

}  // namespace flyball::postgres
