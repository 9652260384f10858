#include "scan/plan/route.h"

#include <algorithm>

namespace flyball::scan {

Route choose_route(DataFile& file, const FileSummary& summary, Io wanted, Engine engine) {
  constexpr std::int64_t kSmallFile = 64 << 20;
  constexpr std::int64_t kSmallBatch = 512 << 10;
  if (file.is_pipe()) return {Io::kCache, "the input is a pipe"};
  if (!summary.raw && (engine != Engine::kGpu || summary.sent_page_bytes == 0))
    return {Io::kCache, "the data has to be decoded first"};
  // A small Parquet file is not worth a map. Arrow's files have one already.
  if (!summary.raw && wanted == Io::kAuto && file.size() < kSmallBatch)
    return {Io::kCache, "the file is small"};
  const bool is_mapped = summary.raw || file.map();
  const std::optional<double> cached = wanted == Io::kAuto || wanted == Io::kCache ? file.cached_share() : 0;
  file.is_resident = is_mapped && cached == 1;
  if (wanted == Io::kCache) return {Io::kCache, "it was asked for"};
  std::string reason = "it was asked for";
  if (wanted == Io::kAuto) {
    if (file.size() < kSmallFile) return {Io::kCache, "the file is small"};
    if (!cached) return {Io::kCache, "the file system does not say what is cached"};
    const double needed = std::min(
        1.0, (summary.raw ? summary.bytes : summary.sent_page_bytes) / static_cast<double>(file.size()));
    if (*cached >= needed / 2) return {Io::kCache, "the data is there already"};
    if (file.size() / std::max<std::int64_t>(summary.units.value_or(1), 1) < kSmallBatch) {
      return {Io::kCache, fmt::format("the {} are small, so the kernel's read-ahead is quicker",
                                      summary.raw ? "record batches" : "row groups")};
    }
    reason = "the data is not in the page cache";
  }
  if (!file.open_direct()) return {Io::kCache, "the file system refuses O_DIRECT"};
  return {Io::kDirect, reason};
}

}  // namespace flyball::scan
