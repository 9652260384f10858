// The choice of the ceiling to hold between trials, and of how often to run a trial.
#pragma once

#include <span>

#include "governor/control/job_estimator.h"

namespace flyball::governor {

/// What a job's account lets it lose over the coming seconds.
struct Allowance {
  double slowdown = 0;
  double first_token = 0;
  double credit = 0;      ///< In protected seconds.
  double earned = 0;      ///< All that the job may lose over its life so far.
  double deviations = 0;  ///< The margin with which a clock is chosen.
};

/// `reserve` is credit to keep in hand.
Allowance allowance_of(const JobEstimator& job, const Settings& settings, double reserve);

struct Plan {
  std::optional<Megahertz> ceiling;
  Reason reason = Reason::kLearning;
};

/// The cheapest ceiling for the current phase that the allowance covers. Trials take a share `duty` of the
/// time, in which nothing is lost. `one_of_several` is true for a rank of a job on several GPUs.
Plan plan(const JobEstimator& job, const Settings& settings, const Allowance& allowance, double duty,
          bool one_of_several);

/// The share of the slots in which a trial is worth its cost. `noise` is that of the loss in one block.
double trial_rate(const JobEstimator& job, double noise, double budget, double depth, double power_noise);

}  // namespace flyball::governor
