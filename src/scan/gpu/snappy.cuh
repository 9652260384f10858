// Snappy, decompressed by all the threads of a block together.
//
// Each step says where the next begins, and may repeat what the one before wrote. A dictionary of a million
// bytes is a chain of 250,000 steps, which would take one thread tens of milliseconds. So both chains are
// cut:
//
// 1. Of a window of the input, each thread takes a stretch. For every byte there, it works out where a chain
//    that began at that byte would leave the stretch. One thread can then cross the window in a hop a
//    stretch.
// 2. Of a slice of the output, each byte notes its source: a literal byte, or an earlier byte of the output.
//    While a source lies in the same slice, it is replaced by that byte's source, which halves every chain.
#pragma once

#include "scan/gpu/block.cuh"
#include "scan/pages/encodings.h"

namespace flyball::scan {

constexpr int kStretch = 20;  // An odd number of words, so that the threads use different banks of memory.
constexpr int kWindow = kStretch * kBlockThreads;
constexpr int kSliceBytesPerThread = 16;
constexpr int kSlice = kSliceBytesPerThread * kBlockThreads;
constexpr int kLongLiteral = 256;  // A longer one ends the window, and is copied as it is.
constexpr int kLongestHead = 5;

inline void copy_together(u8* __restrict__ to, const u8* __restrict__ from, i64 size) {
#pragma unroll 8
  for (i64 i = threadIdx.x; i < size; i += kBlockThreads) to[i] = from[i];
}

/// The steps that begin in one window of the input.
struct SnappyWindow {
  u8 bytes[kWindow + kLongestHead];
  u16 exits[kWindow];
  u16 first_steps[kBlockThreads];  ///< In each stretch. kWindow if none begins there.
  int end;                         ///< Of its last step.

  SnappyStep step_at(int at) const { return snappy_step(bytes_from(bytes + at, kLongestHead)); }
  int stretch_end() const { return (threadIdx.x + 1) * kStretch < end ? (threadIdx.x + 1) * kStretch : end; }

  void load(Text packed) {
    constexpr int kStops = 1 << 15;
#pragma unroll 7
    for (int i = threadIdx.x; i < kWindow + kLongestHead; i += kBlockThreads)
      bytes[i] = i < packed.size ? packed.bytes[i] : 0;
    first_steps[threadIdx.x] = kWindow;
    __syncthreads();
    const int first = threadIdx.x * kStretch;
#pragma unroll 4
    for (int at = first + kStretch - 1; at >= first; --at) {
      const SnappyStep step = step_at(at);
      const bool stops = at >= packed.size || step.length > kLongLiteral;
      const int next = stops ? at | kStops : at + static_cast<int>(step.size());
      exits[at] = next < first + kStretch ? exits[next] : next;
    }
    __syncthreads();
    if (threadIdx.x == 0) {
      int at = 0;
      for (; at < kWindow; at = exits[at]) first_steps[at / kStretch] = at;
      end = at & ~kStops;
    }
    __syncthreads();
  }
};

/// Notes the sources of the bytes that this thread's steps, which write from `written` on, put in a slice. A
/// literal's is the complement of its place in the window.
inline bool note_sources(const SnappyWindow& window, int written, int slice, int* sources) {
  for (int at = window.first_steps[threadIdx.x]; at < window.stretch_end() && written - slice < kSlice;) {
    const SnappyStep step = window.step_at(at);
    if (!step.is_literal && (step.back == 0 || step.back > written)) return false;
    const int length = static_cast<int>(step.length);
    const int source = step.is_literal ? ~(at + step.head) : written - static_cast<int>(step.back);
    for (int i = written < slice ? slice - written : 0; i < length && written + i - slice < kSlice; ++i)
      sources[written + i - slice] = step.is_literal ? source - i : source + i;
    written += length;
    at += static_cast<int>(step.size());
  }
  return true;
}

inline void write_slice(const u8* window, int* sources, int slice, int size, u8* out) {
  int mine[kSliceBytesPerThread];
  const auto for_mine = [&](auto act) {
#pragma unroll
    for (int k = 0; k < kSliceBytesPerThread; ++k) {
      if (const int i = k * kBlockThreads + threadIdx.x; i < size) act(mine[k], i);
    }
  };
  for_mine([&](int& source, int i) { source = sources[i]; });
  for (;;) {
    bool is_pending = false;
    for_mine([&](int& source, int /*i*/) {
      if (source >= slice) source = sources[source - slice];
      is_pending = is_pending || source >= slice;
    });
    if (__syncthreads_or(is_pending) == 0) break;
    for_mine([&](int source, int i) { sources[i] = source; });
    __syncthreads();
  }
  for_mine([&](int& source, int /*i*/) { source = source < 0 ? window[~source] : out[source]; });
  for_mine([&](int byte, int i) { out[slice + i] = byte; });
}

/// Every thread of the block must call it, and all get the same answer as from decompress_snappy.
inline bool decompress_together(Text packed, u8* out, int size) {
  __shared__ SnappyWindow window;
  __shared__ int sources[kSlice];
  i64 start = 0;
  u64 declared = 0;
  if (!read_varint(packed, start, declared) || declared != static_cast<u64>(size)) return false;
  int written = 0;
  for (Text rest = after(packed, start); rest.size > 0;) {
    const SnappyStep first =
        snappy_step(bytes_from(rest.bytes, rest.size < kLongestHead ? rest.size : kLongestHead));
    if (first.length > kLongLiteral) {
      if (first.size() > rest.size || first.length > size - written) return false;
      copy_together(out + written, rest.bytes + first.head, first.length);
      written += static_cast<int>(first.length);
      rest = after(rest, first.size());
      continue;
    }
    window.load(rest);
    i64 length = 0;
    for (int at = window.first_steps[threadIdx.x]; at < window.stretch_end();) {
      const SnappyStep step = window.step_at(at);
      length += step.length;
      at += static_cast<int>(step.size());
    }
    const int taken = window.end;
    const Prefix prefix = block_prefix(length);
    if (taken > rest.size || prefix.total > size - written) return false;
    const int mine = written + static_cast<int>(prefix.before);
    for (const int end = written + static_cast<int>(prefix.total); written < end;) {
      const bool is_sound = mine + length <= written || note_sources(window, mine, written, sources);
      if (__syncthreads_or(!is_sound) != 0) return false;
      const int slice_size = end - written < kSlice ? end - written : kSlice;
      write_slice(rest.bytes, sources, written, slice_size, out);
      written += slice_size;
    }
    rest = after(rest, taken);
  }
  return written == size;
}

}  // namespace flyball::scan
