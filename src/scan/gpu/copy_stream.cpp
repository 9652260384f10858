#include "scan/gpu/copy_stream.h"

#include <arrow/buffer.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "scan/gpu/direct_storage.h"
#include "scan/gpu/grid.h"
#include "scan/gpu/stream_copy.h"
#include "scan/read/mapped_ranges.h"

namespace flyball::scan {
namespace {

using std::int64_t;

constexpr int kChunks = 2;
constexpr std::chrono::microseconds kShortestPause{20};
constexpr std::chrono::microseconds kLongestPause{2000};
constexpr int64_t kHugePage = 2 << 20;
constexpr int64_t kAlignment = 256;  ///< As cudaMalloc's, which DLPack's consumers expect.

}  // namespace

int64_t Layout::add(const DataFile& file, const void* address, int64_t bytes) {
  const std::optional<int64_t> place = file.place_of(address);
  return place ? add_from_file(*place, bytes) : add_memory(address, bytes);
}

int64_t Layout::add_memory(const void* address, int64_t bytes) {
  if (bytes == 0) return 0;
  extents.push_back({static_cast<const std::uint8_t*>(address), 0, bytes, reserve(bytes)});
  return extents.back().at;
}

int64_t Layout::add_from_file(int64_t offset, int64_t bytes) {
  if (bytes == 0) return 0;
  const int64_t begin = offset / kBlock * kBlock;
  const Extent* last = extents.empty() ? nullptr : &extents.back();
  if (last == nullptr || last->memory != nullptr || last->at + last->size != size ||
      begin < last->file_offset || begin > last->file_offset + last->size) {
    extents.push_back({nullptr, begin, 0, round_up(size, kBlock)});
  }
  Extent& extent = extents.back();
  extent.size = std::max(extent.size, round_up(offset + bytes, kBlock) - extent.file_offset);
  size = extent.at + extent.size;
  return extent.at + offset - extent.file_offset;
}

int64_t Layout::reserve(int64_t bytes) {
  const int64_t place = round_up(size, kAlignment);
  size = place + round_up(bytes, 8);
  return place;
}

Status Arena::make_room(Device& device, int64_t size, bool for_cufile) {
  if (!buffer || buffer->size() < size) {
    buffer.reset();
    FLY_ASSIGN(buffer, device.allocate(round_up(size + size / 4, kBlock)));
    base_ = buffer->address();
    registered_ = false;
  }
  if (for_cufile && !std::exchange(registered_, true)) buffer = registered_with_cufile(device, buffer);
  return {};
}

/// The ring is ordinary memory, pinned afterwards: O_DIRECT can read into that, and huge pages pin quickly.
Status CopyStream::open() {
  const cuda::WorkApi& api = device_.api;
  const int64_t size = kChunks * chunk_bytes_;
  void* mapped = mmap(nullptr, size + kHugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return fail("cannot allocate memory: {}. Use fewer threads.", errno_text());
  mapping_ = {static_cast<std::uint8_t*>(mapped), static_cast<std::size_t>(size + kHugePage)};
  auto* ring = reinterpret_cast<std::uint8_t*>(round_up(reinterpret_cast<int64_t>(mapped), kHugePage));
  madvise(ring, size, MADV_HUGEPAGE);
  madvise(ring, size, MADV_DONTFORK);
  std::fill_n(ring, size, 0);
  FLY_TRY(device_.check(api.create_stream(&stream_, cuda::kStreamNonBlocking), "make a stream"));
  for (int i = 0; i < kChunks; ++i) {
    Chunk& chunk = chunks_.emplace_back(Chunk{ring + i * chunk_bytes_});
    FLY_TRY(device_.check(api.create_event(&chunk.sleep_on, cuda::kEventBlockingSync | cuda::kEventNoTiming),
                          "make an event"));
    FLY_TRY(device_.check(api.create_event(&chunk.spin_on, cuda::kEventNoTiming), "make an event"));
  }
  FLY_TRY(device_.check(api.pin(ring, size, 0), "pin host memory"));
  pinned_ = true;
  return {};
}

CopyStream::~CopyStream() {
  const Device::Scope scope(device_);
  const cuda::WorkApi& api = device_.api;
  if (stream_ != nullptr) {
    api.wait_for_stream(stream_);
    api.destroy_stream(stream_);
  }
  for (const Chunk& chunk : chunks_) {
    if (chunk.sleep_on != nullptr) api.destroy_event(chunk.sleep_on);
    if (chunk.spin_on != nullptr) api.destroy_event(chunk.spin_on);
  }
  if (pinned_) api.unpin(chunks_[0].bytes);
  if (!mapping_.empty()) munmap(mapping_.data(), mapping_.size());
}

void CopyStream::share_cache_among(int streams) {
  fits_in_cache_ = chunk_bytes_ * kChunks * streams <= sysconf(_SC_LEVEL3_CACHE_SIZE);
}

Status CopyStream::mark(Chunk& chunk) {
  chunk.pending = waiting_ == Waiting::kBlocking ? chunk.sleep_on : chunk.spin_on;
  return device_.check(device_.api.record(chunk.pending, stream_), "record an event");
}

Status CopyStream::wait_for(Chunk& chunk) {
  if (chunk.pending == nullptr) return {};
  const cuda::Event event = std::exchange(chunk.pending, nullptr);
  if (waiting_ != Waiting::kPolling)
    return device_.check(device_.api.wait_for_event(event), "finish its work");
  // The sleeps grow, so that a GPU that is busy with other work is not asked all the time.
  for (std::chrono::microseconds pause = kShortestPause;;
       pause = std::min(pause + pause / 8, kLongestPause)) {
    const cuda::Code code = device_.api.query_event(event);
    if (code != cuda::kNotReady) return device_.check(code, "finish its work");
    std::this_thread::sleep_for(pause);
  }
}

Result<CopyStream::Chunk*> CopyStream::next_chunk() {
  Chunk& chunk = chunks_[turn_++ % chunks_.size()];
  FLY_TRY(wait_for(chunk));
  return &chunk;
}

Status CopyStream::finish() {
  FLY_TRY(mark(chunks_[0]));
  FLY_TRY(wait_for(chunks_[0]));
  for (Chunk& chunk : chunks_) chunk.pending = nullptr;
  return {};
}

Status CopyStream::send(const Layout& layout, DataFile& file, const Arena& arena, bool from_map) {
  MappedRanges mapped(file);
  Chunk* chunk = nullptr;
  int64_t first = 0;  // The chunk stands for the arena from here.
  int64_t begin = 0;
  int64_t end = 0;
  const auto flush = [&]() -> Status {
    if (chunk == nullptr) return {};
    FLY_TRY(device_.check(device_.api.copy_in(arena.buffer->address() + begin, chunk->bytes + begin - first,
                                              end - begin, stream_),
                          "copy to it"));
    return mark(*std::exchange(chunk, nullptr));
  };
  const auto copy = [this](std::span<const std::uint8_t> from, std::uint8_t* into) {
    if (!fits_in_cache_) return stream_copy(from, into);
    std::ranges::copy(from, into);
  };
  for (const Layout::Extent& extent : layout.extents) {
    if (extent.memory == nullptr && file.cufile) {
      FLY_TRY(flush());
      FLY_TRY(read_by_cufile(file, extent.file_offset, extent.size, *arena.buffer, extent.at));
      continue;
    }
    for (int64_t done = 0; done < extent.size;) {
      const int64_t at = extent.at + done;
      if (at >= first + chunk_bytes_) FLY_TRY(flush());
      if (chunk == nullptr) {
        FLY_ASSIGN(chunk, next_chunk());
        begin = at;
        first = at / kBlock * kBlock;
      }
      const int64_t size = std::min(extent.size - done, first + chunk_bytes_ - at);
      std::uint8_t* into = chunk->bytes + at - first;
      if (extent.memory != nullptr) {
        copy({extent.memory + done, static_cast<std::size_t>(size)}, into);
      } else if (from_map) {
        copy(mapped.read(extent.file_offset + done, size), into);
      } else {
        FLY_TRY(file.read_blocks(into, extent.file_offset + done, size));
      }
      done += size;
      end = at + size;
    }
  }
  return flush();
}

Status CopyStream::clear(void* bytes, int64_t size) {
  if (size == 0) return {};
  return device_.check(device_.api.fill(reinterpret_cast<cuda::Address>(bytes), 0, size, stream_),
                       "clear memory");
}

Status CopyStream::launch(cuda::Kernel kernel, int across, int down, const void* parameter) {
  void* parameters[] = {const_cast<void*>(parameter)};
  return device_.check(
      device_.api.launch(kernel, across, down, 1, kBlockThreads, 1, 1, 0, stream_, parameters, nullptr),
      "launch a kernel");
}

Status CopyStream::receive(const void* from, int64_t size, void* into) {
  // Copies on a stream keep their order, so a chunk that is still being sent can be the target of the next.
  const auto chunk_at = [this](int64_t at) -> Chunk& { return chunks_[at / chunk_bytes_ % kChunks]; };
  int64_t asked = 0;
  for (int64_t done = 0; done < size; done += chunk_bytes_) {
    for (; asked < size && asked < done + kChunks * chunk_bytes_; asked += chunk_bytes_) {
      const auto source = reinterpret_cast<cuda::Address>(from) + asked;
      FLY_TRY(device_.check(
          device_.api.copy_out(chunk_at(asked).bytes, source, std::min(chunk_bytes_, size - asked), stream_),
          "copy from it"));
      FLY_TRY(mark(chunk_at(asked)));
    }
    FLY_TRY(wait_for(chunk_at(done)));
    std::copy_n(chunk_at(done).bytes, std::min(chunk_bytes_, size - done),
                static_cast<std::uint8_t*>(into) + done);
  }
  return {};
}

}  // namespace flyball::scan
