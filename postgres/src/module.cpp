#include "planner.h"
#include "server.h"
#include "settings.h"

extern "C" {

PG_MODULE_MAGIC;

void _PG_init() {  // NOLINT(clang-diagnostic-reserved-*)
  flyball::postgres::define_settings();
  flyball::postgres::install_planner_hooks();
}
}
