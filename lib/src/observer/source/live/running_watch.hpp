#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

namespace threadvitals::live {

/// Tells a thread that is plainly computing from one that makes system calls.
///
/// Both show as running. To interrupt the second kind could make its `epoll_wait` fail with EINTR or cut its
/// `send` short, so a thread is taken to be of that kind until it has shown otherwise.
class RunningWatch {
 public:
  struct Look {
    std::chrono::steady_clock::time_point time;
    std::chrono::nanoseconds cpu{};
    /// How often it has gone to sleep.
    std::uint64_t voluntary_switches = 0;
    std::uint64_t user_ticks = 0;
    std::uint64_t system_ticks = 0;
  };

  enum class Verdict { undecided, computes, makes_calls };

  Verdict judge(const Look& look) {
    using namespace std::chrono_literals;
    if (!first_) first_ = since_ = look;
    if (look.voluntary_switches != since_->voluntary_switches) ++signs_of_calls_;
    if (look.system_ticks != since_->system_ticks) ++signs_of_calls_;
    if (look.voluntary_switches != since_->voluntary_switches || look.system_ticks != since_->system_ticks) {
      since_ = look;
    }
    // One sign may be an interrupt that was charged to it. One that sleeps often is soon caught asleep.
    if (signs_of_calls_ > 1)
      return look.time - first_->time >= 20ms ? Verdict::makes_calls : Verdict::undecided;

    const std::chrono::nanoseconds ran = look.cpu - since_->cpu;
    const bool has_only_computed = look.user_ticks >= 10 && look.system_ticks * 20 <= look.user_ticks &&
                                   look.voluntary_switches <= 2 + static_cast<std::uint64_t>(look.cpu / 1s);
    if (has_only_computed && ran >= 2ms) return Verdict::computes;
    // A thread that has served requests before may be spinning now, but it has to show that for longer.
    const bool has_kept_on = look.time - since_->time >= 250ms && look.user_ticks >= since_->user_ticks + 3;
    return has_kept_on ? Verdict::computes : Verdict::undecided;
  }

 private:
  std::optional<Look> first_;
  /// The look at which it was last seen to have slept or to have been in the kernel.
  std::optional<Look> since_;
  int signs_of_calls_ = 0;
};

}  // namespace threadvitals::live
