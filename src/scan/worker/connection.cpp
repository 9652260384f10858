#include "scan/worker/connection.h"

#include <poll.h>
#include <sys/socket.h>

#include "common/base/files.h"

namespace flyball::scan::worker {

void append_string(std::string_view text, std::string& out) {
  const auto size = static_cast<int>(text.size());
  out.append(bytes_of_items(&size)).append(text).push_back('\0');
}

Status Connection::read_opening() {
  FLY_TRY(read(&opening.version, sizeof opening.version));
  if (opening.version != kProtocolVersion)
    return fail(
        "flyball-scan-worker and the extension are from different releases. Install the same one of both.");
  FLY_TRY(read(&opening.request, sizeof opening - sizeof opening.version));
  std::string bytes(opening.string_bytes, '\0');
  FLY_TRY(read(bytes.data(), bytes.size()));
  for (std::size_t at = 0; at < bytes.size(); at += sizeof(int) + strings.back().size() + 1)
    strings.push_back(bytes.substr(at + sizeof(int), load_unaligned<int>(&bytes[at])));
  return {};
}

Status Connection::read(void* into, std::size_t size) {
  FLY_ASSIGN(const std::size_t got, read_up_to(socket_, into, size, "the session"));
  return got == size ? Status() : fail("the session has ended the scan.");
}

Status Connection::reply(std::initializer_list<std::string_view> parts, bool is_error) {
  Reply head{.is_error = is_error};
  for (const std::string_view part : parts) head.bytes += std::ssize(part);
  // One write wakes the session only once.
  std::string message(bytes_of_items(&head));
  message.reserve(sizeof head + head.bytes);
  for (const std::string_view part : parts) message += part;
  return write_all(socket_, message, "the session");
}

bool Connection::is_closed() const {
  pollfd watched{socket_.get(), 0, 0};
  return poll(&watched, 1, 0) > 0;
}

void Connection::stop_reading() { shutdown(socket_.get(), SHUT_RD); }

}  // namespace flyball::scan::worker
