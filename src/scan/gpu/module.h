// Kernels that are compiled at run time and loaded on a device.
#pragma once

#include <future>

#include "scan/gpu/device.h"

namespace flyball::scan {

class Module {
 public:
  /// Unless the source is in the cache, it starts to compile on another thread. That needs no context.
  Module(Device& device, std::string source);
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  ~Module();

  /// The first call waits for the compiler. It needs the device's Scope.
  Result<cuda::Kernel> kernel(const char* name);
  bool is_from_cache() const { return is_from_cache_; }

 private:
  Device& device_;
  const std::string source_;
  const std::optional<std::string> cached_;
  std::future<Result<std::string>> compiled_;
  cuda::Module module_ = nullptr;
  bool is_from_cache_ = false;
};

}  // namespace flyball::scan
