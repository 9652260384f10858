#include "governor/control/gpu_controller.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace flyball::governor {
namespace {

using namespace tuning;

const int kBlockTicks = static_cast<int>(std::lround(kBlock / kTick));

// A traced window has a block before its trial, and two ticks more for the probe to wake.
const int kTraceLead = kBlockTicks + 2;

}  // namespace

GpuController::GpuController(std::vector<Megahertz> clocks, const Settings& settings)
    : clocks_(std::move(clocks)), settings_(settings), estimator_(clocks_, settings.protect) {}

void GpuController::set_terms(const Terms& terms) {
  if (terms == this->terms()) return;
  // Another protection counts another kind of time. And a job that was only watched has had no trial, so its
  // age and its credit must not make the controller bold.
  if (terms.protect != settings_.protect || (terms.governed && !governed_))
    estimator_.start_afresh(terms.protect);
  settings_.budget = terms.budget;
  settings_.protect = terms.protect;
  governed_ = terms.governed;

  planned_change_ = 0;
  trace_until_ = 0;
}

Megahertz GpuController::safe_clock() const {
  return *std::lower_bound(clocks_.begin(), clocks_.end() - 1, clocks_.back() / (1 + settings_.budget));
}

void GpuController::observe(const Sample& sample) {
  const bool was_paused = estimator_.paused();
  const bool was_in_trial = in_trial();
  estimator_.observe(sample);
  const std::int64_t tick = Schedule::tick_of(sample.wall);
  // A wall clock that steps back must not stretch what is under way.
  if (tick < std::exchange(tick_, tick)) trial_until_ = trace_until_ = trace_again_at_ = 0;
  // The ceiling is written anyway after a pause or a trial, so it may as well be up to date.
  if (was_paused != estimator_.paused() || (was_in_trial && !in_trial())) planned_change_ = 0;
  if (estimator_.idle_for() >= kIdleAfter && estimator_.idle_for() - sample.length < kIdleAfter) {
    const double earned = allowance_.earned - std::exchange(earned_at_pause_, allowance_.earned).value_or(0);
    work_paid_for_waking_ = earned >= kEarnedPerWake * cost_of_waking();
  }
  if (!ready()) earned_at_pause_.reset();
  if (planned_change_ != estimator_.phases().changes() || sample.time - planned_at_ > kBlock - kTick / 2) {
    allowance_ = allowance_of(estimator_, settings_, earned_at_pause_ ? cost_of_waking() : 0);
    planned_at_ = sample.time;
  }

  const bool idle = estimator_.idle_for().count() > 0;
  if (sample.pids.empty() && (idle || estimator_.phase() == nullptr)) {
    proposal_ = {};
  } else if (estimator_.paused() || estimator_.phase() == nullptr) {
    proposal_ = while_paused();
  } else {
    proposal_ = ready() ? while_working() : Decision{{}, Reason::kMeasuring};
  }
  // The counters may be missing. They also leave the video engines out, and those follow the clock too.
  if ((sample.video_busy || (!sample.busy && sample.length.count() > 0)) && proposal_.ceiling &&
      proposal_.ceiling < safe_clock())
    proposal_ = {safe_clock(), Reason::kNoSignal};
  if (!ready()) {
    trial_until_ = trace_until_ = 0;
    planned_change_ = 0;
    plan_ = {};
  }
  // The counter makes the power less noisy, which is no reason to stop reading it.
  metering_ = ready() && (metering_ || estimator_.phase()->power_is_noisy());
  proposal_.meter_energy = metering_ && steers() && !estimator_.paused();
}

Decision GpuController::while_working() {
  const Seconds now = estimator_.latest().time;
  const bool fresh = planned_change_ != estimator_.phases().changes();
  planned_change_ = estimator_.phases().changes();
  if (fresh || planned_at_ == now || estimator_.phase()->model()->driven_by_requests) {
    const std::optional<Megahertz> held = plan_.ceiling;
    plan_ = plan(estimator_, settings_, allowance_, steers() ? duty() : 0, one_of_several_);
    const double move = std::abs(plan_.ceiling.value_or(clocks_.back()) / held.value_or(clocks_.back()) - 1);
    if (!fresh && move < kSmallMove && now - moved_at_ < kSmallMoveEvery) plan_.ceiling = held;
    if (plan_.ceiling != held) moved_at_ = now;
  }
  if (estimator_.phases().unfamiliar() && plan_.ceiling && plan_.ceiling < safe_clock())
    return {safe_clock(), Reason::kNewPhase};
  return {plan_.ceiling, plan_.reason};
}

double GpuController::cost_of_waking() const { return kReaction.count() * (1 - kIdleClock); }

Decision GpuController::while_paused() const {
  const Seconds idle = estimator_.idle_for();
  if (settings_.budget <= 0) return {{}, Reason::kWaiting};
  // What a pause draws with no lock is measured once, and then by trials.
  if (idle >= kIdleAfter / 2 && !estimator_.knows_idle_power() && estimator_.latest().power &&
      settings_.steer)
    return {{}, Reason::kWaiting};
  // A job that earns far more between pauses than waking costs goes on repaying any debt all the same.
  const bool affordable = (allowance_.credit >= (idle < kLongPause ? cost_of_waking() / 2 : 0) ||
                           (work_paid_for_waking_ && ready())) &&
                          allowance_.first_token >= kFirstTokenBudgets * settings_.budget;
  const std::optional<Megahertz> held = ready() ? plan_.ceiling : safe_clock();
  // Whole-percent utilisation reads 0 for a server with a short request every second.
  const bool may_be_serving =
      settings_.protect == Protect::kLatency && estimator_.latest().counters[kMemoryBusy];
  if (idle < kIdleAfter || !affordable || may_be_serving || estimator_.latest().tenants > 1)
    return {held, Reason::kWaiting};
  const Megahertz resting = *std::ranges::lower_bound(clocks_, clocks_.back() * kIdleClock);
  return {std::min(resting, held.value_or(resting)), Reason::kWaiting};
}

Schedule GpuController::schedule() const {
  return {settings_.spread_trials ? estimator_.latest().schedule : 0, rate_};
}

int GpuController::trial_ticks() const { return kBlockTicks + estimator_.sensor().settling_ticks(); }
double GpuController::duty() const { return rate_ * trial_ticks() / kSlotTicks; }

double GpuController::wanted_trial_rate(bool one_of_several) const {
  if (!ready() || estimator_.idle_for() >= kIdleAfter) return kLeastTrialRate;
  const Phase& phase = *estimator_.phase();
  const ResponseModel& model = *phase.model();
  const bool common = one_of_several || phase.sends_data() || estimator_.latest().counters[kMemoryBusy];
  const double rate =
      common
          ? trial_rate(estimator_, model.measured ? kCommonNoise : 0, settings_.budget, kCommonDepth, 0)
          : trial_rate(estimator_, model.noise, settings_.budget,
                       phase.point_under(plan_.ceiling.value_or(clocks_.back())).depth, model.power.noise());
  // A ceiling must be held for as long as a trial takes, to be compared with it.
  const double most_duty = settings_.protect == Protect::kLatency ? kMostLatencyDuty : 1;
  return std::min({rate, 1 / std::ceil((2.0 * trial_ticks() - 1) / kSlotTicks),
                   phase.age() < kYouth / 4 ? 1 : most_duty * kSlotTicks / trial_ticks()});
}

void GpuController::follow_schedule(double rate, bool one_of_several) {
  one_of_several_ = one_of_several;
  rate_ = rate;
  const Sample& sample = estimator_.latest();
  const Schedule schedule = this->schedule();
  // A daemon that woke one tick late still joins the trial, and ends it with everyone else.
  const std::int64_t start = sample.length > 1.5 * kTick && schedule.begins_at(tick_ - 1) ? tick_ - 1 : tick_;
  if (steers() && ready() && proposal_.reason != Reason::kIdle && schedule.begins_at(start))
    trial_until_ = start + trial_ticks();
  if (may_trace() && schedule.begins_at(tick_ + kTraceLead)) {
    const int length = kTraceLead + 2 * trial_ticks();
    trace_until_ = tick_ + length;
    trace_again_at_ = tick_ + kTraceOneIn * length;
  }
  proposal_.trace = tick_ < trace_until_;
}

bool GpuController::may_trace() const {
  return settings_.probes && governed_ && settings_.budget >= kLeastBudgetForTracing && ready() &&
         estimator_.latest().tenants == 1 && estimator_.phase()->age() >= kDenseTrials &&
         !estimator_.paused() && estimator_.phase()->model()->means.busy >= kLeastBusyToTrace &&
         proposal_.reason != Reason::kPayingBack && tick_ >= trace_again_at_;
}

int GpuController::ticks_to_sleep() const {
  const Sample& sample = estimator_.latest();
  if (proposal_.reason == Reason::kIdle) return kLongestSleep;
  if (proposal_.trace || sample.traced || may_trace()) return 1;
  if (!steers()) return kLongestSleep;
  if (!ready()) return estimator_.paused() && proposal_.ceiling >= safe_clock() ? kLongestSleep : 1;
  // Whole-percent utilisation does not add up between samples, so it cannot be read less often.
  const PhaseTracker::Known& current = estimator_.phases().known()[0];
  const bool steady = current.phase->age() >= kSteadyAge && current.share > kSteadyShare &&
                      !estimator_.paused() && !estimator_.phases().unfamiliar() &&
                      !current.phase->model()->driven_by_requests && !sample.counters[kMemoryBusy] &&
                      !proposal_.meter_energy;
  const bool switching = tick_ < trial_until_ + trial_ticks() || sample.time - moved_at_ < kBlock;
  if (!steady || switching) return 1;
  for (int ahead = 1; ahead <= kLongestSleep + kBlockTicks; ++ahead) {
    if (schedule().begins_at(tick_ + ahead)) return 1;
  }
  return kLongestSleep;
}

}  // namespace flyball::governor
