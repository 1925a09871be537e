#include <pthread.h>

#include <condition_variable>
#include <latch>
#include <mutex>
#include <shared_mutex>
#include <thread>

#include "scenarios.hpp"

std::mutex g_checking, g_savings;
std::recursive_mutex g_journal;
std::shared_mutex g_index;

namespace bank {

std::latch both_hold(2);

template <class First, class Second>
[[gnu::noinline]] void transfer(First& first, Second& second) {
  const std::lock_guard outer(first);
  both_hold.arrive_and_wait();
  const std::lock_guard inner(second);
}

[[gnu::noinline]] void audit() { const std::lock_guard lock(g_checking); }

[[gnu::noinline]] void await_turn() {
  static std::condition_variable never;
  std::unique_lock lock(g_savings);
  never.wait(lock, [] { return false; });
}

/// Takes its locks in one order, holds them across a yield, and has owners that come and go.
void contend(unsigned turn) {
  for (;; ++turn) {
    const auto nested = [] {
      const std::lock_guard outer(g_checking);
      std::this_thread::yield();
      const std::lock_guard inner(g_savings);
    };
    if (turn % 4 == 0) std::thread(nested).join();
    if (turn % 4 == 1) nested();
    if (turn % 4 == 2) {
      const std::lock_guard outer(g_index);
      const std::lock_guard inner(g_journal);
      nested();
    }
    if (turn % 4 == 3) {
      const std::shared_lock outer(g_index);
      nested();
    }
  }
}

}  // namespace bank

Scenarios lock_scenarios() {
  using namespace bank;
  Scenarios all;
  all["mutex_cycle"] = [] {
    start_thread("left", [] { transfer(g_checking, g_savings); });
    start_thread("right", [] { transfer(g_savings, g_checking); });
    both_hold.wait();
    start_thread("behind", audit);
  };
  all["rwlock_cycle"] = [] {
    start_thread("left", [] { transfer(g_index, g_journal); });
    start_thread("right", [] { transfer(g_journal, g_index); });
  };
  all["join_cycle"] = [] {
    start_thread("left", [] {
      const std::lock_guard lock(g_checking);
      std::thread(audit).join();
    });
  };
  all["self_lock"] = [] {
    start_thread("left", [] {
      const std::lock_guard lock(g_checking);
      audit();
    });
  };
  all["abandoned_lock"] = [] {
    std::thread([] { g_checking.lock(); }).join();
    start_thread("left", audit);
  };
  all["abandoned_by_main"] = [] {
    g_checking.lock();
    start_thread("left", audit);
    on_line = [] { pthread_exit(nullptr); };
  };
  all["condition_crowd"] = [] {
    for (int i = 0; i < 3; ++i) start_thread("writer", await_turn);
  };
  all["contended"] = [] {
    for (unsigned i = 0; i < 8; ++i) start_thread("busy", [i] { contend(i); });
  };
  return all;
}
