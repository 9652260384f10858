#include "scan/plan/tuning.h"

#include <algorithm>

#include "common/base/cores.h"
#include "common/base/parse.h"
#include "scan/columns/columns.h"

namespace flyball::scan {
namespace {

constexpr std::int64_t kMorselBytes = 32 << 20;
constexpr std::int64_t kAllMorselsBytes = 512 << 20;
constexpr int kMostDefaultThreads = 32;

// From bench/scan/scan.py on an H100 and an H200. Both engines read alike, so the GPU saves only computing
// and decoding.
constexpr double kGpuStartSeconds = 0.45;
constexpr double kCpuNanosPerByte = 0.02;
// For a decoded byte of Parquet: the CPU time of either engine, and the GPU's own time.
constexpr double kDecodeNanosPerByte = 0.53;
constexpr double kFeedNanosPerByte = 0.2;
constexpr double kGpuDecodeNanosPerByte = 0.019;
// What the host has decoded must be copied once more to reach the GPU, while the CPU computes on it in its
// cache.
constexpr double kSendNanosPerByte = 0.2;

int cores() { return usable_cores().value_or(kMostDefaultThreads); }

/// The CPU engine's time on so many cores, less the GPU engine's, times those cores. It may be negative.
double nanos_saved(const Plan& plan, int used_cores) {
  // Many cores feed pages faster than a GPU decodes them.
  const double per_decoded_byte =
      kDecodeNanosPerByte - std::max(kFeedNanosPerByte, kGpuDecodeNanosPerByte * used_cores);
  double rows = 0;
  double decoded_rows = 0;
  double nanos = 0;
  for (const FileSummary& summary : plan.summaries) {
    rows += summary.rows;
    decoded_rows += summary.raw || summary.page_bytes > 0 ? 0 : summary.rows;
    nanos += summary.raw ? summary.bytes * kCpuNanosPerByte : summary.gpu_decoded_bytes * per_decoded_byte;
  }
  const std::map<int, double>& coded_rows = plan.read_spec.facts->coded_rows;
  for (const Node& node : plan.program.nodes) {
    if (node.op == Op::kConstant) continue;
    if (node.op == Op::kColumn)
      nanos -=
          decoded_rows * bytes_per_row(*plan.input.schema->field(node.column)->type()) * kSendNanosPerByte;
    const auto coded = coded_rows.find(node.only_column);
    nanos += (rows - (coded != coded_rows.end() ? coded->second : 0)) *
             (node.function != nullptr ? node.function->cost : 0.2);
  }
  for (const Aggregate& aggregate : plan.program.aggregates) nanos += aggregate.node >= 0 ? 3 * rows : 0;
  return nanos;
}

}  // namespace

int default_threads() { return std::min(cores(), kMostDefaultThreads); }

// Tests make it small, to cross many morsel boundaries with little data.
std::int64_t morsel_bytes(int threads) {
  const char* given = std::getenv("FLYBALL_SCAN_MORSEL_BYTES");
  const double bytes =
      to_number(given != nullptr ? given : "").value_or(std::min(kMorselBytes, kAllMorselsBytes / threads));
  return static_cast<std::int64_t>(std::clamp(bytes, 64.0, 1e9));
}

void choose_engine(Plan& plan) {
  const Query& query = plan.query;
  const auto choose = [&plan](Engine engine, std::string reason) {
    plan.engine = engine;
    plan.engine_reason = std::move(reason);
  };
  if (query.engine != Engine::kAuto) return choose(query.engine, "it was asked for");
  if (std::ranges::count(plan.program.nodes, Op::kConstant, &Node::op) == std::ssize(plan.program.nodes))
    return choose(Engine::kCpu, "there is nothing to compute");
  constexpr std::int64_t kEarlyLimit = 100'000;
  if (!plan.aggregates() && query.limit && *query.limit <= kEarlyLimit)
    return choose(Engine::kCpu, "the limit may end the scan early");
  const int used_cores = std::min(query.threads, cores());
  const double nanos = nanos_saved(plan, used_cores);
  if (nanos < 0)
    return choose(Engine::kCpu, "computing on the decoded rows takes less than sending them to a GPU");
  const Seconds saved{nanos * 1e-9 / used_cores / query.shard.world};
  choose(saved.count() > kGpuStartSeconds ? Engine::kGpu : Engine::kCpu,
         fmt::format("a GPU would save about {} of computing, and takes about {} to start",
                     format_duration(saved), format_duration(Seconds{kGpuStartSeconds})));
}

void spread_over_threads(Plan& plan) {
  constexpr double kSmallestMorsel = 4 << 20;
  double bytes = 0;
  for (const FileSummary& summary : plan.summaries) bytes += summary.bytes;
  const double share = std::max(bytes / plan.query.shard.world / (2 * plan.query.threads), kSmallestMorsel);
  plan.read_spec.morsel_bytes =
      static_cast<std::int64_t>(std::min(share, static_cast<double>(plan.read_spec.morsel_bytes)));
}

}  // namespace flyball::scan
