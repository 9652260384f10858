#include "file_condition.h"

#include "expressions.h"

namespace flyball::postgres {
namespace {

/// A method that returns false has met what cannot be passed on, and may have left text behind.
class Writer {
 public:
  Writer(const Files& files, Relation table, ExprContext* context)
      : files_(files), table_(table), context_(context) {
    initStringInfo(&text_);
  }

  const char* run(List* conditions) {
    foreach_ptr(Node, node, conditions) {
      const int before = text_.len;
      if (!(put(before > 0 ? " AND " : "") && write(node))) text_.data[text_.len = before] = '\0';
    }
    return text_.data;
  }

 private:
  bool put(const char* words) { return appendStringInfoString(&text_, words), true; }
  bool put_text(const char* content) { return append_quoted(&text_, content, '\''), true; }

  bool write(Node* node) {
    check_stack_depth();
    switch (nodeTag(node)) {
      case T_Var:
        return write_column(node);
      case T_BoolExpr:
        return write_logic(as<BoolExpr>(node));
      case T_OpExpr:
        return write_operator(as<OpExpr>(node));
      case T_ScalarArrayOpExpr:
        return write_membership(as<ScalarArrayOpExpr>(node));
      case T_NullTest:
        return write_column(as<Node>(as<NullTest>(node)->arg)) &&
               put(as<NullTest>(node)->nulltesttype == IS_NULL ? " IS NULL" : " IS NOT NULL");
      default:
        return false;
    }
  }

  /// Only a column whose declared type keeps the file's values as they are.
  bool write_column(Node* node) {
    if (IsA(node, RelabelType)) node = as<Node>(as<RelabelType>(node)->arg);
    if (!IsA(node, Var) || as<Var>(node)->varattno <= 0) return false;
    const Var* const variable = as<Var>(node);
    const FileColumn* const column = file_column_for(files_, table_, variable->varattno);
    Oid natural = InvalidOid;
    int32 modifier = -1;
    parseTypeString(column->type, &natural, &modifier, nullptr);
    const Family family = family_of(natural);
    const bool is_same =
        variable->vartype == natural ||
        ((family == Family::kInteger || family == Family::kText) && family_of(node) == family);
    if (!column->is_exact || !is_same || variable->vartypmod >= 0) return false;
    append_quoted(&text_, column->name, '"');
    return true;
  }

  bool write_logic(const BoolExpr* logic) {
    put(logic->boolop == NOT_EXPR ? "(NOT " : "(");
    foreach_ptr(Node, node, logic->args) {
      if (foreach_current_index(node) > 0) put(logic->boolop == AND_EXPR ? " AND " : " OR ");
      if (!write(node)) return false;
    }
    return put(")");
  }

  bool write_time(Timestamp time, const char* zone) {
    pg_tm parts{};
    fsec_t micros = 0;
    if (TIMESTAMP_NOT_FINITE(time) || timestamp2tm(time, nullptr, &parts, &micros, nullptr, nullptr) != 0)
      return false;
    return parts.tm_year >= 1 && parts.tm_year <= 9999 &&
           put(psprintf("'%04d-%02d-%02d %02d:%02d:%02d.%06d%s'", parts.tm_year, parts.tm_mon, parts.tm_mday,
                        parts.tm_hour, parts.tm_min, parts.tm_sec, micros, zone));
  }

  bool write_date(DateADT date) {
    if (DATE_NOT_FINITE(date)) return false;
    pg_tm parts{};
    j2date(date + POSTGRES_EPOCH_JDATE, &parts.tm_year, &parts.tm_mon, &parts.tm_mday);
    return parts.tm_year >= 1 && parts.tm_year <= 9999 &&
           put(psprintf("DATE '%04d-%02d-%02d'", parts.tm_year, parts.tm_mon, parts.tm_mday));
  }

  bool write_value(Oid type, Datum value) {
    constexpr std::size_t kLongestDecimal = 30;
    const Family family = family_of(type);
    if (family == Family::kDate) return write_date(DatumGetDateADT(value));
    if (family == Family::kTimestamp || family == Family::kTimestampTz)
      return write_time(DatumGetTimestamp(value), family == Family::kTimestamp ? "" : "+00:00");
    if (family == Family::kFloat) {
      const double real = get_typlen(type) == sizeof(float) ? DatumGetFloat4(value) : DatumGetFloat8(value);
      return scan::is_finite(real) && put(psprintf("%.16e", real));
    }
    Oid output = InvalidOid;
    bool is_variable = false;
    getTypeOutputInfo(type, &output, &is_variable);
    const char* const text = OidOutputFunctionCall(output, value);
    if (family == Family::kInteger || family == Family::kNumeric)
      return strspn(text, "-.0123456789") == strlen(text) && strlen(text) <= kLongestDecimal && put(text);
    return (family == Family::kUuid || family == Family::kTime ||
            (family == Family::kText && GetDatabaseEncoding() == PG_UTF8)) &&
           put_text(text);
  }

  bool write_operand(Node* node) {
    if (contain_var_clause(node)) return write_column(node);
    const Fixed fixed = fixed_value(node, context_);
    return fixed.outcome == Fixed::kValue && !fixed.is_null && write_value(exprType(node), fixed.value);
  }

  bool write_operator(const OpExpr* call) {
    if (list_length(call->args) != 2) return false;
    const char* const name = operator_name(call->opno);
    Node* const left = argument(call->args, 0);
    Node* const right = argument(call->args, 1);
    if (accepted_orders(call->opno, call->inputcollid) != 0)
      return contain_var_clause(left) != contain_var_clause(right) && write_operand(left) &&
             put(psprintf(" %s ", name)) && write_operand(right);
    if (!(is(name, "~~") || is(name, "!~~")) || family_of(left) != Family::kText) return false;
    const Fixed pattern = fixed_value(right, context_);
    return pattern.outcome == Fixed::kValue && !pattern.is_null &&
           is_plain_pattern(pattern.value, call->inputcollid) && write_column(left) &&
           put(name[0] == '!' ? " NOT LIKE " : " LIKE ") && write_value(TEXTOID, pattern.value) &&
           put(" ESCAPE '\\'");
  }

  bool write_membership(const ScalarArrayOpExpr* test) {
    using namespace scan::heap;
    const Fixed list = fixed_value(argument(test->args, 1), context_);
    if (accepted_orders(test->opno, test->inputcollid) != (test->useOr ? kEqual : kLess | kGreater) ||
        list.outcome != Fixed::kValue || list.is_null || !write_column(argument(test->args, 0))) {
      return false;
    }
    const Elements elements = elements_of(list.value);
    put(test->useOr ? " IN (" : " NOT IN (");
    for (int i = 0; i < elements.count; ++i) {
      put(i > 0 ? ", " : "");
      if (elements.nulls[i] || !write_value(elements.type, elements.values[i])) return false;
    }
    return elements.count > 0 && put(")");
  }

  const Files& files_;
  Relation table_;
  ExprContext* context_;
  StringInfoData text_;
};

}  // namespace

void append_quoted(StringInfo text, const char* content, char quote) {
  appendStringInfoChar(text, quote);
  for (; *content != '\0'; ++content) {
    if (*content == quote) appendStringInfoChar(text, quote);
    appendStringInfoChar(text, *content);
  }
  appendStringInfoChar(text, quote);
}

const char* file_condition(const Files& files, Relation table, List* conditions, ExprContext* context) {
  return Writer(files, table, context).run(conditions);
}

}  // namespace flyball::postgres
