#include "governor/ledger/writer.h"

#include <cstdio>
#include <utility>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "governor/ledger/rescue.h"

namespace flyball::governor {
namespace {

constexpr std::size_t kMostWaiting = 20'000;  // of each kind of record; about 20 MB in all
constexpr Seconds kRestAfterWrite{0.25};
constexpr Seconds kRestAfterFailure{2};
constexpr Seconds kPruneEvery{600};
constexpr Seconds kCheckEvery{86400};

template <class Records>
std::size_t drop_oldest(Records& records) {
  const std::size_t excess = records.size() - std::min(records.size(), kMostWaiting);
  records.erase(records.begin(), std::next(records.begin(), excess));
  return excess;
}

std::filesystem::file_time_type modified_at(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::last_write_time(path, ignored);
}

}  // namespace

LedgerWriter::LedgerWriter(std::string path, bool simulated)
    : path_(std::move(path)), simulated_(simulated), thread_([this] { work(); }) {}

void LedgerWriter::submit(LedgerChanges changes, Seconds retention) {
  if (changes.empty()) return;
  const std::scoped_lock lock(mutex_);
  waiting_.update_with(std::move(changes));
  health_.dropped +=
      drop_oldest(waiting_.jobs) + drop_oldest(waiting_.usage) + drop_oldest(waiting_.outcomes);
  retention_ = retention;
  changed_.notify_one();
}

void LedgerWriter::finish() {
  {
    const std::scoped_lock lock(mutex_);
    finishing_ = true;
    changed_.notify_one();
  }
  if (thread_.joinable()) thread_.join();
}

LedgerWriter::Health LedgerWriter::health() const {
  const std::scoped_lock lock(mutex_);
  return health_;
}

std::vector<std::string> LedgerWriter::take_messages() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(messages_, {});
}

void LedgerWriter::work() {
  std::unique_lock lock(mutex_);
  for (bool last = false; !last;) {
    last = finishing_;
    LedgerChanges batch = std::exchange(waiting_, {});
    const Seconds retention = retention_;
    lock.unlock();
    Status status = write(batch, retention);
    if (!status && status.error().fault == Fault::kDamaged) {
      replace_damaged_file();
      status = write(batch, retention);
    }
    written_at_ = modified_at(path_);
    if (!status) database_.reset();
    lock.lock();
    const std::string fault = status ? "" : status.error().message;
    if (fault.empty() != health_.fault.empty())
      messages_.push_back(status ? "the ledger is being written again."
                                 : "the ledger is not being written: " + fault);
    health_.fault = fault;
    if (!status) {
      std::swap(waiting_, batch);
      waiting_.update_with(std::move(batch));
    }
    changed_.wait_for(lock, status ? kRestAfterWrite : kRestAfterFailure, [&] { return finishing_; });
    changed_.wait(lock, [&] { return finishing_ || !waiting_.empty(); });
  }
}

Status LedgerWriter::write(const LedgerChanges& changes, Seconds retention) {
  // Writes touch only the newest pages, so damage to older ones has to be looked for: at the start, daily,
  // and when something else has written to the file since our last write.
  if (modified_at(path_) != written_at_) {
    database_.reset();
    check_at_ = {};
  }
  if (!database_ || database_->moved()) {
    database_.reset();
    FLY_ASSIGN(database_, Database::open_to_write(path_, simulated_));
  }
  FLY_TRY(check_when_due());
  if (changes.empty()) return {};
  // Pruning comes first, since on a full disk it makes the room.
  const Seconds now = changes.usage.empty() ? Seconds{} : changes.usage.rbegin()->second.end;
  if (const Seconds cutoff = now - retention;
      cutoff > Seconds{} && std::chrono::abs(cutoff - pruned_to_) > kPruneEvery) {
    if (const auto more = prune(*database_, now, retention); more && !*more) pruned_to_ = cutoff;
  }
  return store(*database_, changes);
}

Status LedgerWriter::check_when_due() {
  if (steady_now() < check_at_) return {};
  FLY_TRY(check_integrity(*database_));
  check_at_ = steady_now() + kCheckEvery;
  return {};
}

void LedgerWriter::replace_damaged_file() {
  database_.reset();
  const std::string kept = fmt::format("{}.damaged-{:.0f}", path_, wall_now().count());
  if (std::rename(path_.c_str(), kept.c_str()) != 0) return;
  std::rename((path_ + "-journal").c_str(), (kept + "-journal").c_str());
  const auto copy_records = [&]() -> Result<std::int64_t> {
    FLY_ASSIGN(Database damaged, Database::open_to_read(kept));
    FLY_ASSIGN(Database fresh, Database::open_to_write(path_, damaged.simulated()));
    return rescue(damaged, fresh);
  };
  const Result<std::int64_t> rescued = copy_records();
  const std::scoped_lock lock(mutex_);
  messages_.push_back(fmt::format(
      "the ledger was damaged, so a new one was begun with {}. The old one is kept as {}.",
      rescued ? fmt::format("the {} records that could be read", *rescued) : "none of its records",
      printable(kept)));
}

}  // namespace flyball::governor
