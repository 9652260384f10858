// One lane's copies to and from the GPU: a CUDA stream, and a ring of pinned chunks. While one chunk crosses
// the bus, the thread fills the next from the file.
#pragma once

#include <span>

#include "scan/gpu/device.h"
#include "scan/read/data_file.h"

namespace flyball::scan {

/// Where each stretch of bytes will lie in one piece of GPU memory. Those from the file are widened to whole
/// blocks and joined where they touch, so that every way of reading can use the same layout.
class Layout {
 public:
  struct Extent {
    const std::uint8_t* memory;  ///< Null if it is in the file.
    std::int64_t file_offset;
    std::int64_t size;
    std::int64_t at;
  };

  /// Returns its place. An address in the file's map is read from the file; other memory must last until it
  /// is sent.
  std::int64_t add(const DataFile& file, const void* address, std::int64_t bytes);
  std::int64_t add_memory(const void* address, std::int64_t bytes);
  std::int64_t add_from_file(std::int64_t offset, std::int64_t bytes);

  template <class T>
  std::int64_t add_table(const std::vector<T>& table) {
    return add_memory(table.data(), std::ssize(table) * static_cast<std::int64_t>(sizeof(T)));
  }

  /// Room for the GPU to write in.
  std::int64_t reserve(std::int64_t bytes);

  std::vector<Extent> extents;
  std::int64_t size = 0;
};

/// GPU memory that is kept from one morsel to the next.
class Arena {
 public:
  /// What it held may be lost.
  Status make_room(Device& device, std::int64_t size, bool for_cufile = false);

  template <class T>
  T* at(std::int64_t place) const {
    return reinterpret_cast<T*>(base_ + place);
  }

  BufferPtr buffer;

 private:
  cuda::Address base_ = 0;
  bool registered_ = false;
};

/// Everything here needs the device's Scope.
class CopyStream {
 public:
  CopyStream(Device& device, std::int64_t chunk_bytes) : device_(device), chunk_bytes_(chunk_bytes) {}
  CopyStream(const CopyStream&) = delete;
  CopyStream& operator=(const CopyStream&) = delete;
  ~CopyStream();

  Status open();

  /// How the thread waits for the GPU.
  enum class Waiting {
    kBlocking,  ///< It takes no CPU time, but the driver may wake it a millisecond late when the cores are
                ///< busy.
    kPolling,   ///< With short sleeps, in which other threads can have the core.
    kSpinning,  ///< For waits that are shorter than any sleep.
  };
  void wait_by(Waiting waiting) { waiting_ = waiting; }

  /// Says how many streams copy at once. If all their chunks together do not fit in the CPU's largest cache,
  /// this one's are written past it.
  void share_cache_among(int streams);

  /// The last copies may still be under way when it returns. Later work on the stream comes after them.
  /// `from_map` is for a resident file: it is quicker, but its pages count as memory until the call ends.
  Status send(const Layout& layout, DataFile& file, const Arena& arena, bool from_map = false);

  Status clear(void* bytes, std::int64_t size);
  /// The kernel has one parameter, and kBlockThreads in each block.
  Status launch(cuda::Kernel kernel, int across, int down, const void* parameter);

  /// These two wait for all earlier work on the stream.
  Status receive(const void* from, std::int64_t size, void* into);
  Status finish();

 private:
  struct Chunk {
    std::uint8_t* bytes = nullptr;
    cuda::Event sleep_on = nullptr;
    cuda::Event spin_on = nullptr;
    cuda::Event pending = nullptr;  ///< One of those, while the GPU may be using the chunk.
  };

  Result<Chunk*> next_chunk();
  Status mark(Chunk& chunk);
  Status wait_for(Chunk& chunk);

  Device& device_;
  std::int64_t chunk_bytes_;
  cuda::Stream stream_ = nullptr;
  std::vector<Chunk> chunks_;
  std::size_t turn_ = 0;
  std::span<std::uint8_t> mapping_;
  bool pinned_ = false;
  bool fits_in_cache_ = true;
  Waiting waiting_ = Waiting::kBlocking;
};

}  // namespace flyball::scan
