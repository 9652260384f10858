#include "scan/write/growing_dictionary.h"

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/compute/api_vector.h>
#include <arrow/compute/cast.h>

#include "scan/columns/columns.h"
#include "scan/columns/values.h"

namespace flyball::scan {
namespace {

/// For each entry, bytes that only an equal entry has. None for nested values, which are not compared.
Result<std::vector<std::string>> entry_keys(const ArrayPtr& entries) {
  FLY_ASSIGN(ArrayPtr values, to_computed(entries));
  const auto [shape, width, items] = storage_of(*values->type);
  std::vector<std::string> keys;
  if (shape == Shape::kOther || items > 0 || values->dictionary) return keys;
  if (shape == Shape::kText) {
    FLY_ASSIGN(values, to_kind(values, Kind::kText));
  }
  for (std::int64_t row = 0; row < values->length; ++row) {
    std::string& key = keys.emplace_back();
    if (values->IsNull(row)) continue;
    if (shape == Shape::kBits) {
      key = value_at(*values, Kind::kBool, row).whole != 0 ? "1" : "0";
      continue;
    }
    const Text bytes = shape == Shape::kText
                           ? text_at(*values, row)
                           : Text{values->GetValues<u8>(1, (values->offset + row) * width), width};
    key.assign(1, '=').append(bytes.bytes, bytes.bytes + bytes.size);
  }
  return keys;
}

}  // namespace

arrow::Status GrowingDictionary::adopt(ArrayPtr& array) {
  if (!any_part(*array->type, arrow::is_dictionary)) return {};
  array = array->Copy();
  children_.resize(array->dictionary ? 1 : array->child_data.size());
  for (std::size_t i = 0; i < array->child_data.size(); ++i)
    ARROW_RETURN_NOT_OK(children_[i].adopt(array->child_data[i]));
  if (!array->dictionary) return {};
  const TypePtr& index_type =
      static_cast<const arrow::DictionaryType&>(stored_type(*array->type)).index_type();
  Result<ArrayPtr> added = learn(array->dictionary, index_type);
  if (!added) return arrow::Status::Invalid(added.error().message);
  if (places_) {
    ARROW_ASSIGN_OR_RAISE(const arrow::Datum moved, arrow::compute::Take(places_, indices_of(array)));
    array = retyped(moved.array(), array->type);
  }
  array->dictionary = *added;
  return children_[0].adopt(array->dictionary);
}

Result<ArrayPtr> GrowingDictionary::learn(const ArrayPtr& entries, const TypePtr& index_type) {
  const ArrayPtr before = std::exchange(latest_, entries);
  if (!before) {
    size_ = entries->length;
    return first_ = entries;
  }
  if (before == entries ||
      arrow::MakeArray(entries)->Equals(arrow::MakeArray(before), arrow::EqualOptions().nans_equal(true))) {
    return entries->Slice(0, 0);
  }
  if (first_) {
    FLY_ASSIGN(std::vector<std::string> keys, entry_keys(std::exchange(first_, nullptr)));
    for (std::int64_t row = 0; row < std::ssize(keys); ++row) known_.try_emplace(std::move(keys[row]), row);
  }
  FLY_ASSIGN(std::vector<std::string> keys, entry_keys(entries));
  std::vector<std::int64_t> places(entries->length);
  std::vector<int> fresh;
  for (int row = 0; row < entries->length; ++row) {
    places[row] = keys.empty() ? size_ : known_.try_emplace(std::move(keys[row]), size_).first->second;
    if (places[row] != size_) continue;
    fresh.push_back(row);
    ++size_;
  }
  const auto array_of = [](const TypePtr& type, auto numbers) {
    const std::int64_t count = std::ssize(numbers);
    return arrow::ArrayData::Make(type, count, {nullptr, arrow::Buffer::FromVector(std::move(numbers))}, 0);
  };
  const auto narrowed = arrow::compute::Cast(array_of(arrow::int64(), std::move(places)), index_type);
  if (!narrowed.ok())
    return fail("the dictionaries together have too many entries for {} indices", index_type->ToString());
  places_ = narrowed->array();
  if (fresh.empty()) return entries->Slice(0, 0);
  return take_rows(entries, array_of(arrow::int32(), std::move(fresh)));
}

}  // namespace flyball::scan
