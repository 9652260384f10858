#include "governor/safety/watchdog.h"

#include <fmt/ranges.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <atomic>
#include <map>
#include <memory>
#include <thread>
#include <utility>

#include "common/base/clock.h"
#include "common/base/process.h"
#include "common/base/text.h"

namespace flyball::governor {
namespace {

constexpr int kHeartbeatFd = 3;
constexpr int kLockFileFd = 4;
constexpr std::size_t kLongestMessage = 1 << 16;
constexpr Seconds kRestartEvery{2};

bool readable_within(int fd, Seconds span) {
  pollfd wanted{fd, POLLIN, 0};
  const timespec limit = to_timespec(span);
  return ppoll(&wanted, 1, &limit, nullptr) != 0;
}

}  // namespace

std::vector<std::string> watchdog_command(const std::string& state_dir, std::optional<Megahertz> max_clock) {
  // This path still works after an upgrade has replaced the file.
  std::vector<std::string> command = {"/proc/self/exe", "watchdog", "--state-dir", state_dir};
  if (max_clock) command.insert(command.end(), {"--max-clock", std::to_string(max_clock->value)});
  return command;
}

Result<bool> Watchdog::heartbeat() {
  if (pid_ != 0 && waitpid(pid_, nullptr, WNOHANG) != 0) {
    pid_ = 0;
    running_ = false;
    return fail("the watchdog has died. The clocks are released until a new one is running.");
  }
  if (pid_ == 0) {
    if (steady_now() < restart_at_) return false;
    restart_at_ = steady_now() + kRestartEvery;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) != 0) {
      return fail("cannot start the watchdog: {}. Nothing is locked without it.", errno_text());
    }
    socket_ = Fd(ends[0]);
    const Fd theirs(ends[1]);
    Launch launch{.command = command_,
                  .descriptors = {{theirs.get(), kHeartbeatFd}, {lock_file_.fd().get(), kLockFileFd}},
                  .own_session = true};
    // It ends when the daemon does, and no sooner, even if both are told to stop.
    for (const int number : {SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGPIPE}) sigaddset(&launch.blocked, number);
    FLY_ASSIGN(pid_, spawn(launch));
  }
  char byte = 0;
  running_ = running_ || recv(socket_.get(), &byte, 1, 0) == 1;
  const bool was_listening = std::exchange(listening_, send_locked_gpus());
  if (was_listening && !listening_)
    return fail("the watchdog takes no messages. The clocks are released until it does, or is killed.");
  return running_ && listening_;
}

bool Watchdog::guard(const std::string& uuid, bool locked) {
  const std::scoped_lock lock(mutex_);
  if (locked) guarded_.insert(uuid);
  if (!locked) guarded_.erase(uuid);
  return send_guarded();
}

bool Watchdog::send_locked_gpus() const {
  const std::scoped_lock lock(mutex_);
  return send_guarded();
}

bool Watchdog::send_guarded() const {
  const std::string message = fmt::format(" {}", fmt::join(guarded_, " "));
  // A watchdog that has died refuses too, and the next heartbeat replaces it.
  return send(socket_.get(), message.data(), message.size(), MSG_NOSIGNAL) >= 0 || errno != EAGAIN;
}

Watchdog::~Watchdog() {
  if (pid_ == 0) return;
  // Waiting for it frees the claims before this process ends, so that another daemon can start at once.
  shutdown(socket_.get(), SHUT_WR);
  const Seconds deadline = steady_now() + kWatchdogRetryTime + Seconds{1};
  while (waitpid(pid_, nullptr, WNOHANG) == 0 && steady_now() < deadline) pause_for(Seconds{0.01});
}

void run_watchdog(const std::function<bool(const std::string&, bool)>& release) {
  // Never freed, since a thread that is stuck in the driver outlives this function.
  static auto& releasing = *new std::atomic<int>;
  // Whether each GPU is yet to be released. That is done once for each silence: a lock found there later is
  // the administrator's.
  std::map<std::string, std::shared_ptr<std::atomic<bool>>> locked;
  const auto release_all = [&](bool daemon_gone) {
    for (const auto& entry : locked) {
      if (!entry.second->exchange(false)) continue;
      ++releasing;
      std::thread([release, entry, daemon_gone] {
        const Seconds deadline = steady_now() + kWatchdogRetryTime;
        bool released = false;
        while (!(released = release(entry.first, daemon_gone)) && steady_now() < deadline)
          pause_for(Seconds{0.25});
        *entry.second = !released;
        --releasing;
      }).detach();
    }
  };
  std::string message(kLongestMessage, '\0');
  send(kHeartbeatFd, message.data(), 1, MSG_NOSIGNAL);
  while (true) {
    if (!readable_within(kHeartbeatFd, kWatchdogTimeout)) {
      release_all(false);
      continue;
    }
    const ssize_t got = recv(kHeartbeatFd, message.data(), message.size(), 0);
    if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR && errno != ECONNRESET)) break;
    if (got < 0) continue;
    locked.clear();
    for (const std::string_view uuid : split({message.data(), static_cast<std::size_t>(got)}, ' ')) {
      if (!uuid.empty()) locked.emplace(uuid, std::make_shared<std::atomic<bool>>(true));
    }
  }
  release_all(true);
  for (const Seconds deadline = steady_now() + kWatchdogRetryTime;
       releasing > 0 && steady_now() < deadline;) {
    pause_for(Seconds{0.01});
  }
}

}  // namespace flyball::governor
