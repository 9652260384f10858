// What an Arrow type means to the scan.
#pragma once

#include "scan/arrow_result.h"
#include "scan/expr/program.h"

namespace flyball::scan {

enum class Shape { kOther, kBits, kSigned, kUnsigned, kReal, kBytes, kText };

/// How a column's values lie in memory.
struct Storage {
  Shape shape = Shape::kOther;
  int width = 0;  ///< The bytes of a value, or of a text offset.
  int items = 0;  ///< If each row is a fixed-size list of such values, its size.
};

/// Sees through extension types.
const arrow::DataType& stored_type(const arrow::DataType& type);

bool is_uuid(const arrow::DataType& type);

/// A dictionary's is that of its indices.
Storage storage_of(const arrow::DataType& type);

/// The type of a dictionary's values, or null.
TypePtr dictionary_type(const arrow::DataType& type);

/// Some types, such as string views and half floats, are computed on as another. Null for the rest.
TypePtr computed_as(const arrow::DataType& type);
Result<ArrayPtr> to_computed(const ArrayPtr& array);

ColumnType column_type(const arrow::Field& field);

/// Whether it or any type inside it passes the test.
bool any_part(const arrow::DataType& type, bool (*test)(arrow::Type::type));

/// Whether a row of this layout may use any part of its children.
bool points_anywhere(arrow::Type::type id);

/// Whether part of such an array can be read without the rest.
bool is_divisible(const arrow::DataType& type);

/// A guess, for plans.
double bytes_per_row(const arrow::DataType& type);

/// Leaves out dictionaries, which are shared.
std::int64_t bytes_of(const arrow::ArrayData& array);

/// The same buffers under another type.
ArrayPtr retyped(const ArrayPtr& array, TypePtr type);

/// Of a dictionary array.
ArrayPtr indices_of(const ArrayPtr& column);

/// The very same ones, at every depth.
bool same_dictionaries(const ArrayPtr& a, const ArrayPtr& b);

/// The rows that `indices` (int32) name. An index may be null only if the array is of flat values that are
/// not views.
Result<ArrayPtr> take_rows(const ArrayPtr& array, const ArrayPtr& indices);

Result<ArrayPtr> concatenate(const std::vector<ArrayPtr>& arrays);

/// The numbers of the set bits, as take_rows wants them.
Result<ArrayPtr> set_bits(const std::uint8_t* bits, std::int64_t offset, std::int64_t count);

}  // namespace flyball::scan
