// The worker's end of one scan's socket.
#pragma once

#include <vector>

#include "common/base/fd.h"
#include "common/base/result.h"
#include "scan/worker/protocol.h"

namespace flyball::scan::worker {

template <class T>
std::string_view bytes_of_items(const T* items, std::size_t count = 1) {
  return {reinterpret_cast<const char*>(items), count * sizeof(T)};
}

void append_string(std::string_view text, std::string& out);

/// One thread may read while another replies.
class Connection {
 public:
  explicit Connection(Fd socket) : socket_(std::move(socket)) {}

  Status read_opening();
  Status read(void* into, std::size_t size);
  Status reply(std::initializer_list<std::string_view> parts, bool is_error = false);

  /// Whether the session has ended the scan.
  bool is_closed() const;
  /// Also ends a wait in `read`.
  void stop_reading();

  Opening opening{};
  std::vector<std::string> strings;

 private:
  Fd socket_;
};

}  // namespace flyball::scan::worker
