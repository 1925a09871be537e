#pragma once

#include <cstdint>
#include <optional>

namespace threadvitals::live {

/// Tells a thread that computes from one that is only passing from one wait to the next.
///
/// Both show as running. To interrupt the second kind would make its `epoll_wait` fail with EINTR or cut
/// its `send` short, and it will soon be blocked again, when its stack can be had for nothing.
class RunningWatch {
 public:
  struct Look {
    std::uint64_t cpu_nanoseconds = 0;
    /// How often it has gone to sleep.
    std::uint64_t voluntary_switches = 0;
    /// It has spent most of its life in the kernel, so it is likely there now.
    bool mostly_in_kernel = false;
  };

  /// True once it has used a good while of CPU time without sleeping.
  bool computes(const Look& look) {
    constexpr std::uint64_t millisecond = 1'000'000;
    if (!since_ || since_->voluntary_switches != look.voluntary_switches) since_ = look;
    return look.cpu_nanoseconds - since_->cpu_nanoseconds >= (look.mostly_in_kernel ? 20 : 2) * millisecond;
  }

 private:
  std::optional<Look> since_;
};

}  // namespace threadvitals::live
