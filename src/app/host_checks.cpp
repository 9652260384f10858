#include "app/host_checks.h"

#include <unistd.h>

#include "common/base/files.h"
#include "common/base/process.h"
#include "common/gpu/nvml_gpu.h"
#include "governor/safety/journal.h"
#include "governor/safety/pause_flag.h"

namespace flyball::app {
namespace {

using Level = Check::Level;

class Checks {
 public:
  std::vector<Check> list;
  std::optional<unsigned> gpu;

  void pass(const char* id, std::string detail) { list.push_back({id, gpu, Level::kOk, std::move(detail)}); }

  void expect(bool holds, const char* id, std::string if_so, Level level, std::string if_not,
              std::string remedy) {
    if (holds) return pass(id, std::move(if_so));
    list.push_back({id, gpu, level, std::move(if_not), std::move(remedy)});
  }

  void fault(const char* id, const Error& error) {
    list.push_back(check_of(id, gpu, Level::kMissing, error));
  }
};

void examine_state(Checks& checks, const std::string& state_dir) {
  std::string nearest = state_dir;
  while (!file_exists(nearest) && folder_of(nearest) != nearest) nearest = folder_of(nearest);
  checks.expect(access(nearest.c_str(), W_OK) == 0, "state-dir", state_dir, Level::kLimited,
                state_dir + " is not writable",
                "--apply needs it for the journal. Run as root, or give --state-dir.");
  if (governor::PauseFlag(state_dir).is_set()) {
    checks.list.push_back(
        {"brake", {}, Level::kLimited, "paused", "No clock is changed until flyball resume."});
  }
  const auto entries = governor::Journal(state_dir).entries();
  if (!entries) return checks.fault("journal", entries.error());
  checks.expect(entries->empty(), "journal", "names no locked GPU", Level::kLimited,
                fmt::format("names {} GPU(s) that may be locked", entries->size()),
                "That is normal while a daemon runs. Otherwise run flyball reset.");
}

void examine_gpu(Checks& checks, const NvmlGpu& gpu) {
  const GpuInfo& info = gpu.info();
  const Abilities& can = gpu.abilities();
  checks.gpu = info.index;
  checks.pass("gpu", fmt::format("{}, {}", info.name, info.uuid));
  checks.expect(!info.clocks.empty(), "clocks",
                info.clocks.empty() ? ""
                                    : fmt::format("{} from {:.0f} to {:.0f} MHz", info.clocks.size(),
                                                  info.clocks.front().value, info.clocks.back().value),
                Level::kMissing, "the driver lists no clocks",
                "It can only be watched. Locking needs Volta or later.");
  if (!info.clocks.empty()) {
    checks.expect(can.locking, "locking", "supported", Level::kMissing,
                  "it lists clocks, but cannot lock them",
                  "It can only be watched. Locking needs Volta or later.");
  }
  if (const auto cap = gpu.application_cap()) {
    checks.pass("app-clocks", fmt::format("set to {:.0f} MHz, which flyball stays under", cap->value));
  }
  checks.expect(can.gpm, "counters", "GPM", Level::kLimited,
                can.utilization ? "whole-percent utilisation only" : "none",
                "GPM needs Hopper or later and driver 520 or later. Without it less is saved; the probe "
                "makes up for some.");
  checks.expect(can.energy && can.power, "energy", "energy counter and power", Level::kLimited,
                can.power    ? "power only"
                : can.energy ? "energy counter only"
                             : "neither energy nor power",
                "Savings are less sure, or cannot be measured. Both need Volta or later.");
  checks.expect(!can.mig, "mig", "off", Level::kMissing, "on",
                "Instances share one clock and show no utilisation, so this GPU is left alone. Turn MIG off "
                "to govern it.");
  checks.expect(!can.vgpu, "vgpu", "no", Level::kMissing, "yes",
                "A virtual GPU's clock is shared with other guests, so it is left alone. Use a whole GPU.");
  checks.expect(can.persistence.value_or(false), "persistence", "on", Level::kLimited,
                can.persistence ? "off" : "unknown",
                "The driver may unload between jobs, and forget any lock. Start nvidia-persistenced.");
}

}  // namespace

std::vector<Check> examine_host(const std::string& state_dir) {
  Checks checks;
  const auto host = open_nvml_host(NvmlGpu::Access::kReadOnly);
  if (host) {
    checks.pass("driver", host->driver->version());
    for (const auto& [index, fault] : host->faults) checks.fault("gpu", fault);
    checks.expect(!host->gpus.empty(), "gpus", std::to_string(host->gpus.size()), Level::kMissing, "none",
                  "Check nvidia-smi. In a container, expose the GPUs to it.");
  } else {
    checks.fault("driver", host.error());
  }
  checks.expect(has_admin_rights(), "permission", "has the right to lock clocks (CAP_SYS_ADMIN)",
                Level::kLimited, "may only watch",
                "Run as root for --apply. A container also needs CAP_SYS_ADMIN.");
  checks.expect(!read_only_environment(), "read-only", "FLYBALL_READ_ONLY is not set", Level::kLimited,
                "FLYBALL_READ_ONLY is set", "Every write is refused. Unset it for --apply.");
  examine_state(checks, state_dir);
  if (host) {
    for (const auto& gpu : host->gpus) examine_gpu(checks, *gpu);
  }
  return checks.list;
}

}  // namespace flyball::app
