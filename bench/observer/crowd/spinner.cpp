#include "spinner.hpp"

#include <sys/prctl.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <span>
#include <thread>
#include <utility>

namespace crowd {
namespace {

using Clock = std::chrono::steady_clock;

std::atomic<Clock::rep> paused_ticks{0};
std::atomic<unsigned> laps{0};

/// Tells a dump's doing from a timer tick or a turn given to another thread.
class Witness {
 public:
  Witness() {
    const stack_t stack{.ss_sp = handler_stack_.data(), .ss_size = sizeof handler_stack_};
    ::sigaltstack(&stack, nullptr);
    saw_a_dump();
  }

  /// A signal leaves its frame at the top of the alternate stack, and a tracer's stop is a voluntary switch.
  bool saw_a_dump() {
    const auto top = std::span(handler_stack_).last(2048);
    const bool signalled = std::any_of(top.begin(), top.end(), [](long word) { return word != 0; });
    if (signalled) std::fill(top.begin(), top.end(), 0);
    rusage usage{};
    ::getrusage(RUSAGE_THREAD, &usage);
    return std::exchange(stops_, usage.ru_nvcsw) != usage.ru_nvcsw || signalled;
  }

 private:
  std::array<long, 8192> handler_stack_{};
  long stops_ = 0;
};

[[noreturn]] void spin() {
  ::prctl(PR_SET_NAME, "spinner");
  static Witness witness;
  for (Clock::time_point before = Clock::now();; ++laps) {
    Clock::time_point now = Clock::now();
    if (const Clock::duration gap = now - before; gap > std::chrono::microseconds(1)) {
      if (witness.saw_a_dump()) paused_ticks += gap.count();
      now = Clock::now();
    }
    before = now;
  }
}

void await_a_lap() {
  for (const unsigned start = laps; laps - start < 2;) std::this_thread::yield();
}

}  // namespace

void start_spinner() {
  std::thread(spin).detach();
  await_a_lap();
}

double take_paused_seconds() {
  await_a_lap();
  return std::chrono::duration<double>(Clock::duration(paused_ticks.exchange(0))).count();
}

}  // namespace crowd
