#include <algorithm>
#include <cmath>

#include "common/base/text.h"
#include "common/printers/table.h"
#include "governor/printers/host_status.h"

namespace flyball::governor {
namespace {

std::string percent(double share) { return format_percent(share, 1); }
std::string percent(const Estimate& share) {
  return fmt::format("{} ±{:.1f}", percent(share.value), 100 * share.margin);
}

std::string reason_of(const GovernView& view, const GpuStatus& gpu) {
  if (!gpu.fault.empty()) return gpu.fault;
  if (!gpu.sample) return "no sample";
  const Decision& decision = gpu.decision;
  std::string reason = reason_text(decision.reason);
  if (!view.settings.steer && decision.ceiling) {
    reason = fmt::format("would try {:.0f} MHz{}", decision.ceiling->value,
                         decision.reason == Reason::kLearning ? "" : " (" + reason + ")");
  }
  if (const auto& pace = gpu.job.iterations_per_second) reason += fmt::format("; {:.5g} iterations/s", *pace);
  if (gpu.terms.governed && gpu.terms.budget != view.settings.budget && decision.reason != Reason::kIdle)
    reason += fmt::format("; budget {:g}%", 100 * gpu.terms.budget);
  if (gpu.job.misleading_signal) reason += "; ignoring a counter that does not follow the job";
  if (gpu.sample->throttled) reason += "; held back by power or heat";
  return reason;
}

std::string terms_text(const Terms& terms) {
  return terms.governed ? fmt::format("{:g}% of {}", 100 * terms.budget, protect_id(terms.protect))
                        : "left alone";
}

/// Whether the policy has given some job other terms than its default ones.
bool terms_differ(const GovernView& view) {
  return std::ranges::any_of(view.gpus, [&](const GpuStatus& gpu) {
    return gpu.decision.reason == Reason::kExempt ||
           (gpu.decision.reason != Reason::kIdle &&
            (gpu.terms.budget != view.settings.budget || gpu.terms.protect != view.settings.protect));
  });
}

std::string heading(const GovernView& view) {
  constexpr const char* kModes[] = {"watching only", "governing", "simulated GPUs", "replay"};
  return fmt::format("{}, {}{}; {}", format_duration(view.elapsed), kModes[static_cast<int>(view.mode)],
                     view.mode == GovernMode::kSimulate && !view.settings.steer ? ", watching only" : "",
                     terms_differ(view)
                         ? "each job on its terms from the policy"
                         : "budget " + terms_text({view.settings.budget, view.settings.protect}));
}

std::string verdict(const GovernView& view) {
  if (view.mode == GovernMode::kWatch) return "Nothing was changed. Add --apply to govern.\n";
  if (view.mode == GovernMode::kSimulate && !view.settings.steer)
    return "Nothing was changed. Leave out --watch to govern.\n";
  if (std::ranges::none_of(view.gpus, [](const GpuStatus& gpu) { return gpu.energy.has_value(); }))
    return "No GPU gave its power or its energy, so the saving is unknown.\n";
  Joules used;
  Joules saved;
  for (const GpuStatus& gpu : view.gpus) {
    used += gpu.energy.value_or(Joules{});
    saved += gpu.job.total_saved_energy;
  }
  std::string text = fmt::format("Used {} (measured); saved about {} (estimated).\n", format_energy(used),
                                 format_energy(saved));
  // What follows would hold every job to the default terms.
  if (!view.truths.empty() && terms_differ(view)) return text;
  double achieved = 0;
  double best = 0;
  for (const Truth& truth : view.truths) {
    achieved += truth.saved(truth.energy);
    best += truth.saved(truth.best_energy);
  }
  if (best > 0)
    text += fmt::format(
        "That is {:.0f}% of what an oracle saves by holding the best fixed clock, chosen with "
        "hindsight.\n",
        100 * achieved / best);
  const bool servers = std::ranges::any_of(view.truths, &Truth::server);
  if (servers && view.settings.protect == Protect::kThroughput)
    text +=
        "A server's true slowdown is in its time to answer, which only --protect latency keeps within the "
        "budget.\n";
  if (!view.truths.empty() && !servers && view.settings.protect == Protect::kLatency)
    text += "These are batch jobs, which save more with --protect throughput.\n";
  if (const auto cap = view.settings.power_cap;
      cap && view.elapsed > Seconds{30} && used / view.elapsed > *cap * 1.05) {
    text += fmt::format("The power cap was not met: the mean was {:.0f} W. Clock ceilings can do no more.\n",
                        (used / view.elapsed).value);
  }
  return text;
}

}  // namespace

std::vector<std::string> govern_lines(const GovernView& view, std::size_t width) {
  Table table({">GPU", "name", ">MHz", ">watts", ">progress", ">slowdown", ">saved", "decision"});
  for (const GpuStatus& gpu : view.gpus) {
    const auto& sample = gpu.sample;
    table.add({std::to_string(gpu.gpu->index), shorten(printable(gpu.gpu->name), 22),
               sample && sample->known_clock() ? fmt::format("{:.0f}", sample->clock.value) : "-",
               sample && sample->power ? fmt::format("{:.0f}", sample->power->value) : "-",
               gpu.job.progress ? percent(*gpu.job.progress) : "-", percent(gpu.job.slowdown),
               percent(gpu.job.saved), reason_of(view, gpu)});
  }
  std::vector<std::string> lines = table.lines(width);
  lines.insert(lines.begin(), shorten(heading(view), width));
  return lines;
}

std::string pause_end_text(Seconds end) { return end == kUntilResumed ? "flyball resume" : format_time(end); }

std::string host_status_text(const HostStatus& status, Seconds now) {
  GovernView view{
      status.mode,
      {.budget = status.defaults.budget, .protect = status.defaults.protect, .steer = status.steers},
      status.elapsed};
  Table jobs({">GPU", "job", "owner", ">energy", "terms", "terms set by"});
  bool any_job = false;
  for (const HostGpu& gpu : status.gpus) {
    view.gpus.push_back(gpu.status);
    for (const JobView& job : gpu.jobs) {
      jobs.add({std::to_string(gpu.status.gpu->index), job.job.name, job.job.owner, format_energy(job.energy),
                terms_text(job.applied.terms), job.applied.reason});
      any_job = true;
    }
  }
  std::string text = heading(view) + '\n';
  const auto say = [&](bool wanted, const std::string& line) {
    text += wanted ? printable(line) + '\n' : "";
  };
  if (status.paused())
    say(true,
        fmt::format("PAUSED: clocks are left alone until {}.", pause_end_text(status.pauses.at(kWholeHost))));
  for (const HostGpu& gpu : status.gpus) {
    const GpuInfo& info = *gpu.status.gpu;
    if (const auto pause = status.pauses.find(info.uuid); pause != status.pauses.end() && !info.uuid.empty())
      say(true, fmt::format("GPU {} is PAUSED until {}.", info.index, pause_end_text(pause->second)));
  }
  say(status.driver_released, "The driver is released, so no GPU is watched either.");
  say(!status.driver_fault.empty(), "No GPU is watched: " + status.driver_fault);
  say(now - status.steady > Seconds{5},
      "The control loop has not run for " + format_duration(now - status.steady) + '.');
  say(!status.policy_file.empty(), "Policy: " + status.policy_file);
  say(!status.policy_fault.empty(), "An older policy is in force: " + status.policy_fault);
  say(!status.ledger_fault.empty(), "The ledger is not being written: " + status.ledger_fault);
  if (!status.whole && !any_job) return text + "You have no job on a GPU here. Root sees all.\n";
  const std::vector<std::string> lines = govern_lines(view, std::string::npos);
  for (std::size_t i = 0; i < lines.size(); ++i) text += (i > 0 ? lines[i] : "") + '\n';
  return any_job ? text + '\n' + jobs.text() : text;
}

std::string govern_summary_text(const GovernView& view) {
  std::vector<std::string> headings = {">GPU", "name", ">energy", ">slowdown", ">saved"};
  const bool by_policy = terms_differ(view);
  if (!view.truths.empty()) headings.insert(headings.end(), {">true slowdown", ">true saving"});
  // The oracle knows only the default budget.
  if (by_policy || !view.truths.empty()) headings.emplace_back(by_policy ? "its job's terms" : ">oracle");
  Table table(headings);
  for (std::size_t i = 0; i < view.gpus.size(); ++i) {
    const GpuStatus& gpu = view.gpus[i];
    const Truth truth = view.truths.empty() ? Truth{} : view.truths[i];
    std::vector<std::string> cells = {std::to_string(gpu.gpu->index), gpu.gpu->name,
                                      gpu.energy ? format_energy(*gpu.energy) : "-",
                                      percent(gpu.job.total_slowdown), percent(gpu.job.total_saved)};
    if (!view.truths.empty())
      cells.insert(cells.end(), {percent(truth.slowdown()), percent(truth.saved(truth.energy))});
    cells.push_back(!by_policy                             ? percent(truth.saved(truth.best_energy))
                    : gpu.decision.reason == Reason::kIdle ? "-"
                                                           : terms_text(gpu.terms));
    table.add(cells);
  }
  return fmt::format("\nSummary of {}\n{}{}", heading(view), table.text(), verdict(view));
}

}  // namespace flyball::governor
