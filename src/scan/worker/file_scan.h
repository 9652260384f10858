// Arrow and Parquet files, for PostgreSQL's foreign tables.
#pragma once

#include "scan/worker/connection.h"

namespace flyball::scan::worker {

Status serve_columns(Connection& connection);
Status serve_rows(Connection& connection);

}  // namespace flyball::scan::worker
