// What the generated code is made of: reading a row, and SQL's logic with its nulls and faults.
#pragma once

#include "scan/gpu/job.h"

namespace flyball::scan {

template <class T>
struct Cell {
  T value;
  bool valid;
  int fault;
};

struct Slot {
  const Column& column;
  i64 index;
  bool valid;
};

inline bool bit_at(const u8* bits, i64 index) {
  return bits == nullptr || (bits[index >> 3] >> (index & 7) & 1) != 0;
}

template <class T>
T element(const u8* values, i64 index) {
  return reinterpret_cast<const T*>(values)[index];
}

/// Arrow aligns to 8 bytes only.
template <>
inline i128 element(const u8* values, i64 index) {
  return static_cast<i128>(static_cast<u128>(element<u64>(values, 2 * index + 1)) << 64 |
                           element<u64>(values, 2 * index));
}

inline Slot slot_of(const Column& column, i64 row) {
  return {column, row, bit_at(column.valid, column.lead + row)};
}

/// An index outside the dictionary reads as null here; scan_check reports it.
template <class Index>
Slot entry_of(const Column& dictionary, Slot slot) {
  const i64 index = static_cast<i64>(element<Index>(slot.column.values, slot.index));
  if (!slot.valid || index < 0 || index >= slot.column.entries) return {dictionary, 0, false};
  return slot_of(dictionary, index);
}

template <class Stored, class T>
Cell<T> read_number(Slot slot) {
  return {slot.valid ? static_cast<T>(element<Stored>(slot.column.values, slot.index)) : T{}, slot.valid, 0};
}

inline Cell<bool> read_bit(Slot slot) {
  return {slot.valid && bit_at(slot.column.values, slot.column.lead + slot.index), slot.valid, 0};
}

inline Cell<Text> read_bytes(Slot slot, i64 width) {
  return {{slot.column.values + slot.index * width, width}, slot.valid, 0};
}

/// Its size is negative if the offsets are wrong.
inline Text text_of(const Column& column, i64 row, int width) {
  if (column.is_from_pages) return element<Text>(column.values, row);
  const i64 begin = width == 4 ? element<int>(column.values, row) : element<i64>(column.values, row);
  const i64 end = width == 4 ? element<int>(column.values, row + 1) : element<i64>(column.values, row + 1);
  if (begin < column.text_begin || end < begin || end > column.text_end) return {nullptr, -1};
  return {column.text + begin, end - begin};
}

inline Cell<Text> read_text(Slot slot, int width) {
  const Text text = slot.valid ? text_of(slot.column, slot.index, width) : Text{nullptr, -1};
  return {text, text.size >= 0, 0};
}

template <class T>
Cell<T> constant(const Job& job, int index) {
  return {element<T>(job.constants + 16 * index, 0), true, 0};
}

template <>
inline Cell<Text> constant(const Job& job, int index) {
  return {
      {job.constants + element<i64>(job.constants, 2 * index), element<i64>(job.constants, 2 * index + 1)},
      true,
      0};
}

inline int first_of(int fault) { return fault; }
template <class... Rest>
int first_of(int fault, Rest... rest) {
  return fault != 0 ? fault : first_of(rest...);
}

template <class T>
void settle(Cell<T>& cell, T result, int /*fault_code*/) {
  cell.value = result;
}

template <class T>
void settle(Cell<T>& cell, Checked<T> result, int fault_code) {
  cell = {result.value, result.problem == RowProblem::kNone,
          result.problem == RowProblem::kFault ? fault_code : 0};
}

/// AND is decided by a false, and OR by a true.
inline Cell<bool> decided_by(bool decisive, Cell<bool> a, Cell<bool> b) {
  if ((a.valid && a.value == decisive) || (b.valid && b.value == decisive)) return {decisive, true, 0};
  return {!decisive, a.valid && b.valid, first_of(a.fault, b.fault)};
}

inline Cell<bool> inverse(Cell<bool> a) { return {!a.value, a.valid, a.fault}; }
inline Cell<bool> is_true(Cell<bool> a) { return {a.valid && a.value, a.fault == 0, a.fault}; }

template <class T>
Cell<bool> is_null(Cell<T> a) {
  return {!a.valid, a.fault == 0, a.fault};
}

template <class T>
Cell<T> choose(Cell<bool> condition, Cell<T> a, Cell<T> b) {
  if (!condition.valid) return {T{}, false, condition.fault};
  return condition.value ? a : b;
}

}  // namespace flyball::scan
