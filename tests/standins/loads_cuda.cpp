// A stand-in CUDA driver for verify's loads. Its kernels do nothing, and waiting for them takes a moment. A
// context puts its process on GPU 0 of the stand-in NVML.
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <ctime>
#include <fstream>
#include <string>

#include "common/nvidia/cuda_work_api.h"

using namespace flyball::cuda;

// The other calls only have to exist.
#define SUCCEEDS(symbol) \
  Code symbol() { return kSuccess; }

extern "C" {

Code cuDeviceGetCount(int* count) { return *count = 1, kSuccess; }
Code cuDeviceGet(int* device, int ordinal) { return *device = ordinal, kSuccess; }
Code cuDeviceGetAttribute(int* value, int /*which*/, int /*device*/) { return *value = 1, kSuccess; }
Code cuDeviceGetUuid_v2(Uuid* uuid, int /*device*/) {
  const unsigned long host = std::strtoul(std::getenv("STANDIN_HOST"), nullptr, 16);
  *uuid = {};
  for (int i = 0; i < 4; ++i) uuid->bytes[i] = host >> (24 - 8 * i);
  return kSuccess;
}
Code cuDevicePrimaryCtxRetain(Context* /*context*/, int /*device*/) {
  std::ofstream(std::getenv("STANDIN_DIR") + std::string("/pids.0")) << getpid();
  return kSuccess;
}
Code cuModuleLoadData(Module* module, const char* text) {
  static std::string kept;
  *module = reinterpret_cast<Module>((kept = text).data());
  return kSuccess;
}
Code cuModuleGetFunction(Kernel* /*kernel*/, const char* module, const char* name) {
  constexpr Code kNotFound = 500;
  return std::strstr(module, (".entry " + std::string(name) + "(").c_str()) != nullptr ? kSuccess : kNotFound;
}
Code cuCtxSynchronize() {
  const timespec moment{0, 20'000'000};
  return nanosleep(&moment, nullptr), kSuccess;
}

SUCCEEDS(cuInit)
SUCCEEDS(cuGetErrorString)
SUCCEEDS(cuDriverGetVersion)
SUCCEEDS(cuDeviceGetName)
SUCCEEDS(cuCtxPushCurrent_v2)
SUCCEEDS(cuCtxPopCurrent_v2)
SUCCEEDS(cuThreadExchangeStreamCaptureMode)
SUCCEEDS(cuMemAlloc_v2)
SUCCEEDS(cuMemFree_v2)
SUCCEEDS(cuMemHostRegister_v2)
SUCCEEDS(cuMemHostUnregister)
SUCCEEDS(cuMemcpyHtoDAsync_v2)
SUCCEEDS(cuMemcpyDtoHAsync_v2)
SUCCEEDS(cuMemsetD8Async)
SUCCEEDS(cuStreamCreate)
SUCCEEDS(cuStreamDestroy_v2)
SUCCEEDS(cuStreamSynchronize)
SUCCEEDS(cuEventCreate)
SUCCEEDS(cuEventDestroy_v2)
SUCCEEDS(cuEventRecord)
SUCCEEDS(cuEventQuery)
SUCCEEDS(cuEventSynchronize)
SUCCEEDS(cuModuleUnload)
SUCCEEDS(cuLaunchKernel)
}
