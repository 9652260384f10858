#pragma once

#include <functional>
#include <system_error>
#include <thread>
#include <vector>

namespace flyball {

/// Runs tasks that mostly wait, each on a thread of its own, and returns when all have ended. The first runs
/// on the caller's thread, and so does any for which there is no thread to be had.
inline void run_concurrently(const std::vector<std::function<void()>>& tasks) {
  std::vector<std::jthread> threads;
  for (std::size_t i = 1; i < tasks.size(); ++i) {
    try {
      threads.emplace_back(tasks[i]);
    } catch (const std::system_error&) {
      tasks[i]();
    }
  }
  if (!tasks.empty()) tasks.front()();
}

}  // namespace flyball
