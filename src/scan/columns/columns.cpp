#include "scan/columns/columns.h"

#include <arrow/compute/api_vector.h>
#include <arrow/compute/cast.h>
#include <arrow/extension_type.h>

#include <algorithm>

namespace flyball::scan {
namespace {

using Id = arrow::Type;

template <class T>
const T& as(const arrow::DataType& type) {
  return static_cast<const T&>(type);
}

int digits_of(arrow::TimeUnit::type unit) { return 3 * static_cast<int>(unit); }

std::optional<Type> sql_type(const arrow::DataType& type) {
  const Id::type id = type.id();
  if (arrow::is_integer(id)) return Type::integer(type.bit_width(), arrow::is_signed_integer(id));
  if (arrow::is_decimal(id)) {
    const auto& decimal = as<arrow::DecimalType>(type);
    if (decimal.precision() > kMostDigits || decimal.scale() < 0 || decimal.scale() > kMostDigits)
      return std::nullopt;
    return Type::decimal(std::max(decimal.precision(), decimal.scale()), decimal.scale());
  }
  if (arrow::is_base_binary_like(id) || id == Id::FIXED_SIZE_BINARY) return Type{Family::kText};
  switch (id) {
    case Id::NA:
      return Type{};
    case Id::BOOL:
      return Type{Family::kBool};
    case Id::FLOAT:
      return Type{Family::kFloat};
    case Id::DOUBLE:
      return Type{Family::kDouble};
    case Id::DATE32:
    case Id::DATE64:
      return Type{Family::kDate};
    case Id::TIME32:
    case Id::TIME64:
      return Type{Family::kTime, 0, digits_of(as<arrow::TimeType>(type).unit())};
    case Id::DURATION:
      return Type{Family::kInterval, 0, digits_of(as<arrow::DurationType>(type).unit())};
    case Id::TIMESTAMP:
      return Type{Family::kTimestamp, 0, digits_of(as<arrow::TimestampType>(type).unit()), true,
                  as<arrow::TimestampType>(type).timezone()};
    default:
      return std::nullopt;
  }
}

}  // namespace

const arrow::DataType& stored_type(const arrow::DataType& type) {
  const arrow::DataType* inner = &type;
  while (inner->id() == Id::EXTENSION) inner = as<arrow::ExtensionType>(*inner).storage_type().get();
  return *inner;
}

bool is_uuid(const arrow::DataType& type) {
  return type.id() == Id::EXTENSION && as<arrow::ExtensionType>(type).extension_name() == "arrow.uuid";
}

Storage storage_of(const arrow::DataType& given) {
  const arrow::DataType& type = stored_type(given);
  const Id::type id = type.id();
  if (id == Id::DICTIONARY) return storage_of(*as<arrow::DictionaryType>(type).index_type());
  if (id == Id::BOOL) return {Shape::kBits};
  if (arrow::is_base_binary_like(id)) return {Shape::kText, arrow::is_large_binary_like(id) ? 8 : 4};
  if (id == Id::FIXED_SIZE_LIST) {
    const auto& list = as<arrow::FixedSizeListType>(type);
    Storage item = storage_of(*list.value_type());
    item.items = list.list_size();
    return arrow::is_numeric(list.value_type()->id()) && item.items > 0 ? item : Storage{};
  }
  if (!arrow::is_fixed_width(id) || id == Id::NA) return {};
  const Shape shape = id == Id::FIXED_SIZE_BINARY      ? Shape::kBytes
                      : arrow::is_floating(id)         ? Shape::kReal
                      : arrow::is_unsigned_integer(id) ? Shape::kUnsigned
                                                       : Shape::kSigned;
  return {shape, type.byte_width()};
}

TypePtr dictionary_type(const arrow::DataType& given) {
  const arrow::DataType& type = stored_type(given);
  return type.id() == Id::DICTIONARY ? as<arrow::DictionaryType>(type).value_type() : nullptr;
}

TypePtr computed_as(const arrow::DataType& given) {
  const arrow::DataType& type = stored_type(given);
  if (type.id() == Id::RUN_END_ENCODED) {
    const TypePtr& values = as<arrow::RunEndEncodedType>(type).value_type();
    if (computed_as(*values)) return computed_as(*values);
    return sql_type(*values) && values->id() != Id::NA ? values : nullptr;
  }
  if (arrow::is_binary_view_like(type.id())) return arrow::large_binary();
  if (type.id() == Id::HALF_FLOAT) return arrow::float32();
  if (type.id() != Id::DECIMAL256 || !sql_type(type)) return nullptr;
  return arrow::decimal128(as<arrow::DecimalType>(type).precision(), as<arrow::DecimalType>(type).scale());
}

Result<ArrayPtr> to_computed(const ArrayPtr& array) {
  const TypePtr type = computed_as(*array->type);
  arrow::Datum values = retyped(array, stored_type(*array->type).GetSharedPtr());
  if (values.type()->id() == Id::RUN_END_ENCODED) {
    FLY_ASSIGN(values, check(arrow::compute::RunEndDecode(values)));
  }
  if (type) {
    FLY_ASSIGN(values, check(arrow::compute::Cast(values, arrow::compute::CastOptions::Unsafe(type))));
  }
  return values.array();
}

ColumnType column_type(const arrow::Field& field) {
  TypePtr values = dictionary_type(*field.type());
  if (!values) values = field.type();
  if (const TypePtr computed = computed_as(*values)) values = computed;
  const arrow::DataType& type = stored_type(*values);
  ColumnType column{field.name(), sql_type(type), field.type()->ToString()};
  if (column.type) column.stored = type.id() == Id::DECIMAL128 ? Kind::kI128 : column.type->kind();
  if (arrow::is_decimal(type.id()) && type.byte_width() <= 8 && column.stored == Kind::kI128)
    column.type.reset();
  if (is_uuid(*values)) column.type = Type::uuid();
  if (!column.type) column.stored = Kind::kBool;
  if (type.id() == Id::DATE64) column.divisor = kSecondsInDay * 1000;
  return column;
}

bool any_part(const arrow::DataType& given, bool (*test)(arrow::Type::type)) {
  const arrow::DataType& type = stored_type(given);
  return test(type.id()) || std::ranges::any_of(type.fields(), [test](const auto& field) {
           return any_part(*field->type(), test);
         });
}

bool points_anywhere(Id::type id) {
  return arrow::is_union(id) || arrow::is_list_view(id) || id == Id::RUN_END_ENCODED;
}

bool is_divisible(const arrow::DataType& type) { return !any_part(type, points_anywhere); }

double bytes_per_row(const arrow::DataType& type) {
  const Storage storage = storage_of(type);
  if (storage.shape == Shape::kOther) return 40;
  if (storage.shape == Shape::kText) return 20;
  return std::max(0.125, static_cast<double>(storage.width) * std::max(storage.items, 1));
}

std::int64_t bytes_of(const arrow::ArrayData& array) {
  std::int64_t bytes = 0;
  for (const BufferPtr& buffer : array.buffers) bytes += buffer ? buffer->size() : 0;
  for (const ArrayPtr& child : array.child_data) bytes += bytes_of(*child);
  return bytes;
}

ArrayPtr retyped(const ArrayPtr& array, TypePtr type) {
  ArrayPtr copy = array->Copy();
  copy->type = std::move(type);
  return copy;
}

ArrayPtr indices_of(const ArrayPtr& column) {
  ArrayPtr indices =
      retyped(column, static_cast<const arrow::DictionaryType&>(stored_type(*column->type)).index_type());
  indices->dictionary.reset();
  return indices;
}

bool same_dictionaries(const ArrayPtr& a, const ArrayPtr& b) {
  return a->dictionary == b->dictionary &&
         std::ranges::equal(a->child_data, b->child_data, same_dictionaries);
}

}  // namespace flyball::scan
