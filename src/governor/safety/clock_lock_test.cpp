#include "governor/safety/clock_lock.h"

#include <gtest/gtest.h>

#include <fstream>

#include "common/base/clock.h"

namespace flyball::governor {
namespace {

struct LockableGpu final : Gpu {
  const GpuInfo& info() const override { return facts; }
  Result<Sample> sample() override { return Sample{}; }
  Status limit(Megahertz ceiling) override { return lock = ceiling, Status(); }
  Status release() override { return lock.reset(), Status(); }

  GpuInfo facts;
  std::optional<Megahertz> lock;
};

}  // namespace

TEST(ClockLock, AnEarlierDaemonsCeilingIsRestoredOnceAndThenForgotten) {
  LockableGpu gpu;
  ClockLock lock(gpu, {}, std::nullopt);
  lock.inherit({"GPU-1", Megahertz{1800}});
  ASSERT_TRUE(lock.release());
  EXPECT_EQ(gpu.lock, Megahertz{1800});
  ASSERT_TRUE(lock.set(Megahertz{1200}));
  ASSERT_TRUE(lock.release());
  EXPECT_EQ(gpu.lock, std::nullopt);
}

TEST(ClockLock, AnEarlierDaemonsCeilingIsForgottenEvenIfTheGpuNeverFallsIdle) {
  LockableGpu gpu;
  ClockLock lock(gpu, {}, std::nullopt);
  lock.inherit({"GPU-1", Megahertz{1800}});
  ASSERT_TRUE(lock.set(std::nullopt));
  EXPECT_EQ(gpu.lock, Megahertz{1800});
  ASSERT_TRUE(lock.set(Megahertz{1200}));
  ASSERT_TRUE(lock.set(std::nullopt));
  EXPECT_EQ(gpu.lock, std::nullopt);
}

TEST(ClockLock, NothingIsLockedWhileTheWatchdogTakesNoMessages) {
  const std::string wake = testing::TempDir() + "wake-" + std::to_string(getpid());
  const Result<GpuLockFile> lock_file = GpuLockFile::open();
  ASSERT_TRUE(lock_file);
  const std::string reads_once_woken =
      "printf x >&3; until [ -e $0 ] && cat <&3 >/dev/null 2>&1; do sleep 0.01; done; rm $0";
  Watchdog watchdog({"sh", "-c", reads_once_woken, wake}, *lock_file);
  const auto wait_for_watchdog = [&] {
    while (!*watchdog.heartbeat()) pause_for(Seconds{0.01});
  };
  wait_for_watchdog();
  while (watchdog.send_locked_gpus()) continue;

  LockableGpu gpu;
  ClockLock lock(gpu, {.watchdog = &watchdog}, std::nullopt);
  EXPECT_FALSE(lock.set(Megahertz{1200}));
  EXPECT_EQ(gpu.lock, std::nullopt);
  EXPECT_FALSE(watchdog.heartbeat());  // The error is told once.
  EXPECT_FALSE(*watchdog.heartbeat());

  std::ofstream(wake).close();
  wait_for_watchdog();
  EXPECT_TRUE(lock.set(Megahertz{1200}));
  EXPECT_EQ(gpu.lock, Megahertz{1200});
}

}  // namespace flyball::governor
