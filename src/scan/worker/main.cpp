// flyball-scan-worker runs the scans of one PostgreSQL session. It is a process of its own, so that no fault
// of a GPU's driver, and none of its threads or libraries, can reach the server.
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include <csignal>

#include "scan/worker/file_scan.h"
#include "scan/worker/table_scan.h"

namespace flyball::scan::worker {
namespace {

/// After one or two such spells with no scan it ends, which frees its share of the GPU. The session starts
/// another when it needs one.
constexpr int kIdleMilliseconds = 30'000;

void serve(Fd socket, Engines& engines) {
  Connection connection(std::move(socket));
  const Status served = caught([&]() -> Status {
    FLY_TRY(connection.read_opening());
    if (connection.opening.request == Request::kHeap) return serve_table_scan(connection, engines);
    return connection.opening.request == Request::kColumns ? serve_columns(connection)
                                                           : serve_rows(connection);
  });
  if (!served) static_cast<void>(connection.reply({served.error().message}, true));
}

[[noreturn]] void serve_session() {
  Engines engines;
  std::atomic<int> open_scans = 0;
  for (;;) {
    const bool was_idle = open_scans == 0;
    pollfd session{STDIN_FILENO, POLLIN, 0};
    const int ready = poll(&session, 1, kIdleMilliseconds);
    if (ready == 0 && was_idle) break;
    if (ready <= 0) continue;
    Fd socket(accept4(STDIN_FILENO, nullptr, nullptr, SOCK_CLOEXEC));
    if (!socket) break;
    ++open_scans;
    std::thread([&, socket = std::move(socket)]() mutable {
      serve(std::move(socket), engines);
      --open_scans;
    }).detach();
  }
  _exit(0);  // Other threads may still be at work that nobody waits for.
}

}  // namespace
}  // namespace flyball::scan::worker

int main() {
  int is_listening = 0;
  socklen_t size = sizeof is_listening;
  if (getsockopt(STDIN_FILENO, SOL_SOCKET, SO_ACCEPTCONN, &is_listening, &size) != 0 || is_listening == 0) {
    fmt::print(stderr,
               "flyball-scan-worker is started by PostgreSQL's flyball extension. To scan files, run flyball "
               "scan.\n");
    return 2;
  }
  prctl(PR_SET_PDEATHSIG, SIGKILL);  // It ends with its session.
  std::signal(SIGPIPE, SIG_IGN);
  flyball::scan::worker::serve_session();
}
