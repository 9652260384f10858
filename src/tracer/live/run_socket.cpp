#include "tracer/live/run_socket.h"

#include <cstdlib>
#include <random>

#include "common/base/files.h"
#include "common/base/socket_address.h"
#include "common/base/text.h"

namespace flyball::tracer {
namespace {

constexpr std::size_t kMostConnections = 256;

std::string random_word() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}", random(), random());
}

struct RingMessage {
  std::string token;
  Fd ring;
};

/// Empty if nothing has come yet.
std::optional<RingMessage> receive(const Fd& caller) {
  char text[64];
  iovec into{text, sizeof text};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {};
  msghdr message{
      .msg_iov = &into, .msg_iovlen = 1, .msg_control = control, .msg_controllen = CMSG_LEN(sizeof(int))};
  const ssize_t length = recvmsg(caller.get(), &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  if (length < 0 && errno == EAGAIN) return std::nullopt;
  const cmsghdr* rights = length > 0 ? CMSG_FIRSTHDR(&message) : nullptr;
  if (rights == nullptr || rights->cmsg_type != SCM_RIGHTS || rights->cmsg_len != CMSG_LEN(sizeof(int)))
    return RingMessage{};
  int ring = -1;
  std::memcpy(&ring, CMSG_DATA(rights), sizeof ring);
  return RingMessage{std::string(text, length), Fd(ring)};
}

}  // namespace

Result<RunSocket> RunSocket::open() {
  RunSocket made;
  made.name_ = "flyball-run-" + random_word();
  made.token_ = random_word();
  made.listener_ = Fd(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const SocketAddress address = SocketAddress::abstract(made.name_);
  if (bind(made.listener_.get(), address.get(), address.length) != 0 ||
      listen(made.listener_.get(), SOMAXCONN) != 0) {
    return fail("cannot open a socket for the probe: {}.", errno_text());
  }
  return made;
}

std::vector<std::string> RunSocket::accept_rings(Session& session) {
  while (callers_.size() < kMostConnections) {
    Fd caller(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!caller) break;
    const auto peer = peer_of(caller.get());
    // Root's command may well drop to another user; the token still shows that it is ours.
    if (peer && (peer->uid == geteuid() || geteuid() == 0)) callers_.push_back(std::move(caller));
  }
  std::vector<std::string> refusals;
  std::erase_if(callers_, [&](const Fd& caller) {
    auto message = receive(caller);
    if (!message || message->token != token_) return message.has_value();
    if (auto ring = RingMapping::adopt(std::move(message->ring))) {
      session.add(*std::move(ring), peer_of(caller.get()).value_or(ucred{}).pid);
    } else {
      refusals.push_back(ring.error().message);
    }
    return true;
  });
  return refusals;
}

Result<std::string> probe_path() {
  std::string path = folder_of(folder_of(own_executable())) + "/lib/libflyball_probe.so";
  if (file_exists(path)) return path;
  return fail("the probe is missing: there is no {}. Build or install all of flyball.", printable(path));
}

}  // namespace flyball::tracer
