#include "scan/columns/values.h"

#include <arrow/array/array_dict.h>
#include <arrow/array/array_nested.h>
#include <arrow/array/array_run_end.h>
#include <arrow/array/util.h>
#include <arrow/compute/cast.h>
#include <arrow/compute/exec.h>
#include <arrow/datum.h>
#include <arrow/extension/uuid.h>
#include <arrow/extension_type.h>
#include <arrow/scalar.h>
#include <arrow/util/ree_util.h>

#include <algorithm>
#include <functional>

#include "scan/columns/columns.h"

namespace flyball::scan {
namespace {

using RowTest = std::function<bool(std::int64_t)>;

/// Whether a row has a value. Array::IsValid does not look into dictionaries, nor through extension types.
RowTest value_test(const std::shared_ptr<arrow::Array>& array) {
  switch (array->type_id()) {
    case arrow::Type::EXTENSION:
      return value_test(static_cast<const arrow::ExtensionArray&>(*array).storage());
    case arrow::Type::DICTIONARY: {
      const auto coded = std::static_pointer_cast<arrow::DictionaryArray>(array);
      return [coded, entry = value_test(coded->dictionary())](std::int64_t row) {
        return coded->IsValid(row) && entry(coded->GetValueIndex(row));
      };
    }
    case arrow::Type::SPARSE_UNION:
    case arrow::Type::DENSE_UNION: {
      const auto mixed = std::static_pointer_cast<arrow::UnionArray>(array);
      const bool dense = mixed->mode() == arrow::UnionMode::DENSE;
      std::vector<RowTest> fields(mixed->num_fields());
      for (int i = 0; i < mixed->num_fields(); ++i) fields[i] = value_test(mixed->field(i));
      return [mixed, dense, fields = std::move(fields)](std::int64_t row) {
        return fields[mixed->child_id(row)](
            dense ? static_cast<const arrow::DenseUnionArray&>(*mixed).value_offset(row) : row);
      };
    }
    case arrow::Type::RUN_END_ENCODED:
      return
          [array, span = arrow::ArraySpan(*array->data()),
           run = value_test(static_cast<const arrow::RunEndEncodedArray&>(*array).values())](
              std::int64_t row) { return run(arrow::ree_util::FindPhysicalIndex(span, row, span.offset)); };
    default:
      return [array](std::int64_t row) { return array->IsValid(row); };
  }
}

TypePtr integer_type(const Type& type) {
  const auto& types = type.is_signed ? arrow::SignedIntTypes() : arrow::UnsignedIntTypes();
  const auto found = std::ranges::find(types, type.width, &arrow::DataType::bit_width);
  return found != types.end() ? *found : arrow::decimal128(kMostDigits, 0);
}

}  // namespace

TypePtr arrow_type(const Type& type) {
  const auto unit = static_cast<arrow::TimeUnit::type>(type.scale / 3 % 4);
  switch (type.family) {
    case Family::kInteger:
      return integer_type(type);
    case Family::kDecimal:
      return arrow::decimal128(type.width, type.scale);
    case Family::kText:
      return type.is_uuid ? arrow::extension::uuid() : type.is_binary ? arrow::binary() : arrow::utf8();
    case Family::kDate:
      return arrow::date32();
    case Family::kTime:
      return type.scale <= 3 ? arrow::time32(unit) : arrow::time64(unit);
    case Family::kTimestamp:
      return arrow::timestamp(unit, type.zone);
    case Family::kInterval:
      return arrow::duration(unit);
    default:
      return arrow_type(type.kind());
  }
}

TypePtr arrow_type(Kind kind) {
  static const TypePtr types[] = {arrow::boolean(), arrow::int64(),   arrow::decimal128(kMostDigits, 0),
                                  arrow::float32(), arrow::float64(), arrow::large_binary()};
  return types[static_cast<int>(kind)];
}

Result<ArrayPtr> to_kind(const ArrayPtr& array, Kind kind) {
  FLY_ASSIGN(ArrayPtr values, to_computed(array));
  const Storage storage = storage_of(*values->type);
  if (storage.shape == Shape::kSigned && storage.width >= 4) {
    values->type =
        storage.width == 4 ? arrow::int32() : arrow_type(storage.width == 8 ? Kind::kI64 : Kind::kI128);
  }
  if (values->type->Equals(arrow_type(kind))) return values;
  FLY_ASSIGN(const arrow::Datum cast,
             check(arrow::compute::Cast(values, arrow::compute::CastOptions::Unsafe(arrow_type(kind)))));
  return cast.array();
}

Result<ArrayPtr> from_kind(const ArrayPtr& array, const Type& type) {
  const TypePtr wanted = arrow_type(type);
  TypePtr layout = stored_type(*wanted).GetSharedPtr();
  if (type.is_temporal()) layout = wanted->bit_width() == 32 ? arrow::int32() : arrow::int64();
  if (arrow::is_decimal(wanted->id())) layout = arrow_type(Kind::kI128);
  FLY_ASSIGN(const arrow::Datum cast,
             check(arrow::compute::Cast(array, arrow::compute::CastOptions::Unsafe(layout))));
  return retyped(cast.array(), wanted);
}

Result<ArrayPtr> call_on_host(const Function& function, const ArrayPtr& texts) {
  // The cast checks the text, and the kernel may read past the end of what is not UTF-8.
  const auto checked = arrow::compute::Cast(texts, arrow::large_utf8());
  if (!checked.ok())
    return fail("{} was given text that is not valid UTF-8. Use ILIKE, or repair the text.", function.name);
  FLY_ASSIGN(const arrow::Datum made, check(arrow::compute::CallFunction(function.arrow_kernel, {*checked})));
  return retyped(made.array(), arrow_type(Kind::kText));
}

Text text_at(const arrow::ArrayData& array, std::int64_t row) {
  const auto* offsets = array.GetValues<std::int64_t>(1) + row;
  return {array.GetValues<u8>(2, offsets[0]), offsets[1] - offsets[0]};
}

Value value_at(const arrow::ArrayData& array, Kind kind, std::int64_t row) {
  const auto* bytes = array.GetValues<u8>(1, 0);
  switch (kind) {
    case Kind::kBool:
      return Value::of(arrow::bit_util::GetBit(bytes, array.offset + row) ? 1 : 0);
    case Kind::kI64:
      return Value::of(array.GetValues<std::int64_t>(1)[row]);
    case Kind::kI128:
      return Value::of(load_unaligned<i128>(bytes + (array.offset + row) * sizeof(i128)));
    case Kind::kText: {
      const Text text = text_at(array, row);
      return {.text = std::string(text.bytes, text.bytes + text.size)};
    }
    default:
      return {.real = kind == Kind::kF32 ? array.GetValues<float>(1)[row] : array.GetValues<double>(1)[row]};
  }
}

std::shared_ptr<arrow::Scalar> to_scalar(const Value& value, Kind kind) {
  if (value.null) return arrow::MakeNullScalar(arrow_type(kind));
  switch (kind) {
    case Kind::kBool:
      return arrow::MakeScalar(value.whole != 0);
    case Kind::kI64:
      return arrow::MakeScalar(static_cast<std::int64_t>(value.whole));
    case Kind::kI128:
      return std::make_shared<arrow::Decimal128Scalar>(arrow::Decimal128(Packed(value, kind).bytes),
                                                       arrow_type(kind));
    case Kind::kF32:
      return arrow::MakeScalar(static_cast<float>(value.real));
    case Kind::kF64:
      return arrow::MakeScalar(value.real);
    default:
      return std::make_shared<arrow::LargeBinaryScalar>(value.text);
  }
}

Result<ArrayPtr> presence(const ArrayPtr& array) {
  FLY_ASSIGN(const BufferPtr bits, check(arrow::AllocateEmptyBitmap(array->length)));
  const RowTest has_value = value_test(arrow::MakeArray(array));
  for (std::int64_t row = 0; row < array->length; ++row)
    arrow::bit_util::SetBitTo(bits->mutable_data(), row, has_value(row));
  return arrow::ArrayData::Make(arrow::boolean(), array->length, {bits, bits});
}

}  // namespace flyball::scan
