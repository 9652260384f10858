#include "translation.h"

#include <algorithm>

#include "expressions.h"
#include "scan/heap/judge.h"

// Only its seeds are used, but it also defines a function, whose name must not be the server's.
#define pg_checksum_page flyball_unused_checksum  // NOLINT
#include "storage/checksum_impl.h"

namespace flyball::postgres {
namespace {

using namespace scan::heap;

static_assert(BLCKSZ == kPageBytes && MaxHeapTuplesPerPage == kMostItems && N_SUMS == kChecksumLanes);
static_assert(MaxHeapAttributeNumber == kMostAttributes && MAXIMUM_ALIGNOF == 8);
#ifdef WORDS_BIGENDIAN
#error "The engines read only little-endian pages."
#endif

constexpr int kMostConstantBytes = 4 << 20;

constexpr int truth_map(int of_true, int of_false, int of_null) {
  return of_true | of_false << 4 | of_null << 8;
}
constexpr int kNegation = truth_map(kFalse, kTrue, kNull);

Domain domain_of(Family family) {
  if (family == Family::kFloat || family == Family::kNumeric) return Domain::kRange;
  return family >= Family::kText ? Domain::kText : Domain::kWhole;
}

Stored stored_as(Family family) {
  switch (family) {
    case Family::kOther:
      return Stored::kOther;
    case Family::kBool:
      return Stored::kBool;
    case Family::kFloat:
      return Stored::kFloat;
    case Family::kNumeric:
      return Stored::kNumeric;
    case Family::kText:
    case Family::kPadded:
      return Stored::kText;
    case Family::kUuid:
      return Stored::kBytes;
    default:
      return Stored::kInteger;
  }
}

/// Its text points to PostgreSQL's memory.
Value value_of(Oid type, Datum datum, bool is_null) {
  const Stored stored = stored_as(family_of(type));
  if (is_null || stored == Stored::kOther) return in_state(is_null ? kNull : kPresent);
  const int length = get_typlen(type);
  if (length < 0) {
    const varlena* const whole = PG_DETOAST_DATUM(datum);
    return stored_value(stored, {as<scan::u8>(whole), VARSIZE(whole)});
  }
  return stored_value(
      stored, {as<scan::u8>(stored == Stored::kBytes ? DatumGetPointer(datum) : as<char>(&datum)), length});
}

bool is_number(Family family) { return family >= Family::kInteger && family <= Family::kNumeric; }

bool is_instant(Family family) {
  return family == Family::kDate || family == Family::kTimestamp || family == Family::kTimestampTz;
}

/// How far ahead of UTC the session's zone may ever be, in microseconds.
Range zone_offsets() {
  constexpr double kHour = USECS_PER_HOUR;
  if (long seconds = 0; pg_get_timezone_offset(session_timezone, &seconds))
    return {static_cast<double>(seconds * USECS_PER_SEC), static_cast<double>(seconds * USECS_PER_SEC)};
  // No place has been 16 hours from UTC, but a zone that is spelled out with numbers may be a week.
  const double most =
      strpbrk(pg_get_timezone_name(session_timezone), "0123456789") != nullptr ? 170 * kHour : 16 * kHour;
  return {-most, most};
}

/// A method that returns false has met what the engines lack. `emit` then takes back whatever it had added.
class Translator {
 public:
  Translator(Relation table, ExprContext* context)
      : table_(RelationGetDescr(table)), context_(context), condition_(allocate<Condition>()) {
    initStringInfo(&constants_);
  }

  Translation run(List* conditions) {
    List* tested = NIL;
    int useful_steps = 0;
    foreach_ptr(Node, node, conditions) {
      const int first = condition_->step_count;
      emit(node);
      add(Op::kRequire);
      if (!fits()) break;
      const Step* const steps = condition_->steps;
      // A row that may raise an error here has to get here, whatever the later conditions say.
      if (condition_->step_count == first + 2 && steps[first].op == Op::kConstant &&
          steps[first].constant.state == kAnything)
        break;
      if (!can_be_judged(steps + first)) continue;
      tested = lappend(tested, node);
      useful_steps = condition_->step_count;
    }
    condition_->step_count = useful_steps;
    return {finish(), tested, waits_};
  }

 private:
  /// Whether a row's values can decide it, by some way through it that has no step which the engines lack.
  static bool can_be_judged(const Step* first) {
    bool is_judged[kDeepestStack + 1] = {};
    int depth = 0;
    for (const Step* step = first; step->op != Op::kRequire; ++step) {
      depth += stack_change(step->op);
      bool& top = is_judged[depth - 1];
      if (step->op == Op::kColumn || step->op == Op::kConstant)
        top = step->op == Op::kColumn || (step->constant.state & kUnsure) != kUnsure;
      if (step->op >= Op::kAnd)
        top = step->op == Op::kAnd ? top || is_judged[depth] : top && is_judged[depth];
      if (step->op == Op::kOpaque || step->op == Op::kOpaquePair) top = false;
    }
    return is_judged[0];
  }

  bool fits() const {
    if (condition_->step_count > kMostSteps || constants_.len > kMostConstantBytes) return false;
    int depth = 0;
    return std::all_of(
        condition_->steps, condition_->steps + condition_->step_count,
        [&depth](const Step& step) { return (depth += stack_change(step.op)) <= kDeepestStack; });
  }

  Condition* finish() {
    for (int i = 0; i < table_->natts; ++i) {
      const FormData_pg_attribute* const attribute = TupleDescAttr(table_, i);
      condition_->attributes[i] = {attribute->attlen,
                                   static_cast<short>(att_align_nominal(1, attribute->attalign))};
    }
    condition_->has_checksums = DataChecksumsEnabled();
    std::ranges::copy(checksumBaseOffsets, condition_->checksum_seeds);
    condition_->constant_bytes = constants_.len;
    auto* const whole = as<Condition>(repalloc(condition_, sizeof(Condition) + constants_.len));
    memcpy(as<char>(whole + 1), constants_.data, constants_.len);
    return whole;
  }

  bool add(Step step) {
    if (condition_->step_count < kMostSteps) condition_->steps[condition_->step_count] = step;
    ++condition_->step_count;
    return true;
  }
  bool add(Op op, Domain domain = Domain::kWhole, int number = 0) {
    return add({op, domain, Stored::kOther, number});
  }
  bool add_constant(Domain domain, Value value) {
    return add({Op::kConstant, domain, Stored::kOther, 0, kept(domain, value)});
  }
  bool add_truth_map(int map) { return add(Op::kMapTruth, Domain::kWhole, map); }
  bool add_maths(Maths function) { return add(Op::kMaths, Domain::kRange, static_cast<int>(function)); }
  bool add_whole(Op op, scan::i64 operand) {
    return add_constant(Domain::kWhole, whole_value(operand)) && add(op);
  }
  bool add_real(Op op, double operand) {
    return add_constant(Domain::kRange, range_value({operand, operand})) && add(op, Domain::kRange);
  }

  /// Moves any text into the condition's constants.
  Value kept(Domain domain, Value value) {
    if (domain != Domain::kText || value.state != kKnown) return value;
    appendStringInfoSpaces(&constants_, -constants_.len & 7);
    const int offset = constants_.len;
    appendBinaryStringInfo(&constants_, value.text().bytes, static_cast<int>(value.text().size));
    return {offset, value.second, kKnown};
  }

  /// What PostgreSQL does to a result, so that it fits its type.
  bool add_rounding_to(Oid type) {
    if (type == INT2OID || type == INT4OID)
      return add(Op::kWithin, Domain::kWhole, type == INT2OID ? 16 : 32);
    if (type == FLOAT4OID || type == NUMERICOID) return add(type == FLOAT4OID ? Op::kToFloat : Op::kWiden);
    return true;
  }

  Fixed fixed(Node* node) {
    Fixed found = fixed_value(node, context_);
    waits_ = waits_ || found.outcome == Fixed::kLater;
    if (found.outcome == Fixed::kLater && context_ != nullptr) found.outcome = Fixed::kNone;
    return found;
  }

  bool emit(Node* node) {
    check_stack_depth();
    const int steps = condition_->step_count;
    if (emit_if_known(node)) return true;
    condition_->step_count = steps;
    return add_constant(Domain::kWhole, in_state(kAnything));
  }

  bool emit_all(List* arguments) {
    foreach_ptr(Node, node, arguments) emit(node);
    return true;
  }

  bool emit_if_known(Node* node) {
    if (IsA(node, Const))
      return emit_fixed(node, {Fixed::kValue, as<Const>(node)->constvalue, as<Const>(node)->constisnull});
    if (!contain_var_clause(node)) return emit_fixed(node, fixed(node));
    switch (nodeTag(node)) {
      case T_Var:
        return emit_column(as<Var>(node));
      case T_RelabelType:
        return emit(as<Node>(as<RelabelType>(node)->arg));
      case T_BoolExpr:
        return emit_logic(as<BoolExpr>(node));
      case T_BooleanTest:
        return emit_truth_test(as<BooleanTest>(node));
      case T_NullTest:
        return emit_null_test(as<NullTest>(node));
      case T_ScalarArrayOpExpr:
        return emit_membership(as<ScalarArrayOpExpr>(node));
      case T_OpExpr:
        return emit_operator(as<OpExpr>(node));
      case T_CoalesceExpr:
        return emit_unsure(as<CoalesceExpr>(node)->args);
      case T_DistinctExpr:
        return accepted_orders(as<OpExpr>(node)->opno, as<OpExpr>(node)->inputcollid) != 0 &&
               emit_unsure(as<OpExpr>(node)->args);
      case T_CoerceViaIO: {
        auto* const printed = as<Node>(as<CoerceViaIO>(node)->arg);
        return exprType(node) == TEXTOID && family_of(printed) != Family::kOther && emit(printed) &&
               add(Op::kOpaque);
      }
      case T_FuncExpr:
        return emit_function(as<FuncExpr>(node));
      default:
        return false;
    }
  }

  bool emit_fixed(Node* node, const Fixed& found) {
    if (found.outcome == Fixed::kNone) return false;
    return add_constant(domain_of(family_of(node)),
                        found.outcome == Fixed::kLater
                            ? in_state(kPresent)
                            : value_of(exprType(node), found.value, found.is_null));
  }

  bool emit_column(const Var* column) {
    if (column->varattno <= 0) return false;
    const Family family = family_of(column->vartype);
    bool is_null = false;
    const Datum missing = getmissingattr(table_, column->varattno, &is_null);
    return add({Op::kColumn, domain_of(family), stored_as(family), column->varattno - 1,
                kept(domain_of(family), value_of(column->vartype, missing, is_null))});
  }

  /// a OR b is NOT (NOT a AND NOT b), in its errors too.
  bool emit_logic(const BoolExpr* logic) {
    foreach_ptr(Node, node, logic->args) {
      emit(node);
      if (logic->boolop == OR_EXPR) add_truth_map(kNegation);
      if (foreach_current_index(node) > 0) add(Op::kAnd);
    }
    return logic->boolop == AND_EXPR || add_truth_map(kNegation);
  }

  bool emit_truth_test(const BooleanTest* test) {
    const BoolTestType type = test->booltesttype;
    const bool is_negated = type == IS_NOT_TRUE || type == IS_NOT_FALSE || type == IS_NOT_UNKNOWN;
    const auto answer = [=](BoolTestType a, BoolTestType b) {
      return (type == a || type == b) != is_negated ? kTrue : kFalse;
    };
    return emit(as<Node>(test->arg)) &&
           add_truth_map(truth_map(answer(IS_TRUE, IS_NOT_TRUE), answer(IS_FALSE, IS_NOT_FALSE),
                                   answer(IS_UNKNOWN, IS_NOT_UNKNOWN)));
  }

  bool emit_null_test(const NullTest* test) {
    return !test->argisrow && emit(as<Node>(test->arg)) && add(Op::kIsNull) &&
           (test->nulltesttype == IS_NULL || add_truth_map(kNegation));
  }

  /// char(n) is compared without its padding.
  bool emit_compared(Node* node, Family family) {
    return emit(node) && (family != Family::kPadded || add(Op::kTrimSpaces));
  }

  static Family compared_family(Oid comparison) {
    Oid left = InvalidOid;
    Oid right = InvalidOid;
    op_input_types(comparison, &left, &right);
    return family_of(left);
  }

  /// IN is = ANY, and NOT IN is <> ALL.
  bool emit_membership(const ScalarArrayOpExpr* test) {
    if (accepted_orders(test->opno, test->inputcollid) != (test->useOr ? kEqual : kLess | kGreater))
      return false;
    const Fixed list = fixed(argument(test->args, 1));
    if (list.outcome == Fixed::kNone || list.is_null) return false;
    const Family family = compared_family(test->opno);
    const Domain domain = domain_of(family);
    const Elements elements = list.outcome == Fixed::kValue ? elements_of(list.value) : Elements();
    // An empty list is false even for a null.
    if ((elements.count == 0 && list.outcome == Fixed::kValue) || elements.count > kMostConstantBytes / 32)
      return false;
    auto* const members = allocate<Value>(elements.count);
    int count = 0;
    for (int i = 0; i < elements.count; ++i) {
      if (elements.nulls[i]) continue;
      Value& member = members[count++] = value_of(elements.type, elements.values[i], false);
      if (member.state != kKnown) return false;
      if (family == Family::kPadded) member = text_value(without_padding(member.text()));
    }
    std::sort(members, members + count, [domain](const Value& a, const Value& b) {
      return domain == Domain::kRange ? a.range().low < b.range().low
                                      : possible_orders(domain, a, b) == kLess;
    });
    for (int i = 0; i < count; ++i) members[i] = kept(domain, members[i]);
    const Value sorted =
        kept(Domain::kText, text_value({as<scan::u8>(members), count * scan::i64{sizeof(Value)}}));
    return emit_compared(argument(test->args, 0), family) &&
           add({Op::kMember, domain, Stored::kOther, count < elements.count ? 1 : 0, sorted}) &&
           (test->useOr || add_truth_map(kNegation));
  }

  /// In microseconds. Beside a time with a zone, one without is moved by whatever the session's zone may add.
  bool emit_instant(Node* node, bool meets_zone) {
    emit(node);
    if (family_of(node) == Family::kDate) add_whole(Op::kMultiply, USECS_PER_DAY);
    add(Op::kWholeToRange);
    if (meets_zone && family_of(node) != Family::kTimestampTz) {
      add_constant(Domain::kRange, range_value(zone_offsets()));
      add(Op::kSubtract, Domain::kRange);
    }
    return add(Op::kWiden);
  }

  /// Comparisons between dates and the two kinds of timestamp, and counting in days. It adds nothing if it is
  /// false.
  bool emit_calendar(const char* name, Node* left, Node* right) {
    const Family first = family_of(left);
    const Family second = family_of(right);
    if (orders_named(name) != 0 && is_instant(first) && is_instant(second)) {
      const bool meets_zone = first == Family::kTimestampTz || second == Family::kTimestampTz;
      return emit_instant(left, meets_zone) && emit_instant(right, meets_zone) &&
             add(Op::kCompare, Domain::kRange, orders_named(name));
    }
    if (first != Family::kDate || (second != Family::kDate && second != Family::kInteger) ||
        !(is(name, "+") || is(name, "-")))
      return false;
    constexpr int kBitsOfSafeDay = 22;  // Every such date is valid and finite.
    const auto add_check = [this] { return add(Op::kWithin, Domain::kWhole, kBitsOfSafeDay); };
    return emit(left) && add_check() && emit(right) && add_check() &&
           add(is(name, "+") ? Op::kAdd : Op::kSubtract) && add_check();
  }

  bool emit_operator(const OpExpr* call) {
    if (const int orders = accepted_orders(call->opno, call->inputcollid); orders != 0) {
      const Family family = compared_family(call->opno);
      return emit_compared(argument(call->args, 0), family) &&
             emit_compared(argument(call->args, 1), family) && add(Op::kCompare, domain_of(family), orders);
    }
    const char* const name = operator_name(call->opno);
    if (list_length(call->args) == 2 && emit_calendar(name, argument(call->args, 0), argument(call->args, 1)))
      return true;
    const char* const positive = name[0] == '!' ? name + 1 : name;
    if ((is(positive, "~~") || is(positive, "~~*")) &&
        domain_of(family_of(argument(call->args, 0))) == Domain::kText) {
      const Fixed pattern = fixed(argument(call->args, 1));
      if (pattern.outcome == Fixed::kNone || pattern.is_null) return false;
      if (pattern.outcome == Fixed::kValue && !is_plain_pattern(pattern.value, call->inputcollid))
        return false;
      return emit_all(call->args) && add(is(positive, "~~") ? Op::kLike : Op::kOpaquePair) &&
             (positive == name || add_truth_map(kNegation));
    }
    return emit_call(name, get_opcode(call->opno), call->args, call->opresulttype, call->inputcollid);
  }

  bool emit_function(const FuncExpr* call) {
    return !call->funcretset && emit_call(function_name(call->funcid), call->funcid, call->args,
                                          call->funcresulttype, call->inputcollid);
  }

  bool emit_call(const char* name, Oid function, List* arguments, Oid type, Oid collation) {
    const int count = list_length(arguments);
    if (count < 1 || count > 2) return false;
    emit_all(arguments);
    const int operands_end = condition_->step_count;
    const Oid first = getBaseType(exprType(argument(arguments, 0)));
    if (count == 1 ? add_function(name, first, type)
                   : add_pair(name, first, exprType(argument(arguments, 1)), type))
      return true;
    condition_->step_count = operands_end;
    return cannot_fail(function, arguments, collation, context_) &&
           add(count == 1 ? Op::kOpaque : Op::kOpaquePair);
  }

  /// For what may be anything, even if an argument is null, but fails only if an argument does.
  bool emit_unsure(List* arguments) {
    add_constant(Domain::kWhole, in_state(kUnsure));
    foreach_ptr(Node, node, arguments) emit(node), add(Op::kIsNull), add(Op::kOpaquePair);
    return true;
  }

  bool add_pair(const char* name, Oid first, Oid second, Oid type) {
    const Family family = family_of(type);
    if (!is_number(family) || family_of(first) != family || family_of(second) != family) return false;
    const Domain domain = domain_of(family);
    static constexpr struct {
      const char* name;
      Op op;
      Family only = Family::kOther;
    } kPairs[] = {{"+", Op::kAdd},
                  {"-", Op::kSubtract},
                  {"*", Op::kMultiply},
                  {"/", Op::kDivide},
                  {"%", Op::kModulo, Family::kInteger},
                  {"mod", Op::kModulo, Family::kInteger},
                  {"^", Op::kPower, Family::kFloat},
                  {"pow", Op::kPower, Family::kFloat},
                  {"power", Op::kPower, Family::kFloat},
                  {"atan2", Op::kAtan2, Family::kFloat}};
    for (const auto& pair : kPairs) {
      if (is(name, pair.name) && (pair.only == Family::kOther || pair.only == family))
        return add(pair.op, domain) && add_rounding_to(type);
    }
    return false;
  }

  bool add_function(const char* name, Oid from, Oid to) {
    const Family family = family_of(from);
    if (family == Family::kText && (is(name, "length") || is(name, "char_length")))
      return GetDatabaseEncoding() == PG_UTF8 && add(Op::kLength);
    if (family == Family::kPadded && is(name, "text")) return add(Op::kTrimSpaces);
    if (!is_number(family) || !is_number(family_of(to))) return false;
    if (is(name, "int2") || is(name, "int4") || is(name, "int8") || is(name, "float4") ||
        is(name, "float8") || is(name, "numeric"))
      return add_cast(from, to);
    const Domain domain = domain_of(family);
    if (is(name, "-"))
      return (domain == Domain::kWhole ? add_whole(Op::kMultiply, -1) : add_real(Op::kMultiply, -1)) &&
             add_rounding_to(to);
    if (is(name, "abs") || is(name, "@"))
      return add(Op::kMaths, domain, static_cast<int>(Maths::kAbs)) && add_rounding_to(to);
    if (domain == Domain::kWhole) return false;
    if (is(name, "round"))
      return add_maths(family == Family::kNumeric ? Maths::kRoundAway : Maths::kRoundToEven);
    if (is(name, "radians") || is(name, "degrees"))
      return add_real(is(name, "radians") ? Op::kMultiply : Op::kDivide, RADIANS_PER_DEGREE);
    static constexpr struct {
      const char* name;
      Maths function;
    } kFunctions[] = {{"floor", Maths::kFloor}, {"ceil", Maths::kCeil},   {"ceiling", Maths::kCeil},
                      {"trunc", Maths::kTrunc}, {"sqrt", Maths::kSqrt},   {"|/", Maths::kSqrt},
                      {"cbrt", Maths::kCbrt},   {"exp", Maths::kExp},     {"ln", Maths::kLn},
                      {"log", Maths::kLog10},   {"log10", Maths::kLog10}, {"sin", Maths::kSin},
                      {"cos", Maths::kCos},     {"tan", Maths::kTan},     {"asin", Maths::kAsin},
                      {"acos", Maths::kAcos},   {"atan", Maths::kAtan},   {"tanh", Maths::kTanh}};
    for (const auto& known : kFunctions) {
      if (is(name, known.name) && (family == Family::kFloat || known.function <= Maths::kTrunc))
        return add_maths(known.function);
    }
    return false;
  }

  bool add_cast(Oid from, Oid to) {
    const Family source = family_of(from);
    if (family_of(to) == Family::kInteger) {
      if (source != Family::kInteger) {
        add_maths(source == Family::kNumeric ? Maths::kRoundAway : Maths::kRoundToEven);
        add(Op::kRangeToWhole);
      }
      return add_rounding_to(to);
    }
    // The first would be rounded twice here, and the second keeps only six digits.
    if ((from == INT8OID && to == FLOAT4OID) || (from == FLOAT4OID && to == NUMERICOID)) return false;
    if (source == Family::kInteger) add(Op::kWholeToRange);
    // A numeric may be too small for a float, which is an error. A product has the same check.
    if (source == Family::kNumeric) add_real(Op::kMultiply, 1);
    return add_rounding_to(to);
  }

  TupleDesc table_;
  ExprContext* context_;
  Condition* condition_;
  StringInfoData constants_;
  bool waits_ = false;
};

}  // namespace

Translation translate(Relation table, List* conditions, ExprContext* context) {
  return Translator(table, context).run(conditions);
}

}  // namespace flyball::postgres
