#include "governor/control/response_model.h"

#include <algorithm>
#include <cmath>

namespace flyball::governor {
namespace {

using namespace tuning;

/// Keeps an estimate, and its margin in the account, within what is physically possible.
Loss bounded(Gaussian estimate, double bound, bool measured) {
  estimate.mean = std::clamp(estimate.mean, 0.0, bound);
  if (!measured)
    return {{estimate.mean, std::max(bound - estimate.mean, bound / 2) / kInterval95}, {bound, 0}};
  return {estimate,
          {estimate.mean, std::min(estimate.deviation, (bound - estimate.mean) / kAccountDeviations)}};
}

}  // namespace

// At a load of ρ a server holds 1 / (1 − ρ) times as many requests, and a delay grows by the same factor.
Usage::Usage(double time, double busy_share, double depth, double mix, double load) : wall(depth, mix, time) {
  const double magnified = 1 / (1 - std::min(load, kSaturated));
  busy.add(wall, busy_share);
  clipped = depth > 0 ? time * busy_share : 0;
  waiting.add(busy, magnified);
  queued.add(waiting, magnified);
}

void Usage::add(const Usage& more) {
  clipped += more.clipped;
  for (const auto part : {&Usage::wall, &Usage::busy, &Usage::waiting, &Usage::queued})
    (this->*part).add(more.*part);
}

Loss ResponseModel::busy_time_lost(const Exposure& exposure) const {
  // Some of the time that shows as idle may follow the clock too, as it does in measured curves.
  const double bound = exposure.depth() / (protect == Protect::kThroughput ? means.busy : 1);
  Loss loss = bounded(busy_loss.total(exposure), bound, measured);
  // Idle time gives only an upper bound, so the truth may be anywhere under it.
  if (work.idle > 0)
    loss.likely = {loss.likely.mean / 2, std::hypot(loss.likely.deviation, loss.likely.mean / 4)};
  return loss;
}

Loss ResponseModel::wall_time_lost(const Usage& usage) const {
  // A job cannot lose more wall time than its busy time and the gaps between its kernels grow by.
  Loss loss = busy_time_lost(usage.busy);
  const double gaps = kGapSlope * std::max(0.0, usage.wall.depth() - usage.busy.depth());
  const double hidden =
      std::min(slack.share * loss.likely.mean, slack.most * (usage.clipped - loss.likely.mean));
  loss.likely.mean -= hidden;
  if (measured) loss.charged.mean += slack.measured ? -hidden : gaps;
  if (!wall_loss) return loss;
  const Loss direct = bounded(wall_loss->total(usage.wall), usage.wall.depth(), true);
  // Wall time is what the budget is on, so it decides wherever it is about as sure, or clearly says
  // otherwise.
  const double less_sure = direct.likely.deviation - kAsSure * loss.likely.deviation;
  if (less_sure < 0 || direct.likely.upper(-kDissent) > loss.charged.mean) return direct;
  // A noisy estimate that was chosen for being low is often too low, so it keeps the margin of that test.
  if (direct.likely.upper(kDissent) < loss.charged.upper(kDissent)) {
    return {direct.likely,
            {direct.likely.mean + (kDissent - kAccountDeviations) * less_sure, direct.likely.deviation}};
  }
  // Idle time may hide some of the loss, though too little is known to count on it.
  loss.likely.deviation = std::hypot(loss.likely.deviation, (1 - means.busy) * loss.likely.mean);
  return loss;
}

Loss ResponseModel::loss(const Usage& usage) const {
  return protect == Protect::kLatency ? busy_time_lost(usage.queued) : wall_time_lost(usage);
}

double ResponseModel::protected_time(const Usage& usage) const {
  return (protect == Protect::kLatency ? usage.waiting : usage.wall).time();
}

double ResponseModel::power_scale(double busy) const {
  return kRestingShare + (1 - kRestingShare) * busy / means.busy;
}

double ResponseModel::unlocked_watts(double busy, double mix) const {
  return means.watts * (power.coefficient(0) + power.coefficient(1) * (busy / means.busy - 1) +
                        power.coefficient(2) * (mix - means.mix) * busy / means.busy);
}

double ResponseModel::watts(double busy, double mix, double depth) const {
  return unlocked_watts(busy, mix) - means.watts * power_scale(busy) * power.at(depth, mix).mean;
}

Gaussian ResponseModel::saved(const Usage& usage) const {
  Exposure by_power;
  by_power.add(usage.wall, means.watts * kRestingShare);
  by_power.add(usage.busy, means.watts * (1 - kRestingShare) / means.busy);
  const Gaussian lowered = power.total(by_power);
  const double resting = unlocked_watts(0, means.mix);
  const double working = unlocked_watts(1, means.mix) - resting;
  const Gaussian busy = busy_time_lost(usage.busy).likely;
  if (driven_by_requests) {
    const double rested = std::min(1.0, kLeastRested + kRestedPerIdle * (1 - means.busy));
    const double unsure = std::hypot(rested * busy.deviation, kLeastRested * busy.mean);
    // It would also decode more for the same prefill, which is a cooler mix.
    const double cooler = means.watts / means.busy * power.coefficient(2) * means.mix * (1 - means.mix);
    return {lowered.mean - (working * rested + cooler) * busy.mean,
            std::hypot(lowered.deviation, working * unsure)};
  }
  const Gaussian wall = wall_time_lost(usage).likely;
  return {
      lowered.mean - working * busy.mean - resting * wall.mean,
      std::hypot(lowered.deviation, std::abs(working) * busy.deviation + std::abs(resting) * wall.deviation)};
}

}  // namespace flyball::governor
