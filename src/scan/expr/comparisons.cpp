// Every comparison becomes `less` or `equal`. Exact values are compared exactly, and a constant is moved into
// the other side's units, so that the column needs no arithmetic and its statistics apply.
#include <algorithm>

#include "scan/expr/builder.h"

namespace flyball::scan {
namespace {

bool counts_units(const Type& type) { return type.is_exact() || type.is_temporal(); }

bool fits(i128 value, Kind kind) {
  return kind == Kind::kI128 || (value >= kLowest<i64> && value <= kHighest<i64>);
}

/// In the layout that `member` reads.
std::string packed_set(std::vector<Value> members, Kind kind) {
  std::ranges::sort(members, precedes);
  std::string set;
  const auto append = [&set](const Value& value, Kind as) {
    const std::size_t size = as == Kind::kF32 ? 4 : as == Kind::kI128 ? 16 : 8;
    set.append(reinterpret_cast<const char*>(Packed(value, as).bytes), size);
  };
  append(Value::of(members.size()), Kind::kI64);
  if (kind != Kind::kText) {
    for (const Value& value : members) append(value, kind);
    return set;
  }
  std::string bytes;
  members.emplace_back();
  for (const Value& value : members) {
    append(Value::of(sizeof(i64) * (members.size() + 1) + bytes.size()), Kind::kI64);
    bytes += value.text;
  }
  return set + bytes;
}

}  // namespace

/// The constant rounded down, and whether that lost nothing.
std::pair<i128, bool> Builder::in_units_of(const Type& type, const Term& constant) const {
  const i128 value = multiply_saturating(value_of(constant)->whole, units_in(constant.type, type));
  const i128 unit = units_in(type, constant.type);
  return {divide_rounding(value, unit, kDown), value % unit == 0};
}

std::pair<Term, Term> Builder::comparable(const Term& a, const Term& b, const Type& common) {
  if (!counts_units(common) || !counts_units(a.type) || !counts_units(b.type) || a.months != 0 ||
      b.months != 0) {
    const Type type = common.kind() == Kind::kBool ? Type::integer(8) : common;
    return {cast(a, type), cast(b, type)};
  }
  const auto scaled = [this](const Term& term, const Term& other) {
    const i128 factor = units_in(term.type, other.type);
    if (factor == 1) return term;
    return call("multiply_saturating", Type::integer(128),
                {held_as(term, Kind::kI128), whole(factor, Kind::kI128)});
  };
  const Term left = scaled(a, b);
  const Term right = scaled(b, a);
  const Kind kind = std::max(left.type.kind(), right.type.kind());
  return {held_as(left, kind), held_as(right, kind)};
}

Term Builder::less_or_equal(bool equality, const Term& a, const Term& b, const Type& common) {
  const Type truth{Family::kBool};
  const char* function = equality ? "equal" : "less";
  const bool on_right = value_of(b).has_value();
  const Term& subject = on_right ? a : b;
  const Term& bound = on_right ? b : a;
  const std::optional<Value> value = value_of(bound);
  if (!value || value->null || a.months != 0 || b.months != 0 || !counts_units(common) ||
      !counts_units(a.type) || !counts_units(b.type)) {
    const auto [left, right] = comparable(a, b, common);
    return call_for(function, truth, {left, right});
  }
  const auto [floor, exact] = in_units_of(subject.type, bound);
  if (equality && !exact) return call_for("less", truth, {subject, subject});  // False, or null.
  const i128 limit = on_right && !exact ? floor + 1 : floor;
  const Kind kind = fits(limit, subject.type.kind()) ? subject.type.kind() : Kind::kI128;
  const Term held = held_as(subject, kind);
  const Term fixed = whole(limit, kind);
  return call_for(function, truth, {on_right ? held : fixed, on_right ? fixed : held});
}

Term Builder::compare(std::string_view sign, const Term& a, const Term& b, const Type& common) {
  const bool swapped = sign == ">" || sign == "<=";
  const Term result = less_or_equal(sign == "=" || sign == "<>", swapped ? b : a, swapped ? a : b, common);
  return sign.size() == 2 ? logic(Op::kNot, {result}) : result;
}

Term Builder::compare(std::string_view sign, const Term& a, const Term& b) {
  Term terms[] = {a, b};
  const Type common = unify(terms);
  return compare(sign, terms[0], terms[1], common);
}

Term Builder::is_among(std::vector<Term> subject_and_list) {
  constexpr std::size_t kFewestForSet = 9;
  const Type common = unify(subject_and_list);
  const Term& given = subject_and_list[0];
  const bool exact = counts_units(common) && counts_units(given.type);
  const Term subject = exact ? given : cast(given, common);
  const bool use_set = subject_and_list.size() > kFewestForSet && common.kind() != Kind::kBool;
  std::vector<Term> tests;
  std::vector<Value> members;
  for (const Term& item : std::span(subject_and_list).subspan(1)) {
    const std::optional<Value> value = value_of(item);
    if (!use_set || !value || value->null || item.months != 0 || (exact && !counts_units(item.type))) {
      tests.push_back(compare("=", subject, item, common));
    } else if (!exact) {
      members.push_back(value_of(cast(item, common)).value_or(Value{}));
    } else if (const auto [units, whole_units] = in_units_of(subject.type, item);
               whole_units && fits(units, subject.type.kind())) {
      members.push_back(Value::of(units));
    }
  }
  if (use_set) {
    const Term set = constant({Family::kText}, {.text = packed_set(std::move(members), subject.type.kind())});
    tests.push_back(call_for("member", {Family::kBool}, {subject, set}));
  }
  return all_or_any(Op::kOr, tests);
}

}  // namespace flyball::scan
