// The kernels. A block takes a tile. The generated code before this file gives kAggregates, visit and
// combine.
//
//   scan_filter   the predicate and the aggregates, fused: a mask, and each tile's count and partial results
//   scan_check    offsets and dictionary indices, and each tile's bytes of surviving text
//   scan_totals   turns the tiles' counts into their places in the output, and merges the partial results
//   scan_gather   compacts the survivors, in order, once the host has made room for them
//
// The bus is far slower than any of this, so loops are left rolled, which makes NVRTC several times quicker.
// Sums are merged in a fixed order and no float is added atomically, so a result never changes between runs.
#pragma once

#include "scan/gpu/block.cuh"
#include "scan/gpu/cells.cuh"

namespace flyball::scan {

/// Every thread of the block must call it. Thread 0 stores the result.
__noinline__ void block_merge(int aggregate, const Partial& mine, Partial* result) {
  __shared__ Partial values[kBlockThreads];
  values[threadIdx.x] = mine;
#pragma unroll 1
  for (int stride = kGroup; stride > 0; stride /= kGroup) {
    __syncthreads();
    if (threadIdx.x >= stride) continue;
    Partial merged = values[threadIdx.x];
#pragma unroll 1
    for (int i = 1; i < kGroup; ++i) combine(aggregate, merged, values[threadIdx.x + i * stride]);
    *(stride == 1 ? result : &values[threadIdx.x]) = merged;
  }
  __syncthreads();
}

inline i64& count_of(const Job& job, int counter, int tile) {
  return job.counts[static_cast<i64>(counter) * job.tile_count + tile];
}

inline const u8* mask_of(const Job& job) {
  return reinterpret_cast<const u8*>(job.mask) + static_cast<i64>(blockIdx.x) * (kTileRows / 8);
}

extern "C" __global__ void __launch_bounds__(kBlockThreads) scan_filter(Job job) {
  if (job.kernel_status->page_damage != 0) return;
  const Tile tile = job.tiles[blockIdx.x];
  Partial partials[kAggregates + 1] = {};
  int kept = 0;
#pragma unroll 1
  for (int row = threadIdx.x; row < kTileRows; row += kBlockThreads) {
    const u64 place = static_cast<u64>(blockIdx.x) * kTileRows + row;
    int fault = 0;
    const bool keep = row < tile.rows && visit(job, job.columns + tile.piece * job.inputs,
                                               tile.first_row + row, partials, fault);
    if (fault != 0) atomicMax(&job.kernel_status->fault, ~(place << 16 | fault));
    const u32 word = __ballot_sync(~0U, keep);
    if (row % kWarp == 0) job.mask[place / kWarp] = word;
    kept += keep ? 1 : 0;
  }
  const i64 total = block_prefix(kept).total;
  if (threadIdx.x == 0) count_of(job, 0, blockIdx.x) = total;
#pragma unroll 1
  for (int i = 0; i < kAggregates; ++i)
    block_merge(i, partials[i], &job.partials[static_cast<i64>(i) * job.tile_count + blockIdx.x]);
}

inline bool index_is_sound(const Column& column, i64 row, BoundsCheck check) {
  const u8* values = column.values;
  const u64 index = check.width == 1   ? values[row]
                    : check.width == 2 ? element<u16>(values, row)
                    : check.width == 4 ? element<u32>(values, row)
                                       : element<u64>(values, row);
  const bool negative = check.is_signed && (index >> (8 * check.width - 1)) != 0;
  return !slot_of(column, row).valid || (!negative && index < static_cast<u64>(column.entries));
}

extern "C" __global__ void __launch_bounds__(kBlockThreads) scan_check(Job job) {
  if (job.kernel_status->page_damage != 0) return;
  const Tile tile = job.tiles[blockIdx.x];
  const int number = job.first_down + blockIdx.y;
  const BoundsCheck check = job.checks[number];
  const Column column = job.columns[tile.piece * job.inputs + check.input];
  const int rows = column.values != nullptr ? tile.rows : 0;  // It may not have been sent.
  i64 bytes = 0;
#pragma unroll 1
  for (int row = threadIdx.x; row < rows; row += kBlockThreads) {
    if (column.is_from_pages) {
      if (check.is_text && bit_at(mask_of(job), row)) bytes += text_of(column, tile.first_row + row, 0).size;
    } else if (check.is_text) {
      const i64 size = text_of(column, tile.first_row + row, check.width).size;
      if (size < 0) atomicMax(&job.kernel_status->damage, static_cast<u64>(kDamagedOffsets));
      bytes += bit_at(mask_of(job), row) ? size : 0;
    } else if (!index_is_sound(column, tile.first_row + row, check)) {
      atomicMax(&job.kernel_status->damage, static_cast<u64>(kDamagedIndex));
    }
  }
  const i64 total = block_prefix(bytes).total;
  if (threadIdx.x == 0) count_of(job, number + 1, blockIdx.x) = total;
}

/// A block for each aggregate, and then one for each counter.
extern "C" __global__ void __launch_bounds__(kBlockThreads) scan_totals(Job job) {
  if (job.kernel_status->page_damage != 0) return;
  const int counter = job.first_counter + static_cast<int>(blockIdx.x) - kAggregates;
  if (counter < 0) {
    Partial mine = {};
    const Partial* partials = job.partials + static_cast<i64>(blockIdx.x) * job.tile_count;
#pragma unroll 1
    for (int tile = threadIdx.x; tile < job.tile_count; tile += kBlockThreads)
      combine(blockIdx.x, mine, partials[tile]);
    block_merge(blockIdx.x, mine, &job.aggregate_totals[blockIdx.x]);
    return;
  }
  i64 total = 0;
#pragma unroll 1
  for (int first = 0; first < job.tile_count; first += kBlockThreads) {
    const int tile = first + threadIdx.x;
    const Prefix prefix = block_prefix(tile < job.tile_count ? count_of(job, counter, tile) : 0);
    if (tile < job.tile_count) count_of(job, counter, tile) = total + prefix.before;
    total += prefix.total;
  }
  if (threadIdx.x == 0) job.counter_totals[counter] = total;
}

/// A tile's survivors.
struct Survivors {
  const u16* rows;
  i64 count;
  i64 first_row;  ///< Of the tile, in its piece.
  i64 first_out;

  i64 row(i64 index) const { return first_row + rows[index]; }
};

/// The output starts as zeros.
__noinline__ void gather_bits(const Survivors& survivors, const u8* bits, int lead, i64 width, u8* out) {
#pragma unroll 1
  for (i64 i = threadIdx.x; i < survivors.count * width; i += kBlockThreads) {
    const i64 to = survivors.first_out * width + i;
    if (bit_at(bits, lead + survivors.row(i / width) * width + i % width))
      atomicOr(reinterpret_cast<u32*>(out) + to / 32, 1U << to % 32);
  }
}

template <class Unit>
void gather_units(const Survivors& survivors, const u8* values, i64 width, u8* out) {
  const i64 units = width / sizeof(Unit);
#pragma unroll 1
  for (i64 i = threadIdx.x; i < survivors.count * units; i += kBlockThreads) {
    const i64 from = units == 1 ? survivors.row(i) : survivors.row(i / units) * units + i % units;
    reinterpret_cast<Unit*>(out)[survivors.first_out * units + i] = element<Unit>(values, from);
  }
}

/// A thread places each string, and then a warp copies it.
inline void gather_text(const Survivors& survivors, const Column& column, const OutputBuffer& output_buffer,
                        i64 first_byte) {
  __shared__ i64 starts[kBlockThreads];
#pragma unroll 1
  for (i64 first = 0; first < survivors.count; first += kBlockThreads) {
    const i64 mine = first + threadIdx.x;
    const i64 size =
        mine < survivors.count ? text_of(column, survivors.row(mine), output_buffer.width).size : 0;
    const Prefix prefix = block_prefix(size);
    const i64 end = (starts[threadIdx.x] = first_byte + prefix.before) + size;
    if (mine < survivors.count && output_buffer.width == 4)
      reinterpret_cast<int*>(output_buffer.out)[survivors.first_out + mine + 1] = end;
    if (mine < survivors.count && output_buffer.width == 8)
      reinterpret_cast<i64*>(output_buffer.out)[survivors.first_out + mine + 1] = end;
    __syncthreads();
#pragma unroll 1
    for (int i = threadIdx.x / kWarp; i < kBlockThreads && first + i < survivors.count;
         i += kBlockThreads / kWarp) {
      const Text text = text_of(column, survivors.row(first + i), output_buffer.width);
#pragma unroll 1
      for (i64 at = threadIdx.x % kWarp; at < text.size; at += kWarp)
        output_buffer.out_text[starts[i] + at] = text.bytes[at];
    }
    first_byte += prefix.total;
  }
}

extern "C" __global__ void __launch_bounds__(kBlockThreads) scan_gather(Job job) {
  __shared__ u16 rows[kTileRows];
  const Tile tile = job.tiles[blockIdx.x];
  const OutputBuffer output_buffer = job.output_buffers[job.first_down + blockIdx.y];
  const Column column = job.columns[tile.piece * job.inputs + output_buffer.input];
  const u32 mine = mask_of(job)[threadIdx.x];
  Prefix prefix = block_prefix(__popc(mine));
#pragma unroll 1
  for (int bit = 0; bit < kRowsPerThread; ++bit) {
    if ((mine >> bit & 1) != 0) rows[prefix.before++] = threadIdx.x * kRowsPerThread + bit;
  }
  __syncthreads();
  const Survivors survivors{rows, prefix.total, tile.first_row, count_of(job, 0, blockIdx.x)};
  if (output_buffer.form == OutputBuffer::kValidity)
    return gather_bits(survivors, column.valid, column.lead, 1, output_buffer.out);
  if (output_buffer.form == OutputBuffer::kItemValidity)
    return gather_bits(survivors, column.item_valid, column.item_lead, output_buffer.width,
                       output_buffer.out);
  if (output_buffer.form == OutputBuffer::kBits)
    return gather_bits(survivors, column.values, column.lead, 1, output_buffer.out);
  if (output_buffer.form == OutputBuffer::kText)
    return gather_text(survivors, column, output_buffer, count_of(job, output_buffer.counter, blockIdx.x));
  if (output_buffer.width % 8 == 0)
    return gather_units<u64>(survivors, column.values, output_buffer.width, output_buffer.out);
  if (output_buffer.width % 4 == 0)
    return gather_units<u32>(survivors, column.values, output_buffer.width, output_buffer.out);
  gather_units<u8>(survivors, column.values, output_buffer.width, output_buffer.out);
}

}  // namespace flyball::scan
