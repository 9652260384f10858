#include "scan/pages/chunk.h"

#include <arrow/compute/cast.h>

#include "scan/columns/columns.h"
#include "scan/pages/encodings.h"

namespace flyball::scan {
namespace {

using Id = arrow::Type;
using Physical = parquet::Type;

TypePtr value_type(const Chunk& chunk) {
  const TypePtr entries = dictionary_type(*chunk.type);
  return entries ? entries : chunk.type;
}

template <class Convert>
Status convert_each(arrow::ArrayData& values, int width, Convert convert) {
  using T = decltype(convert(nullptr));
  FLY_ASSIGN(const BufferPtr converted,
             check(arrow::AllocateBuffer(values.length * std::int64_t{sizeof(T)})));
  const u8* from = values.buffers[1]->data();
  T* to = converted->mutable_data_as<T>();
  for (std::int64_t row = 0, rows = values.length; row < rows; ++row) to[row] = convert(from + row * width);
  values.buffers[1] = converted;
  return {};
}

Status widen_decimals(arrow::ArrayData& values, const Chunk& chunk) {
  const int width = chunk.width;
  if (chunk.physical == Physical::FIXED_LEN_BYTE_ARRAY)
    return convert_each(values, width, [width](const u8* bytes) { return big_endian_decimal(bytes, width); });
  return convert_each(values, width, [width](const u8* bytes) { return widened_decimal(bytes, width); });
}

}  // namespace

bool has_known_type(const Chunk& chunk) {
  const arrow::DataType& type = stored_type(*value_type(chunk));
  const Id::type id = type.id();
  if (chunk.physical == Physical::BYTE_ARRAY)
    return arrow::is_base_binary_like(id) || arrow::is_binary_view_like(id);
  if (dictionary_type(*chunk.type) || chunk.width <= 0) return false;
  switch (chunk.physical) {
    case Physical::BOOLEAN:
      return id == Id::BOOL;
    case Physical::INT96:
      return id == Id::TIMESTAMP &&
             static_cast<const arrow::TimestampType&>(type).unit() == arrow::TimeUnit::MICRO;
    case Physical::FIXED_LEN_BYTE_ARRAY:
      return id == Id::FIXED_SIZE_BINARY || id == Id::HALF_FLOAT ||
             (id == Id::DECIMAL128 && chunk.width <= 16);
    default:
      return id == Id::DECIMAL128 || (arrow::is_integer(id) && chunk.width == 4 && type.byte_width() < 4) ||
             (arrow::is_primitive(id) && type.byte_width() == chunk.width);
  }
}

bool has_large_offsets(const Chunk& chunk) {
  return arrow::is_large_binary_like(stored_type(*value_type(chunk)).id());
}

Result<ArrayPtr> to_logical(ArrayPtr values, const Chunk& chunk) {
  const TypePtr wanted = value_type(chunk);
  const arrow::DataType& type = stored_type(*wanted);
  const auto cast = [&values](const TypePtr& from, const TypePtr& to) -> Status {
    FLY_ASSIGN(const arrow::Datum made,
               check(arrow::compute::Cast(retyped(values, from), arrow::compute::CastOptions::Unsafe(to))));
    values = made.array();
    return {};
  };
  if (type.id() == Id::DECIMAL128) {
    FLY_TRY(widen_decimals(*values, chunk));
  } else if (chunk.physical == Physical::INT96) {
    FLY_TRY(convert_each(*values, chunk.width, int96_micros));
  } else if (type.id() == Id::BOOL) {
    FLY_TRY(cast(arrow::uint8(), arrow::boolean()));
  } else if (arrow::is_binary_view_like(type.id())) {
    FLY_TRY(cast(arrow::binary(), arrow::binary_view()));
  } else if (arrow::is_integer(type.id()) && type.byte_width() < chunk.width) {
    FLY_TRY(cast(arrow::int32(), type.GetSharedPtr()));
  }
  values->type = wanted;
  return values;
}

}  // namespace flyball::scan
