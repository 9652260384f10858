// The session's flyball-scan-worker. The processes of a parallel query share their leader's.
#pragma once

namespace flyball::postgres {

bool worker_is_running();

// These two return an errno value.

/// Does nothing if it is running.
int start_worker();
/// Starts it if need be.
int connect_to_worker(int socket);

/// The next connection starts another.
void forget_worker();

}  // namespace flyball::postgres
