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

/// What all the processes of a pass take a table to be. It lies in memory that they share.
struct TableAtStart {
  BlockNumber pages;
  XLogRecPtr log_position;          ///< Invalid on a standby.
  pg_atomic_uint32 has_buffer_map;  ///< Whether the bits that follow this have been filled in.

  /// How many bytes must follow it: a bit for each page, which says whether it was in shared buffers.
  static Size buffer_map_bytes(BlockNumber pages) { return pages / 8 + 1; }
  bits8* buffer_map() { return as<bits8>(this + 1); }
  void reset(BlockNumber table_pages);
};

class TablePages {
 public:
  /// Its memory is the current context's.
  TablePages(Relation table, Snapshot snapshot, TableAtStart& start);

  /// Speeds up `is_in_buffers` for every process of the pass. Only one of them may call it.
  void map_buffers_if_due(BlockNumber pages_taken);

  BlockNumber count() const { return start_.pages; }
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
  TableAtStart& start_;
  BufferAccessStrategy strategy_ = nullptr;
  bool may_read_file_;
};

}  // namespace flyball::postgres
