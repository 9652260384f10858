// One scan's connection to the session's worker process. scan/worker/protocol.h says what crosses it.
#pragma once

#include <initializer_list>

#include "scan/worker/protocol.h"
#include "server.h"

namespace flyball::postgres {

/// A method that returns false has closed the channel, and left the cause in `error`. Every wait can be
/// cancelled.
class Channel {
 public:
  struct Bytes {
    const void* data;
    std::size_t size;
  };

  /// It closes by itself when the current memory context goes, as at the end of a failed query.
  static Channel* create();

  /// Starts the worker if need be, and waits for its first reply.
  bool open(scan::worker::Request request, std::initializer_list<Bytes> strings, BlockNumber blocks = 0);
  bool is_open() const { return socket_ >= 0; }
  void close();

  bool send(const void* bytes, std::size_t size);
  /// Replaces `reply`.
  bool receive();
  [[noreturn]] void raise_error() const;

  // These take the next part of the reply.
  template <class T>
  const T* take(std::size_t count = 1) {
    reply.cursor += static_cast<int>(count * sizeof(T));
    return as<T>(reply.data + reply.cursor - count * sizeof(T));
  }
  /// In the database's encoding. Null for a null.
  char* take_string();

  StringInfoData reply;
  StringInfoData error;

 private:
  bool connect();
  bool read(void* into, std::size_t size);
  bool wait_after_failed_call(int event);
  bool fail(const char* message);

  int socket_;
  bool was_refused_;  ///< The worker itself sent the error.
  MemoryContextCallback on_reset_;
};

/// For the worker, which takes all text as UTF-8.
Channel::Bytes in_utf8(const char* text);

}  // namespace flyball::postgres
