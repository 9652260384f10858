#include "scan/printers/checks.h"

#include "common/base/text.h"
#include "common/nvidia/nvrtc_api.h"
#include "scan/printers/summary.h"

namespace flyball::scan {
namespace {

Check without_gpu(const Error& error) {
  Check check = check_of("scan-gpu", {}, Check::Level::kLimited, error);
  check.remedy = trim(check.remedy + " Until then, flyball scan uses the CPU.");
  return check;
}

}  // namespace

std::vector<Check> examine_scan(const std::string& sample) {
  const Result<Device*> device = Device::find(0);
  if (!device) return {without_gpu(device.error())};
  const Result<nvrtc::Api> compiler = nvrtc::load((*device)->target.driver_major);
  if (!compiler) return {without_gpu(compiler.error())};
  int major = 0;
  int minor = 0;
  compiler->version(&major, &minor);
  Route route{Io::kCache, "the file system refuses O_DIRECT"};
  CuFileDriver driver;
  if (const auto file = DataFile::open(sample); file && (*file)->open_direct())
    route = try_cufile(**device, **file, false, driver);
  return {
      {"scan-gpu", {}, Check::Level::kOk, fmt::format("{}, with NVRTC {}.{}", (*device)->name, major, minor)},
      {"scan-path",
       {},
       route.dma ? Check::Level::kOk : Check::Level::kLimited,
       fmt::format("{} for {}, because {}", path_of(route, Engine::kGpu), printable(sample), route.reason),
       route.dma ? ""
                 : "Scans work without DMA. For it, install GPUDirect Storage. flyball scan --explain gives "
                   "the path for any file."}};
}

}  // namespace flyball::scan
