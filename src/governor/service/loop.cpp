#include "governor/service/loop.h"

#include <algorithm>

#include "common/base/clock.h"

namespace flyball::governor {

Status run_loop(Governor& governor, Watchdog* watchdog, Service& service, Signals& signals,
                const LoopOptions& options) {
  const Seconds start = options.start;
  while (true) {
    const Seconds began = steady_now();
    // Ticks fall on the wall clock's multiples, so that hosts run their trials together.
    const Seconds wall = wall_now();
    const Seconds into_tick = wall - kTick * Schedule::tick_of(wall);
    const Result<bool> guarded = watchdog != nullptr ? watchdog->heartbeat() : false;
    if (!guarded) options.on_message(guarded.error().message);
    const Tick tick = governor.read();
    FLY_TRY(governor.act(tick, guarded && *guarded));
    for (const std::string& message : governor.take_messages()) options.on_message(message);
    FLY_TRY(options.on_tick(tick, began - start));
    service.after_tick(began - start);
    if (options.length && began - start + kTick / 2 >= *options.length) return {};
    if (options.should_end()) return {};

    const int ticks = options.every_tick ? 1 : governor.ticks_to_sleep();
    const Seconds due = began + kTick * ticks - into_tick;
    // GPM needs over 100 ms between samples, even after a late one.
    if (!service.wait_until(std::max(due, began + 0.55 * kTick), signals)) return {};
  }
}

}  // namespace flyball::governor
