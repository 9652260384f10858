#include "worker_process.h"

#include <spawn.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "server.h"
#include "settings.h"

namespace flyball::postgres {
namespace {

constexpr const char* kSocketFolder = "base/" PG_TEMP_FILES_DIR;

pid_t worker_pid = 0;

/// Only the server's user can reach a temporary file. Backups leave it out, and a restart removes it.
sockaddr_un address_of(int session_pid) {
  sockaddr_un address{.sun_family = AF_UNIX};
  snprintf(address.sun_path, sizeof address.sun_path, "%s/%s%d.flyball", kSocketFolder, PG_TEMP_FILE_PREFIX,
           session_pid);
  return address;
}

void remove_socket(int /*code*/ = 0, Datum /*argument*/ = 0) { unlink(address_of(MyProcPid).sun_path); }

int listen_on(int socket) {
  static bool is_removed_at_exit = false;
  if (!is_removed_at_exit) on_proc_exit(remove_socket, 0);
  is_removed_at_exit = true;
  MakePGDirectory(kSocketFolder);
  remove_socket();
  const sockaddr_un address = address_of(MyProcPid);
  return bind(socket, as<sockaddr>(&address), sizeof address) == 0 && listen(socket, SOMAXCONN) == 0 ? 0
                                                                                                     : errno;
}

/// The worker gets a session of its own, since a cancel is a signal to the backend's whole process group.
int spawn(int listener) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, listener, STDIN_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
  char* arguments[] = {settings.worker, nullptr};
  const int cause = posix_spawnp(&worker_pid, settings.worker, &files, &attributes, arguments, environ);
  posix_spawn_file_actions_destroy(&files);
  posix_spawnattr_destroy(&attributes);
  if (cause != 0) worker_pid = 0;
  return cause;
}

int connect_to(int socket, int session_pid) {
  const sockaddr_un address = address_of(session_pid);
  return connect(socket, as<sockaddr>(&address), sizeof address) == 0 ? 0 : errno;
}

}  // namespace

bool worker_is_running() {
  if (worker_pid != 0 && waitpid(worker_pid, nullptr, WNOHANG) != 0) worker_pid = 0;
  return worker_pid != 0;
}

int start_worker() {
  if (worker_is_running()) return 0;
  const int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (listener < 0) return errno;
  int cause = listen_on(listener);
  if (cause == 0) cause = spawn(listener);
  close(listener);
  return cause;
}

int connect_to_worker(int socket) {
  if (IsParallelWorker() && connect_to(socket, MyProc->lockGroupLeader->pid) == 0) return 0;
  const int cause = start_worker();
  return cause != 0 ? cause : connect_to(socket, MyProcPid);
}

/// A worker that is stuck in a GPU's driver may take long to die, so this does not wait for it.
void forget_worker() {
  if (worker_is_running()) kill(worker_pid, SIGKILL);
  worker_pid = 0;
}

}  // namespace flyball::postgres
