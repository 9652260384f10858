#include "governor/sim/simulation.h"

#include <gtest/gtest.h>

#include <numeric>
#include <set>

#include "governor/sim/playback.h"
#include "governor/sim/scenes.h"

namespace flyball::governor {
namespace {

constexpr double kBudget = 0.05;
#ifdef __SANITIZE_ADDRESS__
constexpr std::initializer_list<std::uint64_t> kSeeds{7};  // A second seed runs the same code again.
#else
constexpr std::initializer_list<std::uint64_t> kSeeds{7, 8};
#endif

struct SceneResult {
  std::vector<Truth> truths;
  double saved = 0;
  double by_safe_clock = 0;
  double claimed = 0;
};

SceneResult simulate(const std::string& scene, Protect protect, std::initializer_list<std::uint64_t> seeds) {
  std::vector<Workload> workloads = parametric_workloads();
  if (scene == "gang" || scene == "two-hosts") workloads = {workloads[2], workloads[4]};
  SceneResult outcome;
  for (const std::uint64_t seed : seeds) {
    Simulation simulation(*make_scene(scene, workloads, seed), {{.budget = kBudget, .protect = protect}},
                          seed);
    for (int tick = 0; tick < 1600; ++tick) simulation.step();
    for (const GpuStatus& status : simulation.status()) outcome.claimed += status.job.total_saved.value;
    for (const Truth& truth : simulation.truths()) {
      outcome.truths.push_back(truth);
      outcome.saved += truth.saved(truth.energy);
      outcome.by_safe_clock += truth.saved(truth.safe_energy);
    }
  }
  return outcome;
}

/// The bound is statistical: one job in eight may pass the budget, and then only by `noise`.
void expect_within_budget(const SceneResult& outcome, double noise = 0.0025) {
  std::set<double> jobs;  // the ranks of one job lose the very same time
  for (const Truth& truth : outcome.truths) {
    jobs.insert(truth.worst_job);
    EXPECT_LT(truth.worst_job, kBudget + noise);
    EXPECT_LT(truth.worst_window, kBudget + 2 * noise);
    EXPECT_LT(truth.first_token, 2 * (kBudget + noise));
  }
  EXPECT_LE(std::distance(jobs.upper_bound(kBudget), jobs.end()), (jobs.size() + 7) / 8);
}

}  // namespace

class Scenes : public testing::TestWithParam<std::string> {};

TEST_P(Scenes, NoJobIsOverBudgetAndMoreIsSavedThanBySafety) {
  const std::string& scene = GetParam();
  const SceneResult outcome =
      simulate(scene, scene.ends_with("serve") ? Protect::kLatency : Protect::kThroughput, kSeeds);
  // A false counter hides some loss until the other one's noise has averaged out. A queue's delay is noisy in
  // itself.
  scene == "misleading" || scene == "recorded-serve" ? expect_within_budget(outcome, 0.0075)
                                                     : expect_within_budget(outcome);
  EXPECT_GT(outcome.saved, (scene == "two-tenants" ? 0.95 : 1.3) * outcome.by_safe_clock);
  EXPECT_NEAR(outcome.claimed, outcome.saved, 0.015 * static_cast<double>(outcome.truths.size()));
}

// It is the default, so it meets every kind of job. What keeps a server's latency keeps a batch job's pace
// too.
TEST_P(Scenes, ProtectingLatencyKeepsEveryKindOfJobWithinBudget) {
  const SceneResult outcome = simulate(GetParam(), Protect::kLatency, {9});
  expect_within_budget(outcome);
  EXPECT_GT(outcome.saved, 0);
}

INSTANTIATE_TEST_SUITE_P(All, Scenes, testing::ValuesIn(scene_names()));

TEST(RecordedJob, NoStretchSlowsFasterThanItsClockOrTakesMorePower) {
  for (const RecordedJob& job : recorded_programs()) {
    ASSERT_GT(job.stretches.size(), 250) << job.name;
    for (const Stretch& stretch : job.stretches) {
      const Stretch slower = job.under(stretch, stretch.clock * 0.8);
      ASSERT_GE(slower.length / stretch.length, 1 - 1e-9);
      ASSERT_LE(slower.length / stretch.length, 1.25 + 1e-9);
      ASSERT_LE(slower.watts, std::max(stretch.watts, h100_idle_power(stretch.clock).value));
    }
  }
}

TEST(Playback, AQueueMagnifiesADelay) {
  // Service takes 25 ms on average and is bound by arithmetic, so a load of 0.6 is 24 requests a second.
  const RecordedJob job{
      "", RecordedJob::Kind::kInTurnServer, {{.length = Seconds{0.01}, .busy = 1, .pipes = 1}}, {}, 24, 0.01};
  const auto mean_answer = [&](Megahertz ceiling) {
    Playback run(job);
    run.advance(Seconds{300}, ceiling);
    return std::accumulate(run.answers.begin(), run.answers.end(), Seconds{}) / run.answers.size();
  };
  EXPECT_NEAR(mean_answer(kH100Top / 1.05) / mean_answer(kH100Top), 1.115, 0.02);
}

}  // namespace flyball::governor
