// Makes thread creation and allocation fail, by standing in for pthread_create and operator new.
#pragma once

#include <atomic>
#include <cstdint>

namespace threadvitals::test {

inline std::atomic<bool> threads_refused{false};

/// Counts every operator new, on every thread.
inline std::atomic<std::int64_t> allocations{0};
/// Allocations fail from this value of the count on.
inline std::atomic<std::int64_t> allocation_limit{INT64_MAX};

}  // namespace threadvitals::test
