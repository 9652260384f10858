// The daemon's Unix socket, STATE-DIR/socket. A caller sends one line: status, status-json, pause or resume.
// The answer is the line "ok" and then the result, or the line "error" and then why.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "base/fd.h"
#include "base/result.h"

namespace flyball {

/// The daemon that holds a lock on this file keeps the folder's socket and ledger.
inline std::string state_lock_path(const std::string& state_dir) { return state_dir + "/lock"; }

/// Replaces any socket that is there. Every user may connect.
Result<Fd> listen_in(const std::string& state_dir);
void remove_socket(const std::string& state_dir);

std::string encode_answer(const Result<std::string>& answer);

/// Waits up to a few seconds for the answer.
Result<std::string> ask_daemon(const std::string& state_dir, std::string_view request);

struct BrakeState {
  bool paused = false;
  std::size_t locked_gpus = 0;
};
Result<BrakeState> ask_brake_state(const std::string& state_dir);

/// The governor's state of each GPU in a few words, by UUID. Empty if no daemon answers at once.
std::map<std::string, std::string> governor_states(const std::string& state_dir);

}  // namespace flyball
