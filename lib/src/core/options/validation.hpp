// Each of these throws std::invalid_argument that names the field.
#pragma once

#include <chrono>
#include <cstddef>
#include <string_view>

#include <threadvitals/pool_options.hpp>

namespace threadvitals::pool {

/// As in the JDK. A `max_threads` of `unbounded` means this.
inline constexpr std::size_t most_threads = 0x7fff'ffff;

PoolOptions validated(PoolOptions options);

/// Returns the maximum.
std::size_t validated_sizes(std::size_t core_threads, std::size_t max_threads);

/// The fields that every kind of pool has.
void validate_common(std::string_view name, std::size_t queue_capacity, std::chrono::nanoseconds stuck_after,
                     std::chrono::nanoseconds exhausted_after);

void validate_thread_count(std::string_view field, std::size_t threads);

}  // namespace threadvitals::pool
