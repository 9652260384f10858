#include "probe/find_cupti.h"

#include <link.h>

#include <cstdlib>
#include <string>
#include <vector>

#include "nvidia/cuda_api.h"

namespace flyball::probe {
namespace {

/// The path of a loaded library whose file name starts with `stem`, or nothing.
std::string loaded_library(const char* stem) {
  std::pair<std::string, std::string> search(std::string("/") + stem, "");
  const auto visit = [](dl_phdr_info* library, std::size_t, void* data) {
    auto& [wanted, found] = *static_cast<decltype(search)*>(data);
    const std::string_view path = library->dlpi_name != nullptr ? library->dlpi_name : "";
    const std::size_t slash = path.rfind('/');
    if (slash == std::string_view::npos || !path.substr(slash).starts_with(wanted)) return 0;
    found = path;
    return 1;
  };
  dl_iterate_phdr(visit, &search);
  return search.second;
}

std::vector<std::string> candidates() {
  if (std::string own = loaded_library("libcupti"); !own.empty()) return {own};
  if (const char* named = secure_getenv("FLYBALL_CUPTI")) return {named};

  const std::string runtime = loaded_library("libcudart");
  // NVTX may ask before the job has loaded the driver. Loading it starts nothing, and a CUPTI that is newer
  // than the driver could never be replaced.
  dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL);
  int driver_version = 13000;
  if (const auto driver = cuda::loaded_driver()) driver->version(&driver_version);
  std::vector<std::string> files = {"libcupti.so.13", "libcupti.so.12"};
  if (driver_version < 13000) files = {files[1]};
  if (runtime.find(".so.12") != std::string::npos) std::swap(files.front(), files.back());

  // Beside the runtime as pip, conda and the toolkit lay it out; then the usual search; then the toolkit's
  // home.
  std::vector<std::string> folders;
  if (!runtime.empty()) {
    const std::string beside = runtime.substr(0, runtime.rfind('/') + 1);
    folders = {beside, beside + "../../cuda_cupti/lib/", beside + "../extras/CUPTI/lib64/"};
  }
  folders.insert(folders.end(), {"", "/usr/local/cuda/lib64/", "/usr/local/cuda/extras/CUPTI/lib64/"});
  std::vector<std::string> paths;
  for (const std::string& file : files) {
    for (const std::string& folder : folders) paths.push_back(folder + file);
  }
  return paths;
}

}  // namespace

std::optional<cupti::Api> find_cupti() {
  for (const std::string& path : candidates()) {
    cupti::Api api;
    void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
    if (library != nullptr && api.bind(library)) return api;
  }
  return std::nullopt;
}

}  // namespace flyball::probe
