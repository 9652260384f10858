#include "governor/control/job_estimator.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "governor/control/statistics.h"

namespace flyball::governor {
namespace {

using namespace tuning;

double joules_of(const Reading& reading) {
  return (reading.mean_watts ? *reading.mean_watts : reading.watts.value_or(0)) * reading.length.count();
}

}  // namespace

JobEstimator::JobEstimator(std::span<const Megahertz> clocks, Protect protect)
    : clocks_(clocks),
      protect_(protect),
      sensor_(clocks.back()),
      job_{{clocks, protect}, ProgressEstimator(clocks.back())} {}

void JobEstimator::observe(const Sample& sample) {
  Reading reading = sensor_.read(sample);
  const bool vacated = !latest_.pids.empty() && sample.pids.empty();
  if (is_new_job(sample) || sample.time < latest_.time) end_job();
  const bool time_has_passed = sample.length.count() > 0 && sample.time != latest_.time;
  latest_ = sample;
  latest_.marks.clear();
  if (!time_has_passed) return;

  const bool idle = sample.busy ? *sample.busy < kIdleBusy : sample.pids.empty();
  idle_for_ = idle ? idle_for_ + sample.length : Seconds{};
  if (protect_ == Protect::kLatency) job_.queue.add(reading);
  reading.recent_load = job_.queue.load();
  // The last work of a job that has left begins nothing.
  if (vacated || (idle && sample.pids.empty())) return;
  paused() || (idle && phase() == nullptr) ? rest(reading) : work(reading);

  if (sample.marks.size() >= 2 && phase() != nullptr) {
    job_.phases.known()[0].phase->add(sample.marks);
    const Seconds span = sample.marks.back().time - sample.marks.front().time;
    if (span.count() > 0)
      job_.iterations_per_second =
          (sample.marks.back().iterations - sample.marks.front().iterations) / span.count();
  }
}

bool JobEstimator::is_new_job(const Sample& sample) const {
  // Work that was under way just before its process was listed is that process's own.
  if (latest_.pids.empty()) return !sample.pids.empty() && paused();
  const auto stays = [&](std::uint32_t pid) { return std::ranges::binary_search(sample.pids, pid); };
  // A newcomer must not inherit another tenant's credit.
  return std::ranges::none_of(latest_.pids, stays) ||
         (latest_.tenants > 0 && sample.tenants != latest_.tenants);
}

void JobEstimator::start_afresh(Protect protect) {
  charge_before(Seconds::max());
  protect_ = protect;
  end_job();
}

void JobEstimator::end_job() {
  charge_before(Seconds::max());
  earlier_jobs_ = all_jobs();
  idle_for_ = std::min(idle_for_, kPause);
  sensor_.forget_highest_lock();
  job_ = {{clocks_, protect_}, ProgressEstimator(clocks_.back())};
}

void JobEstimator::work(const Reading& seen) {
  Reading reading = seen;
  // Counters add up over tenants, and so say nothing of the one who loses most.
  reading.shared = latest_.tenants > 1;
  if (phase() == nullptr) job_.start = reading.end - reading.length;
  job_.worked += reading.length;
  job_.last_watts.reset();
  job_.watts = std::lerp(job_.watts, reading.watts.value_or(0),
                         std::min(1.0, reading.length / std::min(job_.worked, kBlock)));
  job_.phases.add(reading);
  const Usage second(1, reading.busy, phase()->depth(reading), reading.mix(clocks_.back()), 0);
  const ResponseModel& model = *phase()->model();
  job_.progress.add(reading, 1 - (model.driven_by_requests ? 0 : model.wall_time_lost(second).likely.mean));
  charge_before(reading.end - 2 * kNewPhase);
}

void JobEstimator::rest(const Reading& reading) {
  job_.progress.pause();
  charge_before(Seconds::max());
  std::vector<double>& idle_watts = job_.idle_watts;
  // The counters lag, so a reading that seems idle may have the power of the next burst. It counts as idle
  // power only once the reading after it is idle too.
  if (const auto before = std::exchange(job_.last_watts, reading.unlocked() ? reading.watts : std::nullopt))
    idle_watts.push_back(*before);
  if (idle_watts.size() > 9) idle_watts.erase(idle_watts.begin());
  Account::Balance fixed{.joules = joules_of(reading)};
  // A pause is part of a job's wall time, but a long one must not buy a slow clock for the work after it.
  if (protect_ == Protect::kThroughput && idle_for_ <= 2 * kIdleAfter)
    fixed.charge.time = reading.length.count();
  if (knows_idle_power() && reading.watts && reading.ceiling && reading.clock >= *reading.ceiling) {
    const double unlocked = quantile(idle_watts, 0.5);
    fixed.saved_joules = {std::max(0.0, unlocked - *reading.watts) * reading.length.count(),
                          kIdleDrift * unlocked * reading.length.count()};
  }
  job_.account.add(nullptr, {}, fixed);
}

void JobEstimator::charge_before(Seconds time) {
  while (const auto sorted = job_.phases.take_before(time)) {
    const auto& [reading, phase] = *sorted;
    const ResponseModel& model = *phase->model();
    const Usage usage(reading.length.count(), reading.busy, phase->depth(reading),
                      reading.mix(clocks_.back()), reading.recent_load);
    const double traced =
        model.protected_time(usage) * (latest_.lasting_cost + (reading.traced ? model.tracing_loss : 0));
    Account::Balance fixed{.charge = {0, {traced}}, .lost = {traced}, .joules = joules_of(reading)};
    if (protect_ == Protect::kLatency) {
      // Nothing measures a prefill apart from the rest, so it is charged all that its clock loses.
      const double magnified = 1 / (1 - std::min(reading.recent_load, kSaturated));
      const double waited = std::max(0.0, reading.pipes - kDecodeArithmetic * reading.memory) *
                            reading.length.count() * magnified;
      fixed.first_token = {waited,
                           {reading.ceiling ? job_.queue.batching() * waited * magnified *
                                                  phase->prefill_depth(*reading.ceiling)
                                            : 0}};
    }
    job_.account.add(phase->model(), usage, fixed);
  }
}

Account::Balance JobEstimator::all_jobs() const {
  Account::Balance all = earlier_jobs_;
  all.add(job_.account.whole(), false);
  return all;
}

JobStatus JobEstimator::status() const {
  const Account::Balance job = job_.account.whole();
  Account::Balance total = earlier_jobs_;
  total.add(job, false);
  JobStatus status{.progress = job_.progress.progress(),
                   .iterations_per_second = job_.iterations_per_second,
                   .slowdown = job.slowdown(),
                   .saved = job.saved(),
                   .total_slowdown = total.slowdown(),
                   .total_saved = total.saved(),
                   .total_saved_energy = {total.saved_joules.mean},
                   .phases = job_.phases.changes()};
  if (phase() == nullptr) return status;
  for (const Counter counter : job_.progress.counters()) {
    // The estimator adds the pipes up, and likewise the two directions of transfer.
    const Counter last = counter == kTensor ? kFp16 : counter == kPcieIn ? kPcieOut : counter;
    const auto strongest = *std::max_element(&latest_.counters[counter], &latest_.counters[last] + 1);
    for (std::size_t each = counter; each <= last; ++each) {
      if (latest_.counters[each] >= strongest.value_or(0) / 10)
        status.signals.emplace_back(kCounterNames[each]);
    }
  }
  status.age = latest_.time - job_.start;
  status.trials = phase()->trials();
  status.misleading_signal = phase()->model()->sole_signal != Signal::kAll;
  if (job_.iterations_per_second > 0 && job_.watts > 0)
    status.energy_per_iteration = Joules{job_.watts / *job_.iterations_per_second};
  return status;
}

}  // namespace flyball::governor
