#include "scan/read/sparse_reader.h"

#include <arrow/util/bitmap_ops.h>

#include <algorithm>

#include "scan/columns/columns.h"
#include "scan/read/load.h"

namespace flyball::scan {

using std::int64_t;

/// The survivors among `span` rows that start at row `first` of each buffer.
class SparseReader::Rows {
 public:
  Rows(SparseReader& sparse_reader, int64_t first, int64_t span, const arrow::ArrayData& survivors)
      : picker_(sparse_reader),
        first_(first),
        span_(span),
        rows_(survivors.GetValues<int>(1), survivors.length) {}

  Result<BufferPtr> bits(const BufferPtr& buffer) {
    FLY_ASSIGN(const u8* from, touch(buffer, first_ / 8, (first_ % 8 + span_ + 7) / 8, 1));
    FLY_ASSIGN(BufferPtr picked, check(arrow::AllocateEmptyBitmap(std::ssize(rows_))));
    u8* to = picked->mutable_data();
    for (int64_t i = 0; i < std::ssize(rows_); ++i)
      arrow::bit_util::SetBitTo(to, i, arrow::bit_util::GetBit(from, first_ % 8 + rows_[i]));
    return picked;
  }

  Result<BufferPtr> fixed(const BufferPtr& buffer, int64_t width) {
    FLY_ASSIGN(const u8* from, touch(buffer, first_, span_, width));
    FLY_ASSIGN(BufferPtr picked, check(arrow::AllocateBuffer(std::ssize(rows_) * width)));
    const auto copy = [&, to = picked->mutable_data()](auto size) {
      for (std::size_t i = 0; i < rows_.size(); ++i) memcpy(to + i * size, from + rows_[i] * size, size);
    };
    if (width == 8) {
      copy(std::integral_constant<int64_t, 8>());
    } else if (width == 4) {
      copy(std::integral_constant<int64_t, 4>());
    } else if (width > 0) {
      copy(width);
    }
    return picked;
  }

  template <class Offset>
  Status text(const arrow::ArrayData& from, arrow::ArrayData& to) {
    FLY_ASSIGN(const u8* offsets, touch(from.buffers[1], first_, span_ + 1, sizeof(Offset)));
    std::vector<Offset> begins;
    std::vector<Offset> ends = {0};
    begins.reserve(rows_.size());
    Offset reached = 0;
    for (const int row : rows_) {
      const auto begin = begins.emplace_back(load_unaligned<Offset>(offsets + row * sizeof(Offset)));
      const auto end = load_unaligned<Offset>(offsets + (row + 1) * sizeof(Offset));
      if (begin < reached || end < begin) return picker_.file_.corrupt(kBadOffsets);
      ends.push_back(ends.back() + (end - begin));
      reached = end;
    }
    if (reached > (from.buffers[2] ? from.buffers[2]->size() : 0)) return picker_.file_.corrupt(kBadOffsets);
    FLY_ASSIGN(const u8* bytes, touch(from.buffers[2], begins[0], reached - begins[0], 1));
    FLY_ASSIGN(to.buffers[2], check(arrow::AllocateBuffer(ends.back())));
    for (std::size_t i = 0; i < begins.size(); ++i) {
      std::copy_n(bytes + (begins[i] - begins[0]), ends[i + 1] - ends[i],
                  to.buffers[2]->mutable_data() + ends[i]);
    }
    to.buffers[1] = arrow::Buffer::FromVector(std::move(ends));
    return {};
  }

 private:
  Result<const u8*> touch(const BufferPtr& buffer, int64_t first, int64_t count, int64_t width) {
    FLY_ASSIGN(const u8* address, locate(picker_.file_, buffer, first, count, width));
    picker_.mapped_.touch(address, count * width);
    return address;
  }

  SparseReader& picker_;
  int64_t first_;
  int64_t span_;
  std::span<const int> rows_;
};

Result<ArrayPtr> SparseReader::pick(const Piece& piece, int position, int64_t first, int64_t rows,
                                    const ArrayPtr& survivors) {
  if (DeferredColumn* deferred = piece.deferred_at(position)) {
    return survivors->length == rows ? deferred->read(piece.offset + first, rows)
                                     : deferred->pick(piece.offset + first, rows, survivors);
  }
  const arrow::ArrayData& from = *piece.columns[position];
  const Storage storage = storage_of(*from.type);
  const arrow::ArrayData* items = storage.items > 0 ? from.child_data[0].get() : nullptr;
  if (!is_worthwhile(file_, survivors->length, rows) || storage.shape == Shape::kOther ||
      (items != nullptr && (items->null_count != 0 || items->offset != 0))) {
    FLY_ASSIGN(const ArrayPtr all, load_column(file_, piece, position, first, rows));
    return survivors->length == rows ? all : take_rows(all, survivors);
  }
  FLY_TRY(check_extent(file_, from, piece.offset + first, rows));
  Rows picked(*this, from.offset + piece.offset + first, rows, *survivors);
  ArrayPtr to =
      arrow::ArrayData::Make(from.type, survivors->length, arrow::BufferVector(from.buffers.size()), 0);
  if (from.buffers[0]) {
    FLY_ASSIGN(to->buffers[0], picked.bits(from.buffers[0]));
    to->null_count = arrow::kUnknownNullCount;
  }
  if (items != nullptr) {
    FLY_ASSIGN(const BufferPtr values,
               picked.fixed(items->buffers[1], int64_t{storage.width} * storage.items));
    to->child_data = {arrow::ArrayData::Make(items->type, to->length * storage.items, {nullptr, values}, 0)};
  } else if (storage.shape == Shape::kText) {
    FLY_TRY(storage.width == 4 ? picked.text<std::int32_t>(from, *to) : picked.text<int64_t>(from, *to));
  } else {
    FLY_ASSIGN(to->buffers[1], storage.shape == Shape::kBits ? picked.bits(from.buffers[1])
                                                             : picked.fixed(from.buffers[1], storage.width));
  }
  to->dictionary = from.dictionary;
  if (to->dictionary) FLY_TRY(check_indices(file_, to));
  return to;
}

/// A file can change at any time, so what is used in place must be harmless whatever it holds. Offsets,
/// indices and validity bitmaps are not.
Result<ArrayPtr> SparseReader::peek(const Piece& piece, int position, int64_t first, int64_t rows) {
  const arrow::ArrayData& from = *piece.columns[position];
  const auto [shape, width, items] = storage_of(*from.type);
  const bool numbers = shape == Shape::kSigned || shape == Shape::kUnsigned || shape == Shape::kReal;
  if (!file_.is_resident || !numbers || items > 0 || from.dictionary) return ArrayPtr();
  FLY_TRY(check_extent(file_, from, piece.offset + first, rows));
  const int64_t start = from.offset + piece.offset + first;
  FLY_ASSIGN(const u8* values, locate(file_, from.buffers[1], start, rows, width));
  const std::optional<int64_t> place = file_.place_of(values);
  if (!place || from.buffers[1]->address() % 8 != 0) return ArrayPtr();
  const auto lent = mapped_.read(*place, rows * width);
  ArrayPtr to = arrow::ArrayData::Make(
      from.type, rows, {nullptr, std::make_shared<arrow::Buffer>(lent.data(), std::ssize(lent))}, 0);
  if (!from.buffers[0]) return to;
  const int64_t bytes = (start % 8 + rows + 7) / 8;
  FLY_ASSIGN(const u8* valid, locate(file_, from.buffers[0], start / 8, bytes, 1));
  mapped_.touch(valid, bytes);
  FLY_ASSIGN(to->buffers[0],
             check(arrow::internal::CopyBitmap(arrow::default_memory_pool(), valid, start % 8, rows)));
  to->null_count = arrow::kUnknownNullCount;
  return to;
}

}  // namespace flyball::scan
