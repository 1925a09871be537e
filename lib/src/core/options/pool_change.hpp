// The lines that `reconfigure` takes, and what they make of a pool's settings. Pure functions.
#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <threadvitals/pool_options.hpp>

namespace threadvitals::pool {

/// The options that can change while a pool runs. One that is unset stays as it is.
struct LiveSettings {
  std::optional<std::size_t> core_threads;
  std::optional<std::size_t> max_threads;
  std::optional<std::size_t> queue_capacity;
  std::optional<std::chrono::nanoseconds> keep_alive;
  std::optional<std::chrono::nanoseconds> stuck_after;
  std::optional<std::chrono::nanoseconds> exhausted_after;
};

/// What a text asks of one pool.
struct PoolChange {
  std::string pool;
  /// The last line that names the pool, counted from 1.
  std::size_t line = 0;
  LiveSettings settings;
  /// Set if the text names a kind of pool, which must then grow as the live one does.
  std::optional<Growth> growth;
  /// Keys that mean nothing here, and may be misspelt.
  std::vector<std::string> unknown_keys;
};

/// One change for each pool that the text names. Throws std::invalid_argument that names the line.
std::vector<PoolChange> read_changes(std::string_view text);

/// The settings to give a pool that has these options, and all of whose settings are in `now`. It has both
/// sizes or neither. Throws std::invalid_argument, naming the line, if the change does not fit the pool.
LiveSettings fitted_change(const PoolChange& change, const PoolOptions& options, const LiveSettings& now);

/// Such as "threads from 8 to 32, queues from 100 to 500". Empty if nothing differs.
std::string describe_difference(const LiveSettings& before, const LiveSettings& after);

}  // namespace threadvitals::pool
