#include "observer/waits/wakeups.hpp"

#include <algorithm>
#include <utility>

#include "observer/waits/futex_wait.hpp"
#include "observer/waits/system_call_wait.hpp"

namespace threadvitals::waits {

std::optional<SignalTrace> signal_trace(const source::Memory& memory, const source::SystemCall& call) {
  constexpr std::uint64_t largest_signal_frame = std::uint64_t{16} * 1024;
  constexpr std::size_t digest_words = 64;
  // A small stack may end sooner.
  std::vector<std::uint64_t> words;
  for (std::uint64_t below = largest_signal_frame; words.empty() && below >= 2048; below /= 2)
    words = stack_words(memory, call.stack_pointer - below, call.stack_pointer);
  // The frame has the stack pointer and then the program counter, which is moved back by one instruction if
  // the call is to be restarted.
  const auto saved = std::ranges::adjacent_find(words, [&](std::uint64_t first, std::uint64_t second) {
    return first == call.stack_pointer && call.program_counter - second <= 4;
  });
  if (saved == words.end()) return std::nullopt;
  const auto top = std::as_bytes(std::span(words).last(std::min(words.size(), digest_words)));
  return SignalTrace{saved[1] != call.program_counter,
                     std::hash<std::string_view>()({reinterpret_cast<const char*>(top.data()), top.size()})};
}

Wakeup explain_wakeup(source::ProcessSource& source, pid_t thread, const source::SystemCall& call,
                      std::optional<SignalTrace>& trace, bool has_settled) {
  const std::optional<SignalTrace> before = std::exchange(trace, signal_trace(source, call));
  if (!trace || (before && before->digest != trace->digest)) return Wakeup::not_a_signal;
  if (!before || has_settled) return Wakeup::signal;
  const bool has_timer = source.kernel() != nullptr && source.kernel()->signals_of(thread).from_timers != 0;
  return has_timer ? Wakeup::signal : Wakeup::unclear;
}

bool may_time_out(source::ProcessSource& source, pid_t thread, const source::SystemCall& call) {
  const source::Signals signals = source.kernel()->signals_of(thread);
  // A forked worker may set an alarm for a lock or an answer, but hardly for its own output.
  const bool writes = wait_in(call, model::KernelState::sleeping).writing;
  if (signals.from_timers == 0 || (signals.only_inherited && writes)) return false;
  // A timer is harmless if its signal has already come and the call went on. Which signal came is not on
  // record, so there must be no other that it could have been.
  const std::optional<SignalTrace> trace = signal_trace(source, call);
  return !trace || !trace->restarted || signals.handled != signals.from_timers;
}

}  // namespace threadvitals::waits
