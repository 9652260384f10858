#include "governor/safety/clock_lock.h"

#include "common/base/files.h"

namespace flyball::governor {

Status restore_clock(Gpu& gpu, std::optional<Megahertz> own_ceiling) {
  return own_ceiling ? gpu.limit(*own_ceiling) : gpu.release();
}

Status ClockLock::set(std::optional<Megahertz> ceiling) {
  // An earlier daemon's ceiling is put back once. From then on this daemon's own settings count.
  if (inherited_ceiling_) FLY_TRY(release());
  return write(ceiling);
}

Status ClockLock::write(std::optional<Megahertz> ceiling) {
  if (!would_write(ceiling)) return {};
  const bool first = !journalled_;
  const std::optional<Megahertz> restore = own_ceiling_ ? own_ceiling_ : inherited_ceiling_;
  if (journal_ != nullptr && (first || (ceiling && !file_exists(journal_->path_of(gpu_.info().uuid))))) {
    if (const Status noted = journal_->note(gpu_.info().uuid, restore); !noted) {
      return fail("GPU {}: left unlocked, because a lock must be journalled first: {}", gpu_.info().index,
                  noted.error().message);
    }
  }
  if (first && watchdog_ != nullptr && !watchdog_->guard(gpu_.info().uuid, true)) {
    forget();
    return fail("GPU {}: left unlocked for now, because the watchdog could not be told first.",
                gpu_.info().index);
  }
  journalled_ = true;
  Status written = ceiling ? gpu_.limit(*ceiling) : restore_clock(gpu_, restore);
  // If the daemon hung before this write or in it, the watchdog believes that it has released this GPU.
  if (watchdog_ != nullptr) watchdog_->send_locked_gpus();
  if (journal_ != nullptr) journal_->clear_mark(gpu_.info().uuid);
  in_doubt_ = !written;
  stuck_ = !written && (stuck_ || !ceiling);
  failed_writes_ += written ? 0 : 1;
  if (written) ceiling_ = ceiling;
  // A first lock that was refused outright never took, and releasing it could erase someone else's.
  if (!written && first &&
      (written.error().fault == Fault::kDenied || written.error().fault == Fault::kUnsupported))
    forget();
  return written;
}

Status ClockLock::release() {
  if (!journalled_) return {};
  FLY_TRY(write(std::nullopt));
  forget();
  return {};
}

void ClockLock::inherit(const JournalEntry& entry) {
  inherited_ceiling_ = entry.restore;
  if (watchdog_ != nullptr) watchdog_->guard(gpu_.info().uuid, true);
  journalled_ = in_doubt_ = stuck_ = true;
}

void ClockLock::give_up() {
  ceiling_.reset();
  forget();
}

void ClockLock::forget() {
  if (journal_ != nullptr) journal_->forget(gpu_.info().uuid);
  if (watchdog_ != nullptr) watchdog_->guard(gpu_.info().uuid, false);
  journalled_ = in_doubt_ = stuck_ = false;
  inherited_ceiling_.reset();
}

}  // namespace flyball::governor
