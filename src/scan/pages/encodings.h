// Parquet's encodings, and Snappy. Like scalar.h, this uses no library, so that NVRTC can compile it too.
//
// Any bytes are safe: damage makes a function return false. On the host, for speed, every input and output
// must have kPagePadding more bytes after its end, which may be read or overwritten.
#pragma once

#include "scan/expr/scalar.h"

namespace flyball::scan {

constexpr i64 kPagePadding = 64;

inline Text after(Text bytes, i64 count) { return {bytes.bytes + count, bytes.size - count}; }

/// Seven bits a byte, the lowest first.
inline bool read_varint(Text bytes, i64& at, u64& value) {
  value = 0;
  for (int shift = 0; shift < 64 && at < bytes.size; shift += 7) {
    const u8 byte = bytes.bytes[at++];
    value |= static_cast<u64>(byte & 0x7F) << shift;
    if (byte < 0x80) return true;
  }
  return false;
}

inline u64 low_bits(i64 count) { return (u64{1} << count) - 1; }

/// Up to eight bytes, the lowest first.
inline u64 bytes_from(const u8* bytes, int count) {
  u64 word = 0;
  for (int i = 0; i < count; ++i) word |= static_cast<u64>(bytes[i]) << 8 * i;
  return word;
}

/// Up to 56 bits, from any bit on.
inline u64 bits_from(const u8* bytes, i64 bit, i64 count) {
#ifdef __CUDACC_RTC__
  // A GPU loads an unaligned word a byte at a time anyway.
  const u64 word = bytes_from(bytes + (bit >> 3), ((bit & 7) + count + 7) / 8);
#else
  const u64 word = load_unaligned<u64>(bytes + (bit >> 3));
#endif
  return word >> (bit & 7) & low_bits(count);
}

// Snappy is a sequence of steps. Each either has literal bytes, or repeats bytes that are already written.

struct SnappyStep {
  bool is_literal;
  int head;    ///< The bytes that describe it, from 1 to 5. A literal's own follow them.
  i64 length;  ///< Of what it writes.
  i64 back;    ///< How far back it repeats from.

  i64 size() const { return head + (is_literal ? length : 0); }
};

/// From its first five bytes or more.
inline SnappyStep snappy_step(u64 word) {
  const int kind = word & 3;
  const int small = (word >> 2 & 63) + 1;
  if (kind == 0) {
    const int more = small > 60 ? small - 60 : 0;
    return {true, 1 + more, more > 0 ? static_cast<i64>(word >> 8 & low_bits(8 * more)) + 1 : small, 0};
  }
  const int more = kind + (kind == 3 ? 1 : 0);
  const u64 back = (word >> 8 & low_bits(8 * more)) | (kind == 1 ? (word & 0xE0) << 3 : 0);
  return {false, 1 + more, kind == 1 ? 4 + static_cast<int>(word >> 2 & 7) : small, static_cast<i64>(back)};
}

inline void copy_word(u8* to, const u8* from) {
  const u64 word = load_unaligned<u64>(from);
  memcpy(to, &word, sizeof word);
}

/// The source may overlap what is being written, and then repeats.
inline void repeat_bytes(u8* to, i64 back, i64 size) {
  i64 done = 0;
  if (back < 8) {
    // Once the pattern fills a word, a multiple of its length is as good a distance.
    for (; done < 8; ++done) to[done] = to[done - back];
    back *= (7 + back) / back;
  }
  for (; done < size; done += 8) copy_word(to + done, to + done - back);
}

/// False unless it gives exactly `size` bytes.
inline bool decompress_snappy(Text packed, u8* out, i64 size) {
  i64 at = 0;
  u64 declared = 0;
  if (!read_varint(packed, at, declared) || declared != static_cast<u64>(size)) return false;
  i64 written = 0;
  while (at < packed.size && written < size) {
    const SnappyStep step = snappy_step(load_unaligned<u64>(packed.bytes + at));
    const u8* const literal = packed.bytes + at + step.head;
    if (step.is_literal && step.length <= 16) {
      copy_word(out + written, literal);
      copy_word(out + written + 8, literal + 8);
    } else if (step.is_literal) {
      if (step.size() > packed.size - at || step.length > size - written) return false;
      memcpy(out + written, literal, step.length);
    } else if (step.back == 0 || step.back > written) {
      return false;
    } else if (step.back >= 8 && step.length <= 8) {
      copy_word(out + written, out + written - step.back);
    } else {
      repeat_bytes(out + written, step.back, step.length);
    }
    at += step.size();
    written += step.length;
  }
  return at == packed.size && written == size;
}

/// A place in run-length data, which holds a dictionary's indices, or says which rows are null. Each run
/// either repeats one value, or packs several of `width` bits each.
struct Runs {
  Text bytes;
  int width;  ///< From 0 to 32.
  i64 next_header = 0;
  i64 left = 0;  ///< In the current run.
  i64 bit = -1;  ///< Of its next value, or -1 if it repeats `value`.
  u32 value = 0;
};

/// Moves on until a run has values left.
inline bool find_run(Runs& runs) {
  while (runs.left == 0) {
    u64 header = 0;
    if (!read_varint(runs.bytes, runs.next_header, header) || header >> 32 != 0) return false;
    const i64 count = static_cast<i64>(header >> 1);
    const i64 room = runs.bytes.size - runs.next_header;
    if ((header & 1) != 0 && runs.width > 0) {
      // Some writers leave out the padding of the last run.
      const bool is_whole = count * runs.width <= room;
      runs.left = is_whole ? 8 * count : 8 * room / runs.width;
      runs.bit = 8 * runs.next_header;
      runs.next_header += is_whole ? count * runs.width : room;
      continue;
    }
    const int size = (runs.width + 7) / 8;
    if (size > room) return false;
    runs.left = (header & 1) != 0 ? 8 * count : count;
    runs.bit = -1;
    runs.value = static_cast<u32>(bits_from(runs.bytes.bytes, 8 * runs.next_header, 8 * size));
    runs.next_header += size;
  }
  return true;
}

/// The run has that many left.
inline void pass_in_run(Runs& runs, i64 count) {
  runs.left -= count;
  if (runs.bit >= 0) runs.bit += count * runs.width;
}

inline bool skip_runs(Runs& runs, i64 count) {
  while (count > runs.left) {
    count -= runs.left;
    runs.left = 0;
    if (!find_run(runs)) return false;
  }
  pass_in_run(runs, count);
  return true;
}

/// The value that many places on in the current run.
inline u32 value_in_run(const Runs& runs, i64 ahead) {
  return runs.bit < 0
             ? runs.value
             : static_cast<u32>(bits_from(runs.bytes.bytes, runs.bit + ahead * runs.width, runs.width));
}

/// Eight values take a whole number of bytes. With the width as a constant, so is every shift.
template <int kLeast = 1, int kMost = 32>
void unpack_groups(const u8* bytes, int width, i64 groups, u32* out) {
  constexpr int kMiddle = (kLeast + kMost) / 2;
  if constexpr (kLeast == kMost) {
    for (; groups > 0; --groups, bytes += kLeast, out += 8) {
      const auto unpack = [=](auto... place) {
        const u32 values[] = {static_cast<u32>(bits_from(bytes, place * kLeast, kLeast))...};
        ((out[place] = values[place]), ...);
      };
      unpack(0, 1, 2, 3, 4, 5, 6, 7);
    }
  } else if (width <= kMiddle) {
    unpack_groups<kLeast, kMiddle>(bytes, width, groups, out);
  } else {
    unpack_groups<kMiddle + 1, kMost>(bytes, width, groups, out);
  }
}

inline bool read_runs(Runs& runs, i64 count, u32* out) {
  for (i64 taken = 0; count > 0; count -= taken, out += taken) {
    if (!find_run(runs)) return false;
    taken = count < runs.left ? count : runs.left;
    if (runs.bit < 0) {
      const u32 value = runs.value;
      for (i64 i = 0; i < taken; ++i) out[i] = value;
    } else if (runs.bit % 8 == 0 && taken >= 8) {
      taken -= taken % 8;
      unpack_groups(runs.bytes.bytes + runs.bit / 8, runs.width, taken / 8, out);
    } else {
      taken = 1;
      out[0] = value_in_run(runs, 0);
    }
    pass_in_run(runs, taken);
  }
  return true;
}

/// From runs of width 1 to a bitmap, which starts as zeros.
inline bool read_run_bits(Runs& runs, i64 count, u8* bits) {
  for (i64 done = 0, taken = 0; done < count; done += taken) {
    if (!find_run(runs) || (runs.bit < 0 && runs.value > 1)) return false;
    taken = count - done < runs.left ? count - done : runs.left;
    if (taken > 56) taken = 56;
    const u64 run =
        runs.bit < 0 ? runs.value * low_bits(taken) : bits_from(runs.bytes.bytes, runs.bit, taken);
    const u64 word = bits[done >> 3] | run << (done & 7);
    memcpy(bits + (done >> 3), &word, sizeof word);
    pass_in_run(runs, taken);
  }
  return true;
}

/// Plain text is a length of four bytes before each value. This writes where each length is, and then the
/// end. It returns how many whole values it found, up to `most`.
inline i64 find_plain_texts(Text bytes, i64 most, u32* starts) {
  i64 count = 0;
  for (i64 at = 0;; ++count) {
    starts[count] = static_cast<u32>(at);
    if (count == most || at + 4 > bytes.size) return count;
    at += 4 + static_cast<i64>(load_unaligned<u32>(bytes.bytes + at));
    if (at > bytes.size) return count;
  }
}

inline Text plain_text(const u8* bytes, const u32* starts, i64 index) {
  return {bytes + starts[index] + 4, starts[index + 1] - starts[index] - 4};
}

/// Puts each value in its row. A null row gets the next value, so `values` has room for one more.
template <class T>
void spread_over_rows(const T* values, const u8* valid, i64 rows, T* out) {
  for (i64 row = 0; row < rows; row += 32) {
    u32 word = load_unaligned<u32>(valid + row / 8);
    const i64 count = rows - row < 32 ? rows - row : 32;
    if (word == ~0U && count == 32) {
      memcpy(out + row, values, 32 * sizeof(T));
      values += 32;
      continue;
    }
    for (i64 i = 0; i < count; ++i, word >>= 1) {
      out[row + i] = *values;
      values += word & 1;
    }
  }
}

/// INT96 is the nanoseconds of the day, and then the day of the Julian period. Damage wraps around.
inline i64 int96_micros(const u8* bytes) {
  constexpr u64 kDayOf1970 = 2440588;
  const u64 days = load_unaligned<u32>(bytes + 8) - kDayOf1970;
  return static_cast<i64>(days * 86400000000 + load_unaligned<u64>(bytes) / 1000);
}

/// A decimal that is stored as an integer of 4 or 8 bytes.
inline i128 widened_decimal(const u8* bytes, i64 size) {
  return size == 4 ? load_unaligned<int>(bytes) : load_unaligned<i64>(bytes);
}

/// A decimal of 1 to 16 bytes, the highest first.
inline i128 big_endian_decimal(const u8* bytes, i64 size) {
  u128 value = bytes[0] < 0x80 ? 0 : ~u128{0};
  for (i64 i = 0; i < size; ++i) value = value << 8 | bytes[i];
  return static_cast<i128>(value);
}

}  // namespace flyball::scan
