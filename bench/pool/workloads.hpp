// The work that every pool is given. `Pool` has `execute(function)`.
#pragma once

#include <semaphore.h>
#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <ctime>
#include <latch>
#include <thread>
#include <vector>

#include "interleaved.hpp"

namespace threadvitals::bench {

using Stopwatch = std::chrono::steady_clock;
inline constexpr std::chrono::milliseconds run_length{100};

/// Counts tasks without making workers share a cache line.
class Tally {
 public:
  static void add() {
    static std::atomic<std::size_t> threads{0};
    static thread_local Cell& own = cells[threads++ % cells.size()];
    own.count.store(own.count.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  }
  static std::uint64_t total() {
    std::uint64_t sum = 0;
    for (const Cell& cell : cells) sum += cell.count.load(std::memory_order_relaxed);
    return sum;
  }

 private:
  struct alignas(128) Cell {
    std::atomic<std::uint64_t> count;
  };
  /// More than the threads that any one run starts.
  static inline std::array<Cell, 4096> cells{};
};

/// Tasks a second: the producers submit for `run_length`, and the clock stops when the last task has run.
template <class Pool, class Work>
double throughput(Pool& pool, int producers, Work work) {
  const std::uint64_t before = Tally::total();
  std::atomic<std::uint64_t> sent{0};
  const double seconds = seconds_of([&] {
    const auto end = Stopwatch::now() + run_length;
    const auto produce = [&] {
      std::uint64_t count = 0;
      for (; count % 256 != 0 || Stopwatch::now() < end; ++count) {
        pool.execute([work] {
          work();
          Tally::add();
        });
      }
      sent += count;
    };
    std::vector<std::jthread> threads(producers);
    for (std::jthread& thread : threads) thread = std::jthread(produce);
    threads.clear();
    while (Tally::total() - before < sent) std::this_thread::sleep_for(std::chrono::microseconds(200));
  });
  return static_cast<double>(sent) / seconds;
}

/// Tasks a second, in bursts of 32 that the producer waits for.
template <class Pool>
double bursts(Pool& pool) {
  constexpr int burst = 32;
  // Static, since the last task may still be in sem_post when the wait ends.
  static sem_t done;
  static const int initialised [[maybe_unused]] = ::sem_init(&done, 0, 0);
  std::atomic<int> left{0};
  double sent = 0;
  const double seconds = seconds_of([&] {
    for (const auto end = Stopwatch::now() + run_length; Stopwatch::now() < end; sent += burst) {
      left = burst;
      for (int i = 0; i < burst; ++i) {
        pool.execute([&left] {
          if (--left == 0) ::sem_post(&done);
        });
      }
      ::sem_wait(&done);
    }
  });
  return sent / seconds;
}

inline double process_cpu_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

struct Latency {
  double median_seconds = 0;
  double cpu_seconds_per_task = 0;
};

/// From submit to start, with time between tasks for every worker to fall asleep.
template <class Pool>
Latency latency(Pool& pool) {
  std::vector<double> waits(300);
  std::latch done(static_cast<std::ptrdiff_t>(waits.size()));
  const double cpu = process_cpu_seconds();
  for (double& wait : waits) {
    pool.execute([&, submitted = Stopwatch::now()] {
      wait = std::chrono::duration<double>(Stopwatch::now() - submitted).count();
      done.count_down();
    });
    std::this_thread::sleep_for(std::chrono::microseconds(300));
  }
  done.wait();
  return {median(waits), (process_cpu_seconds() - cpu) / static_cast<double>(waits.size())};
}

}  // namespace threadvitals::bench
