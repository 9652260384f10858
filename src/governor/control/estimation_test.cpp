// The parts of the controller, one at a time. controller_test.cpp has the closed loop.
#include <gtest/gtest.h>

#include <cmath>
#include <map>
#include <random>

#include "governor/control/gpu_controller.h"
#include "governor/control/identify.h"

namespace flyball::governor {
namespace {

constexpr tuning::CurvePrior kFlatPrior{0.6, 0.6, 1, 0.3, 0.1, 0.3};
constexpr Curve::Coefficients kLevel{{{1, 1}}};

/// Blocks that lose a quarter of their depth, with every fourth one unlocked.
std::vector<Observation> blocks(int count, double noise, double correlation, std::mt19937& random) {
  std::vector<Observation> rows;
  double error = 0;
  for (int i = 0; i < count; ++i) {
    error = correlation * error +
            std::sqrt(1 - correlation * correlation) * std::normal_distribution(0.0, noise)(random);
    const double depth = i % 4 == 0 ? 0 : 0.2;
    rows.push_back({Seconds{i}, Seconds{1}, 1 - depth / 4 + error, {1}, 1, depth, 0});
  }
  return rows;
}

/// A tick of work at the top clock.
Reading tick(int number, double memory, double pipes) {
  return {.end = kTick * number,
          .length = kTick,
          .memory = memory,
          .pipes = pipes,
          .clock = {1980},
          .measured = true};
}

/// Five minutes of one-second stretches, each with its own mix, and every fourth one unlocked. `speeds` are
/// those that the DRAM traffic and the arithmetic show under the ceiling.
std::deque<Reading> stretches(std::pair<double, double> speeds, double mix_noise, std::uint32_t seed) {
  std::mt19937 random(seed);
  std::deque<Reading> history;
  for (int second = 0; second < 300; ++second) {
    const bool locked = second % 4 != 0;
    const double lean = std::normal_distribution(0.0, mix_noise)(random);
    for (int i = 1; i <= 5; ++i) {
      Reading& reading = history.emplace_back(tick(5 * second + i, 0.4 * (1 - lean), 0.4 * (1 + lean)));
      reading.settled = true;
      if (!locked) continue;
      reading.depth = 0.2;
      reading.ceiling = reading.clock = reading.clock * 0.8;
      reading.memory *= speeds.first;
      reading.pipes *= speeds.second / 0.8;
    }
  }
  return history;
}

ResponseModel model_after(Signal verdict, const std::deque<Reading>& history) {
  return identify(history, UnlockedClock({1980}), {1980},
                  {.protect = Protect::kThroughput, .sole_signal = verdict});
}

}  // namespace

TEST(Identify, AVerdictAgainstACounterLapsesIfLaterReadingsDoNotBearItOut) {
  int lapsed = 0;
  for (std::uint32_t seed = 1; seed <= 20; ++seed) {
    for (const Signal verdict : {Signal::kMemory, Signal::kArithmetic}) {
      const ResponseModel model = model_after(verdict, stretches({0.95, 0.95}, 0.05, seed));
      lapsed += model.sole_signal == Signal::kAll ? 1 : 0;
      EXPECT_GT(model.busy_loss.at(0.2, model.means.mix).mean, 0.048) << seed;
    }
    EXPECT_EQ(model_after(Signal::kArithmetic, stretches({1, 0.95}, 0.05, seed)).sole_signal,
              Signal::kArithmetic);
  }
  EXPECT_GE(lapsed, 28);
}

TEST(Identify, AVerdictFromADeepCeilingLastsWhileShallowerOnesAreHeld) {
  for (std::uint32_t seed = 1; seed <= 10; ++seed) {
    std::deque<Reading> history = stretches({1, 1}, 0.05, seed);
    for (Reading& reading : history) {
      if (!reading.ceiling || reading.end > Seconds{30}) continue;
      reading.depth = 0.6;
      reading.ceiling = reading.clock = reading.clock / 2;
      reading.pipes *= 2 * 0.7;  // only the arithmetic shows that the job has slowed
    }
    EXPECT_EQ(model_after(Signal::kArithmetic, history).sole_signal, Signal::kArithmetic) << seed;
  }
}

TEST(Identify, OneCountersNoiseDoesNotPassForALossThatDependsOnTheMix) {
  const ResponseModel model = model_after(Signal::kMemory, stretches({0.95, 1}, 0.03, 1));
  ASSERT_EQ(model.sole_signal, Signal::kMemory);
  EXPECT_NEAR(model.busy_loss.at(0.2, 0.6).mean, model.busy_loss.at(0.2, 0.4).mean, 0.005);
}

TEST(ResponseModel, ANoisyFitOfWallTimeLowersTheChargeOnlyByWhatItIsSureOf) {
  std::mt19937 random(4);
  const Curve prior(kFlatPrior, 0, kLevel);
  ResponseModel model{.protect = Protect::kThroughput, .means = {.busy = 1}, .measured = true};
  model.busy_loss = prior.fitted(blocks(60, 0.002, 0, random));
  for (int round = 0; round < 300; ++round) {
    // Stalls have heavy tails, so the fit errs by more than it knows.
    std::vector<Observation> rows = blocks(60, 0.05, 0, random);
    for (Observation& row : rows) row.outcome += row.depth > 0 ? 0.02 : 0;
    const Gaussian direct = model.wall_loss.emplace(prior.fitted(rows)).at(0.2, 0);
    const double charged = model.loss({1, 1, 0.2, 0, 0}).charged.upper(tuning::kAccountDeviations);
    ASSERT_GT(charged, std::min(0.05, direct.upper(tuning::kDissent)) - 0.002) << round;
  }
}

TEST(Phase, NoCeilingIsTakenToLoseLessThanAHigherOne) {
  std::vector<Megahertz> clocks;
  for (int mhz = 990; mhz <= 1980; mhz += 15) clocks.push_back({static_cast<double>(mhz)});
  Phase phase(clocks, Protect::kThroughput);
  // The readings under the lowest ceiling are of other work, which moves more data.
  for (int i = 0; i < 900; ++i) {
    const std::size_t turn = i / 5 % 3;
    Reading reading = tick(i + 1, std::array{0.4, 0.36, 0.4}[turn], 0);
    reading.settled = true;
    if (turn > 0) reading.ceiling = reading.clock = {turn == 1 ? 1650.0 : 1200.0};
    phase.add(reading);
  }
  EXPECT_NEAR(phase.point_under({1650}).loss.mean, 0.1, 0.01);
  EXPECT_TRUE(std::ranges::is_sorted(phase.points(), {}, [](const auto& point) { return point.loss.mean; }));
}

TEST(Curve, LearnsALineAndStaysUnsureBeyondItsData) {
  std::mt19937 random(1);
  const Curve prior(kFlatPrior, 0, kLevel);
  const Curve curve = prior.fitted(blocks(80, 0.001, 0, random));
  EXPECT_NEAR(curve.at(0.2, 0).mean, 0.05, 2e-3);
  EXPECT_LT(curve.at(0.2, 0).deviation, prior.at(0.2, 0).deviation / 20);
  EXPECT_GT(curve.at(0.6, 0).deviation, prior.at(0.2, 0).deviation);
  EXPECT_EQ(curve.at(0, 0).deviation, 0);
}

TEST(Curve, ItsIntervalsHoldTheTruthWhateverTheColourOfTheNoise) {
  std::mt19937 random(2);
  for (const double correlation : {0.0, 0.5, 0.85}) {
    int held = 0;
    for (int round = 0; round < 100; ++round) {
      const Gaussian loss =
          Curve(kFlatPrior, 0, kLevel).fitted(blocks(60, 0.02, correlation, random)).at(0.2, 0);
      held += std::abs(loss.mean - 0.05) <= kInterval95 * loss.deviation ? 1 : 0;
    }
    EXPECT_GE(held, 88) << correlation;
  }
}

TEST(Plan, TheSafeClockCannotBreakAnyBudget) {
  std::vector<Megahertz> clocks;
  for (int mhz = 600; mhz <= 1980; mhz += 15) clocks.push_back({static_cast<double>(mhz)});
  std::mt19937 random(1);
  for (int round = 0; round < 500; ++round) {
    const double budget = std::uniform_real_distribution(0.0, 0.5)(random);
    const Megahertz unlocked = clocks.back();
    const Megahertz safe = GpuController(clocks, {.budget = budget}).safe_clock();
    ASSERT_LE(unlocked / safe, 1 + budget + 1e-12);
    ASSERT_GT(unlocked.value / (safe.value - 15), 1 + budget);
  }
}

TEST(Schedule, ALowerRatesTrialsAreAmongAHigherOnesAndEvenlySpread) {
  constexpr std::int64_t kIteration = 4 * tuning::kSlotTicks;
  for (const std::uint64_t seed : {0ULL, 7ULL, 0xfedcba9876543210ULL}) {
    std::map<std::int64_t, int> parts;
    int trials = 0;
    for (std::int64_t at = 9'000'000'000; at < 9'000'000'000 + 3200 * tuning::kSlotTicks; ++at) {
      if (!Schedule(seed, 1.0 / 16).begins_at(at)) continue;
      ASSERT_TRUE(Schedule(seed, 0.07).begins_at(at));
      ++parts[at % kIteration];
      ++trials;
    }
    EXPECT_NEAR(trials, 200, 1);
    EXPECT_EQ(parts.size(), 4);
    for (const auto& [part, count] : parts) EXPECT_GT(count, 30);
  }
}

TEST(Schedule, AFleetOfNamedJobsNeverUnlocksAtOnce) {
  std::mt19937_64 random(3);
  std::vector<std::uint64_t> seeds(200);
  std::ranges::generate(seeds, random);
  for (std::int64_t at = 9'000'000'000; at < 9'000'000'500; ++at)
    ASSERT_LT(
        std::ranges::count_if(seeds, [&](std::uint64_t seed) { return Schedule(seed, 0.125).begins_at(at); }),
        12);
}

TEST(UnlockedClock, ACeilingThatClipsOnlyThePeaksHasADepth) {
  UnlockedClock unlocked({1980});
  for (int i = 0; i < 100; ++i)
    unlocked.add({.end = kTick * i, .clock = {i % 4 == 0 ? 1900.0 : 1600.0}, .throttled = true});
  EXPECT_NEAR(unlocked.depth({1710}), 0.1 / 4, 1e-3);
  EXPECT_EQ(unlocked.depth({1900}), 0);
}

TEST(Sensor, AReadingIsSettledOnlyOnceTheCountersHaveCaughtUpWithTheClock) {
  Sensor sensor({1980});
  std::vector<bool> settled;
  for (const double mhz : {1980, 1500, 1500, 1500}) {
    const Sample sample{.time = kTick * (settled.size() + 1),
                        .length = kTick,
                        .clock = {mhz},
                        .busy = 1,
                        .ceiling = Megahertz{1500}};
    const Reading reading = sensor.read(sample);
    settled.push_back(reading.settled);
    EXPECT_EQ(reading.ceiling.has_value(), settled.size() > 2);
  }
  EXPECT_EQ(settled, (std::vector{true, false, false, true}));
}

TEST(Sensor, AMissingReadingIsNotZero) {
  const Reading reading = Sensor({1980}).read({.time = kTick, .length = kTick});
  EXPECT_FALSE(reading.settled || reading.watts || reading.mean_watts);
  EXPECT_EQ(reading.busy, 1);
}

TEST(QueueModel, TellsPacedWorkFromRequestsInTurnAndFromBatches) {
  std::mt19937 random(4);
  QueueModel paced, in_turn, batched;
  for (int i = 0; i < 500; ++i) {
    Reading reading = tick(i, 0.3, 0.062);
    reading.settled = true;
    batched.add(reading);
    reading.busy = 0.5;
    paced.add(reading);
    reading.busy = std::poisson_distribution(50)(random) / 100.0;
    in_turn.add(reading);
  }
  EXPECT_NEAR(paced.load(), 0, 0.01);
  EXPECT_NEAR(in_turn.load(), 0.55, 0.1);
  EXPECT_NEAR(batched.load(), 0.1, 0.01);
}

TEST(QueueModel, ABurstOfPrefillCountsWithinASecond) {
  QueueModel queue;
  for (int i = 0; i < 100; ++i) queue.add(tick(i, 0.4, 0.01));
  for (int i = 100; i < 105; ++i) queue.add(tick(i, 0.3, 0.62));
  EXPECT_GT(queue.load(), tuning::kSaturated);
}

TEST(QueueModel, AServerThatFillsUpIsNotTakenForOneThatBatches) {
  std::mt19937 random(5);
  QueueModel queue;
  for (int i = 0; i < 600; ++i) {
    Reading reading = tick(i, 0.5, 0.1);
    reading.settled = true;
    reading.busy = std::min(0.95, std::poisson_distribution(i < 200 ? 60 : 105)(random) / 100.0);
    queue.add(reading);
  }
  EXPECT_GT(queue.load(), tuning::kSaturated);
}

TEST(JobEstimator, TheStartOfABurstDoesNotPassForIdlePower) {
  const std::array clocks{Megahertz{1275}, Megahertz{1980}};
  JobEstimator job(clocks, Protect::kThroughput);
  const auto run = [&](int ticks, double busy, double watts, std::optional<Megahertz> ceiling = {}) {
    for (int i = 0; i < ticks; ++i) {
      job.observe({.time = job.latest().time + kTick,
                   .length = kTick,
                   .clock = ceiling.value_or(clocks.back()),
                   .busy = busy,
                   .power = Watts{watts},
                   .pids = {1},
                   .ceiling = ceiling});
    }
  };
  // The power rises a reading before the counters do.
  for (int burst = 0; burst < 9; ++burst) {
    run(5, 1, 600);
    run(burst < 2 ? 4 : 2, 0, 128);
    run(1, 0, 600);
  }
  run(5, 1, 600);
  run(500, 0, 80, clocks.front());
  EXPECT_NEAR(job.status().total_saved_energy.value, 100 * (128 - 80), 100);
}

TEST(Account, ALaterModelCorrectsAnEarlierCharge) {
  const auto model = std::make_shared<ResponseModel>(ResponseModel{.means = {.busy = 1}, .measured = true});
  model->busy_loss = Curve({0.1, 0.1, 1, 0, 0, 0}, 0, kLevel);
  Account account;
  account.add(model, Usage(10, 1, 0.2, 0, 0), {});
  EXPECT_NEAR(account.whole().slowdown().value, 0.02 / 0.98, 1e-9);
  model->busy_loss = Curve({0.5, 0.5, 1, 0, 0, 0}, 0, kLevel);
  EXPECT_NEAR(account.whole().slowdown().value, 0.1 / 0.9, 1e-9);
  EXPECT_LT(account.whole().charge.credit(0.05, 2), 0);
}

TEST(Account, OldSlicesStayInTheLifeTotalButLeaveTheWindow) {
  const auto model = std::make_shared<ResponseModel>(ResponseModel{.means = {.busy = 1}});
  Account account;
  for (int second = 0; second < 2000; ++second)
    account.add(model, Usage(1, 1, second < 1000 ? 0.1 : 0, 0, 0), {});
  EXPECT_NEAR(account.whole().charge.lost.mean, 100, 1e-6);
  EXPECT_EQ(account.window().charge.lost.mean, 0);
}

TEST(Progress, AWarmUpIsNoYardstickAndASlowdownShows) {
  ProgressEstimator estimator({1980});
  int number = 0;
  const auto run = [&](int ticks, double pace) {
    for (int i = 0; i < ticks; ++i) estimator.add(tick(++number, 0.5 * pace, 0.2 * pace), 1);
    return estimator.progress().value().value;
  };
  run(100, 0.02);
  EXPECT_NEAR(run(50, 1), 1, 0.001);
  EXPECT_NEAR(run(25, 0.8), 0.8, 0.001);
  estimator.pause();
  EXPECT_FALSE(estimator.progress());
  EXPECT_NEAR(run(5, 1), 1, 0.001);
}

TEST(Progress, EachMixOfWorkHasAYardstickOfItsOwn) {
  ProgressEstimator estimator({1980});
  for (int number = 1; number <= 400; ++number) {
    const bool training = (number - 1) / 20 % 2 == 0;
    estimator.add(tick(number, training ? 0.3 : 0.7, training ? 0.6 : 0.02), 1);
    if (number % 20 == 0) {
      EXPECT_NEAR(estimator.progress().value().value, 1, 0.03);
    }
  }
}

TEST(JobEstimator, TheLastWorkOfAJobThatHasLeftIsNoPartOfTheNext) {
  const std::vector<Megahertz> clocks = {{1500}, {1980}};
  JobEstimator estimator(clocks, Protect::kLatency);
  Seconds now{};
  const auto see = [&](double busy, const std::vector<std::uint32_t>& pids, int ticks) {
    for (int i = 0; i < ticks; ++i)
      estimator.observe({.time = now += kTick, .length = kTick, .clock = {1980}, .busy = busy, .pids = pids});
  };
  see(1, {1}, 20);
  see(0.5, {}, 1);
  see(0, {}, 100);
  see(1, {2}, 3);
  EXPECT_EQ(estimator.status().phases, 1);
  EXPECT_LT(estimator.status().age, Seconds{1});
}

}  // namespace flyball::governor
