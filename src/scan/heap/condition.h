// A condition on the tuples of a PostgreSQL table, as steps for a machine with a stack. The extension writes
// it, and both engines run it, so this folder's headers use no library.
//
// An engine does not compute PostgreSQL's answer. It computes what that answer could be, and drops a row only
// if it could be neither true nor an error.
#pragma once

#include "scan/expr/scalar.h"

namespace flyball::scan::heap {

/// The things that a value may be, as bits. Of a value that is no boolean, kTrue | kFalse means "some value".
enum State : u8 {
  kKnown = 0,  ///< It is no boolean, and the Value holds it.
  kTrue = 1,
  kFalse = 2,
  kNull = 4,
  kError = 8,
  kPresent = kTrue | kFalse,
  kUnsure = kPresent | kNull,
  kAnything = kUnsure | kError,
};

/// Floats and numerics are known only to lie between two doubles, which may be equal. Neither is NaN.
struct Range {
  double low;
  double high;
};

/// It holds one of three things. A union would keep the compiler from holding it in registers.
struct Value {
  i64 first;
  i64 second;
  int state;

  i64 whole() const { return first; }  ///< Also dates and times.
  Range range() const { return {load_unaligned<double>(&first), load_unaligned<double>(&second)}; }
  Text text() const { return {reinterpret_cast<const u8*>(first), second}; }  ///< Also UUIDs.
};

inline Value in_state(int state) { return {0, 0, state}; }
inline Value whole_value(i64 whole) { return {whole, 0, kKnown}; }
inline Value range_value(Range range) {
  return {load_unaligned<i64>(&range.low), load_unaligned<i64>(&range.high), kKnown};
}
inline Value text_value(Text text) { return {reinterpret_cast<i64>(text.bytes), text.size, kKnown}; }

/// What a Value holds.
enum class Domain : u8 { kWhole, kRange, kText };

/// How a column's bytes are read.
enum class Stored : u8 { kOther, kBool, kInteger, kFloat, kNumeric, kText, kBytes };

/// The outcomes of a comparison, as bits.
enum Order : u8 { kLess = 1, kEqual = 2, kGreater = 4 };

enum class Op : u8 {
  // These add a value to the stack. A constant's text is an offset in the condition's constants.
  kConstant,
  kColumn,  ///< `number` is the attribute, from 0. `constant` is for a tuple that predates the column.
  // This takes one off: it is one of the conditions that a row must pass, in PostgreSQL's order.
  kRequire,
  // These replace the top value.
  kMapTruth,  ///< `number` has four bits each for what true, false and null become.
  kIsNull,
  kOpaque,  ///< A strict function that the engines lack, and that cannot fail.
  kMember,  ///< `constant` is the bytes of sorted Values. `number` is 1 if the list also has a null.
  kWithin,  ///< An integer of `number` bits, or else an error.
  kWholeToRange,
  kRangeToWhole,  ///< It has been rounded.
  kToFloat,
  kWiden,  ///< Allows for the rounding of numerics.
  kMaths,  ///< `number` is a Maths.
  kTrimSpaces,
  kLength,
  // These replace the top two.
  kAnd,
  kOpaquePair,
  kCompare,  ///< `number` has the Orders that make it true.
  kLike,
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kModulo,
  kPower,
  kAtan2,
};

enum class Maths : u8 {
  kAbs,
  kFloor,
  kCeil,
  kTrunc,
  kRoundToEven,
  kRoundAway,
  kSqrt,
  kCbrt,
  kExp,
  kLn,
  kLog10,
  kSin,
  kCos,
  kTan,
  kAsin,
  kAcos,
  kAtan,
  kTanh,
};

constexpr int stack_change(Op op) {
  return op < Op::kRequire ? 1 : op == Op::kRequire || op >= Op::kAnd ? -1 : 0;
}

struct Step {
  Op op;
  Domain domain;  ///< Of its operands, or of its constant.
  Stored stored;  ///< For kColumn.
  int number;
  Value constant;
};

struct Attribute {
  short length;  ///< -1 if each value has a header that gives it.
  short alignment;
};

constexpr int kMostSteps = 512;
constexpr int kDeepestStack = 16;
constexpr int kMostAttributes = 1600;
constexpr int kChecksumLanes = 32;

/// Its constants follow it in memory.
struct Condition {
  int step_count;
  int constant_bytes;
  bool has_checksums;
  u32 checksum_seeds[kChecksumLanes];
  Attribute attributes[kMostAttributes];
  Step steps[kMostSteps];

  const u8* constants() const { return reinterpret_cast<const u8*>(this + 1); }
};

}  // namespace flyball::scan::heap
