// The GPU engine for PostgreSQL's pages. One kernel runs every condition, so no query waits for a compiler.
#pragma once

#include "scan/gpu/module.h"
#include "scan/heap/batch.h"

namespace flyball::scan::heap {

class HeapEngine {
 public:
  static Result<std::unique_ptr<HeapEngine>> start(int ordinal);
  explicit HeapEngine(Device& chosen);

  /// For one thread at a time. It holds about 24 MB of the GPU's memory.
  Result<std::unique_ptr<BatchFilter>> make_filter() const;

  Device& device;

 private:
  Module module_;
  cuda::Kernel kernel_ = nullptr;
};

}  // namespace flyball::scan::heap
