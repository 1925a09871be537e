#pragma once

#include "served.hpp"
#include "support/requirement.hpp"

namespace threadvitals::test {

/// Its first process is the command that follows, and all in it end with `unshare`.
inline Words own_pid_namespace() {
  const Words as_root = ::geteuid() == 0 ? Words{} : Words{"--map-root-user"};
  return Words{"unshare"} + as_root + Words{"--pid", "--fork", "--mount-proc", "--kill-child"};
}

inline bool namespaces_work() {
  const Outcome outcome = run(own_pid_namespace() + Words{"true"});
  return available(outcome.status == 0, "PID namespaces are not allowed: " + outcome.err);
}

}  // namespace threadvitals::test
