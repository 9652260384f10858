// An open input, and the ways to get bytes out of it.
#pragma once

#include <atomic>
#include <cstdint>
#include <ctime>
#include <memory>
#include <span>

#include "common/base/fd.h"
#include "common/base/result.h"
#include "scan/query.h"
#include "scan/read/map_guard.h"

namespace flyball::scan {

/// O_DIRECT and cuFile read whole blocks of this size, to addresses that are multiples of it.
constexpr std::int64_t kBlock = 4096;

constexpr std::int64_t round_up(std::int64_t size, std::int64_t unit) {
  return (size + unit - 1) / unit * unit;
}

/// How often this thread has waited for a mapped page to come from a disk.
std::int64_t disk_waits();

/// A way to read, and why it was chosen.
struct Route {
  Io io = Io::kCache;
  std::string reason;
  bool dma = false;  ///< cuFile's counters showed it.

  bool operator==(const Route&) const = default;
};

/// What the files of one run have in common.
struct IoCounters {
  std::atomic<std::int64_t> cache_bytes = 0;
  std::atomic<std::int64_t> direct_bytes = 0;
  std::atomic<std::int64_t> cufile_bytes = 0;
  std::atomic<std::int64_t> rows_skipped_by_bloom = 0;
  std::atomic<std::int64_t> rows_skipped_by_index = 0;
  std::atomic<bool> stopped = false;  ///< Ends a wait on a pipe.
};

class DataFile {
 public:
  /// "-" is standard input.
  static Result<std::shared_ptr<DataFile>> open(const std::string& path);
  DataFile() = default;
  DataFile(const DataFile&) = delete;
  DataFile& operator=(const DataFile&) = delete;
  ~DataFile();

  const std::string& name() const { return name_; }  ///< Printable.
  bool is_pipe() const { return size_ < 0; }
  std::int64_t size() const { return size_; }
  std::string_view head() const { return head_; }  ///< Up to the first eight bytes.

  Error corrupt(std::string_view detail) const;
  /// An error if anything read so far may not be what the file held when it was opened.
  Status check_unchanged() const;

  /// A map of the whole file. Arrow reads metadata through it, and the buffers that it then hands out only
  /// say where their bytes are.
  /// With `read_ahead`, a page that has left the page cache brings its neighbours back with it.
  Result<std::span<const std::uint8_t>> map(bool read_ahead = false);
  /// The same, once it has been made.
  std::span<const std::uint8_t> mapped() const { return {map_, static_cast<std::size_t>(size_)}; }
  /// Whether that map shows all of `other`, which was opened later.
  bool map_shows(const DataFile& other) const;
  /// The file offset of an address in the map.
  std::optional<std::int64_t> place_of(const void* address) const;
  /// Takes the map's pages between two file offsets out of this process's memory.
  void forget(std::int64_t begin, std::int64_t end);
  /// Does that for what lies well behind `progress`, a file offset that only grows.
  void trim_map(std::int64_t progress);

  /// The share of the file that is in the page cache, from a sample. Where the file system does not say,
  /// it is all or unknown.
  std::optional<double> cached_share() const;
  bool on_nvme() const { return on_nvme_; }

  /// Makes read_blocks bypass the page cache. False if the file system refuses.
  bool open_direct();
  int direct_fd() const { return direct_.get(); }
  bool is_direct() const { return use_direct_; }

  /// Through the page cache. Fewer than `size` bytes means the end. A pipe ignores `offset`.
  Result<std::int64_t> read(void* into, std::int64_t offset, std::int64_t size);
  /// All three are multiples of kBlock. Only the file's last block may be short.
  Status read_blocks(void* into, std::int64_t offset, std::int64_t size);
  Status read_exactly(void* into, std::int64_t offset, std::int64_t size);

  /// It seems to be in the page cache, so its map can be read at random. A MappedRanges may learn otherwise.
  std::atomic<bool> is_resident = false;
  std::shared_ptr<IoCounters> io_counters = std::make_shared<IoCounters>();
  std::shared_ptr<void> cufile;  ///< Its handle, while cuFile reads this file.

 private:
  Result<std::int64_t> read_pipe(char* into, std::int64_t size);
  Error read_error() const;

  std::string name_;
  std::string head_;
  std::size_t head_taken_ = 0;
  Fd fd_;
  Fd direct_;
  std::atomic<bool> use_direct_ = false;
  std::int64_t size_ = -1;
  std::pair<dev_t, ino_t> identity_{};
  timespec written_at_{};
  std::int64_t trimmed_at_ = 0;
  bool on_nvme_ = false;
  std::uint8_t* map_ = nullptr;
  std::optional<MapGuard> guard_;
};

}  // namespace flyball::scan
