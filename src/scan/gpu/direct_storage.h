// GPUDirect Storage. cuFile falls back to ordinary reads without a word, so only its counters show DMA.
#pragma once

#include "scan/gpu/device.h"
#include "scan/read/data_file.h"

namespace flyball::scan {

/// cuFile's driver stays open while a copy of this lives. Left to close itself as the process exits, it calls
/// CUDA too late, and crashes.
using CuFileDriver = std::shared_ptr<void>;

/// For the whole process, so far.
struct CuFileReads {
  std::uint64_t by_dma = 0;
  std::uint64_t ordinary = 0;

  bool only_dma_since(const CuFileReads& earlier) const {
    return by_dma > earlier.by_dma && ordinary == earlier.ordinary;
  }
};

/// The driver must be open. They are zeros with a cuFile that has no counters.
CuFileReads cufile_reads();

/// Tries a read of a file that is open for O_DIRECT. If cuFile is to be used, it leaves the file registered.
/// Unless `forced`, it is used only for DMA. The driver is slow to open, so keep `driver` for the next file.
Route try_cufile(Device& device, DataFile& file, bool forced, CuFileDriver& driver);

/// `offset`, `size` and `at` are multiples of kBlock.
Status read_by_cufile(DataFile& file, std::int64_t offset, std::int64_t size, const arrow::Buffer& into,
                      std::int64_t at);

/// The same memory, which cuFile can reach without a bounce for as long as the result lives.
BufferPtr registered_with_cufile(Device& device, BufferPtr buffer);

}  // namespace flyball::scan
