// The controller in a closed loop with a job of known speed.
#include "governor/control/controller.h"

#include <gtest/gtest.h>

#include <cmath>
#include <utility>

namespace flyball::governor {
namespace {

const GpuInfo& gpu() {
  static const GpuInfo info = [] {
    GpuInfo made;
    for (int mhz = 600; mhz <= 1980; mhz += 15) made.clocks.push_back({static_cast<double>(mhz)});
    return made;
  }();
  return info;
}

/// A job that loses `scaling` of what its clock does, on a GPU that switches at once.
struct Loop {
  explicit Loop(const Settings& settings) : controller({&gpu(), 1}, settings) {}

  void run(double seconds) {
    for (const Seconds end = now + Seconds{seconds} - kTick / 2; now < end;) {
      const bool obeys = decision.ceiling && !ignores_locks;
      const Megahertz clock = obeys ? std::min({*decision.ceiling, unlocked, clamp}) : unlocked;
      const double step = lost_in_step * std::clamp((1700 - clock.value) / 100, 0.0, 1.0);
      const double speed = busy > 0 ? (1 - step) / (1 - scaling + scaling * (unlocked / clock)) : 0;
      const bool limited = at_power_limit && clock == unlocked;
      now += kTick;
      const Watts power{60 + (busy > 0 ? 440 : 68) * std::pow(clock.value / 1980, 2)};
      Sample sample{now, now, kTick, clock * (limited ? 1.08 : 1), limited, busy, power};
      sample.counters[kDram] = counter_misleads ? dram : dram * speed;
      sample.counters[kTensor] = tensor * speed * (unlocked / clock);
      sample.pids = {1};
      sample.tenants = 1;
      sample.video_busy = video;
      sample.ceiling = decision.ceiling;
      sample.traced = decision.trace && probe;
      if (sample.traced) marks.push_back({now, work + speed * 100, now});
      if (!sample.traced) sample.marks = std::exchange(marks, {});
      work += speed * 100;
      decision = controller.step(std::array{std::optional(sample)})[0];
      if (decision.reason != Reason::kTrial) held = decision;
    }
  }

  double slowdown() const { return now / kTick * 100 / work - 1; }

  Controller controller;
  Decision decision;
  Decision held;
  Seconds now{};
  double work = 0;
  double scaling = 0.2;
  double lost_in_step = 0;  // a share of its speed, between 1700 and 1600 MHz
  double dram = 0.5;
  double tensor = 0;
  double busy = 1;
  Megahertz unlocked{1980};
  Megahertz clamp{1980};
  bool at_power_limit = false;
  bool ignores_locks = false;
  bool counter_misleads = false;
  bool probe = false;
  bool video = false;
  std::vector<Mark> marks;
};

constexpr Settings kThroughput{.protect = Protect::kThroughput};

}  // namespace

TEST(Controller, GoesSafeAtOnceOnAChangeAndRecallsAPhaseThatReturns) {
  Loop loop(kThroughput);
  loop.run(100);
  const Megahertz learned = *loop.held.ceiling;
  EXPECT_NEAR(learned.value, 1980 / 1.28, 100);
  while (loop.controller.ticks_to_sleep() == 1) loop.run(0.2);
  loop.scaling = 1;
  loop.dram = 0.1;
  loop.run(0.6);
  EXPECT_EQ(loop.decision.reason, Reason::kNewPhase);
  EXPECT_EQ(loop.decision.ceiling, Megahertz{1890});
  loop.run(30);
  loop.scaling = 0.2;
  loop.dram = 0.5;
  loop.run(3);
  EXPECT_GE(loop.controller.status(0).trials, 6);
  EXPECT_LT(loop.held.ceiling->value, learned.value + 100);
  EXPECT_LT(loop.slowdown(), 0.05);
}

TEST(Controller, StagesThatTakeTurnsEachGetACeilingOfTheirOwn) {
  Loop loop(kThroughput);
  std::array<Megahertz, 2> ceilings;
  for (int stage = 0; stage < 60; ++stage) {
    const bool arithmetic = stage % 2 == 0;
    loop.scaling = arithmetic ? 1 : 0.1;
    loop.dram = arithmetic ? 0.2 : 0.8;
    loop.tensor = arithmetic ? 0.7 : 0.02;
    loop.run(3);
    ceilings[stage % 2] = loop.held.ceiling.value_or(Megahertz{1980});
  }
  EXPECT_GT(ceilings[0].value, ceilings[1].value + 200);
  EXPECT_LT(loop.slowdown(), 0.05);
  EXPECT_GT(loop.slowdown(), 0.03);
}

TEST(Controller, AnOverstatedClockAtThePowerLimitIsNotTakenForALoss) {
  Loop loop(kThroughput);
  loop.unlocked = {1600};
  loop.at_power_limit = true;
  loop.scaling = 0.8;
  loop.tensor = 0.6;
  loop.run(300);
  EXPECT_NEAR(loop.slowdown(), 0.046, 0.004);
  EXPECT_NEAR(loop.controller.status(0).slowdown.value, loop.slowdown(), 0.004);
}

TEST(Controller, AGpuThatNeverReachesItsTopIsGovernedFromTheClockThatItRuns) {
  Loop loop(kThroughput);
  loop.unlocked = {1755};
  loop.scaling = 1;
  loop.run(200);
  EXPECT_NEAR(loop.slowdown(), 0.046, 0.004);
}

TEST(Controller, ACeilingThatBindsNothingBooksNothing) {
  Loop loop(kThroughput);
  loop.ignores_locks = true;
  loop.run(120);
  EXPECT_EQ(loop.controller.status(0).slowdown.value, 0);
  EXPECT_EQ(loop.controller.status(0).saved.value, 0);
}

TEST(Controller, ALockThatHoldsALowerClockIsChargedAsThatClock) {
  Loop loop(kThroughput);
  loop.clamp = {1680};
  loop.scaling = 1;
  loop.run(300);
  EXPECT_LT(loop.slowdown(), 0.05);
  EXPECT_NEAR(loop.controller.status(0).slowdown.value, loop.slowdown(), 0.005);
}

TEST(Controller, AClampThatEndsDoesNotEndTheSaving) {
  Loop loop(kThroughput);
  loop.run(60);
  loop.clamp = {705};
  loop.run(4);
  ASSERT_FALSE(loop.held.ceiling);
  loop.clamp = {1980};
  loop.run(200);
  EXPECT_LT(loop.held.ceiling.value_or(Megahertz{1980}), Megahertz{1700});
  EXPECT_LT(loop.slowdown(), 0.05);
}

TEST(Controller, ALastingClampKeepsTheBudgetWheneverItBegins) {
  for (const double budget : {0.01, 0.05}) {
    for (const double clamp : {600, 1200, 1830}) {
      for (const double begins : {0.0, 3.4, 6.8, 10.2, 13.6, 20.4}) {
        Loop loop({.budget = budget, .protect = Protect::kThroughput});
        loop.scaling = 1;
        loop.run(begins);
        loop.clamp = {clamp};
        loop.run(400);
        EXPECT_LT(loop.slowdown(), 1.05 * budget) << clamp << " MHz from " << begins << " s";
      }
    }
  }
}

TEST(Controller, APauseGetsTheIdleClockAndItsSavingIsBooked) {
  Loop loop({});
  loop.run(60);
  const double before = loop.controller.status(0).total_saved_energy.value;
  loop.busy = 0;
  loop.run(120);
  EXPECT_EQ(loop.held.ceiling, Megahertz{1275});
  EXPECT_NEAR(loop.controller.status(0).total_saved_energy.value - before,
              120 * 68 * (1 - std::pow(1275.0 / 1980, 2)), 600);
  loop.busy = 1;
  loop.run(0.2);
  EXPECT_GT(loop.decision.ceiling.value_or(Megahertz{1980}), Megahertz{1400});
}

TEST(Controller, AServerIsSlowedLessAsItsLoadRisesAndNotAtAllWhenSaturated) {
  std::vector<double> slowdowns;
  for (const double tensor : {0.02, 0.31, 0.62}) {
    Loop loop({.protect = Protect::kLatency});
    loop.scaling = 0.6;
    loop.tensor = tensor;
    loop.run(200);
    slowdowns.push_back(loop.slowdown());
  }
  EXPECT_NEAR(slowdowns[0], 0.045, 0.005);
  EXPECT_NEAR(slowdowns[1], 0.022, 0.004);
  EXPECT_LT(slowdowns[2], 0.001);
}

TEST(Controller, WithNoSignalItLosesNoMoreThanTheSafeClockWould) {
  Loop loop(kThroughput);
  loop.dram = 0;
  loop.scaling = 1;
  loop.run(120);
  EXPECT_EQ(loop.held.reason, Reason::kNoSignal);
  EXPECT_NEAR(loop.slowdown(), 0.047, 0.003);
  EXPECT_FALSE(loop.controller.status(0).progress);
}

TEST(Controller, WhileAVideoEngineWorksItHoldsTheSafeClockEvenIfTheCoresRest) {
  Loop loop(kThroughput);
  loop.run(60);
  loop.video = true;
  for (const double busy : {1, 0}) {
    loop.busy = busy;
    loop.run(10);
    EXPECT_EQ(loop.held.ceiling, Megahertz{1890});
  }
}

TEST(Controller, AProbeGivesASignalWhereCountersHaveNone) {
  Loop loop({.protect = Protect::kThroughput, .probes = true});
  loop.dram = 0;
  loop.probe = true;
  loop.run(900);
  EXPECT_LT(loop.held.ceiling, Megahertz{1800});
  EXPECT_LT(loop.slowdown(), 0.05);
}

TEST(Controller, AProbeCatchesACounterThatIgnoresTheJob) {
  Loop loop({.protect = Protect::kThroughput, .probes = true});
  loop.scaling = 1;
  loop.counter_misleads = loop.probe = true;
  loop.run(600);
  EXPECT_TRUE(loop.controller.status(0).misleading_signal);
  EXPECT_LT(loop.slowdown(), 0.05);
}

TEST(Controller, AJobThatIsBoundByItsHostIsNeverTraced) {
  Loop loop({.protect = Protect::kThroughput, .probes = true});
  loop.busy = 0.3;
  for (int tick = 0; tick < 1000; ++tick) {
    loop.run(0.2);
    ASSERT_FALSE(loop.decision.trace);
  }
}

TEST(Controller, TheEnergyDelayGoalHoldsAHigherClock) {
  Loop energy({.budget = 0.5, .protect = Protect::kThroughput});
  Loop product({.budget = 0.5, .protect = Protect::kThroughput, .goal = Goal::kEnergyDelay});
  for (Loop* loop : {&energy, &product}) {
    loop->scaling = 0.8;
    loop->run(200);
  }
  EXPECT_GT(product.held.ceiling->value, energy.held.ceiling->value + 100);
}

TEST(Controller, ItRunsFewerTrialsAndSleepsMoreAsItGrowsSure) {
  Loop loop(kThroughput);
  loop.run(100);
  const std::size_t early = loop.controller.status(0).trials;
  loop.run(1500);
  const std::size_t before = loop.controller.status(0).trials;
  int sleeping = 0;
  for (int tick = 0; tick < 500; ++tick) {
    loop.run(0.2);
    sleeping += loop.controller.ticks_to_sleep() > 1 ? 1 : 0;
  }
  EXPECT_LE(4 * (loop.controller.status(0).trials - before), early);
  EXPECT_GT(sleeping, 400);
}

TEST(Controller, AJobThatWasOnlyWatchedIsAsNewToItOnceItIsGoverned) {
  Loop loop(kThroughput);
  loop.scaling = 1;
  loop.dram = 0.9;
  loop.controller.set_terms(0, {.protect = Protect::kThroughput, .governed = false});
  loop.run(900);
  loop.controller.set_terms(0, {.protect = Protect::kThroughput});
  loop.run(60);
  EXPECT_LT(loop.slowdown() * 960 / 60, 0.052);
}

TEST(Controller, LightWorkOfTwoMixesIsGovernedLikeAnyOther) {
  for (const double first_busy : {0.05, 1.0}) {
    Loop loop(kThroughput);
    for (int stage = 0; stage < 6; ++stage) {
      loop.busy = stage % 2 == 0 ? first_busy : 0.05;
      loop.scaling = 0.2 * loop.busy;
      loop.dram = loop.busy * (stage % 2 == 0 ? 0.8 : 0.1);
      loop.tensor = loop.busy * (stage % 2 == 0 ? 0.05 : 0.7);
      loop.run(40);
    }
    EXPECT_TRUE(loop.held.ceiling);
    EXPECT_LT(loop.slowdown(), 0.05);
  }
}

TEST(Controller, ANewJobDoesNotInheritTheEmptyGpusIdleTime) {
  Controller controller({&gpu(), 1}, {});
  Decision decision;
  for (int tick = 1; tick <= 600; ++tick) {
    Sample sample{
        .time = kTick * tick, .length = kTick, .clock = {1980}, .busy = 0, .ceiling = decision.ceiling};
    if (tick > 500) sample.pids = {1};
    decision = controller.step(std::array{std::optional(sample)})[0];
  }
  EXPECT_EQ(decision.ceiling, Megahertz{1890});
}

TEST(Plan, ARankSpendsNoCreditInABurst) {
  Loop loop(kThroughput);
  loop.run(100);
  const auto planned = [&](bool one_of_several) {
    const Plan made =
        plan(loop.controller.gpu(0).estimator(), kThroughput, {.slowdown = 1}, 0.3, one_of_several);
    return loop.scaling * (loop.unlocked / *made.ceiling - 1);
  };
  EXPECT_GT(planned(false), 0.08);
  EXPECT_NEAR(planned(true), 0.053, 0.003);
}

TEST(Plan, AJobDeepInDebtIsUnlockedEvenIfACeilingSeemsFree) {
  Loop loop(kThroughput);
  loop.scaling = 0;
  loop.run(100);
  const JobEstimator& job = loop.controller.gpu(0).estimator();
  EXPECT_LT(plan(job, kThroughput, {.slowdown = 0.001}, 0, false).ceiling.value_or(loop.unlocked).value,
            1300);
  EXPECT_EQ(plan(job, kThroughput, {.slowdown = 0}, 0, false).ceiling, std::nullopt);
}

TEST(Plan, ACeilingThatLosesMuchAndSavesLittleIsPassedOver) {
  Loop loop({.budget = 0.08, .protect = Protect::kThroughput});
  loop.scaling = 0.02;
  loop.lost_in_step = 0.065;
  loop.run(200);
  const JobEstimator& job = loop.controller.gpu(0).estimator();
  EXPECT_GE(plan(job, kThroughput, {.slowdown = 0.05}, 0, false).ceiling, Megahertz{1700});
  EXPECT_LE(plan(job, kThroughput, {.slowdown = 0.09}, 0, false).ceiling.value_or(loop.unlocked),
            Megahertz{1200});
}

TEST(Controller, ABudgetOfZeroLocksNothing) {
  Loop loop({.budget = 0});
  for (int second = 0; second < 100; ++second) {
    loop.busy = second < 20 ? 1 : 0;
    loop.run(1);
    ASSERT_FALSE(loop.decision.ceiling);
  }
}

}  // namespace flyball::governor
