#include "governor/control/phase.h"

#include <algorithm>
#include <cmath>

#include "governor/control/identify.h"

namespace flyball::governor {
namespace {

using namespace tuning;

double iterations_at(std::span<const Mark> marks, Seconds time) {
  const auto after = std::ranges::upper_bound(marks.begin() + 1, marks.end() - 1, time, {}, &Mark::time);
  return std::lerp(after[-1].iterations, after->iterations,
                   (time - after[-1].time) / (after->time - after[-1].time));
}

}  // namespace

Phase::Phase(std::span<const Megahertz> clocks, Protect protect)
    : clocks_(clocks),
      unlocked_(clocks.back()),
      model_(std::make_shared<ResponseModel>(ResponseModel{protect})) {}

void Phase::add(Reading reading) {
  if (reading.unlocked() && reading.busy >= kLeastBusyToClassify) {
    // Earlier readings had their depths from the guess.
    if (!unlocked_.measured() && reading.clock < unlocked_.highest() * (1 - kSameClock)) history_.clear();
    unlocked_.add(reading);
  }
  reading.depth = depth(reading);
  const bool trial_ended = !history_.empty() && history_.back().unlocked() && !reading.unlocked();
  history_.push_back(reading);
  if (history_.size() > kHistory) history_.pop_front();
  trials_ += trial_ended ? 1 : 0;
  age_ += reading.length;
  if (age_ >= refit_at_ ||
      (trial_ended && age_ >= refit_at_ - remembered_ * (kRefitGrowth - kTrialRefitGrowth)))
    refit();
}

void Phase::add(std::span<const Mark> marks) {
  const auto not_rising = [](const Mark& a, const Mark& b) {
    return b.time <= a.time || b.iterations <= a.iterations;
  };
  if (marks.size() < 2 || std::ranges::adjacent_find(marks, not_rising) != marks.end() ||
      marks.back().time - marks.front().time > kLongestIteration * static_cast<double>(marks.size()))
    return;
  const auto pace = [&](const Reading& reading) {
    return (iterations_at(marks, reading.end) - iterations_at(marks, reading.end - reading.length)) /
           reading.length.count();
  };
  std::vector<Reading*> covered;
  double unlocked_pace = 0;
  double unlocked_readings = 0;
  for (Reading& reading : history_) {
    if (reading.end - reading.length < marks.front().time || reading.end > marks.back().time) continue;
    covered.push_back(&reading);
    if (reading.unlocked()) unlocked_pace += (pace(reading) - unlocked_pace) / ++unlocked_readings;
  }
  if (unlocked_pace <= 0) return;
  // What counts as one iteration can differ from one traced window to the next.
  for (Reading* reading : covered) reading->iterations = pace(*reading) / unlocked_pace;
  refit();
}

void Phase::forget_after(Seconds time) {
  const std::size_t before = history_.size();
  while (history_.size() > 1 && history_.back().end > time) history_.pop_back();
  if (history_.size() + 1 < before) refit();
}

std::shared_ptr<Phase> Phase::split() {
  if (age_ < split_at_ || model_->driven_by_requests) return nullptr;
  split_at_ = 2 * age_;
  const auto mix = [&](const Reading& reading) { return reading.mix(clocks_.back()); };
  std::deque<Reading> working;
  std::ranges::copy_if(history_, std::back_inserter(working),
                       [](const Reading& r) { return r.busy >= kLeastBusyToClassify; });
  // Two-means clustering, with each reading weighted by its busy time.
  double threshold = model_->means.mix;
  std::array<double, 2> time{};
  std::array<double, 2> mean{};
  for (int round = 0; round < 5; ++round) {
    time = mean = {};
    for (const Reading& reading : working) {
      const std::size_t side = mix(reading) > threshold ? 1 : 0;
      time[side] += reading.busy * reading.length.count() + 1e-9;
      mean[side] = std::lerp(mean[side], mix(reading), reading.busy * reading.length.count() / time[side]);
    }
    threshold = (mean[0] + mean[1]) / 2;
  }
  const auto same_stage = [&](const Reading& a, const Reading& b) {
    return (mix(a) > threshold) == (mix(b) > threshold) && b.end - b.length - a.end < kBlock;
  };
  double stages = 1;
  for (std::size_t i = 1; i < working.size(); ++i) stages += same_stage(working[i - 1], working[i]) ? 0 : 1;
  if (mean[1] - mean[0] < kStagesApart || std::min(time[0], time[1]) < kShortestStage.count() * stages / 2 ||
      std::min(time[0], time[1]) < kNewPhase.count())
    return nullptr;

  const bool now_above = mix(working.back()) > threshold;
  const auto other = std::make_shared<Phase>(clocks_, model_->protect);
  history_.clear();
  unlocked_ = UnlockedClock(clocks_.back());
  for (const Reading& reading : working) {
    Phase& to = (mix(reading) > threshold) == now_above ? *this : *other;
    to.history_.push_back(reading);
    if (reading.unlocked()) to.unlocked_.add(reading);
  }
  for (Phase* each : {this, other.get()}) {
    for (Reading& reading : each->history_) reading.depth = each->depth(reading);
    each->refit();
    each->age_ = each->refit_at_ = each->remembered_;
    each->split_at_ = std::max(kFirstSplit, each->age_);
  }
  return other;
}

double Phase::prefill_depth(Megahertz ceiling) const {
  // Decoding has arithmetic too, so prefill is less than all of it.
  const double prefill = std::clamp((model_->means.arithmetic - kDecodeArithmetic * model_->means.memory) /
                                        kFullArithmetic * kPrefillOfArithmetic,
                                    1e-9, 1.0);
  const double throttled = std::min(1.0, unlocked_.throttled() / prefill);
  return unlocked_.depth(ceiling * (1 + throttled * kLeastOverstated), throttled);
}

const OperatingPoint& Phase::point_under(Megahertz ceiling) const {
  return std::ranges::upper_bound(points_.begin() + 1, points_.end(), ceiling, std::greater{},
                                  &OperatingPoint::ceiling)[-1];
}

void Phase::refit() {
  ResponseModel& model = *model_ = identify(history_, unlocked_, clocks_.back(), *model_);
  signature_ = {history_, model, clocks_.back()};
  remembered_ = {};
  for (const Reading& reading : history_) remembered_ += reading.length;
  refit_at_ = age_ + std::max(kNewPhase / 2, remembered_ * kRefitGrowth);

  const Means& means = model.means;
  double held = 0;
  double tried = 0;  // the deepest that a trial has been compared with
  for (const Reading& reading : history_) {
    if (reading.settled && reading.ceiling) held = std::max(held, reading.depth);
    if (reading.unlocked()) tried = held;
  }
  points_ = {{.ceiling = clocks_.back(), .watts = model.unlocked_watts(means.busy, means.mix)}};
  for (auto clock = clocks_.rbegin(); clock != clocks_.rend(); ++clock) {
    const double depth = unlocked_.depth(*clock);
    if (depth <= 0) continue;
    if (depth <= tried + kTrustRegion) trusted_ceiling_ = *clock;
    const Usage second(1, means.busy, depth, means.mix, 0);
    const Gaussian loss = model.loss(second).charged;
    const double time = model.protected_time(second);
    const double watts = std::max(0.0, model.watts(means.busy, means.mix, depth));
    const double unlocked = watts + model.saved(second).upper(kSavingOptimism);
    // With no power reading, a lower clock is taken to be cheaper for as long as the voltage falls.
    const double energy = unlocked > 0
                              ? watts / unlocked
                              : 1 + std::abs(*clock / clocks_.back() - kIdleClock) - (1 - kIdleClock);
    // No job speeds up as its clock falls, whatever a fit to the readings of two kinds of work may show.
    const double lost = std::max(loss.mean / time, points_.back().loss.mean);
    points_.push_back({*clock, depth, {lost, loss.deviation / time}, energy, watts});
  }
}

}  // namespace flyball::governor
