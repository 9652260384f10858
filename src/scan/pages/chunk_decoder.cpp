#include "scan/pages/chunk_decoder.h"

#include <arrow/buffer_builder.h>
#include <arrow/compute/cast.h>
#include <arrow/util/bitmap_ops.h>

#include <algorithm>

#include "scan/columns/columns.h"

namespace flyball::scan {
namespace {

template <class Width>
void gather_fixed(const u8* __restrict from, const u32* __restrict places, i64 count, Width width,
                  u8* __restrict out) {
  for (i64 i = 0; i < count; ++i) memcpy(out + i * width, from + i64{places[i]} * width, width);
}

/// Calls `use` with the width as a constant, where it is a common one.
template <class Use>
void with_width(i64 width, Use use) {
  if (width == 8) return use(std::integral_constant<i64, 8>());
  if (width == 4) return use(std::integral_constant<i64, 4>());
  use(width);
}

void spread_fixed(const u8* values, i64 width, const u8* valid, i64 rows, u8* out) {
  if (width == 8)
    return spread_over_rows(reinterpret_cast<const u64*>(values), valid, rows, reinterpret_cast<u64*>(out));
  if (width == 4)
    return spread_over_rows(reinterpret_cast<const u32*>(values), valid, rows, reinterpret_cast<u32*>(out));
  std::fill_n(out, rows * width, 0);
  for (i64 row = 0; row < rows; ++row) {
    if (arrow::bit_util::GetBit(valid, row))
      memcpy(out + row * width, std::exchange(values, values + width), width);
  }
}

}  // namespace

Error too_much_text() {
  return fail(
      "a column has over 2 GB of text in the rows that are decoded at once. Write smaller row groups.");
}

/// Builds one array, a page at a time. Text is held as an offset for each row, beside its bytes.
class ChunkDecoder::ArrayMaker {
 public:
  ArrayMaker(const Chunk& chunk, bool of_indices, Scratch& compact)
      : of_indices_(of_indices),
        is_text_(chunk.width == 0 && !of_indices),
        width_(is_text_     ? (has_large_offsets(chunk) ? 8 : 4)
               : of_indices ? 4
                            : chunk.width),
        compact_(compact) {}

  bool of_indices() const { return of_indices_; }

  Status start(i64 rows) {
    rows_ = rows;
    FLY_ASSIGN(values_, check(arrow::AllocateBuffer((rows + 1) * width_)));
    return {};
  }

  /// The array's bitmap, in which every row is valid until it is told otherwise.
  Result<u8*> validity() {
    if (!valid_) {
      FLY_ASSIGN(valid_, check(arrow::AllocateBuffer(rows_ / 8 + 16)));
      std::fill_n(valid_->mutable_data(), valid_->size(), 0xFF);
    }
    return valid_->mutable_data();
  }

  /// The next `rows` rows, whose nulls are in the bitmap already.
  Status add(const PlainValues& from, const Values& values, i64 rows) {
    u8* const out = values_->mutable_data() + done_ * width_;
    u8* compact = out;
    if (values.count < rows) {
      FLY_ASSIGN(compact, compact_.room_for((values.count + 1) * width_ + rows / 8 + 16));
    }
    FLY_TRY(write(from, values, compact));
    if (values.count < rows) {
      u8* valid = compact + (values.count + 1) * width_;
      arrow::internal::CopyBitmap(valid_->data(), done_, rows, valid, 0);
      spread_fixed(compact, width_, valid, rows, out);
    }
    done_ += rows;
    nulls_ += rows - values.count;
    return {};
  }

  /// It has no type yet.
  Result<ArrayPtr> finish() {
    const BufferPtr values = arrow::SliceBuffer(values_, 0, (rows_ + (is_text_ ? 1 : 0)) * width_);
    ArrayPtr array = std::make_shared<arrow::ArrayData>(arrow::int32(), rows_, nulls_);
    array->buffers = {nulls_ > 0 ? arrow::SliceBuffer(valid_, 0, (rows_ + 7) / 8) : nullptr, values};
    if (is_text_) {
      FLY_ASSIGN(array->buffers.emplace_back(), check(text_.Finish(false)));
    }
    return array;
  }

 private:
  /// The values side by side, and then one for any nulls at the end: zero, or where the text ends.
  Status write(const PlainValues& from, const Values& values, u8* out) {
    if (is_text_) {
      return width_ == 4 ? write_text(from, values, reinterpret_cast<std::int32_t*>(out))
                         : write_text(from, values, reinterpret_cast<i64*>(out));
    }
    std::fill_n(out + values.count * width_, width_, 0);
    if (values.count == 0) return {};
    if (of_indices_) {
      memcpy(out, values.places, values.count * width_);
    } else if (values.places == nullptr) {
      memcpy(out, from.bytes + values.first * width_, values.count * width_);
    } else {
      with_width(width_,
                 [&](auto width) { gather_fixed(from.bytes, values.places, values.count, width, out); });
    }
    return {};
  }

  template <class Offset>
  Status write_text(const PlainValues from, const Values values, Offset* __restrict offsets) {
    const auto text = [=](i64 i) {
      return plain_text(from.bytes, from.starts,
                        values.places != nullptr ? values.places[i] : values.first + i);
    };
    i64 size = 0;
    for (i64 i = 0; i < values.count; ++i) size += text(i).size;
    if (size > kHighest<Offset> - text_.length()) return too_much_text();
    constexpr i64 kShort = 32;
    FLY_TRY(check(text_.Reserve(size + kShort)));
    u8* const bytes = text_.mutable_data();
    i64 end = text_.length();
    for (i64 i = 0; i < values.count; ++i) {
      const Text value = text(i);
      offsets[i] = static_cast<Offset>(end);
      value.size <= kShort ? memcpy(bytes + end, value.bytes, kShort)
                           : memcpy(bytes + end, value.bytes, value.size);
      end += value.size;
    }
    offsets[values.count] = static_cast<Offset>(end);
    text_.UnsafeAdvance(size);
    // The array's own last offset, should these be its last rows.
    values_->mutable_data_as<Offset>()[rows_] = static_cast<Offset>(end);
    return {};
  }

  bool of_indices_;
  bool is_text_;
  i64 width_;
  Scratch& compact_;
  i64 rows_ = 0;
  i64 done_ = 0;
  i64 nulls_ = 0;
  BufferPtr values_;
  BufferPtr valid_;
  arrow::BufferBuilder text_;
};

Result<ArrayPtr> ChunkDecoder::read_coded(i64 first, i64 rows) {
  const Chunk& chunk = pages_.chunk();
  const bool can_be_coded = first + rows <= first_plain_row_ && !dictionary_type(*chunk.type) &&
                            chunk.physical != parquet::Type::BOOLEAN && !computed_as(*chunk.type);
  if (!can_be_coded) return read(first, rows);
  FLY_ASSIGN(ArrayPtr coded, decode_indices({first, rows}, arrow::dictionary(arrow::int32(), chunk.type)));
  return coded ? coded : read(first, rows);
}

Result<double> ChunkDecoder::row_bytes() {
  if (pages_.chunk().width > 0) return static_cast<double>(std::max(pages_.chunk().width, 4));
  FLY_ASSIGN(const PlainValues entries, pages_.dictionary());
  const double entry_bytes =
      entries.count > 0 ? entries.starts[entries.count] / static_cast<double>(entries.count) : 0;
  return std::max(entry_bytes, latest_row_bytes_);
}

Result<ArrayPtr> ChunkDecoder::decode(const Rows& rows) {
  const Chunk& chunk = pages_.chunk();
  if (dictionary_type(*chunk.type)) {
    FLY_ASSIGN(ArrayPtr coded, decode_indices(rows, chunk.type));
    if (!coded) return pages_.corrupt("a page has an encoding that its column does not list");
    return coded;
  }
  ArrayMaker maker(chunk, false, compact_);
  FLY_TRY(gather(rows, maker));
  FLY_ASSIGN(ArrayPtr array, maker.finish());
  latest_row_bytes_ = static_cast<double>(bytes_of(*array)) / static_cast<double>(rows.count);
  return to_logical(std::move(array), chunk);
}

Result<ArrayPtr> ChunkDecoder::decode_indices(const Rows& rows, const TypePtr& type) {
  ArrayMaker maker(pages_.chunk(), true, compact_);
  FLY_ASSIGN(const bool is_coded, gather(rows, maker));
  if (!is_coded) return ArrayPtr();
  FLY_ASSIGN(ArrayPtr array, maker.finish());
  const TypePtr& index_type = static_cast<const arrow::DictionaryType&>(stored_type(*type)).index_type();
  if (index_type->id() != arrow::Type::INT32) {
    const auto cast = arrow::compute::Cast(array, index_type);
    if (!cast.ok()) return pages_.corrupt("a dictionary has more entries than its type allows");
    array = cast->array();
  }
  array->type = type;
  FLY_ASSIGN(array->dictionary, entries());
  return array;
}

Result<ArrayPtr> ChunkDecoder::entries() {
  if (entries_) return entries_;
  FLY_ASSIGN(const PlainValues dictionary, pages_.dictionary());
  ArrayMaker maker(pages_.chunk(), false, compact_);
  FLY_TRY(maker.start(dictionary.count));
  FLY_TRY(maker.add(dictionary, {0, dictionary.count}, dictionary.count));
  FLY_ASSIGN(ArrayPtr array, maker.finish());
  FLY_ASSIGN(entries_, to_logical(std::move(array), pages_.chunk()));
  return entries_;
}

/// False if the maker wants indices, and a page has none.
Result<bool> ChunkDecoder::gather(const Rows& rows, ArrayMaker& maker) {
  constexpr i64 kMostAtOnce = 8192;  // So that the places stay in the fastest cache.
  FLY_TRY(maker.start(rows.count));
  FLY_ASSIGN(u32* const places, places_.room_for<u32>(std::min(rows.count, kMostAtOnce)));
  for (i64 done = 0, taken = 0; done < rows.count; done += taken) {
    const i64 row = rows.first + (rows.picked != nullptr ? rows.picked[done] : done);
    FLY_ASSIGN(const Page* const found, pages_.page_with(row));
    const Page page = *found;
    if (!page.is_coded) first_plain_row_ = std::min(first_plain_row_, page.first_row);
    if (!page.is_coded && maker.of_indices()) return false;
    FLY_ASSIGN(u8* const valid, page.valid != nullptr ? maker.validity() : nullptr);
    const auto* page_valid = reinterpret_cast<const u8*>(page.valid);
    const i64 most = std::min(rows.count - done, kMostAtOnce);
    Values values;
    if (rows.picked == nullptr) {
      const i64 first = row - page.first_row;
      taken = std::min(most, page.rows - first);
      values = {page.rank(first), page.rank(first + taken) - page.rank(first)};
      if (valid != nullptr) arrow::internal::CopyBitmap(page_valid, first, taken, valid, done);
    } else {
      values.places = places;
      for (taken = 0; taken < most; ++taken) {
        const i64 in_page = rows.first + rows.picked[done + taken] - page.first_row;
        if (in_page >= page.rows) break;
        if (valid != nullptr && !arrow::bit_util::GetBit(page_valid, in_page)) {
          arrow::bit_util::ClearBit(valid, done + taken);
        } else {
          places[values.count++] = static_cast<u32>(page.rank(in_page));
        }
      }
    }
    if (page.is_coded && values.count > 0) FLY_TRY(look_up_indices(page, values, places));
    FLY_TRY(maker.add(page.values, values, taken));
  }
  return true;
}

/// Turns places among the page's values into places in its dictionary.
Status ChunkDecoder::look_up_indices(const Page& page, Values& values, u32* places) {
  const i64 first = values.places != nullptr ? places[0] : values.first;
  if (indices_page_ != page.serial || first < indices_passed_) {
    indices_ = page.indices;
    indices_passed_ = 0;
  }
  indices_page_ = -1;
  Runs runs = indices_;
  i64 passed = indices_passed_;
  if (values.places == nullptr) {
    if (!skip_runs(runs, first - passed) || !read_runs(runs, values.count, places))
      return pages_.corrupt(kBadPage);
    passed = first + values.count;
  } else {
    for (i64 i = 0; i < values.count; ++i) {
      if (places[i] - passed >= runs.left) {
        if (!skip_runs(runs, places[i] - passed) || !find_run(runs)) return pages_.corrupt(kBadPage);
        passed = places[i];
      }
      places[i] = value_in_run(runs, places[i] - passed);
    }
  }
  u32 outside = 0;
  const auto entries = static_cast<u32>(page.values.count);
  for (i64 i = 0, count = values.count; i < count; ++i) outside |= places[i] >= entries ? 1 : 0;
  if (outside != 0) return pages_.corrupt(kIndexOutsideDictionary);
  indices_ = runs;
  indices_passed_ = passed;
  indices_page_ = page.serial;
  values.places = places;
  return {};
}

}  // namespace flyball::scan
