// The layout of PostgreSQL's heap pages and tuples, on a little-endian machine. Any bytes are safe.
#pragma once

#include "scan/heap/ranges.h"

namespace flyball::scan::heap {

constexpr int kPageBytes = 8192;
constexpr int kPageHeaderBytes = 24;
constexpr int kMostItems = 291;

/// `bytes` is aligned for T.
template <class T>
T aligned_at(const u8* bytes) {
#ifdef __CUDACC_RTC__
  return *reinterpret_cast<const T*>(bytes);
#else
  return load_unaligned<T>(bytes);
#endif
}

/// The number of a page's line pointers, or -1 if its header is not a heap page's.
inline int count_items(const u8* page) {
  constexpr int kLayoutVersion = 4;
  const int lower = aligned_at<u16>(page + 12);
  const int upper = aligned_at<u16>(page + 14);
  const bool is_sound = lower >= kPageHeaderBytes && lower <= upper && upper <= kPageBytes &&
                        aligned_at<u16>(page + 16) == kPageBytes &&
                        aligned_at<u16>(page + 18) == (kPageBytes | kLayoutVersion);
  const int items = (lower - kPageHeaderBytes) / 4;
  return is_sound && items <= kMostItems ? items : -1;
}

inline bool is_all_visible(const u8* page) { return (aligned_at<u16>(page + 10) & 4) != 0; }

// The checksum takes the page as 32 columns of words, hashes each, and joins the hashes by exclusive or.

constexpr int kChecksumRounds = kPageBytes / (4 * kChecksumLanes);

inline u32 mix(u32 hash, u32 word) { return (hash ^ word) * 16777619 ^ (hash ^ word) >> 17; }

/// The page's own checksum counts as zero.
inline u32 start_hash(const Condition& condition, const u8* page, int lane) {
  return mix(condition.checksum_seeds[lane],
             aligned_at<u32>(page + 4 * lane) & (lane == 2 ? 0xFFFF0000 : ~0U));
}
inline u32 continue_hash(u32 hash, const u8* page, int round, int lane) {
  return mix(hash, aligned_at<u32>(page + 4 * (round * kChecksumLanes + lane)));
}
inline u32 finish_hash(u32 hash) { return mix(mix(hash, 0), 0); }
inline bool has_checksum(const u8* page, u32 block, u32 joined) {
  return aligned_at<u16>(page + 8) == (joined ^ block) % 65535 + 1;
}

/// A tuple, and how far into its attributes a reader has come.
struct Tuple {
  const u8* bytes;
  int size;
  int item;  ///< Its line pointer, from 0.
  int attribute;
  int offset;

  int data_start() const { return bytes[22]; }
  int attributes() const { return aligned_at<u16>(bytes + 18) & 0x7FF; }
  bool has_nulls() const { return (bytes[20] & 1) != 0; }
  bool is_null(int number) const { return has_nulls() && (bytes[23 + number / 8] >> number % 8 & 1) == 0; }
};

enum class ItemKind { kEmpty, kTuple, kDamaged };

inline ItemKind find_tuple(const u8* page, int item, Tuple& tuple) {
  constexpr u32 kInUse = 1;
  const u32 pointer = aligned_at<u32>(page + kPageHeaderBytes + 4 * item);
  if ((pointer >> 15 & 3) != kInUse) return ItemKind::kEmpty;
  const int start = pointer & 0x7FFF;
  tuple = {page + start, static_cast<int>(pointer >> 17), item, 0, 0};
  if (start % 8 != 0 || tuple.size < 24 || start + tuple.size > kPageBytes) return ItemKind::kDamaged;
  tuple.offset = tuple.data_start();
  const int header = 23 + (tuple.has_nulls() ? (tuple.attributes() + 7) / 8 : 0);
  return tuple.offset % 8 == 0 && tuple.offset >= header && tuple.offset <= tuple.size ? ItemKind::kTuple
                                                                                       : ItemKind::kDamaged;
}

/// The size of a value that begins with its length, or more than `room` if it is cut off.
inline int variable_size(const u8* bytes, int room) {
  constexpr int kToastPointer = 18;
  if (bytes[0] == 1) return kToastPointer;
  if ((bytes[0] & 1) != 0) return bytes[0] >> 1;
  const u32 size = room >= 4 ? load_unaligned<u32>(bytes) >> 2 : 0;
  return size >= 4 ? static_cast<int>(size) : room + 1;
}

/// The bytes of an attribute that the tuple has, and that is not null. Null if the tuple does not fit the
/// table, as a dead one need not.
inline Text find_attribute(const Condition& condition, Tuple& tuple, int wanted) {
  int number = wanted < tuple.attribute ? 0 : tuple.attribute;
  int offset = wanted < tuple.attribute ? tuple.data_start() : tuple.offset;
  for (;; ++number) {
    if (tuple.is_null(number)) continue;
    const Attribute attribute = condition.attributes[number];
    if (offset >= tuple.size) return {};
    // A value with a header of one byte is not aligned, and padding is zeros.
    if (attribute.length > 0 || tuple.bytes[offset] == 0)
      offset = (offset + attribute.alignment - 1) & -attribute.alignment;
    if (offset >= tuple.size) return {};
    const int room = tuple.size - offset;
    const int size = attribute.length > 0 ? attribute.length : variable_size(tuple.bytes + offset, room);
    if (size > room) return {};
    if (number == wanted) {
      tuple.attribute = number;
      tuple.offset = offset;
      return {tuple.bytes + offset, size};
    }
    offset += size;
  }
}

/// A numeric is a sign, and digits in base 10,000 from a given power down.
inline Value numeric_value(Text body) {
  constexpr int kDigitsInDouble = 5;
  constexpr int kFarthestPower = 60;
  if (body.size < 2) return in_state(kPresent);
  const int header = load_unaligned<u16>(body.bytes);
  const bool is_short = header >> 14 == 2;
  const int first = is_short ? 2 : 4;
  if (header >> 14 == 3 || body.size < first) return in_state(kPresent);  // NaN or an infinity
  int power = is_short ? (header & 0x3F) - (header & 0x40) : load_unaligned<short>(body.bytes + 2);
  if (power < -kFarthestPower || power > kFarthestPower) return in_state(kPresent);
  double value = 0;
  for (int at = first; at + 2 <= body.size && at < first + 2 * kDigitsInDouble; at += 2, --power)
    value = value * 10000 + load_unaligned<u16>(body.bytes + at);
  for (++power; power > 0; --power) value *= 10000;
  for (; power < 0; ++power) value *= 1e-4;
  if ((header & (is_short ? 0x2000 : 0x4000)) != 0) value = -value;
  return widened({value, value});
}

/// From an attribute as it lies in a tuple.
inline Value stored_value(Stored stored, Text bytes) {
  if (stored == Stored::kOther) return in_state(kPresent);
  if (stored == Stored::kBool) return in_state(bytes.bytes[0] != 0 ? kTrue : kFalse);
  if (stored == Stored::kBytes) return text_value(bytes);
  if (stored == Stored::kInteger) {
    return whole_value(bytes.size == 8   ? aligned_at<i64>(bytes.bytes)
                       : bytes.size == 4 ? aligned_at<int>(bytes.bytes)
                                         : aligned_at<short>(bytes.bytes));
  }
  if (stored == Stored::kFloat) {
    const double value = bytes.size == 8 ? aligned_at<double>(bytes.bytes) : aligned_at<float>(bytes.bytes);
    return is_nan(value) ? in_state(kPresent) : range_value({value, value});
  }
  const bool is_toasted_or_compressed = bytes.bytes[0] == 1 || (bytes.bytes[0] & 3) == 2;
  if (is_toasted_or_compressed) return in_state(kPresent);
  const int header = (bytes.bytes[0] & 1) != 0 ? 1 : 4;
  const Text body{bytes.bytes + header, bytes.size - header};
  return stored == Stored::kText ? text_value(body) : numeric_value(body);
}

}  // namespace flyball::scan::heap
