// What to scan, as the command line and the C API say it. This header needs no Arrow.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace flyball::scan {

enum class Engine { kAuto, kGpu, kCpu };

/// How uncompressed Arrow buffers leave the disk.
enum class Io { kAuto, kCache, kDirect, kCuFile };

enum class Format { kTable, kCsv, kArrow, kParquet, kJson };

constexpr const char* kEngineNames[] = {"auto", "gpu", "cpu"};
constexpr const char* kIoNames[] = {"auto", "cache", "direct", "cufile"};
constexpr const char* kFormatNames[] = {"table", "csv", "arrow", "parquet", "json"};

constexpr int kMostThreads = 256;

struct Shard {
  int rank = 0;
  int world = 1;
};

struct Query {
  std::vector<std::string> files;
  std::string where;
  std::string select;
  std::string aggregates;
  std::optional<std::int64_t> limit;
  Shard shard;
  Engine engine = Engine::kAuto;
  Io io = Io::kAuto;
  int threads = 0;  ///< 0 is one for each core.
  int gpu = 0;      ///< In CUDA's numbering.
};

}  // namespace flyball::scan
