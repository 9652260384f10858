#pragma once

namespace flyball::postgres {

enum ScanMode : int { kScanAuto, kScanAlways, kScanOff };

/// docs/postgres.md describes each.
struct Settings {
  int scan = kScanAuto;
  int engine = 0;  ///< A scan::Engine.
  int io = 0;      ///< A scan::Io.
  int threads = 0;
  int gpu = 0;
  int gpu_sessions = 4;
  char* worker = nullptr;

  /// With 0 taken as one for each core.
  int thread_count() const;
};

extern Settings settings;

void define_settings();

}  // namespace flyball::postgres
