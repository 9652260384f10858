// A GPU, and Arrow buffers in its memory.
#pragma once

#include <mutex>

#include "nvidia/cuda_work_api.h"
#include "scan/arrow_result.h"
#include "scan/gpu/compiler.h"

namespace flyball::scan {

/// It lasts as long as the process, and so does its hold on the primary context, which PyTorch, JAX and CuPy
/// share. Only the first scan pays for the start.
class Device {
 public:
  static Result<Device*> find(int ordinal);

  /// Makes the context current on this thread while it lives. The first one makes the context.
  class Scope {
   public:
    explicit Scope(Device& device);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

    Status status;

   private:
    Device& device_;
  };

  /// `action` completes "cannot ...".
  Status check(cuda::Code code, const char* action) const;

  // These need a Scope.
  Result<BufferPtr> allocate(std::int64_t size);
  /// Copies whatever of it is not on the GPU yet.
  Result<ArrayPtr> upload(const ArrayPtr& array);
  /// Arrow counts nulls by reading the bitmap, which it cannot do here.
  Status count_nulls(arrow::ArrayData& array);

  cuda::WorkApi api;
  int ordinal = 0;
  std::string name;
  Target target;
  int tallest_grid = 0;  ///< In blocks.

 private:
  int handle_ = 0;
  std::mutex starting_;
  cuda::Context context_ = nullptr;
};

}  // namespace flyball::scan
