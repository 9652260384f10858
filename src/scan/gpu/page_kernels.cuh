// The kernels that decode Parquet. A block takes a page. Any bytes are safe, and damage is reported.
//
//   pages_open     checks the checksum, decompresses, and finds where each plain text starts
//   pages_decode   puts each value in its row, once every dictionary is open
#pragma once

#include "scan/gpu/crc32.cuh"
#include "scan/gpu/page_job.h"
#include "scan/gpu/snappy.cuh"

namespace flyball::scan {

inline void report(const PageJob& job, PageDamage damage) { atomicMax(job.damage, static_cast<u64>(damage)); }

inline u32* starts_of(const PageJob& job, const StoredPage& page) {
  return reinterpret_cast<u32*>(job.memory + page.starts_at);
}

extern "C" __global__ void __launch_bounds__(kBlockThreads) pages_open(PageJob job) {
  const StoredPage page = job.pages[blockIdx.x];
  const PageColumn column = job.columns[page.column];
  const PageHeader& header = page.header;
  const Text stored{job.memory + page.stored_at, header.stored_size};
  if (header.checksum >= 0 && crc32_together(stored) != header.checksum) report(job, kWrongChecksum);
  u8* const bytes = job.memory + page.bytes_at;
  if (page.is_snappy) {
    const i64 levels = header.level_bytes();
    copy_together(bytes, stored.bytes, levels);
    if (page.size > levels && !decompress_together(after(stored, levels), bytes + levels, page.size - levels))
      report(job, kBadCompression);
  }
  __syncthreads();
  const bool is_dictionary = header.kind == PageHeader::kDictionary;
  Text values{bytes, page.size};
  Text levels{};
  if (threadIdx.x > 0 || (header.encoding != PageHeader::kPlain && !is_dictionary) ||
      !take_levels(header, column.is_optional, values, levels)) {
    return;
  }
  i64 count = column.width > 0 ? values.size / column.width
                               : find_plain_texts(values, header.values, starts_of(job, page));
  if (count > header.values) count = header.values;
  if (is_dictionary && count < header.values) report(job, kBadValues);
  job.pages[blockIdx.x].plain_count = count;
}

/// Reads the values of a Runs at places that only grow. Each thread has its own, and reads every run's
/// header.
struct RunCursor {
  Runs runs;
  i64 passed = 0;

  bool read(i64 place, u32& value) {
    if (place - passed >= runs.left) {
      if (!skip_runs(runs, place - passed) || !find_run(runs)) return false;
      passed = place;
    }
    value = value_in_run(runs, place - passed);
    return true;
  }
};

template <class T>
void store(u8* values, i64 row, T value) {
  reinterpret_cast<T*>(values)[row] = value;
}

/// `from` is null for a null row.
inline void store_fixed(const PageColumn& column, const u8* from, u8* values, i64 row) {
  const int width = column.out_width;
  if (column.form == PageColumn::kInt96) return store(values, row, from != nullptr ? int96_micros(from) : 0);
  if (column.form == PageColumn::kWidened)
    return store(values, row, from != nullptr ? widened_decimal(from, column.width) : 0);
  if (column.form == PageColumn::kBigEndianDecimal)
    return store(values, row, from != nullptr ? big_endian_decimal(from, column.width) : 0);
  if (width == 8) return store(values, row, from != nullptr ? load_unaligned<u64>(from) : 0);
  if (width == 4) return store(values, row, from != nullptr ? load_unaligned<u32>(from) : 0);
  for (int i = 0; i < width; ++i) values[row * width + i] = from != nullptr ? from[i] : 0;
}

/// One thread's view of a page of rows.
class PageValues {
 public:
  PageValues(const PageJob& job, const StoredPage& page, const PageColumn& column, Text values)
      : column_(column),
        out_(job.memory + column.values_at),
        is_plain_(page.header.encoding == PageHeader::kPlain && column.form != PageColumn::kBits) {
    has_indices_ =
        !is_plain_ && find_indices(page.header, column.form == PageColumn::kBits, values, indices_.runs);
    if (column.form == PageColumn::kBits || column.form == PageColumn::kIndex) {
      count_ = is_plain_ ? 0 : column.form == PageColumn::kBits ? 2 : column.entries;
    } else if (is_plain_ || column.dictionary >= 0) {
      const StoredPage& holder = is_plain_ ? page : job.pages[column.dictionary];
      bytes_ = is_plain_ ? values.bytes : job.memory + holder.bytes_at;
      starts_ = starts_of(job, holder);
      count_ = holder.plain_count;
    }
  }

  /// From a place among the page's values to one among its plain values, or in its dictionary.
  PageDamage find(i64 place, u32& index) {
    index = static_cast<u32>(place);
    if (!is_plain_ && !(has_indices_ && indices_.read(place, index))) return kBadValues;
    return index < count_ ? kSoundPages : is_plain_ ? kBadValues : kIndexOutside;
  }

  void write(i64 row, bool has_value, i64 index) const {
    if (column_.form == PageColumn::kText) {
      store(out_, row, has_value ? plain_text(bytes_, starts_, index) : Text{});
    } else if (column_.form == PageColumn::kIndex) {
      for (int i = 0; i < column_.out_width; ++i)
        out_[row * column_.out_width + i] = has_value ? index >> 8 * i : 0;
    } else {
      store_fixed(column_, has_value ? bytes_ + index * column_.width : nullptr, out_, row);
    }
  }

 private:
  const PageColumn& column_;
  u8* out_;
  bool is_plain_;
  bool has_indices_;
  RunCursor indices_{};
  const u8* bytes_ = nullptr;
  const u32* starts_ = nullptr;
  i64 count_ = 0;
};

/// A warp's rows are one word of the bitmap, which it may share with another page.
inline void set_bits_of_warp(u8* bitmap, i64 row, bool is_set) {
  const u32 word = __ballot_sync(~0U, is_set);
  if (threadIdx.x % kWarp == 0 && word != 0) atomicOr(reinterpret_cast<u32*>(bitmap) + row / kWarp, word);
}

extern "C" __global__ void __launch_bounds__(kBlockThreads) pages_decode(PageJob job) {
  const StoredPage page = job.pages[blockIdx.x];
  const PageColumn column = job.columns[page.column];
  if (page.header.kind == PageHeader::kDictionary) return;
  Text bytes{job.memory + page.bytes_at, page.size};
  RunCursor levels{{{}, 1}};
  if (!take_levels(page.header, column.is_optional, bytes, levels.runs.bytes)) return report(job, kBadValues);
  PageValues values(job, page, column, bytes);
  const i64 page_end = page.first_row + page.header.values;
  const i64 end = page_end < job.rows ? page_end : job.rows;
  PageDamage damage = kSoundPages;
  i64 values_before = 0;
#pragma unroll 1
  for (i64 first = page.first_row & -kWarp; first < end; first += kBlockThreads) {
    const i64 row = first + threadIdx.x;
    const bool is_in_page = row >= page.first_row && row < end;
    u32 level = is_in_page ? 1 : 0;
    if (is_in_page && column.is_optional && damage == kSoundPages &&
        (!levels.read(row - page.first_row, level) || level > 1)) {
      damage = kBadValues;
    }
    const Prefix rank = block_count(level == 1);
    const bool is_wanted = is_in_page && row >= 0 &&
                           (job.wanted == nullptr || (job.wanted[row / kWarp] >> row % kWarp & 1) != 0);
    u32 index = 0;
    if (is_wanted && level == 1 && damage == kSoundPages)
      damage = values.find(values_before + rank.before, index);
    values_before += rank.total;
    const bool has_value = is_wanted && level == 1 && damage == kSoundPages;
    if (column.is_optional) set_bits_of_warp(job.memory + column.valid_at, row, has_value);
    if (column.form == PageColumn::kBits) {
      set_bits_of_warp(job.memory + column.values_at, row, has_value && index == 1);
    } else if (is_wanted) {
      values.write(row, has_value, index);
    }
  }
  if (damage != kSoundPages) report(job, damage);
}

}  // namespace flyball::scan
