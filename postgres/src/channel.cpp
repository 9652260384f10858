#include "channel.h"

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "settings.h"

namespace flyball::postgres {
namespace {

using scan::worker::Opening;
using scan::worker::Reply;

constexpr const char* kWorkerEnded = "flyball-scan-worker has ended. The server's log may say why.";

pid_t worker_pid = 0;
int worker_socket = -1;

/// A worker that is stuck in a GPU's driver may take long to die, so this does not wait for it.
void forget_worker() {
  if (worker_pid == 0) return;
  close(worker_socket);
  ReleaseExternalFD();
  waitpid(worker_pid, nullptr, WNOHANG);
  worker_pid = 0;
}

/// It counts the first socket among the files that PostgreSQL may have open. Returns an errno value.
int make_sockets(int (&sockets)[2]) {
  if (!AcquireExternalFD()) return EMFILE;
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) == 0) return 0;
  ReleaseExternalFD();
  return errno;
}

/// The worker gets a session of its own, since a cancel is a signal to the backend's whole process group.
int start_worker() {
  int sockets[2];
  if (const int cause = make_sockets(sockets); cause != 0) return cause;
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, sockets[1], STDIN_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
  char* arguments[] = {settings.worker, nullptr};
  const int cause = posix_spawnp(&worker_pid, settings.worker, &files, &attributes, arguments, environ);
  posix_spawn_file_actions_destroy(&files);
  posix_spawnattr_destroy(&attributes);
  close(sockets[1]);
  worker_socket = sockets[0];
  if (cause == 0) return 0;
  close(worker_socket);
  ReleaseExternalFD();
  worker_pid = 0;
  return cause;
}

bool pass_to_worker(int socket) {
  char byte = 0;
  iovec content{&byte, 1};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof socket)] = {};
  msghdr message{
      .msg_iov = &content, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
  cmsghdr* const header = CMSG_FIRSTHDR(&message);
  *header = {.cmsg_len = CMSG_LEN(sizeof socket), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  memcpy(CMSG_DATA(header), &socket, sizeof socket);
  return sendmsg(worker_socket, &message, MSG_NOSIGNAL | MSG_DONTWAIT) == 1;
}

}  // namespace

bool worker_is_running() {
  if (worker_pid != 0 && waitpid(worker_pid, nullptr, WNOHANG) != 0) forget_worker();
  return worker_pid != 0;
}

Channel::Bytes in_utf8(const char* text) {
  const char* converted = pg_server_to_any(text, static_cast<int>(strlen(text)), PG_UTF8);
  return {converted, strlen(converted)};
}

Channel* Channel::create() {
  auto* channel = allocate<Channel>();
  channel->socket_ = -1;
  initStringInfo(&channel->reply);
  initStringInfo(&channel->error);
  channel->on_reset_ = {[](void* self) { as<Channel>(self)->close(); }, channel};
  MemoryContextRegisterResetCallback(CurrentMemoryContext, &channel->on_reset_);
  return channel;
}

void Channel::close() {
  if (!is_open()) return;
  ::close(socket_);
  ReleaseExternalFD();
  socket_ = -1;
}

bool Channel::fail(const char* message) {
  close();
  resetStringInfo(&error);
  appendStringInfoString(&error, message);
  return false;
}

void Channel::raise_error() const {
  ereport(ERROR, errcode(ERRCODE_EXTERNAL_ROUTINE_EXCEPTION), errmsg("flyball: %s", error.data));
  pg_unreachable();
}

bool Channel::connect() {
  int sockets[2];
  int cause = worker_is_running() ? 0 : start_worker();
  if (cause != 0) {
    return fail(
        psprintf("cannot start %s: %s. Install flyball-scan, or give the program's path in flyball.worker.",
                 settings.worker, strerror(cause)));
  }
  cause = make_sockets(sockets);
  if (cause != 0)
    return fail(psprintf("cannot make a socket: %s. Raise max_files_per_process.", strerror(cause)));
  socket_ = sockets[0];
  const bool is_passed = pass_to_worker(sockets[1]);
  ::close(sockets[1]);
  return is_passed || fail(kWorkerEnded);
}

bool Channel::open(scan::worker::Request request, std::initializer_list<Bytes> strings, BlockNumber blocks) {
  close();
  StringInfoData packed;
  initStringInfo(&packed);
  for (const Bytes& string : strings) {
    const auto size = static_cast<int>(string.size);
    appendBinaryStringInfo(&packed, &size, sizeof size);
    appendBinaryStringInfo(&packed, string.data, size);
    appendStringInfoChar(&packed, '\0');
  }
  const Opening opening{.version = scan::worker::kProtocolVersion,
                        .request = request,
                        .engine = settings.engine,
                        .io = settings.io,
                        .threads = settings.thread_count(),
                        .gpu = settings.gpu,
                        .gpu_sessions = settings.gpu_sessions,
                        .blocks = blocks,
                        .segment_blocks = RELSEG_SIZE,
                        .string_bytes = packed.len};
  const auto attempt = [&] {
    was_refused_ = false;
    return connect() && send(&opening, sizeof opening) && send(packed.data, packed.len) && receive();
  };
  // An idle worker ends, and may do so just as it is asked.
  const bool was_running = worker_is_running();
  if (!attempt() && was_running && !was_refused_) {
    forget_worker();
    attempt();
  }
  pfree(packed.data);
  return is_open();
}

bool Channel::wait_after_failed_call(int event) {
  if (errno != EAGAIN && errno != EINTR) return fail(kWorkerEnded);
  WaitLatchOrSocket(MyLatch, WL_LATCH_SET | WL_EXIT_ON_PM_DEATH | event, socket_, -1, PG_WAIT_EXTENSION);
  ResetLatch(MyLatch);
  CHECK_FOR_INTERRUPTS();
  return true;
}

bool Channel::send(const void* bytes, std::size_t size) {
  for (std::size_t done = 0; done < size;) {
    const ssize_t sent = ::send(socket_, as<char>(bytes) + done, size - done, MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent < 0 && errno == EPIPE) {
      // The worker has stopped reading, and its last reply says why.
      while (receive()) continue;
      return false;
    }
    if (sent < 0 && !wait_after_failed_call(WL_SOCKET_WRITEABLE)) return false;
    done += Max(sent, 0);
  }
  return true;
}

bool Channel::read(void* into, std::size_t size) {
  for (std::size_t done = 0; done < size;) {
    const ssize_t got = recv(socket_, as<char>(into) + done, size - done, MSG_DONTWAIT);
    if (got == 0) return fail(kWorkerEnded);
    if (got < 0 && !wait_after_failed_call(WL_SOCKET_READABLE)) return false;
    done += Max(got, 0);
  }
  return true;
}

bool Channel::receive() {
  Reply head{};
  if (!read(&head, sizeof head)) return false;
  if (!AllocSizeIsValid(head.bytes + 1)) return fail("a row takes over 1 GB. Leave its largest column out.");
  resetStringInfo(&reply);
  enlargeStringInfo(&reply, static_cast<int>(head.bytes));
  reply.len = static_cast<int>(head.bytes);
  reply.data[reply.len] = '\0';
  if (!read(reply.data, reply.len)) return false;
  was_refused_ = head.is_error;
  return !head.is_error || fail(pg_any_to_server(reply.data, reply.len, PG_UTF8));
}

char* Channel::take_string() {
  const int size = scan::load_unaligned<int>(take<char>(sizeof size));
  return size < 0 ? nullptr : pg_any_to_server(take<char>(size + 1), size, PG_UTF8);
}

}  // namespace flyball::postgres
