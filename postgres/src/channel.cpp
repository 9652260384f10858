#include "channel.h"

#include <sys/socket.h>
#include <unistd.h>

#include "settings.h"
#include "worker_process.h"

namespace flyball::postgres {
namespace {

using scan::worker::Opening;
using scan::worker::Reply;

constexpr const char* kWorkerEnded = "flyball-scan-worker has ended. The server's log may say why.";

}  // namespace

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
  // It counts among the files that PostgreSQL may have open.
  if (AcquireExternalFD()) {
    socket_ = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (socket_ < 0) ReleaseExternalFD();
  }
  if (socket_ < 0) return fail(psprintf("cannot make a socket: %m. Raise max_files_per_process."));
  const int cause = connect_to_worker(socket_);
  if (cause == ECONNREFUSED) return fail(kWorkerEnded);
  return cause == 0 ||
         fail(psprintf(
             "cannot start %s: %s. Install flyball-scan, or give the program's path in flyball.worker.",
             settings.worker, strerror(cause)));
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
  const bool was_running = worker_is_running() || IsParallelWorker();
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
    const ssize_t sent = ::send(socket_, as<char>(bytes) + done, size - done, MSG_NOSIGNAL);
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
    const ssize_t got = recv(socket_, as<char>(into) + done, size - done, 0);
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
