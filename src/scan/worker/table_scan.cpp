#include "scan/worker/table_scan.h"

#include <algorithm>

#include "scan/gpu/direct_storage.h"
#include "scan/plan/route.h"

namespace flyball::scan::worker {
namespace {

using heap::Source;

/// One thread reads the session's requests, and another sends the results in the same order.
class TableScan {
 public:
  TableScan(Connection& connection, Engines& engines)
      : connection_(connection), opening_(connection.opening), engines_(engines) {
    const auto bytes = std::make_shared<const std::string>(std::move(connection.strings.at(1)));
    condition_ = {bytes, reinterpret_cast<const heap::Condition*>(bytes->data())};
  }

  Status run() {
    FLY_TRY(engines_.prepare(opening_));
    FLY_TRY(connection_.reply({}));
    std::future<Status> sent = std::async(std::launch::async, [this] {
      Status status = caught([this] { return send_results(); });
      connection_.stop_reading();
      return status;
    });
    Status read = caught([this] { return read_requests(); });
    counters_->stopped = true;
    enqueue({});
    FLY_TRY(sent.get());
    return read;
  }

 private:
  struct Pending {
    std::future<Result<Filtered>> filtered;  ///< None at the end.
    Io io = Io::kAuto;
  };

  void enqueue(Pending pending) {
    const std::lock_guard lock(mutex_);
    pending_.push_back(std::move(pending));
    has_pending_.notify_one();
  }

  Status read_requests() {
    for (BatchRequest request{};;) {
      FLY_TRY(connection_.read(&request, sizeof request));
      heap::Batch batch{.condition = condition_,
                        .first_block = request.first_block,
                        .file_offset = i64{request.first_block % opening_.segment_blocks} * heap::kPageBytes,
                        .sources = {request.sources, request.sources + request.pages}};
      batch.buffered.resize(std::ranges::count(batch.sources, Source::kBuffer) * heap::kPageBytes);
      FLY_TRY(connection_.read(batch.buffered.data(), batch.buffered.size()));
      const bool reads_file = std::ranges::count(batch.sources, Source::kFile) > 0;
      if (reads_file) open_segment(request.first_block / opening_.segment_blocks);
      // PostgreSQL reads for itself whatever the file does not give, and reports any error.
      for (int page = 0; page < request.pages; ++page) {
        if (batch.sources[page] == Source::kFile &&
            batch.file_offset + i64{page + 1} * heap::kPageBytes > file_->size())
          batch.sources[page] = Source::kNowhere;
      }
      batch.file = file_;
      batch.mapped = mapped_;
      enqueue({engines_.submit(opening_, std::move(batch)), reads_file ? io_ : Io::kAuto});
    }
  }

  std::shared_ptr<DataFile> counted(std::shared_ptr<DataFile> file) const {
    file->io_counters = counters_;
    return file;
  }

  void open_segment(i64 segment) {
    if (std::exchange(segment_, segment) == segment) return;
    const std::string& first = connection_.strings[0];
    const std::string path = segment == 0 ? first : fmt::format("{}.{}", first, segment);
    const auto opened = DataFile::open(path);
    mapped_ = nullptr;
    file_ = counted(opened ? *opened : std::make_shared<DataFile>());
    if (!opened) return;
    const auto wanted = static_cast<Io>(opening_.io);
    Device* const device = engines_.device_for(opening_);
    const FileSummary summary{.raw = true, .bytes = static_cast<double>(file_->size())};
    io_ = choose_route(*file_, summary, wanted, Engine::kCpu).io;
    if (io_ == Io::kDirect && wanted != Io::kDirect && device != nullptr)
      io_ = try_cufile(*device, *file_, wanted == Io::kCuFile, cufile_driver_).io;
    if (file_->is_resident && device != nullptr) mapped_ = engines_.maps.find(path, *file_);
  }

  Status send_results() {
    for (;;) {
      std::unique_lock lock(mutex_);
      has_pending_.wait(lock, [this] { return !pending_.empty(); });
      Pending next = std::move(pending_.front());
      pending_.pop_front();
      lock.unlock();
      if (!next.filtered.valid()) return {};
      FLY_ASSIGN(Filtered filtered, next.filtered.get());
      filtered.report.io = static_cast<int>(next.io);
      const auto& [verdicts, survivors] = filtered.result;
      FLY_TRY(connection_.reply({bytes_of_items(&filtered.report),
                                 bytes_of_items(verdicts.data(), verdicts.size()),
                                 bytes_of_items(survivors.data(), survivors.size())}));
    }
  }

  Connection& connection_;
  const Opening opening_;
  Engines& engines_;
  std::shared_ptr<const heap::Condition> condition_;
  const std::shared_ptr<IoCounters> counters_ = std::make_shared<IoCounters>();
  CuFileDriver cufile_driver_;
  i64 segment_ = -1;
  std::shared_ptr<DataFile> file_ = counted(std::make_shared<DataFile>());
  std::shared_ptr<const DataFile> mapped_;
  Io io_ = Io::kAuto;

  std::mutex mutex_;
  std::condition_variable has_pending_;
  std::deque<Pending> pending_;
};

}  // namespace

Status serve_table_scan(Connection& connection, Engines& engines) {
  return TableScan(connection, engines).run();
}

}  // namespace flyball::scan::worker
