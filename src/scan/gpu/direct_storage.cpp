#include "scan/gpu/direct_storage.h"

#include <arrow/buffer.h>

#include "common/base/files.h"
#include "common/nvidia/cufile_api.h"

namespace flyball::scan {
namespace {

Result<cufile::Api> load_library() {
  FLY_ASSIGN(const cufile::Api api, cufile::load());
  // It would otherwise leave a cufile.log in the working folder.
  if (api.set_text != nullptr && std::getenv("CUFILE_LOGFILE_PATH") == nullptr &&
      std::getenv("CUFILE_ENV_PATH_JSON") == nullptr) {
    api.set_text(cufile::kLogFileParameter, "/dev/null");
  }
  return api;
}

const Result<cufile::Api>& cufile_library() {
  static const auto& api = *new Result<cufile::Api>(load_library());
  return api;
}

std::mutex driver_mutex;
int driver_users = 0;
bool opened_driver = false;  ///< The program that flyball is a part of may have opened it instead.

Result<CuFileDriver> use_driver(Device& device) {
  FLY_ASSIGN(const cufile::Api api, cufile_library());
  const std::lock_guard lock(driver_mutex);
  if (driver_users == 0) {
    const int code = api.open().code;
    if (code != cufile::kSuccess && code != cufile::kAlreadyOpen)
      return fail("cuFile's driver does not open (error {})", code);
    opened_driver = code == cufile::kSuccess;
    if (api.set_stats_level != nullptr && api.start_stats != nullptr) {
      api.set_stats_level(cufile::kStatsForEachGpu);
      api.start_stats();
    }
  }
  ++driver_users;
  return CuFileDriver(&device, [](Device* used) {
    const Device::Scope scope(*used);
    const std::lock_guard closing(driver_mutex);
    if (--driver_users == 0 && opened_driver) cufile_library()->close();
  });
}

/// Opening cuFile's driver is slow, so it is left alone where there is no way for DMA to work.
bool could_do_dma(const DataFile& file) {
  return file.on_nvme() || file_exists("/proc/driver/nvidia-fs") ||
         std::getenv("CUFILE_ENV_PATH_JSON") != nullptr;
}

/// Whether the test read went by DMA.
Result<bool> register_and_test(Device& device, DataFile& file, CuFileDriver& driver) {
  const Device::Scope scope(device);
  FLY_TRY(scope.status);
  FLY_ASSIGN(driver, use_driver(device));
  cufile::Descriptor descriptor;
  descriptor.fd = file.direct_fd();
  cufile::Handle handle = nullptr;
  if (const int code = cufile_library()->register_file(&handle, &descriptor).code; code != cufile::kSuccess) {
    return fail("cuFile does not accept the file (error {})", code);
  }
  file.cufile = {handle,
                 [driver](cufile::Handle registered) { cufile_library()->deregister_file(registered); }};
  FLY_ASSIGN(const BufferPtr block, device.allocate(kBlock));
  const CuFileReads before = cufile_reads();
  if (!read_by_cufile(file, 0, kBlock, *registered_with_cufile(device, block), 0))
    return fail("a test read through cuFile failed");
  return cufile_reads().only_dma_since(before);
}

}  // namespace

CuFileReads cufile_reads() {
  // With room to spare, should a later cuFile's record be longer.
  std::vector<cufile::Stats> stats(4);
  CuFileReads reads;
  if (cufile_library()->stats == nullptr || cufile_library()->stats(stats.data()).code != cufile::kSuccess)
    return reads;
  for (const cufile::GpuStats& gpu : stats[0].gpus) {
    reads.by_dma += gpu.p2p_reads + gpu.nvfs_reads;
    reads.ordinary += gpu.posix_reads;
  }
  return reads;
}

Route try_cufile(Device& device, DataFile& file, bool forced, CuFileDriver& driver) {
  if (!forced && !could_do_dma(file))
    return {Io::kDirect, "GPUDirect Storage needs an NVMe disk or the nvidia-fs module"};
  const Result<bool> dma = register_and_test(device, file, driver);
  if (dma && *dma) return {Io::kCuFile, "cuFile's counters show DMA for a test read", true};
  if (dma && forced) return {Io::kCuFile, "it was asked for, though cuFile's counters show no DMA"};
  file.cufile.reset();
  if (!dma) return {Io::kDirect, dma.error().message};
  return {Io::kDirect, cufile_library()->stats != nullptr
                           ? "cuFile's counters show that it falls back to ordinary reads"
                           : "this cuFile is too old to show whether it uses DMA"};
}

Status read_by_cufile(DataFile& file, std::int64_t offset, std::int64_t size, const arrow::Buffer& into,
                      std::int64_t at) {
  const std::int64_t present = std::min(size, file.size() - offset);
  for (std::int64_t done = 0; done < present;) {
    const ssize_t got = cufile_library()->read(file.cufile.get(), reinterpret_cast<void*>(into.address()),
                                               size - done, offset + done, at + done);
    if (got <= 0) {
      const std::string cause = got == -1 ? errno_text() : fmt::format("error {}", -got);
      FLY_TRY(file.check_unchanged());
      return fail("cannot read {} through cuFile: {}. Try --io direct.", file.name(), cause);
    }
    done += got;
  }
  file.io_counters->cufile_bytes += present;
  return {};
}

BufferPtr registered_with_cufile(Device& device, BufferPtr buffer) {
  const auto* address = reinterpret_cast<const void*>(buffer->address());
  const Result<CuFileDriver> driver = use_driver(device);
  if (!driver || cufile_library()->register_buffer(address, buffer->size(), 0).code != cufile::kSuccess)
    return buffer;
  arrow::Buffer* same = buffer.get();
  return {same, [&device, driver, buffer = std::move(buffer), address](arrow::Buffer* /*same*/) mutable {
            const Device::Scope scope(device);
            cufile_library()->deregister_buffer(address);
            buffer.reset();
          }};
}

}  // namespace flyball::scan
