#include "scan/gpu/module.h"

namespace flyball::scan {

Module::Module(Device& device, std::string source)
    : device_(device), source_(std::move(source)), cached_(cached_kernels(source_, device.target)) {
  compiled_ = std::async(cached_ ? std::launch::deferred : std::launch::async, [this] {
    Result<std::string> binary = compile_kernels(source_, device_.target);
    if (binary) cache_kernels(source_, device_.target, *binary);
    return binary;
  });
}

Module::~Module() {
  if (module_ == nullptr) return;
  const Device::Scope scope(device_);
  device_.api.unload_module(module_);
}

Result<cuda::Kernel> Module::kernel(const char* name) {
  const cuda::WorkApi& api = device_.api;
  if (module_ == nullptr)
    is_from_cache_ = cached_ && api.load_module(&module_, cached_->data()) == cuda::kSuccess;
  if (module_ == nullptr) {
    FLY_ASSIGN(const std::string binary, compiled_.get());
    FLY_TRY(device_.check(api.load_module(&module_, binary.data()), "load the kernels"));
  }
  cuda::Kernel found = nullptr;
  FLY_TRY(device_.check(api.find_kernel(&found, module_, name), "find a kernel"));
  return found;
}

}  // namespace flyball::scan
