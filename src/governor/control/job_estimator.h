// Follows what runs on one GPU: its job's phases, pauses, load and account. It decides nothing.
#pragma once

#include <vector>

#include "governor/control/account.h"
#include "governor/control/phase_tracker.h"
#include "governor/control/progress.h"
#include "governor/control/queue_model.h"
#include "governor/control/status.h"

namespace flyball::governor {

class JobEstimator {
 public:
  /// `clocks` is ascending, and outlives the estimator.
  JobEstimator(std::span<const Megahertz> clocks, Protect protect);

  void observe(const Sample& sample);

  /// Takes what runs now for a new job, with this protection.
  void start_afresh(Protect protect);

  /// Null until the job has worked.
  const Phase* phase() const {
    return job_.phases.known().empty() ? nullptr : job_.phases.known()[0].phase.get();
  }
  const PhaseTracker& phases() const { return job_.phases; }
  const Account& account() const { return job_.account; }

  /// Every job so far. Their errors share a prior and a GPU, so they are taken to add up.
  Account::Balance all_jobs() const;

  Seconds job_start() const { return job_.start; }
  Seconds worked() const { return job_.worked; }

  /// How long the GPU has had no work.
  Seconds idle_for() const { return idle_for_; }
  bool paused() const { return idle_for_ >= tuning::kPause; }

  /// Whether the power of this job's pauses at the unlocked clock is known, to measure a saving against.
  bool knows_idle_power() const { return job_.idle_watts.size() >= 3; }

  /// It has no load when protecting throughput.
  const QueueModel& queue() const { return job_.queue; }

  const Sample& latest() const { return latest_; }
  const Sensor& sensor() const { return sensor_; }
  JobStatus status() const;

 private:
  struct Job {
    PhaseTracker phases;
    ProgressEstimator progress;
    Account account;
    Seconds start{};
    Seconds worked{};
    QueueModel queue;
    std::vector<double> idle_watts;    // the latest, unlocked
    std::optional<double> last_watts;  // of the reading before, if it was idle and unlocked
    std::optional<double> iterations_per_second;
    double watts = 0;  // over the last second or so
  };

  bool is_new_job(const Sample& sample) const;
  void end_job();
  void work(const Reading& reading);
  void rest(const Reading& reading);
  void charge_before(Seconds time);

  std::span<const Megahertz> clocks_;
  Protect protect_;
  Sensor sensor_;
  Sample latest_;
  Seconds idle_for_{};
  Job job_;
  Account::Balance earlier_jobs_;
};

}  // namespace flyball::governor
