// A stand-in NVML. Its world is the folder that STANDIN_DIR names, so a lock outlives its process as a
// real one does, and a test can look at it and change it:
//   count              the number of GPUs (default 2)
//   driver             its version (default "stand-in")
//   writes             a line for every write
//   open.PID           exists while that process has NVML open
//   lock.N             GPU N's ceiling, while it has one
//   cap.N              the clock that its power limit allows
//   application.N      its application clock, which a lock overrides; default-clock holds the default
//   pids.N             its processes; "none" makes it idle
//   mps.N, graphics.N  its other processes, each with its megabytes
// The other files act by existing:
//   hold, hold.N       each write, or each lock of GPU N, waits after it is logged
//   video.N            a decoder is at work
//   pascal.N           the GPU is too old to lock
//   unlisted.N         it lists no process
//   denied, unloaded, no-gpm, no-power, no-clock, no-reasons, lost.N, stuck.N, mig.N, vgpu.N, cannot-lock.N
//   gpm-zero, gpm-blank, energy-zero, zero-power, lock-ignored, lock-clamped, which are faults of the driver
// Each GPU's job loses a fifth of what its clock does.
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <string>
#include <utility>
#include <vector>

#include "common/nvidia/nvml_api.h"

namespace {

using namespace flyball::nvml;

constexpr unsigned kTop = 1980;
constexpr unsigned kBottom = 600;

std::string path(const std::string& name) { return std::getenv("STANDIN_DIR") + ("/" + name); }
unsigned index_of(Device device) { return reinterpret_cast<std::uintptr_t>(device) - 1; }
std::string path(const std::string& name, Device device) {
  return path(name + "." + std::to_string(index_of(device)));
}
bool exists(const std::string& file) { return access(file.c_str(), F_OK) == 0; }

unsigned number_in(const std::string& file, unsigned otherwise) {
  unsigned value = 0;
  return std::ifstream(file) >> value ? value : otherwise;
}

unsigned clock_of(Device device) {
  unsigned lock = exists(path("lock-ignored")) ? 0 : number_in(path("lock", device), 0);
  if (exists(path("lock-clamped"))) lock = std::min(lock, kTop - 600);
  return std::min(lock != 0 ? lock : number_in(path("application", device), kTop),
                  number_in(path("cap", device), kTop));
}
bool idle(Device device) { return exists(path("pids", device)) && number_in(path("pids", device), 0) == 0; }
double speed(Device device) { return idle(device) ? 0 : 1 / (0.8 + 0.2 * kTop / clock_of(device)); }
unsigned milliwatts(Device device) {
  return std::lround(1e5 + 4e5 * speed(device) * std::pow(1.0 * clock_of(device) / kTop, 2));
}

std::string driver_version() {
  std::string version = "stand-in";
  std::ifstream(path("driver")) >> version;
  return version;
}

std::atomic<bool> started = false;
std::atomic<int> users = 0;

std::string open_mark() { return path("open." + std::to_string(getpid())); }

template <class Work>
Code with(Device device, Work work) {
  if (exists(path("unloaded"))) started = false;
  if (!started) return kUninitialized;
  if (exists(path("lost", device))) return kGpuIsLost;
  work();
  return kSuccess;
}

std::vector<WideProcess> with_megabytes(const std::string& kind, Device device) {
  std::vector<WideProcess> all;
  if (!exists(path(kind, device))) return all;
  std::ifstream file(path(kind, device));
  for (unsigned pid = 0, megabytes = 0; file >> pid >> megabytes;)
    all.push_back({{pid, megabytes * 1'000'000ULL}});
  return all;
}

Code hand_out(const std::vector<WideProcess>& all, Device device, unsigned* count, char* processes) {
  if (std::exchange(*count, all.size()) < all.size()) return kInsufficientSize;
  const bool wide = !all.empty() && driver_version() == "535.54.03";
  const std::size_t size = wide ? sizeof(WideProcess) : sizeof(Process);
  return with(device, [&] {
    for (std::size_t i = 0; i < all.size(); ++i) std::memcpy(processes + i * size, &all[i], size);
  });
}

Code write_lock(Device device, unsigned low, unsigned high) {
  std::ofstream(path("writes"), std::ios::app) << index_of(device) << ' ' << low << ' ' << high << '\n';
  while (exists(path("hold")) || (high != 0 && exists(path("hold", device)))) usleep(1000);
  if (exists(path("pascal", device)) || exists(path("cannot-lock", device))) return kNotSupported;
  if (exists(path("denied"))) return kNoPermission;
  if (exists(path("stuck", device))) return kGpuIsLost;
  return with(device, [&] {
    const std::string draft = path("draft", device) + "." + std::to_string(getpid());
    if (high != 0) std::ofstream(draft) << high;
    high != 0 ? std::rename(draft.c_str(), path("lock", device).c_str())
              : std::remove(path("lock", device).c_str());
  });
}

struct Snapshot {
  double speed;
  unsigned clock;
};

}  // namespace

extern "C" {

/// Tests that write look for this, and refuse to go on without it.
int flyball_standin() { return 1; }

Code nvmlInit_v2() {
  started = std::getenv("STANDIN_DIR") != nullptr && !exists(path("unloaded"));
  if (!started) return kDriverNotLoaded;
  if (users++ == 0) std::ofstream(open_mark()).flush();
  return kSuccess;
}
Code nvmlShutdown() {
  if (users == 0) return kUninitialized;
  if (--users == 0) std::remove(open_mark().c_str());
  return kSuccess;
}
const char* nvmlErrorString(Code /*code*/) { return "stand-in error"; }
Code nvmlSystemGetDriverVersion(char* text, unsigned size) {
  return std::snprintf(text, size, "%s", driver_version().c_str()), kSuccess;
}
Code nvmlDeviceGetCount_v2(unsigned* count) { return *count = number_in(path("count"), 2), kSuccess; }
Code nvmlDeviceGetHandleByIndex_v2(unsigned index, Device* device) {
  return with(*device = reinterpret_cast<Device>(std::uintptr_t{index} + 1), [] {});
}
Code nvmlDeviceGetHandleByUUID(const char* uuid, Device* device) {
  return nvmlDeviceGetHandleByIndex_v2(std::strtoul(std::strrchr(uuid, '-') + 1, nullptr, 16), device);
}
Code nvmlDeviceGetName(Device device, char* text, unsigned size) {
  return with(device, [&] { std::snprintf(text, size, "Stand-in GPU"); });
}
Code nvmlDeviceGetUUID(Device device, char* text, unsigned size) {
  return with(device, [&] {
    std::snprintf(text, size, "GPU-%s-0000-0000-0000-%012x", std::getenv("STANDIN_HOST"), index_of(device));
  });
}
Code nvmlDeviceGetMigMode(Device device, unsigned* now, unsigned* next) {
  return with(device, [&] { *now = *next = exists(path("mig", device)) ? 1 : 0; });
}
Code nvmlDeviceGetVirtualizationMode(Device device, int* mode) {
  return with(device, [&] { *mode = exists(path("vgpu", device)) ? kVirtualGuest : 0; });
}
Code nvmlDeviceGetPersistenceMode(Device device, int* mode) {
  return with(device, [&] { *mode = 1; });
}
Code nvmlDeviceGetSupportedMemoryClocks(Device device, unsigned* count, unsigned* clocks) {
  return with(device, [&] { *count = 1, *clocks = 2619; });
}
Code nvmlDeviceGetSupportedGraphicsClocks(Device device, unsigned /*memory*/, unsigned* count,
                                          unsigned* clocks) {
  return with(device, [&] {
    *count = 0;
    for (unsigned clock = kTop; clock >= kBottom; clock -= 15) clocks[(*count)++] = clock;
  });
}
Code nvmlDeviceGetClockInfo(Device device, int /*kind*/, unsigned* clock) {
  if (exists(path("no-clock"))) return kNotSupported;
  return with(device, [&] { *clock = clock_of(device); });
}
Code nvmlDeviceGetPowerUsage(Device device, unsigned* power) {
  if (exists(path("no-power"))) return kNotSupported;
  return with(device, [&] { *power = exists(path("zero-power")) ? 0 : milliwatts(device); });
}
Code nvmlDeviceGetTotalEnergyConsumption(Device device, unsigned long long* millijoules) {
  if (!exists(path("energy-zero"))) return kNotSupported;
  return with(device, [&] { *millijoules = number_in(path("energy-zero"), 0); });
}
Code nvmlDeviceGetCurrentClocksEventReasons(Device device, unsigned long long* reasons) {
  constexpr unsigned kPowerCap = 4;
  if (exists(path("no-reasons"))) return kNotSupported;
  return with(device,
              [&] { *reasons = clock_of(device) == number_in(path("cap", device), 0) ? kPowerCap : 0; });
}
Code nvmlDeviceGetArchitecture(Device device, unsigned* architecture) {
  return with(device, [&] { *architecture = exists(path("pascal", device)) ? kVolta - 1 : kVolta; });
}
Code nvmlDeviceGetDefaultApplicationsClock(Device device, int /*kind*/, unsigned* clock) {
  if (!exists(path("default-clock"))) return kNotSupported;
  return with(device, [&] { *clock = number_in(path("default-clock"), kTop); });
}
Code nvmlDeviceGetApplicationsClock(Device device, int /*kind*/, unsigned* clock) {
  return with(device, [&] {
    *clock = number_in(path("application", device), number_in(path("default-clock"), kTop));
  });
}
Code nvmlDeviceGetDecoderUtilization(Device device, unsigned* percent, unsigned* /*period*/) {
  return with(device, [&] { *percent = exists(path("video", device)) ? 40 : 0; });
}
Code nvmlDeviceGetUtilizationRates(Device device, Utilization* rates) {
  return with(device, [&] {
    *rates = {idle(device) ? 0U : 99U, static_cast<unsigned>(std::lround(70 * speed(device)))};
  });
}
Code nvmlDeviceGetComputeRunningProcesses_v3(Device device, unsigned* count, char* processes) {
  std::ifstream file(path("pids", device));
  std::vector<WideProcess> all;
  if (!file) all.push_back({{4100000 + index_of(device)}});
  for (unsigned pid = 0; file >> pid;) all.push_back({{pid}});
  if (exists(path("unlisted", device))) all.clear();
  return hand_out(all, device, count, processes);
}
Code nvmlDeviceGetMPSComputeRunningProcesses_v3(Device device, unsigned* count, char* processes) {
  return hand_out(with_megabytes("mps", device), device, count, processes);
}
Code nvmlDeviceGetGraphicsRunningProcesses_v3(Device device, unsigned* count, char* processes) {
  return hand_out(with_megabytes("graphics", device), device, count, processes);
}
Code nvmlGpmQueryDeviceSupport(Device device, GpmSupport* support) {
  return with(device, [&] { support->supported = exists(path("no-gpm")) ? 0 : 1; });
}
Code nvmlGpmSampleAlloc(Snapshot** sample) { return *sample = new Snapshot{}, kSuccess; }
Code nvmlGpmSampleFree(Snapshot* sample) { return delete sample, kSuccess; }
Code nvmlGpmSampleGet(Device device, Snapshot* sample) {
  return with(device, [&] { *sample = {speed(device), clock_of(device)}; });
}
Code nvmlGpmMetricsGet(GpmQuery* query) {
  const Snapshot& now = *reinterpret_cast<Snapshot*>(query->later);
  for (GpmMetric* metric = query->metrics; metric < query->metrics + query->count; ++metric) {
    metric->code = metric->id == kGpmBusy || metric->id == kGpmDram ? kSuccess : kNotSupported;
    metric->value = metric->id == kGpmDram ? 55 * now.speed : now.speed > 0 ? 99 : 0;
    if (exists(path("gpm-zero"))) metric->value = 0;
    if (exists(path("gpm-blank"))) metric->value = 140737488355328.0;  // DCGM's marker for no value
  }
  return kSuccess;
}
Code nvmlDeviceSetGpuLockedClocks(Device device, unsigned low, unsigned high) {
  return write_lock(device, low, high);
}
Code nvmlDeviceResetGpuLockedClocks(Device device) { return write_lock(device, 0, 0); }
}
