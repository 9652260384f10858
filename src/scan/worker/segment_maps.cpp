#include "scan/worker/segment_maps.h"

namespace flyball::scan::worker {
namespace {

/// A segment is a gigabyte, whose page tables take 2 MB.
constexpr std::size_t kMostSegments = 128;
constexpr Seconds kKeptUnused{60};

}  // namespace

std::shared_ptr<const DataFile> SegmentMaps::find(const std::string& path, const DataFile& opened) {
  const std::lock_guard lock(mutex_);
  const Seconds now = steady_now();
  std::erase_if(entries_, [&](const auto& named) {
    const auto& [name, entry] = named;
    return name == path ? !entry.file->map_shows(opened) : now - entry.used_at > kKeptUnused;
  });
  if (const auto found = entries_.find(path); found != entries_.end()) {
    found->second.used_at = now;
    return found->second.file;
  }
  if (entries_.size() == kMostSegments) return nullptr;
  const auto file = DataFile::open(path);
  if (!file || !(*file)->map(/*read_ahead=*/true) || !(*file)->map_shows(opened)) return nullptr;
  return (entries_[path] = {*file, now}).file;
}

}  // namespace flyball::scan::worker
