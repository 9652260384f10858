#pragma once

#include "common/base/result.h"

namespace flyball::scan::worker {

/// Only so many of a server's workers may use a GPU, since each takes hundreds of megabytes of it. A permit
/// is a locked file in the server's folder, which the worker keeps until it ends. Any thread may call this.
Status take_gpu_permit(int permits);

}  // namespace flyball::scan::worker
