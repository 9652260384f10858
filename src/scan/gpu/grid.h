// How every kernel of the scan is launched. Compiled for both sides.
#pragma once

#include "scan/expr/scalar.h"

namespace flyball::scan {

constexpr int kBlockThreads = 256;
constexpr int kWarp = 32;

}  // namespace flyball::scan
