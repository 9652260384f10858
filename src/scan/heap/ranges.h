// Arithmetic that bounds PostgreSQL's result. Where PostgreSQL might raise an error, the result is kAnything.
//
// Rounding keeps order. So an operation on the ends of two ranges bounds what PostgreSQL gets from any
// doubles within them, and exact operands give an exact result. Only numerics and the maths library need a
// margin.
#pragma once

#include "scan/heap/condition.h"

namespace flyball::scan::heap {

/// Relative. Maths libraries differ by about 1e-15, and PostgreSQL divides numerics to 16 digits or more.
constexpr double kMargin = 1e-12;
/// PostgreSQL calls it an error when a result underflows to zero. Nothing this large is near that.
constexpr double kLeastSafeDouble = 1e-300;
constexpr double kLeastSafeFloat = 1e-37;

// Signs are a matter of chance, so these avoid branching on them.
inline double lesser(double a, double b) { return a < b ? a : b; }
inline double greater(double a, double b) { return a > b ? a : b; }
inline bool is_zero(Range a) { return (a.low == 0) & (a.high == 0); }
inline bool is_bounded(Range a) { return is_finite(a.low) && is_finite(a.high); }
inline bool stays_beyond(Range a, double least) { return lesser(-a.low, a.high) <= -least; }

inline Value unless_overflow(Range a) { return is_bounded(a) ? range_value(a) : in_state(kAnything); }
inline Value unless_out_of_range(Range a) {
  return stays_beyond(a, kLeastSafeDouble) ? unless_overflow(a) : in_state(kAnything);
}

inline Range with_margin(Range a) { return {a.low - fabs(a.low) * kMargin, a.high + fabs(a.high) * kMargin}; }
inline Value widened(Range a) { return unless_overflow(with_margin(a)); }

/// For a function that only rises or only falls in each argument. The ranges are bounded, and give no NaN.
template <class Function>
Range at_corners(Range a, Range b, Function function) {
  const double first = function(a.low, b.low);
  Range result{first, first};
  if (a.low == a.high && b.low == b.high) return result;
  for (int corner = 1; corner < 4; ++corner) {
    const double value = function((corner & 1) != 0 ? a.high : a.low, (corner & 2) != 0 ? b.high : b.low);
    result = {lesser(value, result.low), greater(value, result.high)};
  }
  return result;
}

inline Range magnitudes(Range a) { return {greater(greater(a.low, -a.high), 0), greater(-a.low, a.high)}; }

FLYBALL_LONG Value range_power(Range a, Range b) {
  if (b.low == b.high && fmod(b.low, 2) == 0) a = magnitudes(a);
  if (is_zero(a) && b.low > 0) return range_value(a);
  if (a.low <= 0) return in_state(kAnything);
  return unless_out_of_range(with_margin(at_corners(a, b, sql_pow)));
}

inline Value range_arithmetic(Op op, Range a, Range b) {
  if (!is_bounded(a) || !is_bounded(b)) return in_state(kAnything);
  switch (op) {
    case Op::kAdd:
      return unless_overflow({a.low + b.low, a.high + b.high});
    case Op::kSubtract:
      return unless_overflow({a.low - b.high, a.high - b.low});
    case Op::kMultiply:
      if (is_zero(a) || is_zero(b)) return range_value({0, 0});
      return unless_out_of_range(at_corners(a, b, [](double x, double y) { return x * y; }));
    case Op::kDivide:
      if (!stays_beyond(b, kLeastSafeDouble)) return in_state(kAnything);
      return is_zero(a) ? range_value(a)
                        : unless_out_of_range(at_corners(a, b, [](double x, double y) { return x / y; }));
    case Op::kPower:
      return range_power(a, b);
    default:
      // The angle jumps where x is negative and y is zero, and there the sign of a zero would count.
      if (b.low < kLeastSafeDouble && !stays_beyond(a, kLeastSafeDouble)) return in_state(kUnsure);
      const Range angle = with_margin(at_corners(a, b, sql_atan2));
      return range_value({angle.low - kLeastSafeDouble, angle.high + kLeastSafeDouble});
  }
}

inline Value whole_arithmetic(Op op, i64 a, i64 b) {
  const Checked<i64> result = op == Op::kAdd        ? add(a, b)
                              : op == Op::kSubtract ? subtract(a, b)
                              : op == Op::kMultiply ? multiply(a, b)
                              : op == Op::kDivide   ? quotient(a, b, kLowest<i64>)
                                                    : modulo(a, b, kLowest<i64>);
  return result.problem == RowProblem::kNone ? whole_value(result.value) : in_state(kAnything);
}

inline Value range_to_float(Range a) {
  if (is_zero(a)) return range_value(a);
  if (!stays_beyond(a, kLeastSafeFloat)) return in_state(kAnything);
  return unless_overflow({static_cast<float>(a.low), static_cast<float>(a.high)});
}

inline Value range_to_whole(Range a) {
  return a.low == a.high && fabs(a.low) < 9e18 ? whole_value(static_cast<i64>(a.low)) : in_state(kAnything);
}

FLYBALL_LONG double compute(Maths function, double a) {
  switch (function) {
    case Maths::kFloor:
      return floor(a);
    case Maths::kCeil:
      return ceil(a);
    case Maths::kTrunc:
      return trunc(a);
    case Maths::kRoundToEven:
      return rint(a);
    case Maths::kRoundAway:
      return round(a);
    case Maths::kSqrt:
      return sqrt(a);
    case Maths::kCbrt:
      return cbrt(a);
    case Maths::kExp:
      return exp(a);
    case Maths::kLn:
      return log(a);
    case Maths::kLog10:
      return log10(a);
    case Maths::kSin:
      return sin(a);
    case Maths::kCos:
      return cos(a);
    case Maths::kTan:
      return tan(a);
    case Maths::kAsin:
      return asin(a);
    case Maths::kAcos:
      return acos(a);
    case Maths::kAtan:
      return atan(a);
    default:
      return tanh(a);
  }
}

inline Value range_maths(Maths function, Range a) {
  if (function == Maths::kAbs) return range_value(magnitudes(a));
  if (!is_bounded(a)) return in_state(kAnything);
  const double first = compute(function, a.low);
  if (function == Maths::kSin || function == Maths::kCos) {
    // Neither changes faster than its argument. A zero is kept exact, so that a product with it can be
    // judged.
    const double reach =
        (a.high - a.low) * (1 + kMargin) + fabs(first) * kMargin + (is_zero(a) ? 0 : kLeastSafeDouble);
    return unless_overflow({first - reach, first + reach});
  }
  // The others only rise or only fall. Outside its domain each gives NaN or an infinity.
  const double last = a.high == a.low ? first : compute(function, a.high);
  const Range ends = function == Maths::kAcos ? Range{last, first} : Range{first, last};
  const bool may_cross_a_pole = function == Maths::kTan && (a.high - a.low > 1 || first > last);
  if (may_cross_a_pole) return in_state(kUnsure);
  if (function <= Maths::kSqrt) return unless_overflow(ends);  // These are exact.
  const Range result = with_margin(ends);
  return is_zero(a) && function != Maths::kExp ? unless_overflow(result) : unless_out_of_range(result);
}

}  // namespace flyball::scan::heap
