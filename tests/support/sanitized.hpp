#pragma once

#include <doctest/doctest.h>

namespace threadvitals::test {

/// A sanitizer loses track of a thread that is cancelled in a blocking call or that ends by a raw system
/// call, limits what a forked child may do, delivers signals late, and needs threads, memory and descriptors
/// of its own. It cannot see the atomics of prebuilt libraries, and calls it a race when a test takes
/// descriptors away on purpose.
#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
inline constexpr bool sanitized = true;
#else
inline constexpr bool sanitized = false;
#endif

/// For a subcase: `if (skipped_under_sanitizer()) return;`. A whole case has `* doctest::skip(sanitized)`.
[[nodiscard]] inline bool skipped_under_sanitizer() {
  if (sanitized) MESSAGE("skipped: it cannot run under a sanitizer");
  return sanitized;
}

}  // namespace threadvitals::test
