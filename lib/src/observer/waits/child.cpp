// waitpid and waitid, and the parent of a vfork, which sleeps until its child calls exec or ends.

#include <sched.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "observer/waits/process_wait.hpp"

namespace threadvitals::waits {
namespace {

bool is_vfork(const ProcessWait& waiting) {
  const source::SystemCall& call = waiting.call;
  if (call.number == SYS_clone) return (call.arguments[0] & CLONE_VFORK) != 0;
  if (call.number != SYS_clone3) return waiting.wait.kind == model::WaitKind::child;
  return (waiting.scene.source.read_value<std::uint64_t>(call.arguments[0]).value_or(0) & CLONE_VFORK) != 0;
}

}  // namespace

std::optional<source::Processes> read_child(const ProcessWait& waiting) {
  const source::SystemCall& call = waiting.call;
  if (call.number != SYS_wait4 && call.number != SYS_waitid) {
    if (!is_vfork(waiting)) return std::nullopt;
    waiting.wait.kind = model::WaitKind::child;
    const source::Processes children = waiting.kernel.children_of(waiting.thread.id);
    if (children.pids.empty()) return std::nullopt;
    return source::Processes{{children.pids.back()}, children.complete};
  }

  const bool is_wait4 = call.number == SYS_wait4;
  const auto id = static_cast<pid_t>(call.arguments[is_wait4 ? 0 : 1]);
  if (is_wait4 ? id > 0 : call.arguments[0] == P_PID) {
    const pid_t child = waiting.kernel.child_with_namespace_id(id);
    return child != 0 ? std::optional(source::Processes{{child}, true}) : std::nullopt;
  }
  // A supervisor waits for whichever child ends first, and so for none in particular.
  source::Processes children = waiting.kernel.children();
  if (children.pids.size() == 1) return children;
  if (!children.pids.empty())
    waiting.wait.resource = {.kind = model::Resource::Kind::children, .count = children.pids.size()};
  return std::nullopt;
}

}  // namespace threadvitals::waits
