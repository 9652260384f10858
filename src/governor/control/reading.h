// Samples in the form that the estimator works on.
#pragma once

#include <optional>
#include <utility>

#include "common/gpu/sample.h"

namespace flyball::governor {

/// What a GPU did in one interval. `memory` and `pipes` are 0 where it has no such counter.
struct Reading {
  Seconds end{};
  Seconds length{};
  double busy = 1;
  double memory = 0;     ///< DRAM traffic, which is an amount of work whatever the clock.
  double pipes = 0;      ///< The arithmetic pipes' utilisation. Times the clock, it is an amount of work too.
  double transfers = 0;  ///< In GB/s.
  std::optional<double> watts;       ///< At the end of a short interval, or the mean over a long one.
  std::optional<double> mean_watts;  ///< From the energy counter, where that was read at both ends.
  std::optional<double> iterations;  ///< A second, as a probe saw them.
  Megahertz clock;
  std::optional<Megahertz> ceiling;  ///< The one in force, which may not be the one last asked for.
  double depth = 0;                  ///< Of that ceiling. The phase that takes the reading fills it in.
  double recent_load = 0;            ///< A server's load over the seconds up to this reading.
  bool shared = false;               ///< Several tenants use the GPU.
  bool measured = false;             ///< False if the GPU did not tell how busy it was.
  bool settled = false;              ///< The counters cover only time under this ceiling.
  bool throttled = false;
  bool traced = false;
  bool coarse = false;  ///< From whole-percent utilisation, not GPM.

  bool unlocked() const { return settled && !ceiling; }
  double arithmetic(Megahertz top) const { return pipes * (clock / top); }

  /// How far the work leans to arithmetic rather than memory, from 0 to 1.
  double mix(Megahertz top) const;

  /// The share of the time that grows with an LLM server's load. It decodes in batches, in all the time that
  /// prefill leaves, so that is only the arithmetic.
  double batched_load() const;
};

/// Turns one GPU's samples into readings, and follows which ceiling is really in force.
class Sensor {
 public:
  explicit Sensor(Megahertz top) : top_(top) {}

  Reading read(const Sample& sample);

  /// If the driver holds the clock lower than it is asked to, the highest ceiling that it has been seen to
  /// obey. It is empty again when a higher one is due to be tried, since the clamp may have ended.
  std::optional<Megahertz> highest_lock() const;
  void forget_highest_lock() { clamp_.reset(); }

  /// How many readings are spoiled by a switch of the clock.
  int settling_ticks() const;

 private:
  struct Clamp {
    Megahertz clock;
    Seconds wait;  // between tries of a higher ceiling
    Seconds waited{};
  };

  void follow_ceiling(const Sample& sample, Reading& reading);
  void follow_clamp(const Reading& reading, bool locked, bool clamped);
  Seconds lag() const;

  Megahertz top_;
  std::optional<Megahertz> asked_;
  std::optional<Megahertz> in_force_;
  std::optional<Clamp> clamp_;
  Seconds clamped_for_{};
  Seconds asked_at_{};
  Seconds settled_from_{};
  std::optional<Joules> energy_;
  bool coarse_ = false;
  std::pair<double, double> utilization_;
  int changes_in_a_row_ = 0;
  bool quick_utilization_ = false;
};

}  // namespace flyball::governor
