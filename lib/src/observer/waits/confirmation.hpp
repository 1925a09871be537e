#pragma once

#include <span>

#include "observer/waits/waits.hpp"

namespace threadvitals::waits {

/// A thread that waits for a lock of its own, or whose lock's holder was only told by its stack, is
/// deadlocked only once it has stood still for this long. Until then the lock may be a gate that another
/// thread will open.
inline constexpr double settling_seconds = 3;

/// Marks the waits that stood still as `confirmed`.
///
/// Threads are read one after another, so a cycle among their waits may never have existed at one time. Call
/// this once, after every claim of every process has been read. All that are confirmed then slept through one
/// stretch of time, in which all their owners were read.
///
/// With `may_linger`, a cycle that has yet to settle is watched until it has, or until it moves.
///
/// Returns a phrase if a cycle can be neither proven nor ruled out, as in a stopped process.
std::string confirm(std::span<const Claim> claims, bool may_linger);

}  // namespace threadvitals::waits
