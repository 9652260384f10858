// The part of the CUDA driver that runs work: contexts, memory, streams and kernels.
#pragma once

#include <cstddef>

#include "common/base/result.h"
#include "common/nvidia/cuda_api.h"

namespace flyball::cuda {

constexpr Code kOutOfMemory = 2;
constexpr Code kNotStarted = 3;
constexpr Code kNoDevice = 100;
constexpr Code kNotReady = 600;

constexpr int kCapabilityMajor = 75;
constexpr int kCapabilityMinor = 76;
constexpr int kTallestGrid = 6;
constexpr unsigned kStreamNonBlocking = 1;
constexpr unsigned kEventBlockingSync = 1;
constexpr unsigned kEventNoTiming = 2;
constexpr int kCaptureRelaxed = 2;

using Address = unsigned long long;
using Context = struct OpaqueContext*;
using Stream = struct OpaqueStream*;
using Event = struct OpaqueEvent*;
using Module = struct OpaqueModule*;
using Kernel = struct OpaqueKernel*;

#define FLYBALL_CUDA_WORK_FUNCTIONS(X)                                          \
  FLYBALL_CUDA_FUNCTIONS(X)                                                     \
  X(init, cuInit, (unsigned))                                                   \
  X(error_text, cuGetErrorString, (Code, const char**))                         \
  X(retain_context, cuDevicePrimaryCtxRetain, (Context*, int))                  \
  X(push_context, cuCtxPushCurrent_v2, (Context))                               \
  X(pop_context, cuCtxPopCurrent_v2, (Context*))                                \
  X(wait_for_context, cuCtxSynchronize, ())                                     \
  X(swap_capture_mode, cuThreadExchangeStreamCaptureMode, (int*))               \
  X(allocate, cuMemAlloc_v2, (Address*, std::size_t))                           \
  X(free, cuMemFree_v2, (Address))                                              \
  X(pin, cuMemHostRegister_v2, (void*, std::size_t, unsigned))                  \
  X(unpin, cuMemHostUnregister, (void*))                                        \
  X(copy_in, cuMemcpyHtoDAsync_v2, (Address, const void*, std::size_t, Stream)) \
  X(copy_out, cuMemcpyDtoHAsync_v2, (void*, Address, std::size_t, Stream))      \
  X(fill, cuMemsetD8Async, (Address, unsigned char, std::size_t, Stream))       \
  X(create_stream, cuStreamCreate, (Stream*, unsigned))                         \
  X(destroy_stream, cuStreamDestroy_v2, (Stream))                               \
  X(wait_for_stream, cuStreamSynchronize, (Stream))                             \
  X(create_event, cuEventCreate, (Event*, unsigned))                            \
  X(destroy_event, cuEventDestroy_v2, (Event))                                  \
  X(record, cuEventRecord, (Event, Stream))                                     \
  X(query_event, cuEventQuery, (Event))                                         \
  X(wait_for_event, cuEventSynchronize, (Event))                                \
  X(load_module, cuModuleLoadData, (Module*, const void*))                      \
  X(unload_module, cuModuleUnload, (Module))                                    \
  X(find_kernel, cuModuleGetFunction, (Kernel*, Module, const char*))           \
  X(launch, cuLaunchKernel,                                                     \
    (Kernel, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Stream, void**, void**))

struct WorkApi {
#define FLYBALL_MEMBER(member, symbol, parameters) Code(*member) parameters = nullptr;
  FLYBALL_CUDA_WORK_FUNCTIONS(FLYBALL_MEMBER)
#undef FLYBALL_MEMBER
};

/// Loads libcuda.so.1 for the life of the process.
inline Result<WorkApi> load_driver() {
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    return fail(
        Fault::kLost,
        "no NVIDIA driver: cannot load libcuda.so.1. Install the driver or, in a container, expose it with "
        "the NVIDIA Container Toolkit.");
  }
  WorkApi api;
#define FLYBALL_BIND(member, symbol, parameters)                                                      \
  if (!bind_symbol(library, #symbol, api.member))                                                     \
    return fail(Fault::kUnsupported, "the NVIDIA driver lacks {}. Install one for CUDA 12 or later.", \
                #symbol);
  FLYBALL_CUDA_WORK_FUNCTIONS(FLYBALL_BIND)
#undef FLYBALL_BIND
  return api;
}

}  // namespace flyball::cuda
