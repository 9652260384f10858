// What the host tells the kernels about one morsel. Compiled for both sides; every pointer is the GPU's.
#pragma once

#include "scan/expr/tally.h"
#include "scan/gpu/grid.h"

namespace flyball::scan {

constexpr int kRowsPerThread = 8;
constexpr int kTileRows = kBlockThreads * kRowsPerThread;

/// One column of one piece, from the piece's first row. A null bitmap is all ones.
struct Column {
  const u8* valid;
  const u8* values;  ///< Or a dictionary's indices, or text offsets.
  const u8* text;    ///< Offsets count from here, but only [text_begin, text_end) was sent.
  const u8* item_valid;
  i64 text_begin;
  i64 text_end;
  i64 entries;  ///< In its dictionary.
  int lead;     ///< The first row's bit in `valid`, and in `values` if those are bits.
  int item_lead;
  bool is_from_pages;  ///< The GPU has decoded and checked it. For text, `values` has a Text for each row.
};

/// The rows of one block. A tile never spans two pieces.
struct Tile {
  int piece;
  int rows;
  i64 first_row;
};

/// A column whose offsets or indices come unchecked from a file. Check i adds up its survivors' text in
/// counter i + 1.
struct BoundsCheck {
  int input;
  int width;
  bool is_text;
  bool is_signed;
};

/// One buffer of the output.
struct OutputBuffer {
  enum Form : int { kValidity, kItemValidity, kBits, kFixed, kText };

  Form form;
  int input;
  int width;    ///< Of a row in bits or in bytes, or of a text offset.
  int counter;  ///< For text.
  u8* out;
  u8* out_text;
};

enum Damage : u64 { kIntact, kDamagedOffsets, kDamagedIndex };

/// Starts as zeros. The aggregates' totals follow it, and then each counter's.
struct alignas(16) KernelStatus {
  u64 fault;  ///< The complement of (row in the tiles << 16 | fault code), so that the first is the greatest.
  u64 damage;
  u64 page_damage;  ///< A PageDamage. If there is any, the columns are unsafe to read.
};

struct Job {
  const Tile* tiles;
  const Column* columns;       ///< For each piece, `inputs` of them.
  const Column* dictionaries;  ///< For each input.
  const u8* constants;         ///< 16 bytes each. Text is an offset from here, and a size.
  const BoundsCheck* checks;
  const OutputBuffer* output_buffers;
  u32* mask;          ///< A bit for each row of each tile.
  i64* counts;        ///< For each counter and tile. Counter 0 counts rows. They end as running totals.
  Partial* partials;  ///< For each aggregate and tile.
  KernelStatus* kernel_status;
  Partial* aggregate_totals;
  i64* counter_totals;
  int tile_count;
  int inputs;
  int first_counter;  ///< For scan_totals, which must take each counter only once.
  int first_down;  ///< Added to blockIdx.y. A wide table has more checks or output buffers than one grid has
                   ///< rows.
};

}  // namespace flyball::scan
