#include "governor/control/identify.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "governor/control/blocks.h"
#include "governor/control/statistics.h"

namespace flyball::governor {
namespace {

using namespace tuning;

constexpr double kPercent = 0.01;

double work_in(const Means& means, double iterations, const WorkWeights& weights) {
  return weights.memory * means.memory + weights.arithmetic * means.arithmetic +
         weights.transfers * means.transfers + weights.idle * (1 - means.busy) +
         weights.iterations * iterations;
}

/// The weights under which the work done follows the busy time most closely from one block to the next.
WorkWeights best_weights(std::span<const Block> blocks, const Means& means, bool power_limited) {
  const double least =
      std::max(means.memory, means.arithmetic) >= kStrongSignal ? kStrongSignal : kFaintSignal;
  const bool memory = means.memory >= least;
  const bool arithmetic = means.arithmetic >= least;
  if (!memory && !arithmetic)
    return {.transfers = means.transfers >= kLeastTransfer ? 1 / means.transfers : 0};
  if (!memory) return {.arithmetic = 1 / means.arithmetic};
  if (!arithmetic) return {.memory = 1 / means.memory};
  double squares = kGuessedBlocks * kGuessedNoise * kGuessedNoise;
  double products = squares / 2;
  for (std::size_t i = 1; i < blocks.size(); ++i) {
    if (std::abs(blocks[i].depth - blocks[i - 1].depth) > kSameClock) continue;
    Means step = blocks[i].means;
    add(step, blocks[i - 1].means, -1);
    const double lean = step.arithmetic / means.arithmetic - step.memory / means.memory;
    squares += lean * lean;
    products += lean * (step.busy / means.busy - step.memory / means.memory);
  }
  // With a negative weight, a clock that NVML overstates would hide a loss.
  const double share = std::clamp(products / squares, power_limited ? 0.0 : -1.0, 1.0);
  return {.memory = (1 - share) / means.memory, .arithmetic = share / means.arithmetic};
}

/// Regresses the work done on the time that it took.
class LossRegression {
 public:
  enum Time { kBusy, kWall };

  struct Fit {
    Curve curve;
    WorkWeights weights;
    double gain = 1;      // the share of a change in speed that the counter shows
    double rounding = 0;  // an error that no number of readings averages out
    double noise = 0;     // of the estimate that more trials would improve
  };

  LossRegression(std::span<const Block> blocks, const Means& means) : blocks_(blocks), means_(means) {
    std::vector<double> depths = {kKnots[2]};
    for (const Block& block : blocks) {
      if (block.locked) depths.push_back(block.depth);
    }
    deepest_ = std::ranges::max(depths);
    depth_ = quantile(std::move(depths), kComparedDepth);
  }

  /// The loss at one of the deeper ceilings that were held, which is where estimates are compared.
  Gaussian loss(const Fit& fit) const { return fit.curve.at(depth_, means_.mix); }

  /// A roofline: time stretches with the clock, except while waiting for the memory or the host.
  Curve prior(Time time) const {
    CurvePrior slopes = kLossPrior;
    slopes.near = std::lerp(slopes.near, kMemoryBoundSlope, std::min(1.0, means_.memory / means_.busy));
    const double exposed = time == kWall ? means_.busy * means_.busy : 1;
    slopes.near *= exposed;
    slopes.far *= exposed;
    return {slopes, means_.mix, {{{1, 1}, {kWorstTracingCost / 2, kWorstTracingCost}}}};
  }

  /// Fills in the curve, and scales the weights so that the work comes out as unlocked busy time.
  Fit run(Fit fit, Time time = kBusy) const {
    const auto work = [&](const Block& block) { return work_in(block.means, block.iterations, fit.weights); };
    const auto taken = [&](const Block& block) { return time == kBusy ? block.means.busy / means_.busy : 1; };
    std::vector<Block> used;
    std::ranges::copy_if(blocks_, std::back_inserter(used),
                         [&](const Block& block) { return block.timed || fit.weights.iterations == 0; });
    // The outcome is scaled to 1 at the unlocked clock, so that the curve is a share.
    const bool any_unlocked = std::ranges::any_of(used, [](const Block& block) { return !block.locked; });
    const auto counted = [&](const Block& block) { return !block.locked || !any_unlocked ? 1 : 0; };
    const double level = mean_of(used, [&](const Block& block) { return counted(block) * work(block); }) /
                         mean_of(used, [&](const Block& block) { return counted(block) * taken(block); });
    fit.curve = prior(time);
    if (!(level > 0 && std::isfinite(level))) return fit;
    // One counter's noise moves the mix too, and would pass for a loss that depends on the mix.
    const bool alone = (fit.weights.memory == 0) != (fit.weights.arithmetic == 0);
    std::vector<Observation> rows;
    for (const Block& block : used) {
      const double scale = taken(block);
      rows.push_back({block.start + block.length / 2,
                      block.length,
                      scale + (work(block) / level - scale) / fit.gain,
                      {scale, block.traced ? -scale : 0},
                      scale,
                      block.depth,
                      alone ? means_.mix : block.means.mix});
    }
    // Rounding errs alike in every trial, so together they must know no better than it allows.
    const auto trials = std::ranges::count(used, false, &Block::locked);
    fit.curve = fit.curve.fitted(rows, fit.rounding * std::sqrt(2.0 * static_cast<double>(trials + 1)));
    fit.noise = fit.curve.noise();
    for (const auto weight :
         {&WorkWeights::memory, &WorkWeights::arithmetic, &WorkWeights::transfers, &WorkWeights::idle})
      fit.weights.*weight *= means_.busy / level;
    return fit;
  }

  /// By how much one estimate shows more loss than another, beyond their noise.
  double dissent(const Fit& fit, const Fit& other) const {
    return loss(fit).mean - loss(other).mean -
           kDissent * std::hypot(loss(fit).deviation, loss(other).deviation);
  }

  /// Whether a counter that overruled the others still shows more loss. That is asked of the deepest ceiling,
  /// since the verdict itself keeps the job at shallower ones, where all counters may agree.
  bool still_dissents(const Fit& fit, const Fit& other) const {
    return fit.curve.at(deepest_, means_.mix).upper(-kLastingDissent) >
           other.curve.at(deepest_, means_.mix).mean;
  }

  const Fit& tighter(const Fit& a, const Fit& b) const {
    return loss(b).upper(kAccountDeviations) < loss(a).upper(kAccountDeviations) ? b : a;
  }

 private:
  std::span<const Block> blocks_;
  Means means_;
  double depth_;
  double deepest_;
};

using Fit = LossRegression::Fit;

std::optional<Fit> from_gpm(const LossRegression& regression, std::span<const Block> blocks,
                            bool power_limited, ResponseModel& model) {
  const Means& means = model.means;
  const WorkWeights weights = best_weights(blocks, means, power_limited);
  if (work_in(means, 0, weights) <= 0) return std::nullopt;
  const Fit both = regression.run({.weights = weights});
  if (std::min(means.memory, means.arithmetic) < kStrongSignal) return both;
  const Fit memory = regression.run({.weights = {.memory = 1}});
  const Fit arithmetic = regression.run({.weights = {.arithmetic = 1}});
  // A counter that ignores the job's speed is the quietest of all, and so gets the most weight.
  const auto dissent = [&](const Fit& alone) {
    return alone.noise < kMostNoiseAlone ? regression.dissent(alone, both) : 0;
  };
  const double by_arithmetic = dissent(arithmetic) - (power_limited ? kMostOverstated : 0);
  const double by_traffic = model.driven_by_requests ? 0 : dissent(memory);
  if (std::max(by_arithmetic, by_traffic) > 0)
    model.sole_signal = by_arithmetic > by_traffic ? Signal::kArithmetic : Signal::kMemory;
  if (model.sole_signal == Signal::kArithmetic || model.sole_signal == Signal::kMemory) {
    const Fit& alone = model.sole_signal == Signal::kMemory ? memory : arithmetic;
    if (regression.still_dissents(alone, both)) return alone;
    model.sole_signal = Signal::kAll;
  }
  // At the power limit NVML overstates the unlocked clock, and so the arithmetic overstates the loss. DRAM
  // traffic needs no clock. It cannot serve a server, whose mix depends on its speed.
  const bool by_memory = power_limited && means.memory >= kReliableDram && !model.driven_by_requests;
  if (!by_memory) return both;
  Fit best = regression.tighter(both, memory);
  best.noise = memory.noise;
  return best;
}

/// The deviation of the error that rounding to whole percents leaves in a ratio of two means, as a share. A
/// reading that wanders over several values dithers most of it away.
double rounding_error(const std::deque<Reading>& history, double Reading::* value) {
  double sum = 0;
  double squares = 0;
  double pairs = 0;
  for (std::size_t i = 0; i < history.size(); ++i) {
    sum += history[i].*value;
    // Lags that differ from one reading to the next cannot all match an iteration's period.
    const Reading& earlier = history[i - std::min(i, 2 + i % 6)];
    if (!history[i].settled || !earlier.settled || earlier.ceiling != history[i].ceiling) continue;
    squares += std::pow((history[i].*value - earlier.*value) / kPercent, 2) / 2;
    ++pairs;
  }
  // Two undithered means each err evenly over one percent. Dither shrinks that, once it is sure to cross a
  // step.
  const double variance = squares / (pairs + 4);
  const double undithered = std::sqrt(2.0 / 12);
  const double dithered = std::min(undithered, kDitheredError / std::sqrt(variance + 1e-9));
  return std::lerp(undithered, dithered,
                   std::clamp((variance - kDitherBegins) / (kFullDither - kDitherBegins), 0.0, 1.0)) *
         kPercent * static_cast<double>(history.size()) / std::max(sum, kPercent);
}

std::optional<Fit> from_memory_utilization(const std::deque<Reading>& history, const ResponseModel& model) {
  if (model.means.memory < kPercent) return std::nullopt;
  const auto clipped =
      std::ranges::count_if(history, [](const Reading& r) { return r.memory > 1 - kPercent; });
  const double gain =
      1 - static_cast<double>(clipped) / static_cast<double>(history.size()) / model.means.memory;
  if (gain < kLeastGain) return std::nullopt;
  return Fit{
      .weights = {.memory = 1}, .gain = gain, .rounding = rounding_error(history, &Reading::memory) / gain};
}

// Stalls, such as waits for a loader, make wall time too noisy to compare. But they only ever add idle time,
// so the readings with the least of it show the gaps that every step has. What a ceiling takes from those
// gaps is time that the host hides. The locked quantile is taken on the gloomy side of its confidence
// interval.
Slack measure_slack(const std::deque<Reading>& history, const ResponseModel& model) {
  std::array<std::vector<double>, 2> gaps;  // idle time for a second of work: unlocked, and held
  std::vector<double> growths;
  for (const Reading& reading : history) {
    if (!reading.settled || reading.coarse || reading.busy <= 0 || reading.length > 1.5 * kTick) continue;
    const double kept =
        1 - std::clamp(model.busy_loss.at(reading.depth, model.means.mix).mean, 0.0, reading.depth);
    gaps[reading.ceiling ? 1 : 0].push_back((1 - reading.busy) / (reading.busy * kept));
    if (reading.ceiling) growths.push_back(1 / kept - 1);
  }
  if (kStallFree * static_cast<double>(std::min(gaps[0].size(), gaps[1].size())) < 1.5) return {};
  // Noise that goes both ways has no sharp lower edge. The locked readings are the more, and show that best.
  const double edge = quantile(gaps[1], 0);
  if (quantile(gaps[1], kStallFree) - edge > kSharpEdge * (quantile(gaps[1], 0.5) - edge)) return {};
  const double least = quantile(gaps[0], 0);
  // The least idle readings are those of the deeper ceilings, and nothing is known of what deeper ones hide.
  const double hidden =
      std::max(0.0, least - quantile(gaps[1], kLeastOdds / static_cast<double>(gaps[0].size())));
  return {std::min(1.0, hidden / std::max(quantile(std::move(growths), 0.5), kLeastNoise)),
          std::min(least, kSlackReach * hidden), true};
}

Curve fit_power(std::span<const Block> blocks, const ResponseModel& model) {
  const Means& means = model.means;
  std::vector<Observation> rows;
  for (const Block& block : blocks) {
    if (!block.powered || means.watts <= 0) continue;
    const double busy = block.means.busy / means.busy;
    rows.push_back({block.start + block.length / 2,
                    block.length,
                    block.means.watts / means.watts,
                    {1, busy - 1, (block.means.mix - means.mix) * busy},
                    model.power_scale(block.means.busy),
                    block.depth,
                    block.means.mix});
  }
  return Curve(kPowerPrior, means.mix, {{{1, 1}, {1 - kRestingShare, kRestingDeviation}, {0, 1}}})
      .fitted(rows);
}

}  // namespace

double work_in(const Reading& reading, const WorkWeights& weights, Megahertz top) {
  return work_in({reading.busy, reading.memory, reading.arithmetic(top), reading.transfers}, 0, weights);
}

ResponseModel identify(const std::deque<Reading>& history, const UnlockedClock& unlocked, Megahertz top,
                       const ResponseModel& before) {
  const Protect protect = before.protect;

  const std::vector<Block> blocks = blocks_of(history, top, protect);
  // A verdict against a counter is carried over, since a job that is paying back gives no new evidence.
  ResponseModel model{.protect = protect, .sole_signal = before.sole_signal};
  Means& means = model.means;
  for (const auto part : {&Means::busy, &Means::memory, &Means::arithmetic, &Means::transfers, &Means::watts})
    means.*part = mean_of(blocks, [&](const Block& block) { return block.means.*part; });
  means.busy = blocks.empty() ? 1 : std::max(means.busy, kIdleBusy);
  means.mix = mix_of(means);
  const double load = mean_of(blocks, [](const Block& block) { return block.load; });
  model.driven_by_requests = protect == Protect::kLatency && mean_of(blocks, [&](const Block& block) {
                                                               return std::pow(block.load - load, 2);
                                                             }) > kSteadyLoad * kSteadyLoad;

  const LossRegression regression(blocks, means);
  std::optional<Fit> work;  // of the counters that follow the work itself
  std::optional<Fit> busy;
  if (!history.back().coarse) {
    work = busy = from_gpm(regression, blocks, unlocked.throttled() >= kPowerLimited, model);
  } else {
    const double rounding = rounding_error(history, &Reading::busy);
    work = from_memory_utilization(history, model);
    // A GPU that is always busy reads the same however its readings are rounded.
    if (work)
      busy = regression.run({{},
                             work->weights,
                             work->gain,
                             std::hypot(work->rounding, means.busy < kAlwaysBusy ? rounding : 0)});
    if (protect == Protect::kThroughput && means.busy < kGapless) {
      const Fit idle = regression.run({.weights = {.idle = 1}, .rounding = rounding / (1 - means.busy)});
      busy = busy ? regression.tighter(*busy, idle) : idle;
    }
  }
  if (std::ranges::any_of(blocks, &Block::timed)) {
    const Fit probe = regression.run({.weights = {.iterations = 1}});
    if (busy && regression.dissent(probe, *busy) > 0) model.sole_signal = Signal::kProbe;
    if (!busy || model.sole_signal == Signal::kProbe || &regression.tighter(*busy, probe) == &probe)
      work = busy = probe;
  } else if (model.sole_signal == Signal::kProbe) {
    work = busy = std::nullopt;
  }

  if (history.back().shared) work = busy = std::nullopt;
  model.measured = busy.has_value();
  model.busy_loss = busy ? busy->curve : regression.prior(LossRegression::kBusy);
  if (busy) model.work = busy->weights;
  if (busy) model.noise = busy->noise;
  if (busy && busy->weights.iterations == 0) model.tracing_loss = std::max(0.0, busy->curve.coefficient(1));
  if (work && !model.driven_by_requests) model.wall_loss = regression.run(*work, LossRegression::kWall).curve;
  if (model.wall_loss && protect == Protect::kThroughput) model.slack = measure_slack(history, model);
  model.power = fit_power(blocks, model);
  return model;
}

}  // namespace flyball::governor
