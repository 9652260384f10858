#include "governor/control/reading.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "governor/control/tuning.h"

namespace flyball::governor {

using namespace tuning;

namespace {

bool runs_above(const Reading& reading, Megahertz clock) { return reading.clock > clock * (1 + kSameClock); }

}  // namespace

double Reading::mix(Megahertz top) const {
  return pipes > 0 ? arithmetic(top) / (arithmetic(top) + memory) : 0;
}

double Reading::batched_load() const {
  return std::min(busy, std::max(pipes / kFullArithmetic, busy - memory / kFullStreaming));
}

Reading Sensor::read(const Sample& sample) {
  const auto& counters = sample.counters;
  coarse_ = counters[kMemoryBusy].has_value();
  Reading reading{.end = sample.time,
                  .length = sample.length,
                  .busy = std::min(1.0, sample.busy.value_or(1)),
                  .memory = counters[coarse_ ? kMemoryBusy : kDram].value_or(0),
                  .transfers = counters[kPcieIn].value_or(0) + counters[kPcieOut].value_or(0),
                  // A GPU that does not tell its clock is taken to run at its ceiling.
                  .clock = sample.clock.value > 0 ? sample.clock : sample.ceiling.value_or(top_),
                  .measured = sample.busy.has_value(),
                  .throttled = sample.throttled,
                  .traced = sample.traced,
                  .coarse = coarse_};
  for (const Counter pipe : {kTensor, kFp64, kFp32, kFp16}) reading.pipes += counters[pipe].value_or(0);
  if (sample.power) reading.watts = sample.power->value;
  const std::optional<Joules> before = std::exchange(energy_, sample.energy);
  if (before && sample.energy > before && sample.length.count() > 0) {
    // A counter that jumps shows ten times the power or more.
    const double mean = ((*sample.energy - *before) / sample.length).value;
    if (mean < 10 * reading.watts.value_or(mean)) reading.mean_watts = mean;
  }
  if (coarse_) {
    // Only utilisation with a short window can change on four ticks running.
    const std::pair now(reading.busy, reading.memory);
    changes_in_a_row_ = std::exchange(utilization_, now) != now ? changes_in_a_row_ + 1 : 0;
    quick_utilization_ = quick_utilization_ || changes_in_a_row_ >= 4;
  }
  follow_ceiling(sample, reading);
  return reading;
}

void Sensor::follow_ceiling(const Sample& sample, Reading& reading) {
  const Seconds start = sample.time - sample.length;
  if (std::exchange(asked_, sample.ceiling) != sample.ceiling) asked_at_ = start;
  const Megahertz clock = reading.clock;
  const bool lowered = asked_.value_or(top_) < in_force_.value_or(top_);
  const bool moved = lowered ? clock <= asked_ : clock > in_force_ || reading.throttled;
  std::optional<Megahertz> now = moved || sample.time - asked_at_ >= kLongestSwitch ? asked_ : in_force_;
  // The clock achieved counts, not the one asked for: a driver may drop a lock, or hold a lower clock.
  if (now && runs_above(reading, *now)) now.reset();
  const bool locked = now && now == asked_ && reading.busy >= kLeastBusyToClassify;
  const bool clamped = locked && !reading.throttled && clock < *now * (1 - kSameClock);
  if (clamped) now = clock;
  follow_clamp(reading, locked, clamped);

  reading.ceiling = in_force_;
  if (now.has_value() != in_force_.has_value() || (now && std::abs(*now / *in_force_ - 1) > kSameClock))
    settled_from_ = sample.time + lag();
  in_force_ = now;
  reading.settled = reading.measured && start >= settled_from_;
}

// `locked` says that the GPU works under the lock that was asked for, and `clamped` that it runs slower.
void Sensor::follow_clamp(const Reading& reading, bool locked, bool clamped) {
  if (clamp_ && locked && runs_above(reading, clamp_->clock)) clamp_.reset();
  // Short locks add up, since a clamp costs so much that the budget may soon allow no long one.
  if (asked_) clamped_for_ = clamped ? clamped_for_ + reading.length : Seconds{};
  if (clamp_) clamp_->waited += reading.length;
  if (!clamped) return;
  if (clamp_ && clamp_->waited >= clamp_->wait) {
    clamp_ = Clamp{clamp_->clock, std::min(2 * clamp_->wait, kMostClampWait)};
  } else if (clamped_for_ >= kLongestSwitch) {
    clamp_ = Clamp{reading.clock, clamp_ ? clamp_->wait : kFirstClampWait};
  }
}

std::optional<Megahertz> Sensor::highest_lock() const {
  return clamp_ && clamp_->waited < clamp_->wait ? std::optional(clamp_->clock) : std::nullopt;
}

Seconds Sensor::lag() const {
  return !coarse_ ? kCounterLag : quick_utilization_ ? kQuickUtilizationLag : kSlowUtilizationLag;
}

int Sensor::settling_ticks() const { return 1 + static_cast<int>(std::ceil(lag() / kTick)); }

}  // namespace flyball::governor
