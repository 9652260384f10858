#include "governor/control/queue_model.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "governor/control/tuning.h"

namespace flyball::governor {

using namespace tuning;

void QueueModel::add(const Reading& reading) {
  // A server that takes requests in turn leaves no gaps either when it is nearly full, which is when a delay
  // costs most. So the fuller it seems, the less a reading with no gaps says about its kind.
  const bool gapless = reading.busy >= kGapless;
  const double full = gapless ? std::min(surge_, kSaturated) * (1 - batching()) : 0;
  const double busy_time = reading.busy * reading.length.count() * (1 - full);
  busy_time_ += busy_time;
  const double weight = busy_time / std::clamp(busy_time_, 1e-9, std::max(busy_time, kQueueMemory.count()));
  gapless_ = std::lerp(gapless_, gapless ? 1 : 0, weight);
  // With Poisson arrivals, the variance of an interval's busy share is busy × request / interval.
  const double step = reading.busy - std::exchange(last_busy_, reading.busy);
  if (std::exchange(last_settled_, reading.settled) && reading.settled && reading.busy > 0) {
    const Seconds request =
        std::min<Seconds>(reading.length * (step * step / 2 / reading.busy), 10 * kShortestRequest);
    request_ += (request - request_) * weight;
  }
  // A request has gaps of its own, so a server is full before its GPU is.
  const double in_turn = std::min(1.0, reading.busy / kGapless) * std::min(1.0, request_ / kShortestRequest);
  const double now = std::lerp(in_turn, reading.batched_load(), batching());
  mean_ = std::lerp(mean_, now, -std::expm1(-(reading.length / kLoadMemory)));
  surge_ = std::lerp(surge_, now, -std::expm1(-(reading.length / kSurgeMemory)));
}

double QueueModel::batching() const { return std::clamp(gapless_ / kMostlyGapless * 2 - 1, 0.0, 1.0); }

}  // namespace flyball::governor
