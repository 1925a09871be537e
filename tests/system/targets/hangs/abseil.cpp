// abseil cross: two absl::Mutex in opposite orders.
// abseil parked: workers that await a condition under a mutex.
#include <absl/synchronization/mutex.h>

#include <latch>
#include <string_view>
#include <thread>

absl::Mutex g_orders, g_stock;

[[gnu::noinline]] void reserve(absl::Mutex& first, absl::Mutex& second) {
  static std::latch both_hold(2);
  const absl::MutexLock outer(&first);
  both_hold.arrive_and_wait();
  const absl::MutexLock inner(&second);
}

[[gnu::noinline]] void await_work() {
  static bool has_work = false;
  const absl::MutexLock lock(&g_orders, absl::Condition(&has_work));
}

int main(int, char** arguments) {
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  const bool cross = arguments[1] == std::string_view("cross");
  const std::jthread first([=] { cross ? reserve(g_orders, g_stock) : await_work(); });
  const std::jthread second([=] { cross ? reserve(g_stock, g_orders) : await_work(); });
}
