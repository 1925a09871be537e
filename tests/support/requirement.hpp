#pragma once

#include <doctest/doctest.h>

#include <cstdlib>
#include <string>

namespace threadvitals::test {

/// For a test that needs something of the machine: `if (!available(...)) return;`.
/// A skip says why, and under CI=true it is a failure.
[[nodiscard]] inline bool available(bool present, const std::string& why_not) {
  if (present) return true;
  const char* ci = std::getenv("CI");
  if (ci != nullptr && std::string(ci) == "true") FAIL_CHECK("CI may not skip this: ", why_not);
  MESSAGE("skipped: ", why_not);
  return false;
}

}  // namespace threadvitals::test
