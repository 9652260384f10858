// What both kinds of scan need to know of PostgreSQL's types, operators and constants.
#pragma once

#include "scan/heap/condition.h"
#include "server.h"

namespace flyball::postgres {

/// Values of one family compare with each other in the plain way.
enum class Family {
  kOther,
  kBool,
  kInteger,
  kFloat,
  kNumeric,
  kDate,
  kTime,
  kTimestamp,
  kTimestampTz,
  kText,
  kPadded,
  kUuid
};

Family family_of(Oid type);
inline Family family_of(const Node* node) { return family_of(exprType(node)); }

inline Node* argument(List* arguments, int number) { return as<Node>(list_nth(arguments, number)); }

/// Empty for an operator or a function that is not PostgreSQL's own.
const char* operator_name(Oid id);
const char* function_name(Oid id);
inline bool is(const char* name, const char* wanted) { return strcmp(name, wanted) == 0; }

/// The heap::Orders that make a comparison true. 0 unless it compares within one family, and text byte by
/// byte.
int accepted_orders(Oid comparison, Oid collation);
/// The same by its name alone.
int orders_named(const char* name);

/// Whether LIKE can raise no error with this, and matches as the scan's does.
bool is_plain_pattern(Datum pattern, Oid collation);

/// The value of an expression that stays the same throughout a scan.
struct Fixed {
  enum Outcome {
    kValue,
    kNone,   ///< It may change, or evaluating it early could be noticed.
    kLater,  ///< It has a parameter whose value is not known yet.
  };

  Outcome outcome = kNone;
  Datum value = 0;
  bool is_null = false;
};

/// `context` is null in the planner. An expression that raises an error has no value, since PostgreSQL itself
/// might never come to evaluate it.
Fixed fixed_value(Node* node, ExprContext* context);

/// Whether a call of one or two arguments gives null for a null, and raises no error for any other values.
bool cannot_fail(Oid function, List* arguments, Oid collation, ExprContext* context);

struct Elements {
  Oid type;
  Datum* values;
  bool* nulls;
  int count;
};

Elements elements_of(Datum array);

}  // namespace flyball::postgres
