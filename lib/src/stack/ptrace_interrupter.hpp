#pragma once

#include "stack/interrupter.hpp"

namespace threadvitals::stack {

/// Interrupts threads of another process with ptrace, each only while its own stack is copied.
///
/// No signal is sent, and none of the target's is lost, even if this process is killed midway.
/// A parent of the target gets SIGCHLD, and should wait for it with `__WNOTHREAD`, or else pass
/// over the stops that `waitpid` then reports.
class PtraceInterrupter final : public Interrupter {
 public:
  std::string obstacle(const proc::Status& status) override;
  std::vector<Interruption> interrupt(const Order& order) override;
};

}  // namespace threadvitals::stack
