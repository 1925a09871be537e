// The numbers that every kind of pool reports.
//
//   const tv::PoolStats stats = pool.stats();
//   if (stats.active == stats.max_threads) shed_optional_work();
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>

namespace threadvitals {

/// A queue capacity with no limit.
inline constexpr std::size_t unbounded = std::numeric_limits<std::size_t>::max();

enum class PoolState { running, shutting_down, terminated };

struct PoolStats {
  PoolState state = PoolState::running;

  std::size_t threads = 0;
  std::size_t active = 0;
  /// The most `threads` ever.
  std::size_t largest = 0;
  std::size_t core_threads = 0;
  std::size_t max_threads = 0;
  std::size_t queued = 0;

  /// Tasks accepted. At rest it equals `completed + dropped + active + queued`.
  std::uint64_t submitted = 0;
  /// Tasks that ended on a worker.
  std::uint64_t completed = 0;
  /// Those of them that threw, or ended their thread.
  std::uint64_t failed = 0;
  /// Accepted tasks that were evicted, handed back or destroyed unrun.
  std::uint64_t dropped = 0;
  /// Times the rejection policy was invoked. A wait under `Rejection::block` is none.
  std::uint64_t rejected = 0;
  std::uint64_t worker_deaths = 0;
  std::uint64_t worker_replacements = 0;
  /// Those of the dropped tasks whose deadline had passed or whose token had fired.
  std::uint64_t expired = 0;
};

}  // namespace threadvitals
