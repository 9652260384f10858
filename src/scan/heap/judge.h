// Runs a condition on some tuples of a page: many at once on a CPU, and one in each thread of a GPU.
#pragma once

#include "scan/heap/page.h"

namespace flyball::scan::heap {

inline int orders_of(i64 difference) { return difference < 0 ? kLess : difference > 0 ? kGreater : kEqual; }

/// The Orders that two known values may be in.
inline int possible_orders(Domain domain, const Value& a, const Value& b) {
  if (domain == Domain::kText) return orders_of(order(a.text(), b.text()));
  if (domain == Domain::kWhole)
    return a.whole() < b.whole() ? kLess : a.whole() > b.whole() ? kGreater : kEqual;
  return (a.range().low < b.range().high ? kLess : 0) | (a.range().high > b.range().low ? kGreater : 0) |
         (greater(a.range().low, b.range().low) <= lesser(a.range().high, b.range().high) ? kEqual : 0);
}

inline int truth_of(int possible, int accepted) {
  return ((possible & accepted) != 0 ? kTrue : 0) | ((possible & ~accepted) != 0 ? kFalse : 0);
}

/// PostgreSQL evaluates the second unless the first is false.
inline int conjunction(int a, int b) {
  const int first = a & (kFalse | kError);
  if ((a & (kTrue | kNull)) == 0) return first;
  const bool may_be_null = (b & kNull) != 0 || ((a & kNull) != 0 && (b & kTrue) != 0);
  return first | (b & (kFalse | kError)) | (a & b & kTrue) | (may_be_null ? kNull : 0);
}

inline Text without_padding(Text text) {
  while (text.size > 0 && text.bytes[text.size - 1] == ' ') --text.size;
  return text;
}

inline Value constant_value(const Condition& condition, Domain domain, Value value) {
  if (domain == Domain::kText && value.state == kKnown)
    return text_value({condition.constants() + value.first, value.second});
  return value;
}

inline int membership(const Condition& condition, const Step& step, const Value& value) {
  const Text list = constant_value(condition, Domain::kText, step.constant).text();
  const auto orders_at = [&](i64 index) {
    const Value member = reinterpret_cast<const Value*>(list.bytes)[index];
    return possible_orders(step.domain, constant_value(condition, step.domain, member), value);
  };
  const i64 count = list.size / static_cast<i64>(sizeof(Value));
  i64 low = 0;
  for (i64 high = count; low < high;) {
    const i64 middle = (low + high) / 2;
    if (orders_at(middle) == kLess) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  const int truth = low < count ? truth_of(orders_at(low), kEqual) : kFalse;
  return step.number != 0 && (truth & kFalse) != 0 ? (truth & kTrue) | kNull : truth;
}

inline Value column_value(const Condition& condition, const Step& step, Tuple& tuple) {
  if (step.number >= tuple.attributes()) return constant_value(condition, step.domain, step.constant);
  if (tuple.is_null(step.number)) return in_state(kNull);
  const Text bytes = find_attribute(condition, tuple, step.number);
  return bytes.bytes != nullptr ? stored_value(step.stored, bytes) : in_state(kAnything);
}

/// For a function that gives null for null. `unsure` is its outcome on a value that is not known.
template <class Function>
void apply(Value* values, int count, int unsure, Function function) {
  for (int i = 0; i < count; ++i) {
    Value& a = values[i];
    if (a.state == kKnown) {
      a = function(a);
    } else if (a.state != kNull) {
      a.state |= unsure;
    }
  }
}

template <class Function>
void apply(Value* values, const Value* others, int count, int unsure, Function function) {
  for (int i = 0; i < count; ++i) {
    Value& a = values[i];
    const Value& b = others[i];
    if ((a.state | b.state) == kKnown) {
      a = function(a, b);
    } else {
      a.state = ((a.state | b.state) & kError) != 0    ? kAnything
                : a.state == kNull || b.state == kNull ? kNull
                                                       : unsure;
    }
  }
}

inline void replace_top(const Condition& condition, const Step& step, Value* top, int count) {
  using In = const Value&;
  const int number = step.number;
  switch (step.op) {
    case Op::kMapTruth:
      for (int i = 0; i < count; ++i) {
        const int from = top[i].state;
        top[i].state = (from & kError) | ((from & kTrue) != 0 ? number & 15 : 0) |
                       ((from & kFalse) != 0 ? number >> 4 & 15 : 0) |
                       ((from & kNull) != 0 ? number >> 8 : 0);
      }
      return;
    case Op::kIsNull:
      for (int i = 0; i < count; ++i) {
        const int from = top[i].state;
        top[i].state = (from & kError) | ((from & kNull) != 0 ? kTrue : 0) | (from != kNull ? kFalse : 0);
      }
      return;
    case Op::kMember:
      return apply(top, count, kUnsure, [&](In a) { return in_state(membership(condition, step, a)); });
    case Op::kWithin:
      return apply(top, count, kAnything, [=](In a) {
        const i64 beyond = a.whole() >> (number - 1);
        return beyond == 0 || beyond == -1 ? a : in_state(kAnything);
      });
    case Op::kWholeToRange:
      return apply(top, count, kUnsure, [](In a) {
        const auto real = static_cast<double>(a.whole());
        return range_value({real, real});
      });
    case Op::kRangeToWhole:
      return apply(top, count, kAnything, [](In a) { return range_to_whole(a.range()); });
    case Op::kToFloat:
      return apply(top, count, kAnything, [](In a) { return range_to_float(a.range()); });
    case Op::kWiden:
      return apply(top, count, kAnything, [](In a) { return widened(a.range()); });
    case Op::kMaths:
      return apply(top, count, kAnything, [&](In a) {
        if (step.domain == Domain::kRange) return range_maths(static_cast<Maths>(number), a.range());
        return a.whole() < 0 ? whole_arithmetic(Op::kSubtract, 0, a.whole()) : a;  // abs
      });
    case Op::kTrimSpaces:
      return apply(top, count, kUnsure, [](In a) { return text_value(without_padding(a.text())); });
    case Op::kLength:
      return apply(top, count, kUnsure, [](In a) { return whole_value(characters(a.text())); });
    default:
      return apply(top, count, kUnsure, [](In /*a*/) { return in_state(kUnsure); });
  }
}

inline void replace_top_two(const Step& step, Value* first, const Value* second, int count) {
  using In = const Value&;
  const Op op = step.op;
  const Domain domain = step.domain;
  const int accepted = step.number;
  switch (op) {
    case Op::kAnd:
      for (int i = 0; i < count; ++i) first[i].state = conjunction(first[i].state, second[i].state);
      return;
    case Op::kOpaquePair:
      return apply(first, second, count, kUnsure, [](In /*a*/, In /*b*/) { return in_state(kUnsure); });
    case Op::kCompare:
      return apply(first, second, count, kUnsure,
                   [=](In a, In b) { return in_state(truth_of(possible_orders(domain, a, b), accepted)); });
    case Op::kLike:
      return apply(first, second, count, kUnsure,
                   [](In a, In b) { return in_state(like(a.text(), b.text(), '\\', 0) ? kTrue : kFalse); });
    default:
      return apply(first, second, count, kAnything, [=](In a, In b) {
        return domain == Domain::kWhole ? whole_arithmetic(op, a.whole(), b.whole())
                                        : range_arithmetic(op, a.range(), b.range());
      });
  }
}

/// Calls `keep` for each of at most kCount tuples that PostgreSQL has to see, in no particular order.
template <int kCount, class Keep>
void judge(const Condition& condition, Tuple* tuples, int count, Keep keep) {
  Value stack[kDeepestStack][kCount];
  int depth = 0;
  for (int next = 0; next < condition.step_count && count > 0; ++next) {
    const Step& step = condition.steps[next];
    depth += stack_change(step.op);
    if (step.op == Op::kRequire) {
      int passed = 0;
      for (int i = 0; i < count; ++i) {
        const int state = stack[depth][i].state;
        if ((state & kError) != 0) keep(tuples[i]);
        tuples[passed] = tuples[i];
        passed += (state & (kTrue | kError)) == kTrue ? 1 : 0;
      }
      count = passed;
    } else if (step.op == Op::kColumn) {
      for (int i = 0; i < count; ++i) stack[depth - 1][i] = column_value(condition, step, tuples[i]);
    } else if (step.op == Op::kConstant) {
      const Value value = constant_value(condition, step.domain, step.constant);
      for (int i = 0; i < count; ++i) stack[depth - 1][i] = value;
    } else if (step.op < Op::kAnd) {
      replace_top(condition, step, stack[depth - 1], count);
    } else {
      replace_top_two(step, stack[depth - 1], stack[depth], count);
    }
  }
  for (int i = 0; i < count; ++i) keep(tuples[i]);
}

}  // namespace flyball::scan::heap
