// What the PostgreSQL extension and its worker process say to each other.
//
// A session starts one worker, whose standard input is a listening socket. Each scan connects to that, from
// each process that takes part in it, and ends when the connection closes.
//
// A scan begins with an Opening and the strings that it counts. The worker answers with a Reply.
//
//   kHeap     Strings: the table's first file, and the Condition. Then any number of BatchRequests, each
//             followed by its buffered pages. Each gets, in order, a Reply with a BatchReport, the Verdicts
//             and the survivors.
//   kColumns  Strings: a path. The Reply has the number of rows as a double, and for each column a ColumnKind
//             in one byte, its name, and its PostgreSQL type.
//   kRows     Strings: a path, a condition in the scan's SQL, and a list of columns. Replies follow, each
//             with a RowsReport and a string for each cell of those rows, until one has no rows.
//
// A string is its size, as an int, and then its bytes and a zero. A size of -1 is a null, and nothing follows
// it.
#pragma once

#include "scan/heap/verdict.h"

namespace flyball::scan::worker {

/// Changes with anything here or in scan/heap/'s structures.
constexpr int kProtocolVersion = 2;
constexpr int kBatchPages = 1024;

enum class Request : int { kHeap, kColumns, kRows };

struct Opening {
  int version;
  Request request;
  int engine;  ///< As in query.h, like the next.
  int io;
  int threads;
  int gpu;
  int gpu_sessions;  ///< How many workers of the server may use a GPU at once.
  u32 blocks;        ///< Of the table.
  u32 segment_blocks;
  int string_bytes;
};

struct Reply {
  i64 bytes;      ///< That follow.
  bool is_error;  ///< Then they are its message.
};

/// Its pages are all in one segment.
struct BatchRequest {
  u32 first_block;
  int pages;
  heap::Source sources[kBatchPages];
};

struct alignas(8) BatchReport {
  bool by_gpu;
  int io;                 ///< How its pages left the file, or 0 if none did.
  char engine_note[200];  ///< The GPU's name, or why it is not in use.
};

enum class ColumnKind : char {
  kExact,    ///< The scan compares its values as PostgreSQL does those of the type.
  kInexact,  ///< Its values change on the way, as nanoseconds do.
};

struct RowsReport {
  i64 rows;
  i64 rows_scanned;  ///< So far.
  bool by_gpu;
};

}  // namespace flyball::scan::worker
