// Each result has the type that DuckDB gives it, since the type decides where it overflows and how it rounds.
#include <algorithm>
#include <cmath>

#include "scan/expr/builder.h"

namespace flyball::scan {
namespace {

const char* operation_of(std::string_view sign) {
  if (sign == "+") return "add";
  if (sign == "-") return "subtract";
  if (sign == "*") return "multiply";
  return sign == "/" ? "divide" : sign == "//" ? "quotient" : "modulo";
}

}  // namespace

/// Both are already in the units that the operation needs.
Term Builder::exact_arithmetic(std::string_view sign, const Term& a, const Term& b, const Type& type) {
  const Kind kind = std::max({a.type.kind(), b.type.kind(), type.kind()});
  const Term left = held_as(a, kind);
  const Term right = held_as(b, kind);
  if (sign == "//" || sign == "%") {
    const Term lowest = whole(type.is(Family::kInteger) ? type.lowest() : type.lowest() - 1, kind);
    return call_for(operation_of(sign), type, {left, right, lowest}, out_of_range(type));
  }
  return fitted(call_for(operation_of(sign), left.type, {left, right}, out_of_range(type)), type);
}

Term Builder::decimal_arithmetic(std::string_view sign, const Term& a, const Term& b) {
  const int a_digits = a.type.whole_digits();
  const int b_digits = b.type.whole_digits();
  const int scale = sign == "*" ? a.type.scale + b.type.scale : std::max(a.type.scale, b.type.scale);
  int width =
      scale + (sign == "*" ? a_digits + b_digits : std::max(a_digits, b_digits) + (sign == "%" ? 0 : 1));
  if (scale > kMostDigits)
    return refuse("this product has more than {} decimal places. Cast to DOUBLE first.", kMostDigits);
  if (sign == "%" && width > kMostDigits) {
    const Term rest = real_arithmetic(sign, a, b, {Family::kDouble});
    return choose(compare("=", b, whole(0)), null(rest.type), rest);
  }
  const bool narrow = std::max(a_digits + a.type.scale, b_digits + b.type.scale) <= kMostNarrowDigits;
  const bool stays_narrow = narrow && sign != "%" && (sign != "*" || scale < kMostNarrowDigits);
  width = std::min(width, stays_narrow ? kMostNarrowDigits : kMostDigits);
  const Type type = Type::decimal(width, scale);
  if (sign == "*") return exact_arithmetic(sign, a, b, type);
  const Term left = cast(a, type);
  return exact_arithmetic(sign, left, cast(b, type), type);
}

Term Builder::real_arithmetic(std::string_view sign, const Term& a, const Term& b, const Type& type) {
  const Term left = cast(a, type);
  const Term right = cast(b, type);
  if (sign != "%") return call_for(std::string(operation_of(sign)) + "_real", type, {left, right});
  const Type wide{Family::kDouble};
  return cast(call("sql_fmod", wide, {cast(left, wide), cast(right, wide)}), type);
}

Term Builder::time_arithmetic(std::string_view sign, const Term& a, const Term& b) {
  const bool adds = sign == "+";
  if (adds && b.type.is_moment() && !a.type.is_moment()) return time_arithmetic(sign, b, a);
  if (adds || sign == "-") {
    if (a.type.is(Family::kDate) && b.type.is(Family::kInteger)) return exact_arithmetic(sign, a, b, a.type);
    if (a.type.is(Family::kDate) && b.type.is(Family::kDate) && !adds)
      return exact_arithmetic(sign, a, b, Type::integer(64));
    const bool shifts = b.type.is(Family::kInterval) && (a.type.is_moment() || a.type.is(Family::kInterval));
    const std::optional<Value> start = value_of(a);
    if (shifts && b.months != 0 && start && a.type.is_moment()) {
      const i128 day = units_in({Family::kDate}, a.type);
      const auto days = static_cast<i64>(divide_rounding(start->whole, day, kDown));
      const std::optional<i64> moved = add_months(days, adds ? b.months : -b.months);
      if (!moved) return refuse("this date is outside the years 1 to 9999.");
      const Term shifted = fitted(whole(start->whole + (*moved - days) * day, Kind::kI128), a.type);
      return time_arithmetic(sign, start->null ? a : shifted, {b.node, b.type});
    }
    if (shifts || (a.type.is_moment() && b.type.is_moment() && !adds)) {
      const int scale = std::max({a.type.scale, b.type.scale, 6});
      const std::string& zone = a.type.zone.empty() ? b.type.zone : a.type.zone;
      const Type moment{.family = Family::kTimestamp, .scale = scale, .zone = zone};
      const Type span{.family = Family::kInterval, .scale = scale};
      const Term left = cast(in_zone(a, zone), a.type.is_moment() ? moment : span);
      const Term right = cast(in_zone(b, zone), shifts ? span : moment);
      return exact_arithmetic(sign, left, right, shifts ? left.type : span);
    }
  }
  return refuse("there is no {} {} {}. To move a time, add an INTERVAL, such as INTERVAL '2 hours'.",
                a.type.name(), sign, b.type.name());
}

Term Builder::arithmetic(std::string_view sign, const Term& a, const Term& b) {
  const bool has_null = a.type.is(Family::kNull) || b.type.is(Family::kNull);
  if (a.type.is_temporal() || b.type.is_temporal()) return has_null ? null() : time_arithmetic(sign, a, b);
  for (const Type& type : {a.type, b.type}) {
    if (!type.is_number() && !type.is(Family::kNull))
      return refuse("{} needs numbers, not {}.", sign, type.name());
  }
  Term terms[] = {a, b};
  const Type common = unify(terms, true);
  const Type wide{Family::kDouble};
  if (has_null) return null(common.is(Family::kNull) ? Type::integer(64) : common);
  if (common.is_real()) return real_arithmetic(sign, a, b, common);
  if (sign == "/" || (sign == "//" && common.is(Family::kDecimal))) return real_arithmetic(sign, a, b, wide);
  if (common.is(Family::kDecimal)) return decimal_arithmetic(sign, a, b);
  return exact_arithmetic(sign, terms[0], terms[1], common);
}

Term Builder::negate(const Term& term) {
  const Type& type = term.type;
  if (type.is(Family::kNull)) return term;
  if (type.is_real()) return real_arithmetic("*", term, whole(-1), type);
  if (!type.is_exact() && !type.is(Family::kInterval))
    return refuse("- needs a number, not {}.", type.name());
  if (!type.is_signed) return call_for("negate_unsigned", type, {term, whole(type.highest(), type.kind())});
  Term negated = exact_arithmetic("-", whole(0), term, type);
  negated.months = -term.months;
  return negated;
}

Term Builder::round(const Term& term, Rounding rounding, int places) {
  const Type& type = term.type;
  const Type wide{Family::kDouble};
  if (type.is(Family::kInteger) && (rounding == kDown || rounding == kUp)) return cast(term, wide);
  if (!type.is_signed && rounding == kHalfAway)
    return round(cast(term, Type::integer(type.width < 64 ? 64 : 128)), rounding, places);
  if (type.is_real()) {
    const Term value = cast(term, wide);
    const char* function = rounding == kDown ? "sql_floor" : rounding == kUp ? "sql_ceil" : "sql_trunc";
    const Term rounded =
        rounding != kHalfAway
            ? call(function, wide, {value})
            : call("round_places", wide, {value, real(std::pow(10.0, std::abs(places))), whole(places)});
    return type == wide ? rounded : call("convert<double, float>", type, {rounded});
  }
  if (places >= type.scale) return {term.node, type};
  Type result = type;
  result.scale = std::max(places, 0);
  // No value reaches half of a unit that has more digits than any type.
  if (type.scale - places > kMostDigits) return exact_arithmetic("*", term, whole(0), result);
  const Term unit = whole(power_of_ten(type.scale - places), places < 0 ? Kind::kI128 : type.kind());
  const Term units =
      call_for("divide_rounding", unit.type, {held_as(term, unit.type.kind()), unit, whole(rounding)});
  if (places >= 0) return {units.node, result};
  if (result.is(Family::kDecimal))
    result.width = std::min(result.width + (type.scale == 0 ? 1 : 0), kMostDigits);
  return exact_arithmetic("*", units, whole(power_of_ten(-places), Kind::kI128), result);
}

}  // namespace flyball::scan
