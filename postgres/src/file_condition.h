// From a foreign scan's conditions to the scan's SQL.
#pragma once

#include "files.h"

namespace flyball::postgres {

/// It has just those conditions that mean the very same in both, and is empty if there are none.
const char* file_condition(const Files& files, Relation table, List* conditions, ExprContext* context);

/// Between two of `quote`, with any inside doubled.
void append_quoted(StringInfo text, const char* content, char quote);

}  // namespace flyball::postgres
