#pragma once

#include "scan/worker/connection.h"
#include "scan/worker/engines.h"

namespace flyball::scan::worker {

/// Answers a kHeap request, until the session closes it.
Status serve_table_scan(Connection& connection, Engines& engines);

}  // namespace flyball::scan::worker
