// A second process that releases the daemon's locks if the daemon dies or hangs.
//
// The daemon tells it over a socket which GPUs may be locked: on every tick, before each first lock, and
// after each write. So it needs neither the journal nor its disk. The end of that stream means death, and a
// long silence a hang. It has its own session, so a signal to the daemon's group misses it.
#pragma once

#include <sys/types.h>

#include <functional>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/base/units.h"
#include "governor/safety/gpu_lock_file.h"

namespace flyball::governor {

constexpr Seconds kWatchdogTimeout{10};

/// How long the watchdog of a dead daemon keeps trying, and so keeps its claims.
constexpr Seconds kWatchdogRetryTime{5};

/// The command line of a watchdog that restores `max_clock`, if there is one, and otherwise unlocks.
std::vector<std::string> watchdog_command(const std::string& state_dir, std::optional<Megahertz> max_clock);

/// The daemon's end.
class Watchdog {
 public:
  /// `command` starts a process that calls run_watchdog().
  Watchdog(std::vector<std::string> command, const GpuLockFile& lock_file)
      : command_(std::move(command)), lock_file_(lock_file) {}
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;
  ~Watchdog();

  /// Shows that the daemon lives, and starts a watchdog if there is none.
  /// Returns whether one is standing by: nothing may be locked otherwise.
  Result<bool> heartbeat();

  /// Says whether a GPU may be locked from now on. Several threads may call it at once. Returns false if the
  /// watchdog is so far behind with its messages that it could not be told.
  bool guard(const std::string& uuid, bool locked);

  /// Repeats which GPUs may be locked, which also undoes the watchdog's note of having released them.
  bool send_locked_gpus() const;

 private:
  bool send_guarded() const;

  std::vector<std::string> command_;
  const GpuLockFile& lock_file_;
  mutable std::mutex mutex_;  // keeps the lists that are sent in order
  std::set<std::string> guarded_;
  Fd socket_;
  pid_t pid_ = 0;
  bool running_ = false;
  bool listening_ = true;
  Seconds restart_at_{};
};

/// The watchdog's end; returns when the daemon has gone. `release` returns whether it worked. Each GPU's
/// runs in a thread of its own, since the GPU that hung the daemon may hang that too.
void run_watchdog(const std::function<bool(const std::string& uuid, bool daemon_gone)>& release);

}  // namespace flyball::governor
