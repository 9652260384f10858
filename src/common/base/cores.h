#pragma once

#include <sched.h>

#include <optional>

namespace flyball {

/// How many cores the calling thread may run on, if Linux says.
inline std::optional<int> usable_cores() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return std::nullopt;
  return CPU_COUNT(&allowed);
}

}  // namespace flyball
