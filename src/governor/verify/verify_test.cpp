// Each check can fail, on a simulated GPU that has its fault.
#include <gtest/gtest.h>

#include <algorithm>
#include <functional>

#include "governor/verify/experiments.h"
#include "governor/verify/simulated_rig.h"
#include "governor/verify/verdicts.h"

namespace flyball::governor {
namespace {

using Outcome = Verdict::Outcome;

Measurements measure(SimulatedRig& rig, ExperimentPlan plan) {
  plan.on_step = [](const std::string&) {};
  return *run_experiments(rig, plan);
}

std::vector<std::string> checks_with(Outcome outcome, const Measurements& found) {
  std::vector<std::string> ids;
  for (const Verdict& verdict : judge(found)) {
    EXPECT_EQ(verdict.remedy.empty(), verdict.outcome != Outcome::kFail) << verdict.id;
    if (verdict.outcome == outcome) ids.push_back(verdict.id);
  }
  return ids;
}

}  // namespace

struct FaultyGpu {
  const char* name;
  std::function<void(RigTraits&)> spoil;
  std::vector<std::string> must_fail;
};

class VerifyOn : public testing::TestWithParam<FaultyGpu> {};

TEST_P(VerifyOn, TheCheckForItsFaultFails) {
  RigTraits traits;
  GetParam().spoil(traits);
  SimulatedRig rig(traits);
  const std::vector<std::string> failed = checks_with(Outcome::kFail, measure(rig, {.writes = true}));
  for (const std::string& id : GetParam().must_fail) EXPECT_EQ(std::ranges::count(failed, id), 1) << id;
  EXPECT_EQ(rig.journalled(), !traits.has_watchdog);
}

INSTANTIATE_TEST_SUITE_P(
    Faults, VerifyOn,
    testing::Values(
        FaultyGpu{"NoLock", [](RigTraits& gpu) { gpu.can_lock = false; }, {"gpu"}},
        FaultyGpu{"BlankCounters", [](RigTraits& gpu) { gpu.faults.set(kGpmBlank); }, {"readings"}},
        FaultyGpu{"SlowEnergyCounter", [](RigTraits& gpu) { gpu.energy_counter_gain = 0.7; }, {"energy"}},
        FaultyGpu{"CountersThatMissTheSpeed",
                  [](RigTraits& gpu) { gpu.counter_follows = 0.1; },
                  {"counters", "power-limit", "progress", "budget", "estimates"}},
        FaultyGpu{
            "IgnoredLock", [](RigTraits& gpu) { gpu.honours_locks = false; }, {"ceiling", "switch-time"}},
        FaultyGpu{"ClampedLock", [](RigTraits& gpu) { gpu.highest_when_locked = {1500}; }, {"ceiling"}},
        FaultyGpu{"LowerWhenLocked", [](RigTraits& gpu) { gpu.highest_when_locked = {1830}; }, {"top-lock"}},
        FaultyGpu{"SlowWrite", [](RigTraits& gpu) { gpu.write_time = Seconds{0.3}; }, {"write-time"}},
        FaultyGpu{"SlowSwitch", [](RigTraits& gpu) { gpu.switch_time = Seconds{0.9}; }, {"switch-time"}},
        FaultyGpu{"SlowsFasterThanItsClock", [](RigTraits& gpu) { gpu.clock_exponent = 1.5; }, {"scaling"}},
        FaultyGpu{"NoWatchdog", [](RigTraits& gpu) { gpu.has_watchdog = false; }, {"watchdog"}}),
    [](const auto& gpu) { return gpu.param.name; });

TEST(Verify, WithoutWritesItFollowsThePowerLimitAndSkipsTheRest) {
  SimulatedRig rig;
  const Measurements found = measure(rig, {});
  EXPECT_EQ(checks_with(Outcome::kPass, found),
            (std::vector<std::string>{"gpu", "readings", "energy", "counters", "power-limit", "progress"}));
  EXPECT_EQ(checks_with(Outcome::kSkip, found).size(), 8);
  EXPECT_EQ(rig.writes(), 0);
  EXPECT_LT(rig.now(), Seconds{90});
}

TEST(Verify, SomeoneElsesLockIsNeverWrittenOver) {
  SimulatedRig rig({.foreign_lock = Megahertz{1410}});
  EXPECT_EQ(checks_with(Outcome::kFail, measure(rig, {.writes = true})), std::vector<std::string>{"gpu"});
  EXPECT_EQ(rig.writes(), 0);
}

TEST(Verify, AJobOfUpToTwoMinutesIsJudgedWithinTen) {
  for (const double seconds : {20, 55, 90, 115}) {
    SimulatedRig rig({.command_length = Seconds{seconds}});
    const Measurements found = measure(rig, {.writes = true, .own_command = true});
    EXPECT_EQ(checks_with(Outcome::kFail, found), std::vector<std::string>{}) << seconds;
    EXPECT_EQ(checks_with(Outcome::kSkip, found), std::vector<std::string>{"power-limit"}) << seconds;
    EXPECT_GT(found.comparisons.at(0).saved->value, 0.02);
    EXPECT_LT(rig.now(), Seconds{600}) << seconds;
  }
}

}  // namespace flyball::governor
