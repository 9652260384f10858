// A run's input: opens the plan's files in order, chooses how each is read, and hands out their tasks.
#pragma once

#include "scan/exec/run_engine.h"
#include "scan/gpu/direct_storage.h"

namespace flyball::scan {

/// One thread at a time may call it, except where a function says otherwise.
class TaskSource {
 public:
  /// `engine` must have started before a file is opened.
  TaskSource(const Plan& plan, const RunEngine& engine);

  /// In the order of the rows. None at the end, or after cancel().
  Result<std::optional<Task>> next();
  /// The file that the latest task reads.
  std::size_t file() const { return file_; }

  /// Chooses how each file would be read, and reads no rows.
  Status dry_run();
  void close() { reader_.reset(); }

  // Any thread may call these.
  /// Also ends a wait on a pipe.
  void cancel() { io_counters_->stopped = true; }
  /// The share of all the input that is done once `share` of this file is.
  double progress(std::size_t file, double share) const;
  /// Fills in how the files have been read so far.
  void describe(RunStats& stats) const;

 private:
  Result<TableFile> open(std::size_t file);

  const Plan& plan_;
  const RunEngine& engine_;
  const std::shared_ptr<IoCounters> io_counters_ = std::make_shared<IoCounters>();
  CuFileDriver cufile_driver_;
  std::vector<double> file_starts_{0};
  std::optional<TableFile> reader_;
  std::size_t file_ = 0;

  mutable std::mutex mutex_;  ///< Guards the rest.
  std::vector<std::pair<Route, int>> routes_;
  std::optional<CuFileReads> cufile_before_;
};

}  // namespace flyball::scan
