// The scheduler erases its record of a thread's last run when it moves the thread to another CPU. Since Linux
// 6.12 it can do that to one that has just gone to sleep. Where `ThreadTimings` finds no other date, that
// wait can be timed only by watching.
#pragma once

#include <chrono>
#include <span>

#include "observer/waits/scene.hpp"

namespace threadvitals::waits {

/// Watches each undated thread on which a stall or an exhaustion may depend, until it runs or has waited long
/// enough for one, and sets its `quiet_seconds`. It takes ten seconds at most, and usually no time.
void time_undated_waits(std::span<const Scene* const> scenes, std::chrono::duration<double> stall_after,
                        std::chrono::duration<double> exhausted_after);

}  // namespace threadvitals::waits
