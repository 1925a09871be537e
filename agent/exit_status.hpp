#pragma once

namespace threadvitals::agent {

inline constexpr int exit_success = 0;
inline constexpr int exit_failure = 1;
inline constexpr int exit_wrong_usage = 2;
/// `dump --check` found a deadlock or an abandoned lock.
inline constexpr int exit_check_failed = 3;
/// `run --timeout` ended its command. timeout(1) has the same.
inline constexpr int exit_timed_out = 124;

}  // namespace threadvitals::agent
