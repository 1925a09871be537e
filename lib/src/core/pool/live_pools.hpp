// The pools that `reconfigure` can reach. Any thread may call these.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>

namespace threadvitals::pool {

class Executor;

/// Call it before the pool has a task. Applies the lines of a `pools_file` that name the pool.
void add_live_pool(const std::shared_ptr<Executor>& pool);
void remove_live_pool(const Executor& pool) noexcept;
/// Null once it has been destroyed, and in a forked child.
std::shared_ptr<Executor> live_pool(std::uint64_t id);

/// Does nothing if `stuck_after` has been reconfigured: the operator's value wins over an adapter's.
void suggest_stuck_after(const Executor& pool, std::chrono::nanoseconds limit) noexcept;

}  // namespace threadvitals::pool
