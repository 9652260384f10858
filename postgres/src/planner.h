// Where GpuScan is offered, and at what cost.
#pragma once

namespace flyball::postgres {

void install_planner_hooks();

}  // namespace flyball::postgres
