// The process that the benchmarks observe. It obeys one order a line, and answers each with a number.

#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <iostream>
#include <latch>
#include <memory>
#include <mutex>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include <threadvitals/thread_pool.hpp>

#include "spinner.hpp"

namespace crowd {

constexpr int call_depth = 20;

std::mutex waiting_mutex;
std::condition_variable never_notified;
std::atomic<int> spoiled_calls{0};
std::atomic<int> rounds{0};
std::deque<threadvitals::ThreadPool> pools;

[[gnu::noinline]] int innermost_frame(std::latch& arrived) {
  std::unique_lock lock(waiting_mutex);
  arrived.count_down();
  never_notified.wait(lock, [] { return spoiled_calls < 0; });
  return 0;
}

/// A function of its own for each level, so that each frame has to be named.
template <int Level>
[[gnu::noinline]] int descend(std::latch& arrived) {
  volatile int result = 0;
  if constexpr (Level == 0) {
    result = innermost_frame(arrived);
  } else {
    result = descend<Level - 1>(arrived);
  }
  return result;
}

void add_idle_threads(int count) {
  const auto arrived = std::make_shared<std::latch>(count);
  for (int i = 0; i < count; ++i) {
    std::thread([arrived] {
      ::prctl(PR_SET_NAME, "idle");
      descend<call_depth>(*arrived);
    }).detach();
  }
  arrived->wait();
}

/// Up to three threads, each with a stack of its own.
void add_varied_threads(int count) {
  const auto arrived = std::make_shared<std::latch>(count);
  constexpr std::array paths{descend<call_depth>, descend<call_depth / 2>, descend<2>};
  for (int i = 0; i < count; ++i) {
    std::thread([arrived, path = paths.at(i)] {
      ::prctl(PR_SET_NAME, "idle");
      path(*arrived);
    }).detach();
  }
  arrived->wait();
}

void add_deadlock() {
  static std::mutex left, right;
  static std::latch holding(2);
  const auto lock_both = [](std::mutex* first, std::mutex* second) {
    first->lock();
    holding.arrive_and_wait();
    second->lock();
  };
  std::thread(lock_both, &left, &right).detach();
  std::thread(lock_both, &right, &left).detach();
}

/// Goes down through `call_depth` of 256 functions, chosen at random, and there calls `bottom`.
template <int Number>
[[gnu::noinline]] int wander(int depth, std::minstd_rand& random, const std::function<int()>& bottom);

template <int... Numbers>
constexpr auto wanderings_of(std::integer_sequence<int, Numbers...>) {
  return std::array{&wander<Numbers>...};
}
const auto wanderings = wanderings_of(std::make_integer_sequence<int, 256>());

template <int Number>
int wander(int depth, std::minstd_rand& random, const std::function<int()>& bottom) {
  const volatile int result =
      depth == 0 ? bottom() : wanderings.at(random() / 7 % wanderings.size())(depth - 1, random, bottom);
  // So that the compiler cannot fold the functions into one.
  return result + Number;
}

/// No two have the same stack. Those that are `moving` take a new one ten times a second.
void add_unique_threads(int count, bool moving) {
  static int seed = 0;
  const auto arrived = std::make_shared<std::latch>(moving ? 0 : count);
  for (int i = 0; i < count; ++i) {
    std::thread([arrived, moving, random = std::minstd_rand(++seed)]() mutable {
      ::prctl(PR_SET_NAME, moving ? "moving" : "unique");
      while (true)
        wander<0>(call_depth, random, [&] { return moving ? ::usleep(100'000) : innermost_frame(*arrived); });
    }).detach();
  }
  arrived->wait();
}

template <int Level>
[[gnu::noinline]] int nap_below() {
  volatile int result = 0;
  if constexpr (Level == 0) {
    result = ::usleep(10'000);
  } else {
    result = nap_below<Level - 1>();
  }
  return result;
}

/// They wake a hundred times a second, and go back to sleep in one of three places.
void add_active_threads(int count) {
  for (int i = 0; i < count; ++i) {
    std::thread([i] {
      ::prctl(PR_SET_NAME, "active");
      constexpr std::array naps{nap_below<call_depth>, nap_below<call_depth - 1>, nap_below<call_depth - 2>};
      for (std::minstd_rand random(i + 1);;) naps.at(random() % naps.size())();
    }).detach();
  }
}

/// They compute, and count their rounds.
void add_busy_threads(int count) {
  for (int i = 0; i < count; ++i) {
    std::thread([] {
      ::prctl(PR_SET_NAME, "busy");
      for (std::minstd_rand random;; rounds += random() == 0 ? 2 : 1) random.discard(10'000);
    }).detach();
  }
}

/// Every worker is in a task that never ends.
void add_busy_pool(int workers) {
  auto options = threadvitals::PoolOptions::fixed("pool" + std::to_string(pools.size()) + "x", workers, 0);
  options.stuck_after = std::chrono::hours(1);
  threadvitals::ThreadPool& pool = pools.emplace_back(options);
  const auto arrived = std::make_shared<std::latch>(workers);
  for (int i = 0; i < workers; ++i) pool.execute("price cart", [arrived] { descend<call_depth>(*arrived); });
  arrived->wait();
}

/// The call returns only if it is spoiled.
template <class Call>
void repeat_fragile(Call call) {
  std::thread([call] {
    ::prctl(PR_SET_NAME, "fragile");
    for (;; ++spoiled_calls) call();
  }).detach();
}

void add_fragile_threads() {
  std::array<int, 2> ends{};
  ::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data());
  const timeval limit{.tv_sec = 3600};
  ::setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
  repeat_fragile([socket = ends[0]] {
    char byte = 0;
    ::recv(socket, &byte, 1, 0);
  });
  repeat_fragile([set = ::epoll_create1(0)] {
    epoll_event event{};
    ::epoll_wait(set, &event, 1, -1);
  });
}

double obey(const std::string& order, int number) {
  if (order == "idle") add_idle_threads(number);
  if (order == "varied") add_varied_threads(number);
  if (order == "deadlock") add_deadlock();
  if (order == "unique" || order == "moving") add_unique_threads(number, order == "moving");
  if (order == "active") add_active_threads(number);
  if (order == "busy") add_busy_threads(number);
  if (order == "rounds") return rounds.exchange(0);
  if (order == "pool") add_busy_pool(number);
  for (int i = 0; order == "fragile" && i < number; i += 2) add_fragile_threads();
  if (order == "spin") start_spinner();
  if (order == "overflow") return pools.back().try_execute([] {}) ? 0 : 1;
  if (order == "spoiled") return spoiled_calls.exchange(0);
  if (order == "paused") return take_paused_seconds();
  return 0;
}

}  // namespace crowd

int main() {
  ::prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  // For a peer that selects processes by name.
  ::prctl(PR_SET_NAME, ("crowd" + std::to_string(::getpid())).c_str());
  std::string order;
  for (int number = 0; std::cin >> order >> number;) std::cout << crowd::obey(order, number) << std::endl;
  ::_exit(0);
}
