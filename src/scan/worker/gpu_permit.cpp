#include "scan/worker/gpu_permit.h"

#include <fcntl.h>
#include <sys/file.h>

#include <mutex>

#include "common/base/fd.h"

namespace flyball::scan::worker {

Status take_gpu_permit(int permits) {
  static std::mutex mutex;
  static Fd held;
  const std::lock_guard lock(mutex);
  for (int number = 0; number < permits && !held; ++number) {
    // PostgreSQL keeps this folder for extensions, and leaves it out of backups.
    const std::string path = fmt::format("pg_stat_tmp/flyball-gpu-{}.lock", number);
    Fd file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
    if (!file) return fail("cannot open {}: {}. Check the server's data folder.", path, errno_text());
    if (flock(file.get(), LOCK_EX | LOCK_NB) == 0) held = std::move(file);
  }
  if (held) return {};
  return fail("{} sessions are using a GPU already. Raise flyball.gpu_sessions, or try again later.",
              permits);
}

}  // namespace flyball::scan::worker
