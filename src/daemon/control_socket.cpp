#include "daemon/control_socket.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/time.h>

#include "base/files.h"
#include "base/socket_address.h"
#include "base/text.h"
#include "render/json.h"

namespace flyball {
namespace {

constexpr std::size_t kLargestAnswer = 16 << 20;
constexpr timeval kPatience{5, 0};
constexpr timeval kGlance{0, 100'000};

Fd open_folder(const std::string& path) { return Fd(open(path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC)); }

/// By way of the descriptor, since a socket's address has room for only a short path.
SocketAddress address_in(const Fd& folder) {
  return SocketAddress::path(fmt::format("/proc/self/fd/{}/socket", folder.get()));
}

Result<std::string> ask(const std::string& state_dir, std::string_view request, const timeval& patience) {
  const Fd link(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  for (const int direction : {SO_RCVTIMEO, SO_SNDTIMEO})
    setsockopt(link.get(), SOL_SOCKET, direction, &patience, sizeof patience);
  const Fd folder = open_folder(state_dir);
  const SocketAddress address = address_in(folder);
  if (!folder || connect(link.get(), address.get(), address.length) != 0) {
    const bool absent = errno == ENOENT || errno == ECONNREFUSED;
    return fail("no daemon answers in {}{}. Start flyball govern, or name its --state-dir.",
                printable(state_dir), absent ? "" : ": " + errno_text());
  }
  const std::string line = std::string(request) + '\n';
  send(link.get(), line.data(), line.size(), MSG_NOSIGNAL);
  const auto answer = read_to_end(link, kLargestAnswer, state_dir + "/socket");
  if (answer && answer->starts_with("ok\n")) return answer->substr(3);
  if (answer && answer->starts_with("error\n")) return Error{printable(answer->substr(6))};
  return fail("the daemon in {} did not answer. If it hangs, its watchdog releases the clocks; restart it.",
              printable(state_dir));
}

std::string describe(const Json& gpu) {
  const std::string reason = gpu.at("reason");
  if (gpu.at("mode") == "watch") return "watching: " + reason;
  return fmt::format("{}, {:.1f}% slower, {:.1f}% saved", reason,
                     100 * gpu.at("slowdown").at("value").get<double>(),
                     100 * gpu.at("saved").at("value").get<double>());
}

}  // namespace

Result<Fd> listen_in(const std::string& state_dir) {
  const Fd folder = open_folder(state_dir);
  unlinkat(folder.get(), "socket", 0);
  Fd listener(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const SocketAddress address = address_in(folder);
  if (bind(listener.get(), address.get(), address.length) != 0 ||
      fchmodat(folder.get(), "socket", 0666, 0) != 0 || listen(listener.get(), 128) != 0) {
    return fail("cannot make a socket in {}: {}. Check the folder.", printable(state_dir), errno_text());
  }
  return listener;
}

void remove_socket(const std::string& state_dir) { unlink((state_dir + "/socket").c_str()); }

std::string encode_answer(const Result<std::string>& answer) {
  return answer ? "ok\n" + *answer : "error\n" + answer.error().message;
}

Result<std::string> ask_daemon(const std::string& state_dir, std::string_view request) {
  return ask(state_dir, request, kPatience);
}

Result<BrakeState> ask_brake_state(const std::string& state_dir) {
  FLY_ASSIGN(const std::string answer, ask_daemon(state_dir, "status-json"));
  try {
    const Json status = Json::parse(answer);
    BrakeState state{status.at("paused")};
    for (const Json& gpu : status.at("gpus")) state.locked_gpus += gpu.at("locked") == true ? 1 : 0;
    return state;
  } catch (const Json::exception&) {
    return fail("the daemon's answer was cut short. Try again.");
  }
}

std::map<std::string, std::string> governor_states(const std::string& state_dir) {
  std::map<std::string, std::string> states;
  const auto answer = ask(state_dir, "status-json", kGlance);
  if (!answer) return {};
  try {
    const Json status = Json::parse(*answer);
    for (const Json& gpu : status.at("gpus")) states[gpu.at("uuid")] = describe(gpu);
  } catch (const Json::exception&) {
    return {};
  }
  return states;
}

}  // namespace flyball
