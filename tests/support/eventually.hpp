#pragma once

#include <chrono>
#include <thread>

namespace threadvitals::test {

/// Polls for a state that announces itself on no latch or pipe, such as a thread's state in the kernel.
/// The deadline only turns a hang into a failure; no test asserts how long anything took.
template <class Condition>
[[nodiscard]] bool eventually(Condition condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(60);
  for (auto pause = std::chrono::microseconds(20); !condition();) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(pause);
    if (pause < std::chrono::milliseconds(20)) pause *= 2;
  }
  return true;
}

}  // namespace threadvitals::test
