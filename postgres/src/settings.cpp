#include "settings.h"

#include <algorithm>

#include "common/base/cores.h"
#include "scan/query.h"
#include "server.h"

namespace flyball::postgres {

Settings settings;

int Settings::thread_count() const {
  constexpr int kMostByDefault = 32;
  return threads > 0 ? threads : std::min(usable_cores().value_or(1), kMostByDefault);
}

void define_settings() {
  using scan::kEngineNames;
  using scan::kIoNames;
  static const config_enum_entry kModes[] = {
      {"auto", kScanAuto}, {"always", kScanAlways}, {"off", kScanOff}, {}};
  static const config_enum_entry kEngines[] = {
      {kEngineNames[0], 0}, {kEngineNames[1], 1}, {kEngineNames[2], 2}, {}};
  static const config_enum_entry kPaths[] = {
      {kIoNames[0], 0}, {kIoNames[1], 1}, {kIoNames[2], 2}, {kIoNames[3], 3}, {}};
  const auto define_choice = [](const char* name, const char* meaning, int& value,
                                const config_enum_entry* choices) {
    DefineCustomEnumVariable(name, meaning, nullptr, &value, value, choices, PGC_USERSET, GUC_EXPLAIN,
                             nullptr, nullptr, nullptr);
  };
  const auto define_number = [](const char* name, const char* meaning, int& value, int most) {
    DefineCustomIntVariable(name, meaning, nullptr, &value, value, 0, most, PGC_SUSET, 0, nullptr, nullptr,
                            nullptr);
  };
  define_choice("flyball.scan", "When the planner uses GpuScan: by its cost, wherever it can, or never.",
                settings.scan, kModes);
  define_choice("flyball.engine", "What filters the rows: the GPU, the CPU, or whichever suits.",
                settings.engine, kEngines);
  define_choice("flyball.io", "How pages are read from their files.", settings.io, kPaths);
  define_number("flyball.threads", "How many threads a session's scans use. 0 is one for each core.",
                settings.threads, scan::kMostThreads);
  define_number("flyball.gpu", "Which GPU to use, in CUDA's numbering.", settings.gpu, 255);
  define_number("flyball.gpu_sessions", "How many sessions may use a GPU at once.", settings.gpu_sessions,
                1000);
  DefineCustomStringVariable("flyball.worker", "The program that runs a session's scans.", nullptr,
                             &settings.worker, "flyball-scan-worker", PGC_SUSET, GUC_SUPERUSER_ONLY, nullptr,
                             nullptr, nullptr);
  MarkGUCPrefixReserved("flyball");
}

}  // namespace flyball::postgres
