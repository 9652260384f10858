#include "expressions.h"

#include <algorithm>

namespace flyball::postgres {
namespace {

using scan::heap::kEqual;
using scan::heap::kGreater;
using scan::heap::kLess;

bool is_built_in(Oid id) { return id < FirstGenbkiObjectId; }

bool is_deterministic(Oid collation) {
  return OidIsValid(collation) && get_collation_isdeterministic(collation);
}

bool orders_by_bytes(Oid collation) {
#if PG_VERSION_NUM >= 180000
  return pg_newlocale_from_collation(collation)->collate_is_c;
#else
  return lc_collate_is_c(collation);
#endif
}

/// PostgreSQL's own functions of these types hold no lock or buffer, so their errors can safely be caught.
bool is_plain_type(Oid type) {
  const Oid element = get_element_type(type);
  return type == INTERVALOID || family_of(OidIsValid(element) ? element : type) != Family::kOther;
}

/// A function that is only stable, and takes text, may look a name up in the catalogs.
bool is_plain_function(Oid function) {
  if (!is_built_in(function) || func_volatile(function) == PROVOLATILE_VOLATILE) return false;
  Oid* types = nullptr;
  int count = 0;
  get_func_signature(function, &types, &count);
  const char* const name = function_name(function);
  return func_volatile(function) == PROVOLATILE_IMMUTABLE ||
         std::find(types, types + count, TEXTOID) == types + count || is(name, "date_trunc") ||
         is(name, "to_date") || is(name, "to_timestamp");
}

struct Survey {
  ExprContext* context;
  bool waits = false;
};

bool forbids_early_evaluation(Node* node, void* argument) {
  if (node == nullptr) return false;
  auto* survey = as<Survey>(argument);
  if (IsA(node, Param)) {
    const Param* parameter = as<Param>(node);
    // A subquery's result is left to PostgreSQL to ask for first.
    survey->waits = survey->waits || survey->context == nullptr ||
                    (parameter->paramkind == PARAM_EXEC &&
                     survey->context->ecxt_param_exec_vals[parameter->paramid].execPlan != nullptr);
  } else if (IsA(node, FuncExpr) || IsA(node, OpExpr)) {
    const Oid function =
        IsA(node, FuncExpr) ? as<FuncExpr>(node)->funcid : get_opcode(as<OpExpr>(node)->opno);
    if (!is_plain_function(function)) return true;
  } else if (!IsA(node, Const) && !IsA(node, RelabelType) && !IsA(node, ArrayExpr) &&
             !IsA(node, CoerceViaIO) && !IsA(node, SQLValueFunction)) {
    return true;
  }
  return !is_plain_type(exprType(node)) || expression_tree_walker(node, forbids_early_evaluation, argument);
}

/// Returns whether it raised no error.
bool evaluate(Node* node, ExprContext* context, Fixed& fixed) {
  auto* const copy = as<Node>(copyObjectImpl(node));
  fix_opfuncids(copy);
  ExprState* const state = ExecInitExprWithParams(as<Expr>(copy), context->ecxt_param_list_info);
  MemoryContext const memory = CurrentMemoryContext;  // NOLINT(misc-misplaced-const)
  volatile bool is_done = false;
  PG_TRY();
  {
    fixed.value = ExecEvalExpr(state, context, &fixed.is_null);
    is_done = true;
  }
  PG_CATCH();
  {
    if (ERRCODE_TO_CATEGORY(geterrcode()) != ERRCODE_DATA_EXCEPTION) PG_RE_THROW();
    MemoryContextSwitchTo(memory);
    FlushErrorState();
  }
  PG_END_TRY();
  return is_done;
}

}  // namespace

Family family_of(Oid type) {
  switch (getBaseType(type)) {
    case BOOLOID:
      return Family::kBool;
    case INT2OID:
    case INT4OID:
    case INT8OID:
      return Family::kInteger;
    case FLOAT4OID:
    case FLOAT8OID:
      return Family::kFloat;
    case NUMERICOID:
      return Family::kNumeric;
    case DATEOID:
      return Family::kDate;
    case TIMEOID:
      return Family::kTime;
    case TIMESTAMPOID:
      return Family::kTimestamp;
    case TIMESTAMPTZOID:
      return Family::kTimestampTz;
    case TEXTOID:
    case VARCHAROID:
      return Family::kText;
    case BPCHAROID:
      return Family::kPadded;
    case UUIDOID:
      return Family::kUuid;
    default:
      return Family::kOther;
  }
}

const char* operator_name(Oid id) { return is_built_in(id) ? get_opname(id) : ""; }
const char* function_name(Oid id) { return is_built_in(id) ? get_func_name(id) : ""; }

int orders_named(const char* name) {
  static const char* const kNames[] = {"", "<", "=", "<=", ">", "<>", ">="};  // By their Orders.
  static_assert(kLess == 1 && kEqual == 2 && kGreater == 4);
  int orders = kEqual | kGreater;
  while (orders > 0 && !is(name, kNames[orders])) --orders;
  return orders;
}

int accepted_orders(Oid comparison, Oid collation) {
  const int orders = orders_named(operator_name(comparison));
  if (orders == 0) return 0;
  Oid left = InvalidOid;
  Oid right = InvalidOid;
  op_input_types(comparison, &left, &right);
  const Family family = family_of(left);
  if (family != family_of(right) || family == Family::kOther || family == Family::kBool) return 0;
  if (family != Family::kText && family != Family::kPadded) return orders;
  const bool tests_equality = orders == kEqual || orders == (kLess | kGreater);
  return is_deterministic(collation) && (tests_equality || orders_by_bytes(collation)) ? orders : 0;
}

bool is_plain_pattern(Datum pattern, Oid collation) {
  constexpr std::size_t kLongest = 256;  // Matching may take the product of the two lengths.
  const char* const letters = TextDatumGetCString(pattern);
  const std::size_t size = strlen(letters);
  return GetDatabaseEncoding() == PG_UTF8 && is_deterministic(collation) && size <= kLongest &&
         (size == 0 || letters[size - 1] != '\\');
}

Fixed fixed_value(Node* node, ExprContext* context) {
  Survey survey{context};
  if (forbids_early_evaluation(node, &survey)) return {};
  if (survey.waits) return {Fixed::kLater};
  if (IsA(node, Const)) return {Fixed::kValue, as<Const>(node)->constvalue, as<Const>(node)->constisnull};
  Fixed fixed{Fixed::kValue};
  return evaluate(node, context != nullptr ? context : CreateStandaloneExprContext(), fixed) ? fixed
                                                                                             : Fixed();
}

bool cannot_fail(Oid function, List* arguments, Oid collation, ExprContext* context) {
  if (!is_built_in(function) || !func_strict(function)) return false;
  if (OidIsValid(collation) ? !is_deterministic(collation)
                            : type_is_collatable(exprType(argument(arguments, 0))))
    return false;
  switch (function) {
    case F_LOWER_TEXT:
    case F_UPPER_TEXT:
    case F_BTRIM_TEXT:
    case F_LTRIM_TEXT:
    case F_RTRIM_TEXT:
    case F_STRPOS:
    case F_TEXTCAT:
    case F_LEFT:
    case F_RIGHT:
    case F_JSONB_OBJECT_FIELD:
    case F_JSONB_OBJECT_FIELD_TEXT:
    case F_JSONB_EXISTS:
      return true;
    case F_TEXTREGEXEQ:
    case F_TEXTREGEXNE:
    case F_TEXTICREGEXEQ:
    case F_TEXTICREGEXNE: {
      // Only a wrong pattern fails, and it does so on any text.
      Const* const empty = makeConst(TEXTOID, -1, collation, -1, CStringGetTextDatum(""), false, false);
      List* const tried = lappend(lappend(NIL, empty), argument(arguments, 1));
      const Fixed::Outcome outcome =
          fixed_value(
              as<Node>(makeFuncExpr(function, BOOLOID, tried, InvalidOid, collation, COERCE_EXPLICIT_CALL)),
              context)
              .outcome;
      return outcome == Fixed::kValue || (outcome == Fixed::kLater && context == nullptr);
    }
    default:
      return get_func_leakproof(function);
  }
}

Elements elements_of(Datum array) {
  ArrayType* const whole = DatumGetArrayTypeP(array);
  Elements elements{ARR_ELEMTYPE(whole)};
  int16 length = 0;
  bool is_by_value = false;
  char alignment = 0;
  get_typlenbyvalalign(elements.type, &length, &is_by_value, &alignment);
  deconstruct_array(whole, elements.type, length, is_by_value, alignment, &elements.values, &elements.nulls,
                    &elements.count);
  return elements;
}

}  // namespace flyball::postgres
