// The executor's node. It gives PostgreSQL the survivors, on which PostgreSQL tests the whole condition.
#pragma once

#include "server.h"

namespace flyball::postgres {

extern const CustomScanMethods kGpuScanMethods;

}  // namespace flyball::postgres
