#include "tracer/analysis/ranks.h"

#include <algorithm>
#include <cmath>

#include "tracer/analysis/statistics.h"
#include "tracer/timeline/collectives.h"

namespace flyball::tracer {
namespace {

/// One rank's collectives of one kind. Number i + shift is the same collective as the first rank's number i.
struct RankCollectives {
  std::size_t rank = 0;
  std::span<const Collective> all;
  std::ptrdiff_t shift = 0;

  const Collective* at(std::ptrdiff_t i) const {
    return i + shift >= 0 && i + shift < std::ssize(all) ? &all[i + shift] : nullptr;
  }
};

/// By how much the distance between the two ranks' ends varies. It is small where they are the same
/// collectives, whatever the offset of the clocks. Empty if too few are left to compare.
struct Spread {
  double mean = 0;
  double median = 0;
};

std::optional<Spread> spread_between(std::span<const Collective> first, const RankCollectives& other) {
  constexpr std::ptrdiff_t kSamples = 128;
  const std::ptrdiff_t from = std::max<std::ptrdiff_t>(0, -other.shift);
  const std::ptrdiff_t shared = std::min(std::ssize(first), std::ssize(other.all) - other.shift) - from;
  const std::ptrdiff_t most = std::min(std::ssize(first), std::ssize(other.all));
  if (shared < std::max(std::min<std::ptrdiff_t>(most, 4), most / 2)) return std::nullopt;
  std::vector<double> offsets;
  for (std::ptrdiff_t i = from; i < from + shared; i += shared / kSamples + 1)
    offsets.push_back(
        static_cast<double>((other.at(i)->end - other.at(from)->end) - (first[i].end - first[from].end)));
  const double usual = median(offsets);
  Spread spread;
  for (double& offset : offsets)
    spread.mean += (offset = std::abs(offset - usual)) / static_cast<double>(offsets.size());
  spread.median = median(std::move(offsets));
  return spread;
}

/// Sets the shift, since each rank's profiler starts at its own moment. False if the two ranks' collectives
/// do not end together at any shift, as when they belong to different groups.
bool line_up(std::span<const Collective> first, RankCollectives& other) {
  const std::ptrdiff_t middle = std::ssize(first) / 2;
  const auto distance = [&](const Collective& each) { return std::abs(each.end - first[middle].end); };
  const std::ptrdiff_t by_clock =
      std::ranges::min_element(other.all, {}, distance) - other.all.begin() - middle;
  const std::ptrdiff_t surplus = std::ssize(other.all) - std::ssize(first);
  // The likeliest come first, and a later one must be much better.
  std::vector<std::ptrdiff_t> shifts{surplus == 0 ? 0 : by_clock, by_clock, surplus, 0};
  for (std::ptrdiff_t by = 1; by <= 8; ++by)
    shifts.insert(shifts.end(), {by, -by, by_clock + by, by_clock - by});
  std::optional<Spread> best;
  for (const std::ptrdiff_t shift : shifts) {
    const std::optional<Spread> spread = spread_between(first, {other.rank, other.all, shift});
    if (spread && (!best || spread->mean < best->mean / 2 - 1000)) best = spread, other.shift = shift;
  }
  std::vector<Nanos> durations;
  for (const Collective& each : first) durations.push_back(each.duration);
  return best && best->median <= static_cast<double>(std::max<Nanos>(100'000, median(std::move(durations))));
}

void add_group(std::span<const RankCollectives> group, std::vector<RankReport>& reports) {
  struct Delay {
    std::size_t rank;
    Nanos time;
  };
  std::vector<Delay> delays;
  std::vector<Nanos> losses;
  for (std::ptrdiff_t i = 0; i < std::ssize(group[0].all); ++i) {
    if (std::ranges::count_if(group, [&](const RankCollectives& each) { return each.at(i) != nullptr; }) < 2)
      continue;
    const RankCollectives& last = *std::ranges::min_element(group, {}, [&](const RankCollectives& each) {
      return each.at(i) != nullptr ? each.at(i)->duration : kLatestTime;
    });
    const Nanos transfer = last.at(i)->duration;
    losses.clear();
    for (const RankCollectives& each : group) {
      if (each.at(i) == nullptr) continue;
      RankReport& report = reports[each.rank];
      const Nanos waited = each.at(i)->duration - transfer;
      ++report.collectives;
      report.transfer = capped_sum(report.transfer, transfer);
      report.waiting = capped_sum(report.waiting, waited);
      losses.push_back(std::min(waited, each.at(i)->exposed));
    }
    ++reports[last.rank].came_last;
    if (last.at(i)->in_loop) delays.push_back({last.rank, quantile(losses, 0.5)});
  }
  // The first also waits for the ranks to start, and for their profilers.
  if (delays.empty()) return;
  Nanos later = 0;
  for (const Delay& delay : std::span(delays).subspan(1)) later = std::max(later, delay.time);
  delays[0].time = std::min(delays[0].time, later);
  for (const Delay& delay : delays)
    reports[delay.rank].delay = capped_sum(reports[delay.rank].delay, delay.time);
}

}  // namespace

std::vector<RankTrace> trace_ranks(const Timeline& timeline, const Report& report) {
  std::vector<std::optional<bool>> collective(timeline.names.size());
  std::map<std::uint16_t, Spans> computing;
  std::vector<const Op*> found;
  for (const Op& op : timeline.ops) {
    if (op.kind == OpKind::kCopy) continue;
    if (!collective[op.name]) collective[op.name] = is_collective(timeline.names[op.name]);
    if (*collective[op.name]) found.push_back(&op);
  }
  if (found.empty()) return {};
  for (const Op& op : timeline.ops) {
    if (op.kind != OpKind::kCopy && !*collective[op.name]) extend(computing[op.device], {op.start, op.end});
  }
  Span loop = timeline.wall;
  if (const auto& steps = report.iteration) loop = {steps->spans.front().start, steps->spans.back().end};
  std::map<std::pair<std::uint16_t, std::uint32_t>, RankTrace> owners;
  for (const Op* op : found) {
    const Nanos duration = op->end - op->start;
    owners[{op->device, op->process}]
        .collectives[timeline.names[op->group] + timeline.names[op->name]]
        .push_back({timeline.origin + op->end, duration,
                    duration - length_within(computing[op->device], {op->start, op->end}),
                    op->end > loop.start && op->end <= loop.end});
  }
  std::vector<RankTrace> ranks;
  for (auto& [owner, trace] : owners) {
    const DeviceReport& device = *std::ranges::find(report.devices, owner.first, &DeviceReport::id);
    trace.report = {.rank = device.rank, .device = device.id, .process = owner.second, .split = device.split};
    ranks.push_back(std::move(trace));
  }
  return ranks;
}

std::vector<RankReport> match_ranks(std::span<const RankTrace> ranks) {
  constexpr std::size_t kMostGroups = 256;  // of one kind that the trace does not list; each costs a pass
  std::vector<RankReport> reports;
  std::map<std::string_view, std::vector<RankCollectives>> kinds;
  for (const RankTrace& rank : ranks) {
    for (const auto& [kind, all] : rank.collectives) kinds[kind].push_back({reports.size(), all});
    reports.push_back(rank.report);
  }
  for (auto& [kind, rest] : kinds) {
    for (std::size_t groups = 0; rest.size() > 1 && groups < kMostGroups; ++groups) {
      std::vector<RankCollectives> group{rest[0]};
      std::vector<RankCollectives> others;
      for (RankCollectives each : std::span(rest).subspan(1)) {
        const bool together = line_up(group[0].all, each);
        together ? group.push_back(each) : others.push_back({each.rank, each.all});
      }
      add_group(group, reports);
      rest = std::move(others);
    }
  }
  if (std::ranges::all_of(reports, [](const RankReport& each) { return each.collectives == 0; })) return {};
  return reports;
}

}  // namespace flyball::tracer
