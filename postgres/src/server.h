// PostgreSQL's headers. Include this last, since it redefines some of C's functions.
//
// PostgreSQL reports an error by longjmp. So nothing in this folder has a destructor, throws, or starts a
// thread, and all memory is PostgreSQL's. The extension does not even link C++'s library.
#pragma once

#include <cstddef>

extern "C" {
// clang-format off
#include "postgres.h"
// clang-format on

#include "access/heapam.h"
#include "access/parallel.h"
#include "access/reloptions.h"
#include "access/table.h"
#include "access/visibilitymap.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/catalog.h"
#include "catalog/pg_attribute.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_foreign_table.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "commands/explain.h"
#include "common/file_utils.h"
#include "common/pg_prng.h"
#include "executor/executor.h"
#include "fmgr.h"
#include "foreign/fdwapi.h"
#include "foreign/foreign.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "nodes/extensible.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/planmain.h"
#include "optimizer/planner.h"
#include "optimizer/prep.h"
#include "optimizer/restrictinfo.h"
#include "parser/parse_type.h"
#include "parser/scansup.h"
#include "pgstat.h"
#include "storage/buf_internals.h"
#include "storage/bufmgr.h"
#include "storage/fd.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "storage/predicate.h"
#include "storage/proc.h"
#include "storage/spin.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/datetime.h"
#include "utils/float.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/pg_locale.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"
#include "utils/snapmgr.h"
#include "utils/spccache.h"
#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#include "commands/explain_state.h"
#endif
}

// GCC raises this falsely inside PG_TRY.
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wclobbered"
#endif

#if PG_VERSION_NUM < 170000 || PG_VERSION_NUM >= 190000
#error "The flyball extension needs PostgreSQL 17 or 18."
#endif

namespace flyball::postgres {

/// Zeroed, in the current memory context.
template <class T>
T* allocate(std::size_t count = 1) {
  return static_cast<T*>(palloc0(count * sizeof(T)));
}

/// PostgreSQL's nodes begin with the fields of their more general kinds.
template <class T>
T* as(const void* node) {
  return static_cast<T*>(const_cast<void*>(node));
}

}  // namespace flyball::postgres
