#include "tracer/analysis/dependency_graph.h"

#include <algorithm>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "tracer/analysis/statistics.h"
#include "tracer/timeline/collectives.h"

namespace flyball::tracer {
namespace {

constexpr Nanos kNever = std::numeric_limits<Nanos>::min() / 4;
constexpr Nanos kMostSkew = 10'000'000;  // of the GPU's clock against the host's
constexpr Nanos kBlockedCall = 30'000;   // no launch takes so long unless it waits for room or for data

bool has(std::string_view text, std::string_view word) { return text.find(word) != std::string_view::npos; }

Role role_of(std::string_view name) {
  if (has(name, "Synchronize")) return Role::kWait;
  for (const char* word :
       {"StreamWaitEvent", "EventRecord", "StreamCreate", "StreamDestroy", "EventCreate", "EventDestroy"}) {
    if (has(name, word)) return Role::kStreams;
  }
  return Role::kOther;
}

Part part_of(const Op& op, bool collective) {
  if (op.kind != OpKind::kCopy) return collective ? Part::kCommunication : Part::kCompute;
  if (op.direction == Direction::kHostToDevice) return Part::kToDevice;
  if (op.direction == Direction::kDeviceToHost) return Part::kToHost;
  return op.direction == Direction::kPeer ? Part::kCommunication : Part::kOnDevice;
}

/// Numbers keys from 0, as they are first seen.
class Numbering {
 public:
  std::uint32_t operator()(std::uint64_t key) {
    return numbers_.try_emplace(key, numbers_.size()).first->second;
  }
  std::size_t size() const { return numbers_.size(); }

 private:
  std::unordered_map<std::uint64_t, std::uint32_t> numbers_;
};

struct LaunchCall {
  std::uint32_t process;
  std::uint64_t correlation;
  std::uint32_t step;

  auto operator<=>(const LaunchCall&) const = default;
};

/// Makes a step of each outermost API call, and returns the correlations that lead to them.
std::vector<LaunchCall> gather_calls(DependencyGraph& dependencies, Numbering& processes) {
  const Timeline& timeline = dependencies.timeline;
  std::vector<std::optional<Role>> roles(timeline.names.size());
  std::vector<LaunchCall> launches;
  std::vector<std::uint32_t> latest;
  Numbering threads;
  for (const Call& call : timeline.calls) {
    if (call.kind != CallKind::kApi) continue;
    if (!roles[call.name]) roles[call.name] = role_of(timeline.names[call.name]);
    const std::uint32_t thread = threads(std::uint64_t{call.process} << 32 | call.thread);
    latest.resize(threads.size(), kNone);
    if (latest[thread] == kNone || call.start >= dependencies.steps[latest[thread]].span.end) {
      latest[thread] = dependencies.steps.size();
      dependencies.steps.push_back({.span = {call.start, call.end},
                                    .call = static_cast<std::uint32_t>(&call - timeline.calls.data()),
                                    .thread = thread,
                                    .process = processes(call.process)});
    }
    Step& step = dependencies.steps[latest[thread]];
    step.span.end = std::max(step.span.end, call.end);
    if (step.role == Role::kOther) step.role = *roles[call.name];
    if (call.correlation != 0) launches.push_back({step.process, call.correlation, latest[thread]});
  }
  dependencies.threads = threads.size();
  if (!std::ranges::is_sorted(launches)) std::ranges::stable_sort(launches);
  return launches;
}

void link_ops(DependencyGraph& dependencies) {
  const Timeline& timeline = dependencies.timeline;
  Numbering processes;
  Numbering devices;
  const std::vector<LaunchCall> launches = gather_calls(dependencies, processes);
  std::vector<std::optional<bool>> collective(timeline.names.size());
  dependencies.nodes.reserve(timeline.ops.size());
  for (const Op& op : timeline.ops) {
    if (!collective[op.name]) collective[op.name] = is_collective(timeline.names[op.name]);
    Node node{.process = processes(op.process),
              .device = static_cast<std::uint16_t>(devices(op.device)),
              .part = part_of(op, *collective[op.name])};
    const auto launch = std::ranges::lower_bound(launches, LaunchCall{node.process, op.correlation, 0});
    if (launch != launches.end() && launch->process == node.process &&
        launch->correlation == op.correlation &&
        dependencies.steps[launch->step].span.start - op.start < kMostSkew) {
      Step& step = dependencies.steps[node.step = launch->step];
      step.role = Role::kLaunch;
      if (step.ops++ == 0) step.op = dependencies.nodes.size();
    }
    dependencies.nodes.push_back(node);
  }
  dependencies.processes = processes.size();
  dependencies.devices = devices.size();
}

/// A profiler stops recording kernels when its buffers are full, or never starts, and goes on recording
/// calls.
void find_unrecorded(DependencyGraph& dependencies) {
  constexpr std::size_t kFewest = 8;  // in a row; a lone launch may have failed, or had nothing to do
  enum class Does : std::uint8_t { kNotLookedUp, kOther, kLaunch, kLaunchGraph, kBeginCapture, kEndCapture };
  struct Run {
    Nanos since = 0;
    std::size_t launches = 0;
    bool enough = false;
    bool capturing = false;  ///< Launches then only build a graph.
  };
  const Timeline& timeline = dependencies.timeline;
  std::vector<Does> meanings(timeline.names.size());
  std::vector<Run> runs(dependencies.processes);
  const auto close = [&](Run& run, Nanos end) {
    if (run.enough) dependencies.unrecorded.push_back({run.since, end});
    dependencies.unrecorded_launches += run.enough ? run.launches : 0;
    run = {.capturing = run.capturing};
  };
  for (const Step& step : dependencies.steps) {
    Run& run = runs[step.process];
    if (step.ops > 0) {
      close(run, step.span.start);
      continue;
    }
    Does& does = meanings[timeline.calls[step.call].name];
    if (does == Does::kNotLookedUp) {
      const std::string& name = timeline.names[timeline.calls[step.call].name];
      does = has(name, "BeginCapture")                       ? Does::kBeginCapture
             : has(name, "EndCapture")                       ? Does::kEndCapture
             : has(name, "GraphLaunch")                      ? Does::kLaunchGraph
             : has(name, "Launch") && !has(name, "HostFunc") ? Does::kLaunch
                                                             : Does::kOther;
    }
    if (does == Does::kBeginCapture || does == Does::kEndCapture) run.capturing = does == Does::kBeginCapture;
    if (run.capturing || (does != Does::kLaunch && does != Does::kLaunchGraph)) continue;
    if (run.launches++ == 0) run.since = timeline.ops.empty() ? timeline.wall.start : step.span.start;
    run.enough |= run.launches >= kFewest || does == Does::kLaunchGraph || timeline.ops.empty();
  }
  for (Run& run : runs) close(run, timeline.wall.end);
  dependencies.unrecorded = united(std::move(dependencies.unrecorded));
}

/// Drops the calls that only take time, and those of threads that launch nothing, such as watchdogs.
void keep_steps(DependencyGraph& dependencies) {
  std::vector<bool> launches(dependencies.threads);
  for (const Step& step : dependencies.steps) {
    if (step.ops > 0) launches[step.thread] = true;
  }
  std::vector<std::uint32_t> moved(dependencies.steps.size());
  std::uint32_t kept = 0;
  for (std::size_t i = 0; i < dependencies.steps.size(); ++i) {
    const Step step = dependencies.steps[i];
    if (step.role == Role::kOther || (!launches[step.thread] && step.role != Role::kWait)) continue;
    dependencies.steps[moved[i] = kept++] = step;
  }
  dependencies.steps.resize(kept);
  for (Node& node : dependencies.nodes) {
    if (node.step != kNone) node.step = moved[node.step];
  }
}

void order_moments(DependencyGraph& dependencies) {
  const auto earlier = [](const Moment& a, const Moment& b) {
    return std::tie(a.time, a.kind) < std::tie(b.time, b.kind);
  };
  std::vector<Moment>& moments = dependencies.moments;
  moments.reserve(2 * (dependencies.steps.size() + dependencies.nodes.size()));
  const auto add = [&](std::size_t count, Moment::Kind kind, auto time_of) {
    const std::size_t had = moments.size();
    for (std::uint32_t i = 0; i < count; ++i) moments.push_back({time_of(i), i, kind});
    const auto added = moments.begin() + had;
    if (!std::is_sorted(added, moments.end(), earlier)) std::stable_sort(added, moments.end(), earlier);
    std::inplace_merge(moments.begin(), added, moments.end(), earlier);
  };
  const auto op_start = [&](std::uint32_t i) {
    const std::uint32_t step = dependencies.nodes[i].step;
    return std::max(dependencies.timeline.ops[i].start,
                    step == kNone ? kNever : dependencies.steps[step].span.start);
  };
  const std::vector<Step>& steps = dependencies.steps;
  add(steps.size(), Moment::kStepStart, [&](std::uint32_t i) { return steps[i].span.start; });
  add(steps.size(), Moment::kStepEnd,
      [&](std::uint32_t i) { return std::max(steps[i].span.end, steps[i].span.start + 1); });
  add(dependencies.nodes.size(), Moment::kOpStart, op_start);
  add(dependencies.nodes.size(), Moment::kOpEnd,
      [&](std::uint32_t i) { return std::max(dependencies.timeline.ops[i].end, op_start(i) + 1); });
  // Pages move within the kernel or the host work that touches them, and go wherever a replay moves that.
  std::erase_if(moments, [&](const Moment& moment) {
    return (moment.kind == Moment::kOpStart || moment.kind == Moment::kOpEnd) &&
           dependencies.timeline.ops[moment.index].migration != Migration::kNone;
  });
}

void measure_typical(DependencyGraph& dependencies) {
  std::vector<Nanos> calls;
  std::vector<Nanos> latencies;
  std::vector<Nanos> gaps;
  std::vector<Nanos> reach(dependencies.devices, kNever);
  for (std::uint32_t i = 0; i < dependencies.nodes.size(); ++i) {
    const Op& op = dependencies.timeline.ops[i];
    const Node& node = dependencies.nodes[i];
    const Nanos free = std::exchange(reach[node.device], std::max(reach[node.device], op.end));
    if (node.step == kNone || op.kind != OpKind::kKernel || dependencies.steps[node.step].ops > 1) continue;
    const Span call = dependencies.steps[node.step].span;
    calls.push_back(call.length());
    if (free <= call.start) latencies.push_back(op.start - call.start);
    if (free > call.end + 10'000 && free <= op.start) gaps.push_back(op.start - free);
  }
  dependencies.launch_call = std::min(quantile<Nanos>(calls, 0.25, 4'000), kBlockedCall);
  dependencies.latency = std::clamp<Nanos>(quantile<Nanos>(latencies, 0.25, 6'000), 0, 20'000);
  dependencies.gap = std::min<Nanos>(quantile<Nanos>(gaps, 0.25, 1'200), 3'000);
}

/// Walks the moments once, to find each node's edges and what they cost.
class CostMeter {
 public:
  explicit CostMeter(DependencyGraph& dependencies)
      : dependencies_(dependencies),
        thread_last_(dependencies.threads, kNone),
        process_last_(dependencies.processes, kNone),
        process_done_(dependencies.processes, kNever),
        device_done_(dependencies.devices, kNever),
        last_started_(dependencies.devices * kParts, kNone) {
    dependencies.recorded.steps.resize(dependencies.steps.size());
    dependencies.recorded.ops.resize(dependencies.nodes.size());
  }

  void visit(const Moment& moment) {
    if (moment.kind == Moment::kStepStart) start_step(moment.index);
    if (moment.kind == Moment::kStepEnd) end_step(moment.index);
    if (moment.kind == Moment::kOpStart) start_op(moment.index);
    if (moment.kind != Moment::kOpEnd) return;
    const Node& node = dependencies_.nodes[moment.index];
    for (Nanos* done : {&device_done_[node.device], &process_done_[node.process]}) {
      *done = std::max(*done, dependencies_.timeline.ops[moment.index].end);
    }
  }

 private:
  void start_step(std::uint32_t index) {
    Step& step = dependencies_.steps[index];
    const std::uint32_t own = thread_last_[step.thread];
    const std::uint32_t any = process_last_[step.process];
    const bool handed_over =
        own == kNone || dependencies_.steps[any].span.start >= dependencies_.steps[own].span.end;
    step.after = handed_over ? any : own;
    step.since = step.after == kNone ? std::min(dependencies_.timeline.wall.start, step.span.start)
                                     : dependencies_.steps[step.after].span.end;
    dependencies_.recorded.steps[index].lead_in = step.lead_in().length();
  }

  void end_step(std::uint32_t index) {
    const Step& step = dependencies_.steps[index];
    thread_last_[step.thread] = process_last_[step.process] = index;
    StepCost& cost = dependencies_.recorded.steps[index];
    const Nanos done = process_done_[step.process];
    const Nanos length = step.span.length();
    const bool work_ended = done > step.span.start;
    const Op* op = step.ops == 1 ? &dependencies_.timeline.ops[step.op] : nullptr;
    const bool blocking_copy =
        op != nullptr && op->direction == Direction::kDeviceToHost && op->end <= step.span.end;
    const bool full_queue =
        work_ended && length > kBlockedCall && op != nullptr && op->start > step.span.end + kBlockedCall;
    const bool behind_work =
        work_ended && length > kBlockedCall && op != nullptr && op->kind == OpKind::kCopy;
    cost.waits = step.role == Role::kWait || blocking_copy || full_queue || behind_work;
    const bool held = cost.waits && work_ended;
    cost.call = held ? std::min(length, dependencies_.launch_call) : length;
    cost.wake = held ? step.span.end - done : std::min(step.span.end - done, dependencies_.wake);
  }

  /// `done` is when the GPU's earlier work ended.
  Nanos time_held(const Op& op, Span call, Nanos done) const {
    // A trace that begins in mid-job may show a small copy waiting in its call, for work launched earlier.
    const bool blocks = dependencies_.timeline.source != Source::kRun && op.kind == OpKind::kCopy &&
                        op.bytes < kLargeCopy && call.end > op.start;
    if (done == kNever && !blocks) return 0;
    const Nanos delay = op.start - std::max(done, blocks ? call.start : call.end);
    // The delay after a launch also holds any error between the GPU's clock and the host's.
    const bool was_queued = call.end <= done;
    return delay > (was_queued ? 1 : 10) * kLongestDelay ? delay - dependencies_.gap : 0;
  }

  void start_op(std::uint32_t index) {
    const Op& op = dependencies_.timeline.ops[index];
    Node& node = dependencies_.nodes[index];
    const std::uint32_t last =
        std::exchange(last_started_[node.device * kParts + static_cast<std::size_t>(node.part)], index);
    if (last != kNone && dependencies_.timeline.ops[last].end > op.start) node.beside = last;

    const Nanos done = device_done_[node.device];
    OpCost& cost = dependencies_.recorded.ops[index];
    cost = {.duration = op.end - op.start, .gap = done == kNever ? 0 : op.start - done};
    if (node.step != kNone) {
      const Span call = dependencies_.steps[node.step].span;
      if (node.beside == kNone) cost.held = time_held(op, call, done);
      if (done != kNever) cost.gap -= cost.held;
      cost.latency = op.start - cost.held - call.start;
      const bool by_launch =
          node.beside == kNone && call.start + dependencies_.latency >= done + dependencies_.gap;
      // A kernel that starts as its slow launch returns was held by that, whatever else had ended.
      const bool by_slow_call = node.beside == kNone && op.kind == OpKind::kKernel &&
                                dependencies_.steps[node.step].op == index &&
                                call.end > done + dependencies_.gap;
      if (by_launch || by_slow_call) cost.gap = std::min(cost.gap, dependencies_.gap);
      if (!by_launch && !by_slow_call) cost.latency = std::min(cost.latency, dependencies_.latency);
    }
    if (node.beside == kNone) return;
    cost.gap = std::min(cost.gap, dependencies_.gap);
    cost.offset = op.start - dependencies_.timeline.ops[node.beside].start;
  }

  DependencyGraph& dependencies_;
  std::vector<std::uint32_t> thread_last_;
  std::vector<std::uint32_t> process_last_;
  std::vector<Nanos> process_done_;
  std::vector<Nanos> device_done_;
  std::vector<std::uint32_t> last_started_;  ///< For each device and part.
};

}  // namespace

DependencyGraph::DependencyGraph(const Timeline& source) : timeline(source) {
  link_ops(*this);
  find_unrecorded(*this);
  keep_steps(*this);
  order_moments(*this);
  measure_typical(*this);
  CostMeter pricing(*this);
  for (const Moment& moment : moments) pricing.visit(moment);
}

}  // namespace flyball::tracer
