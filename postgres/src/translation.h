// From a scan's conditions to the steps that the engines run.
#pragma once

#include "scan/heap/condition.h"
#include "server.h"

namespace flyball::postgres {

struct Translation {
  scan::heap::Condition* condition;
  List* tested;  ///< The conditions by which an engine can drop a row.
  bool waits;    ///< For a parameter. Meanwhile it counts as any value, or as an error if it is being run.

  std::size_t bytes() const { return sizeof *condition + condition->constant_bytes; }
};

/// `conditions` are in the order in which PostgreSQL tests them. `context` is null in the planner.
Translation translate(Relation table, List* conditions, ExprContext* context);

}  // namespace flyball::postgres
