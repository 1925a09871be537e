// A thread that has run and is back in the same wait may have got through and come again, as at a gate. Or it
// may only have handled a signal. Nothing counts either, but a signal leaves its frame on the stack.
#pragma once

#include <optional>

#include "observer/source/process_source.hpp"

namespace threadvitals::waits {

/// What a signal handler that interrupted this very wait has left below the stack pointer.
struct SignalTrace {
  /// The kernel went on with the call afterwards, and did not make it fail with EINTR.
  bool restarted = false;
  /// Of the bytes just below the stack pointer. Further signals leave them alone, and other calls do not.
  std::size_t digest = 0;

  bool operator==(const SignalTrace&) const = default;
};

std::optional<SignalTrace> signal_trace(const source::Memory& memory, const source::SystemCall& call);

enum class Wakeup {
  signal,
  /// The frame of a signal is there, but it may be an old one.
  unclear,
  not_a_signal
};

/// Why a thread has run since `trace` was read of its wait in `call`. Brings `trace` up to date.
/// `has_settled` says that it had by then stood still for long enough to be deadlocked.
Wakeup explain_wakeup(source::ProcessSource& source, pid_t thread, const source::SystemCall& call,
                      std::optional<SignalTrace>& trace, bool has_settled);

/// Whether a timer's signal may end a wait that is not for a futex, as it does for `flock -w`.
bool may_time_out(source::ProcessSource& source, pid_t thread, const source::SystemCall& call);

}  // namespace threadvitals::waits
