// A stand-in cuFile. STANDIN_CUFILE says how it behaves:
//   dma      every read counts as DMA          compat   every read counts as an ordinary one
//   slips    only the first read is DMA        refuse   no file can be registered
//   fails    only the first read succeeds
#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <string_view>
#include <vector>

#include "common/nvidia/cufile_api.h"

using namespace flyball::cufile;

extern "C" int cuMemcpyHtoDAsync_v2(unsigned long long to, const void* from, std::size_t size, void* stream);
extern "C" bool standin_has_context();

namespace {

std::atomic<int> stats_level = 0;
std::atomic<std::uint64_t> reads = 0;

/// The real one crashes if it is left to close itself.
struct Driver {
  std::atomic<int> users = 0;
  ~Driver() {
    if (users != 0) std::fputs("stand-in cuFile: the driver is open at exit\n", stderr), std::abort();
  }
} driver;

bool behaves(std::string_view how) {
  const char* mode = std::getenv("STANDIN_CUFILE");
  return how == (mode != nullptr ? mode : "dma");
}

/// The real one asks for a context wherever it is given GPU memory.
Outcome in_context() {
  if (!standin_has_context()) std::fputs("stand-in cuFile: no context is current\n", stderr), std::abort();
  return {};
}

}  // namespace

extern "C" {

Outcome cuFileDriverOpen() { return ++driver.users, Outcome{}; }
Outcome cuFileDriverClose_v2() { return --driver.users, in_context(); }
Outcome cuFileBufRegister(const void*, std::size_t, int) { return in_context(); }
Outcome cuFileBufDeregister(const void*) { return in_context(); }
Outcome cuFileSetStatsLevel(int level) { return stats_level = level, Outcome{}; }
Outcome cuFileStatsStart() { return {}; }

Outcome cuFileHandleRegister(Handle* handle, Descriptor* descriptor) {
  if (driver.users == 0) return {5001};
  if (behaves("refuse")) return {5027};
  if (descriptor->type != kDescriptorIsFd || (fcntl(descriptor->fd, F_GETFL) & O_DIRECT) == 0) return {5020};
  return *handle = new int(descriptor->fd), Outcome{};
}

void cuFileHandleDeregister(Handle handle) { delete static_cast<int*>(handle); }

ssize_t cuFileRead(Handle handle, void* base, std::size_t size, off_t offset, off_t at) {
  struct alignas(4096) Block {
    char bytes[4096];
  };
  if (++reads > 1 && behaves("fails")) return -5030;
  if ((size | offset | at) % sizeof(Block) != 0) return -5022;
  std::vector<Block> blocks(size / sizeof(Block));
  const ssize_t got = pread(*static_cast<int*>(handle), blocks.data(), size, offset);
  if (got <= 0) return got;
  return cuMemcpyHtoDAsync_v2(reinterpret_cast<unsigned long long>(base) + at, blocks.data(), got, nullptr) ==
                 0
             ? got
             : -5014;
}

Outcome cuFileGetStatsL3(Stats* stats) {
  if (stats_level < kStatsForEachGpu) return {5022};
  *stats = {.gpu_count = 1};
  stats->gpus[0].nvfs_reads = behaves("compat")  ? 0
                              : behaves("slips") ? std::min<std::uint64_t>(reads, 1)
                                                 : reads.load();
  stats->gpus[0].posix_reads = reads - stats->gpus[0].nvfs_reads;
  return {};
}
}
