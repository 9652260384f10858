#include "governor/control/planner.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace flyball::governor {
namespace {

using namespace tuning;

/// One ceiling for one phase, with what it is expected to cost over the time that it is held.
struct Choice {
  std::optional<Megahertz> ceiling;
  double slowdown = 0;
  double energy = 0;  // in watts of unlocked work
};

double slowdown_of(double lost) { return lost / std::max(1 - lost, 0.01); }

/// Those that lose no more than `most`, from the top clock down.
std::vector<Choice> choices_for(const Phase& phase, Goal goal, double deviations, double most) {
  std::vector<Choice> choices;
  for (const OperatingPoint& point : phase.points()) {
    const double slowdown = slowdown_of(std::min(point.depth, point.loss.upper(deviations)));
    if (slowdown > most || (most <= 0 && point.depth > 0) ||
        (point.ceiling < phase.trusted_ceiling() && slowdown_of(point.depth) > most))
      break;
    const double delay = goal == Goal::kEnergyDelay ? 1 + slowdown_of(point.loss.mean) : 1;
    choices.push_back({point.depth > 0 ? std::optional(point.ceiling) : std::nullopt, slowdown,
                       point.energy * delay * std::max(1.0, phase.points()[0].watts)});
  }
  return choices;
}

const Choice& cheapest_at(std::span<const Choice> choices, double price, double most = HUGE_VAL) {
  return *std::ranges::min_element(choices, {}, [&](const Choice& c) {
    return c.slowdown <= most ? c.energy + price * c.slowdown : HUGE_VAL;
  });
}

}  // namespace

Allowance allowance_of(const JobEstimator& job, const Settings& settings, double reserve) {
  const Account::Balance whole = job.account().whole();
  const Account::Balance window = job.account().window();
  const double youth = kYouthDeviations * std::max(0.0, 1 - job.worked() / kYouth);
  const Seconds repay_over = std::min(kQuickestRepay + job.worked() * kRepayShareOfAge, kSlowestRepay);
  const auto credit = [&](Account::Charge Account::Balance::* charge, double budget) {
    return std::min((whole.*charge).credit(budget, kAccountDeviations + youth),
                    (window.*charge).credit(budget, kWindowDeviations));
  };
  // Proportional control of the credit, which is itself the integral of the error.
  const auto affordable = [&](double budget, double spare, const Account::Charge& charge) {
    const double per_second =
        std::max(1e-6, charge.time / std::clamp(job.worked(), kTick, kBudgetWindow).count());
    return std::max(0.0, budget + spare / (per_second * (spare < 0 ? repay_over : kSpendOver).count()));
  };
  const double budget = settings.budget;
  const double own = credit(&Account::Balance::charge, budget);
  const double first_token = kFirstTokenBudgets * budget;
  return {affordable(budget, own - reserve, window.charge),
          affordable(first_token, credit(&Account::Balance::first_token, first_token), window.first_token),
          own, budget * whole.charge.time, youth};
}

// A Lagrange multiplier, the price of slowdown, shares the allowance among the phases, so that it goes where
// it saves most. The current phase then takes what the others leave, unless that would save more if it were
// kept for later.
Plan plan(const JobEstimator& job, const Settings& settings, const Allowance& allowance, double duty,
          bool one_of_several) {
  const std::vector<PhaseTracker::Known>& known = job.phases().known();
  const Phase& phase = *job.phase();
  const ResponseModel& model = *phase.model();
  const double unqueued = job.queue().load() < kSaturated ? 1 - job.queue().load() : 0;
  const double limit = one_of_several                          ? kMostForRanks
                       : settings.protect == Protect::kLatency ? kMostLatency
                                                               : kMostThroughput;
  // A debt that uses up the whole allowance may come from a wrong model, so then no ceiling counts as free.
  const double most = allowance.slowdown > 0 ? settings.budget * limit * unqueued : 0;
  const double allowed = allowance.slowdown * unqueued / (1 - duty);

  std::vector<std::vector<Choice>> choices;
  choices.reserve(known.size());
  for (const PhaseTracker::Known& each : known)
    choices.push_back(choices_for(*each.phase, settings.goal, allowance.deviations, most));
  std::vector<Choice>& own = choices[0];
  if (settings.protect == Protect::kLatency && model.means.arithmetic >= kFaintSignal) {
    const double first_token =
        std::min(allowance.first_token * unqueued / (1 - duty), kFirstTokenBudgets * most);
    std::erase_if(own, [&](const Choice& c) {
      return c.ceiling && job.queue().batching() * slowdown_of(phase.prefill_depth(*c.ceiling)) > first_token;
    });
  }
  if (const auto highest = job.sensor().highest_lock())
    std::erase_if(own, [&](const Choice& c) { return c.ceiling > highest; });
  const auto spent = [&](double price, std::size_t from) {
    double sum = 0;
    for (std::size_t i = from; i < known.size(); ++i)
      sum += known[i].share * cheapest_at(choices[i], price).slowdown;
    return sum;
  };
  double low = 0;
  double high = 100 * own[0].energy;
  for (int round = 0; round < 16; ++round)
    (spent((low + high) / 2, 0) > allowed ? low : high) = (low + high) / 2;
  const double left =
      std::max((allowed - spent(low, 1)) / std::max(known[0].share, 1e-9), cheapest_at(own, high).slowdown);
  const Choice* best = &cheapest_at(own, kWorthOfCredit * low, left);

  const Reason reason = allowance.slowdown < kBehind * settings.budget       ? Reason::kPayingBack
                        : job.latest().tenants > 1                           ? Reason::kShared
                        : !model.measured                                    ? Reason::kNoSignal
                        : phase.age() < 2 * kDenseTrials                     ? Reason::kLearning
                        : best < &cheapest_at(own, 0) || best == &own.back() ? Reason::kAtBudget
                                                                             : Reason::kCheapest;
  return {best->ceiling, reason};
}

// After n trials the account's margin is k × noise / √n, and each trial wastes its own length. Over a time T
// the sum of the two costs is least for n = (k × noise × price × T / (2 × length))^⅔. This is the slope of
// that in T.
double trial_rate(const JobEstimator& job, double noise, double budget, double depth, double power_noise) {
  const Phase& phase = *job.phase();
  const Seconds slot = kTick * kSlotTicks;
  const Seconds time = std::min(job.worked(), std::max(phase.remembered(), 2 * kBudgetWindow)) + kHorizon;
  const double price = kPriceOfMargin / (1 + std::pow(depth / kBendDepth, 2));
  const double best =
      std::pow(kAccountDeviations * noise * price / std::max(budget, kLeastNoise) * (time / slot), 2.0 / 3);
  const double for_saving =
      std::pow(std::min(power_noise, 2 * kNoisyPower) / kSavingDeviation, 2) * (slot / (2 * kBudgetWindow));
  return std::clamp(std::max({kDenseTrials / phase.age(), 2.0 / 3 * best * (slot / time), for_saving}),
                    kLeastTrialRate, 1.0);
}

}  // namespace flyball::governor
