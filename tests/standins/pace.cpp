// Preloaded to make a program's time pass STANDIN_PACE times faster. It covers the calls that flyball uses.
//
// The watchdog keeps real time unless STANDIN_HURRY_WATCHDOG is set. A hurried one would take a daemon that
// waits a second for the CPU, or for a sanitizer's report, for one that hangs. For the same reason the
// commands that wait for a daemon's answer always keep real time.
#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <ctime>
#include <string_view>

namespace {

constexpr std::int64_t kSecond = 1'000'000'000;

bool keeps_real_time = false;

[[gnu::constructor]] void notice_command(int count, char** arguments) {
  const std::string_view verb = count > 1 ? arguments[1] : "";
  keeps_real_time = verb == "pause" || verb == "resume" || verb == "status" ||
                    (verb == "watchdog" && std::getenv("STANDIN_HURRY_WATCHDOG") == nullptr);
}

std::int64_t pace() {
  const char* value = std::getenv("STANDIN_PACE");
  return value != nullptr && !keeps_real_time ? std::strtol(value, nullptr, 10) : 1;
}

std::int64_t nanos(const timespec& time) { return time.tv_sec * kSecond + time.tv_nsec; }
timespec spec(std::int64_t time) { return {time / kSecond, time % kSecond}; }

std::int64_t real_time(clockid_t clock) {
  timespec time{};
  syscall(SYS_clock_gettime, clock, &time);
  return nanos(time);
}

}  // namespace

extern "C" {

int clock_gettime(clockid_t clock, timespec* time) noexcept {
  const bool work = clock == CLOCK_THREAD_CPUTIME_ID || clock == CLOCK_PROCESS_CPUTIME_ID;
  *time = spec(real_time(clock) + (work ? 0 : (pace() - 1) * real_time(CLOCK_MONOTONIC)));
  return 0;
}

int ppoll(pollfd* events, nfds_t count, const timespec* limit, const sigset_t* mask) {
  timespec shorter = limit != nullptr ? spec(nanos(*limit) / pace()) : timespec{};
  return static_cast<int>(syscall(SYS_ppoll, events, count, limit != nullptr ? &shorter : nullptr, mask, 8));
}

int nanosleep(const timespec* span, timespec* /*left*/) { return ppoll(nullptr, 0, span, nullptr); }
}
