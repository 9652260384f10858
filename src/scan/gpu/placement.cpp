#include "scan/gpu/placement.h"

#include <arrow/array/data.h>

#include <algorithm>

#include "scan/columns/columns.h"
#include "scan/read/load.h"

namespace flyball::scan {
namespace {

using std::int64_t;

/// A relative pointer is its place plus this, so that null still means "no bitmap".
constexpr int64_t kBias = int64_t{1} << 48;

class Placer {
 public:
  Placer(Layout& layout, DataFile& file) : layout_(layout), file_(file) {}

  Result<int64_t> values(const BufferPtr& buffer, int64_t first, int64_t count, int64_t width) {
    FLY_ASSIGN(const u8* address, locate(file_, buffer, first, count, width));
    return layout_.add(file_, address, count * width);
  }

  Result<const u8*> bits(const BufferPtr& buffer, int64_t first, int64_t count) {
    FLY_ASSIGN(const int64_t place, values(buffer, first / 8, (first % 8 + count + 7) / 8, 1));
    return relative(place);
  }

  Result<const u8*> validity(const arrow::ArrayData& array, int64_t offset, int64_t rows) {
    FLY_TRY(check_extent(file_, array, offset, rows));
    if (!array.MayHaveNulls()) return nullptr;
    return bits(array.buffers[0], array.offset + offset, rows);
  }

  Status text(const arrow::ArrayData& array, int64_t first, int64_t rows, int width, Column& column) {
    const int64_t held = array.buffers[2] ? array.buffers[2]->size() : 0;
    column.text_end = held;
    // For a whole column in the file, sending all its text saves two small reads.
    if (rows < array.length || !file_.place_of(array.buffers[1]->data())) {
      FLY_ASSIGN(column.text_begin, offset_at(array, first, width));
      FLY_ASSIGN(column.text_end, offset_at(array, first + rows, width));
    }
    if (column.text_begin < 0 || column.text_end < column.text_begin || column.text_end > held)
      return file_.corrupt(kBadOffsets);
    FLY_ASSIGN(const int64_t place,
               values(array.buffers[2], column.text_begin, column.text_end - column.text_begin, 1));
    column.text = relative(place - column.text_begin);
    return {};
  }

 private:
  Result<int64_t> offset_at(const arrow::ArrayData& array, int64_t row, int width) {
    const u8* address = array.buffers[1]->data() + row * width;
    u8 bytes[8];
    if (const std::optional<int64_t> place = file_.place_of(address)) {
      FLY_TRY(file_.read_exactly(bytes, *place, width));
      address = bytes;
    }
    return width == 4 ? load_unaligned<int>(address) : load_unaligned<int64_t>(address);
  }

  Layout& layout_;
  DataFile& file_;
};

}  // namespace

const u8* relative(int64_t place) { return reinterpret_cast<const u8*>(place + kBias); }

Result<Column> place_column(Layout& layout, DataFile& file, const arrow::ArrayData& array, int64_t offset,
                            int64_t rows) {
  Column column{};
  if (rows == 0) return column;
  Placer placer(layout, file);
  const Storage storage = storage_of(*array.type);
  const arrow::ArrayData* holder = &array;
  int64_t first = array.offset + offset;
  column.lead = static_cast<int>(first % 8);
  column.entries = array.dictionary ? array.dictionary->length : 0;
  FLY_ASSIGN(column.valid, placer.validity(array, offset, rows));
  if (storage.shape == Shape::kBits) {
    FLY_ASSIGN(column.values, placer.bits(array.buffers[1], first, rows));
    return column;
  }
  if (storage.items > 0) {
    holder = array.child_data[0].get();
    if (first + rows > holder->length / storage.items) return file.corrupt(kBadOffsets);
    rows *= storage.items;
    FLY_ASSIGN(column.item_valid, placer.validity(*holder, first * storage.items, rows));
    first = holder->offset + first * storage.items;
    column.item_lead = static_cast<int>(first % 8);
  }
  const bool is_text = storage.shape == Shape::kText;
  FLY_ASSIGN(const int64_t place,
             placer.values(holder->buffers[1], first, rows + (is_text ? 1 : 0), storage.width));
  column.values = relative(place);
  if (is_text) FLY_TRY(placer.text(array, first, rows, storage.width, column));
  return column;
}

void relocate(Column& column, const Arena& arena) {
  for (const u8** pointer : {&column.valid, &column.values, &column.text, &column.item_valid}) {
    if (*pointer != nullptr) *pointer = arena.at<const u8>(reinterpret_cast<int64_t>(*pointer) - kBias);
  }
}

bool is_aligned(const arrow::ArrayData& array) {
  return std::ranges::all_of(array.buffers,
                             [](const BufferPtr& buffer) { return !buffer || buffer->address() % 8 == 0; }) &&
         std::ranges::all_of(array.child_data, [](const ArrayPtr& child) { return is_aligned(*child); });
}

}  // namespace flyball::scan
