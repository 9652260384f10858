#include "scan/read/data_file.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>

#include <algorithm>
#include <random>

#include "common/base/files.h"
#include "common/base/text.h"

namespace flyball::scan {
namespace {

/// -1 on failure, with errno set.
std::int64_t read_at(const Fd& fd, char* into, std::int64_t offset, std::int64_t size, std::int64_t end) {
  std::int64_t done = 0;
  while (done < size && offset + done < end) {
    const ssize_t got = pread(fd.get(), into + done, size - done, offset + done);
    if (got == 0) break;
    if (got < 0 && errno != EINTR) return -1;
    done += std::max<ssize_t>(got, 0);
  }
  return done;
}

Fd reopen(const Fd& fd, int flags) {
  return Fd(::open(fmt::format("/proc/self/fd/{}", fd.get()).c_str(), O_RDONLY | O_CLOEXEC | flags));
}

rusage thread_usage() {
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return usage;
}

bool comes_at_once(const volatile std::uint8_t* mapped) {
  const std::int64_t before = disk_waits();
  [[maybe_unused]] const std::uint8_t byte = *mapped;
  return disk_waits() == before;
}

}  // namespace

std::int64_t disk_waits() { return thread_usage().ru_majflt; }

Result<std::shared_ptr<DataFile>> DataFile::open(const std::string& path) {
  auto file = std::make_shared<DataFile>();
  file->name_ = path == "-" ? "standard input" : printable(path);
  FLY_ASSIGN(file->fd_, open_to_read(path));
  struct stat facts{};
  if (fstat(file->fd_.get(), &facts) != 0) return file->read_error();
  if (isatty(file->fd_.get()) == 1)
    return fail(Fault::kUsage, "{} is a terminal. Name a file, or pipe an Arrow stream in.", file->name_);
  if (S_ISREG(facts.st_mode)) file->size_ = facts.st_size;
  file->identity_ = {facts.st_dev, facts.st_ino};
  file->written_at_ = facts.st_mtim;
  constexpr unsigned kExtendedBlockMajor = 259;
  file->on_nvme_ = major(facts.st_dev) == kExtendedBlockMajor;
  char head[8];
  FLY_ASSIGN(const std::int64_t got, file->read(head, 0, sizeof head));
  file->head_.assign(head, got);
  return file;
}

DataFile::~DataFile() {
  cufile.reset();  // Before its descriptor closes.
  guard_.reset();
  if (map_ != nullptr) munmap(map_, size_);
}

Error DataFile::corrupt(std::string_view detail) const {
  return fail("{} is cut off or corrupt: {}. Copy or write it again.", name_, detail);
}

Error DataFile::read_error() const {
  return fail("cannot read {}: {}. Check the file and its disk.", name_, errno_text());
}

Status DataFile::check_unchanged() const {
  struct stat facts{};
  const bool tripped = guard_ && guard_->tripped();
  if (is_pipe()) return {};
  if (tripped || fstat(fd_.get(), &facts) != 0 || facts.st_size < size_) {
    return fail("{} shrank, or its disk failed, while it was being read. Scan it again when it is complete.",
                name_);
  }
  if (facts.st_mtim.tv_sec == written_at_.tv_sec && facts.st_mtim.tv_nsec == written_at_.tv_nsec) return {};
  return fail("{} was written to while it was being read. Scan it again when it is complete.", name_);
}

Result<std::span<const std::uint8_t>> DataFile::map(bool read_ahead) {
  if (map_ == nullptr) {
    void* address = mmap(nullptr, size_, PROT_READ, MAP_SHARED, fd_.get(), 0);
    if (address == MAP_FAILED) return read_error();
    map_ = static_cast<std::uint8_t*>(address);
    guard_.emplace(map_, size_);
    if (!read_ahead) madvise(map_, size_, MADV_RANDOM);
  }
  return mapped();
}

bool DataFile::map_shows(const DataFile& other) const {
  return guard_ && !guard_->tripped() && identity_ == other.identity_ && size_ >= other.size_;
}

std::optional<std::int64_t> DataFile::place_of(const void* address) const {
  const std::uintptr_t offset =
      reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(map_);
  if (map_ == nullptr || offset >= static_cast<std::uintptr_t>(size_)) return std::nullopt;
  return offset;
}

void DataFile::forget(std::int64_t begin, std::int64_t end) {
  begin -= begin % sysconf(_SC_PAGESIZE);
  if (map_ != nullptr) madvise(map_ + begin, end - begin, MADV_DONTNEED);
}

void DataFile::trim_map(std::int64_t progress) {
  // What is nearer may still be in use.
  constexpr std::int64_t kLag = 512 << 20;
  if (progress - trimmed_at_ < kLag + kLag / 2) return;
  const std::int64_t begin = std::max<std::int64_t>(trimmed_at_ - 4 * kLag, 0);
  forget(begin, trimmed_at_ = progress - kLag);
}

std::optional<double> DataFile::cached_share() const {
  constexpr int kSamples = 64;
  const std::int64_t page = sysconf(_SC_PAGESIZE);
  // mincore is accurate only for a caller with an owner's rights, which root in a container may lack.
  // O_NOATIME needs the same rights. The other ways fetch what they miss, so they never ask twice at the same
  // place.
  const bool owned = static_cast<bool>(reopen(fd_, O_NOATIME));
  std::minstd_rand random(std::random_device{}());
  int cached = 0;
  for (int i = 0; i < kSamples; ++i) {
    const double share = (i + std::uniform_real_distribution(0.0, 0.999)(random)) / kSamples;
    const std::int64_t offset = static_cast<std::int64_t>(share * static_cast<double>(size_)) / page * page;
    unsigned char byte = 1;
    const iovec into{&byte, 1};
    if (owned && map_ != nullptr) {
      cached += mincore(map_ + offset, 1, &byte) != 0 || (byte & 1) != 0 ? 1 : 0;
    } else if (const auto blocks_read = thread_usage().ru_inblock;
               preadv2(fd_.get(), &into, 1, offset, RWF_NOWAIT) >= 0) {
      // A miss starts a read, which a quick disk can finish before the call gives up.
      cached += thread_usage().ru_inblock == blocks_read ? 1 : 0;
    } else if (errno != EAGAIN) {
      // tmpfs, for one, has no such read. Here a miss means a wait, so the first ends the sample.
      if (map_ == nullptr || !comes_at_once(map_ + offset)) return std::nullopt;
      ++cached;
    }
  }
  return static_cast<double>(cached) / kSamples;
}

bool DataFile::open_direct() {
  direct_ = reopen(fd_, O_DIRECT);
  alignas(kBlock) char block[kBlock];
  use_direct_ = direct_ && pread(direct_.get(), block, kBlock, 0) >= 0;
  return use_direct_;
}

Result<std::int64_t> DataFile::read_pipe(char* into, std::int64_t size) {
  auto done = static_cast<std::int64_t>(head_.copy(into, size, head_taken_));
  head_taken_ += done;
  while (done < size) {
    if (io_counters->stopped) return fail("the scan was stopped.");
    pollfd wanted{fd_.get(), POLLIN, 0};
    if (poll(&wanted, 1, 100) <= 0) continue;
    const ssize_t got = ::read(fd_.get(), into + done, size - done);
    if (got == 0) break;
    if (got < 0 && errno != EINTR && errno != EAGAIN) return read_error();
    done += std::max<ssize_t>(got, 0);
  }
  io_counters->cache_bytes += done;
  return done;
}

Result<std::int64_t> DataFile::read(void* into, std::int64_t offset, std::int64_t size) {
  if (is_pipe()) return read_pipe(static_cast<char*>(into), size);
  const std::int64_t got = read_at(fd_, static_cast<char*>(into), offset, size, size_);
  if (got < 0) return read_error();
  io_counters->cache_bytes += got;
  return got;
}

Status DataFile::read_exactly(void* into, std::int64_t offset, std::int64_t size) {
  FLY_ASSIGN(const std::int64_t got, read(into, offset, size));
  if (got == size) return {};
  FLY_TRY(check_unchanged());
  return corrupt("it ends too soon");
}

Status DataFile::read_blocks(void* into, std::int64_t offset, std::int64_t size) {
  const std::int64_t present = std::min(size, size_ - offset);
  if (use_direct_) {
    const std::int64_t got = read_at(direct_, static_cast<char*>(into), offset, size, size_);
    if (got >= present) {
      io_counters->direct_bytes += got;
      return {};
    }
    // An ordinary read then gets the bytes, or the real error.
    use_direct_ = false;
  }
  return read_exactly(into, offset, present);
}

}  // namespace flyball::scan
