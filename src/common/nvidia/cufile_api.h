// cuFile, the library of GPUDirect Storage.
#pragma once

#include <sys/types.h>

#include <cstdint>

#include "common/base/result.h"
#include "common/nvidia/symbol.h"
#include "common/nvidia/toolkit.h"

namespace flyball::cufile {

struct Outcome {
  int code;
  int cuda_code;
};

constexpr int kSuccess = 0;
constexpr int kAlreadyOpen = 5026;
constexpr int kDescriptorIsFd = 1;
constexpr int kLogFileParameter = 1;
constexpr int kStatsForEachGpu = 3;

using Handle = void*;

struct Descriptor {
  int type = kDescriptorIsFd;
  union {
    int fd;
    void* windows_handle = nullptr;
  };
  const void* operations = nullptr;
};

struct GpuStats {
  char uuid[16];
  std::uint64_t before[5];
  std::uint64_t p2p_reads;
  std::uint64_t nvfs_reads;
  std::uint64_t posix_reads;
  std::uint64_t after[21];
};

struct Stats {
  std::uint64_t totals[128];
  std::uint32_t gpu_count;
  GpuStats gpus[16];
};

#define FLYBALL_CUFILE_FUNCTIONS(X)                                               \
  X(Outcome, open, cuFileDriverOpen, ())                                          \
  X(Outcome, close, cuFileDriverClose_v2, ())                                     \
  X(Outcome, register_file, cuFileHandleRegister, (Handle*, Descriptor*))         \
  X(void, deregister_file, cuFileHandleDeregister, (Handle))                      \
  X(Outcome, register_buffer, cuFileBufRegister, (const void*, std::size_t, int)) \
  X(Outcome, deregister_buffer, cuFileBufDeregister, (const void*))               \
  X(ssize_t, read, cuFileRead, (Handle, void*, std::size_t, off_t, off_t))

// These came with CUDA 13, and are null in an older library.
#define FLYBALL_CUFILE_NEWER_FUNCTIONS(X)                            \
  X(Outcome, set_text, cuFileSetParameterString, (int, const char*)) \
  X(Outcome, set_stats_level, cuFileSetStatsLevel, (int))            \
  X(Outcome, start_stats, cuFileStatsStart, ())                      \
  X(Outcome, stats, cuFileGetStatsL3, (Stats*))

struct Api {
#define FLYBALL_MEMBER(result, member, symbol, parameters) result(*member) parameters = nullptr;
  FLYBALL_CUFILE_FUNCTIONS(FLYBALL_MEMBER)
  FLYBALL_CUFILE_NEWER_FUNCTIONS(FLYBALL_MEMBER)
#undef FLYBALL_MEMBER
};

/// Loads libcufile.so.0 for the life of the process.
inline Result<Api> load() {
  void* library = open_toolkit_library("libcufile.so.0");
  Api api;
  bool whole = library != nullptr;
#define FLYBALL_BIND(result, member, symbol, parameters) \
  whole = whole && bind_symbol(library, #symbol, api.member);
  FLYBALL_CUFILE_FUNCTIONS(FLYBALL_BIND)
#undef FLYBALL_BIND
  if (!whole) return fail(Fault::kUnsupported, "libcufile.so.0 is not installed");
#define FLYBALL_BIND(result, member, symbol, parameters) bind_symbol(library, #symbol, api.member);
  FLYBALL_CUFILE_NEWER_FUNCTIONS(FLYBALL_BIND)
#undef FLYBALL_BIND
  return api;
}

}  // namespace flyball::cufile
