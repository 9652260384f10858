#include "scan/read/map_guard.h"

#include <signal.h>
#include <sys/mman.h>

#include <atomic>
#include <cstdint>
#include <mutex>

namespace flyball::scan {

/// Entries are reused and never freed, so the handler can walk them without a lock.
struct MapGuard::Entry {
  Entry* next = nullptr;
  std::atomic<std::uintptr_t> begin = 0;
  std::atomic<std::size_t> size = 0;  ///< 0 while it is free.
  std::atomic<bool> tripped = false;
};

namespace {

std::atomic<MapGuard::Entry*> guarded_maps = nullptr;
struct sigaction earlier_action;

void on_bus_error(int number, siginfo_t* info, void* context) {
  const auto address = reinterpret_cast<std::uintptr_t>(info->si_addr);
  for (MapGuard::Entry* entry = guarded_maps; entry != nullptr && info->si_code > 0; entry = entry->next) {
    // Another thread may be reusing the entry, so `size` counts only if `start` has not changed around it.
    const std::uintptr_t start = entry->begin;
    const std::size_t size = entry->size;
    if (address - start >= size || entry->begin != start) continue;
    entry->tripped = true;
    void* begin = reinterpret_cast<void*>(start);
    if (mmap(begin, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1, 0) == begin)
      return;
  }
  if ((earlier_action.sa_flags & SA_SIGINFO) != 0) return earlier_action.sa_sigaction(number, info, context);
  if (earlier_action.sa_handler != SIG_DFL && earlier_action.sa_handler != SIG_IGN)
    return earlier_action.sa_handler(number);
  sigaction(SIGBUS, &earlier_action, nullptr);
  raise(SIGBUS);
}

}  // namespace

MapGuard::MapGuard(const void* begin, std::size_t size) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (guarded_maps == nullptr) {
    struct sigaction ours{};
    ours.sa_sigaction = on_bus_error;
    ours.sa_flags = SA_SIGINFO | SA_ONSTACK;
    sigaction(SIGBUS, &ours, &earlier_action);
  }
  entry_ = guarded_maps;
  while (entry_ != nullptr && entry_->size != 0) entry_ = entry_->next;
  if (entry_ == nullptr) guarded_maps = entry_ = new Entry{guarded_maps};
  entry_->tripped = false;
  entry_->begin = reinterpret_cast<std::uintptr_t>(begin);
  entry_->size = size;
}

MapGuard::~MapGuard() { entry_->size = 0; }

bool MapGuard::tripped() const { return entry_->tripped; }

}  // namespace flyball::scan
