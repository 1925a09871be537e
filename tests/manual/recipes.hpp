// Puts the manual's recipes for other pools to work, and checks a probe's figures against each pool's own.
// They run in a forked child, so a wrong figure is an exception.
#pragma once

#include <array>
#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include <threadvitals/threadvitals.hpp>

#include "support/eventually.hpp"
#include "support/gate.hpp"

#ifdef WITH_UV_AND_GLIB
#include <glib.h>
#include <uv.h>
#endif

namespace tv = threadvitals;

// As in <omp.h>, which clang-tidy lacks.
extern "C" int omp_get_num_threads() noexcept;

using Work = std::function<void()>;
using WorkQueue = tv::TransferQueue<Work>;

inline void require_equal(const char* what, std::size_t found, std::size_t expected) {
  if (found != expected)
    throw std::runtime_error(what + (": " + std::to_string(found)) + ", not " + std::to_string(expected));
}

inline void await_equal(const char* what, const std::function<std::size_t()>& read, std::size_t expected) {
  if (!tv::test::eventually([&] { return read() == expected; })) require_equal(what, read(), expected);
}

struct Figures {
  std::size_t threads = 0;
  std::size_t active = 0;
  std::size_t largest = 0;
  std::size_t queued = 0;
  std::size_t completed = 0;
  std::size_t rejected = 0;
  std::size_t deaths = 0;
  std::size_t replacements = 0;

  bool operator==(const Figures&) const = default;
};

/// A pool may go on for a moment after it has told its caller that a task is done.
inline void require_figures(const tv::PoolProbe& probe, const Figures& own) {
  Figures seen;
  if (tv::test::eventually([&] {
        const tv::PoolStats now = probe.stats();
        seen = {now.threads,   now.active,   now.largest,       now.queued,
                now.completed, now.rejected, now.worker_deaths, now.worker_replacements};
        return seen == own;
      })) {
    return;
  }
  require_equal("threads", seen.threads, own.threads);
  require_equal("active", seen.active, own.active);
  require_equal("largest", seen.largest, own.largest);
  require_equal("queued", seen.queued, own.queued);
  require_equal("completed", seen.completed, own.completed);
  require_equal("rejected", seen.rejected, own.rejected);
  require_equal("deaths", seen.deaths, own.deaths);
  require_equal("replacements", seen.replacements, own.replacements);
}

inline std::size_t threads_of_process() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

struct Recipes {
  /// A hand-written pool, which replaces a thread that an exception has ended.
  static void try_example(void (*work)(tv::PoolProbe&, WorkQueue&),
                          bool (*post)(tv::PoolProbe&, WorkQueue&, Work)) {
    tv::PoolProbe probe;
    WorkQueue queue(5);
    std::mutex mutex;
    std::vector<std::jthread> threads;
    std::atomic<std::size_t> deaths{0};
    const Work spawn = [&] {
      const std::lock_guard lock(mutex);
      threads.emplace_back([&] {
        try {
          work(probe, queue);
        } catch (const std::range_error&) {
          spawn();
          ++deaths;
        }
      });
    };
    for (int i = 0; i < 4; ++i) spawn();
    for (int i = 0; i < 3; ++i) post(probe, queue, [] { throw std::range_error("fatal"); });
    await_equal(
        "deaths", [&] { return deaths.load(); }, 3);
    tv::test::Gate gate;
    for (int i = 0; i < 4; ++i) post(probe, queue, gate.task());
    gate.await(4);
    std::size_t refused = 0;
    for (int i = 0; i < 7; ++i) refused += post(probe, queue, [] {}) ? 0 : 1;
    require_equal("refused", refused, 2);
    require_figures(probe,
                    {threads.size() - deaths, 4, 4, queue.size(), 3, refused, deaths, threads.size() - 4});
    require_equal("submitted", probe.stats().submitted, 12);
    gate.open();
    queue.close();
    threads.clear();
    require_figures(probe, {0, 0, 4, 0, 12, refused, deaths, deaths});
  }

  /// OpenMP.
  static void try_example(void (*for_each)(tv::PoolProbe&, int, const std::function<void(int)>&)) {
    tv::PoolProbe probe;
    tv::test::Gate gate;
    std::atomic<std::size_t> team{0};
    constexpr std::size_t items = 10;
    std::jthread region([&] {
      for_each(probe, items, [&](int) {
        team = omp_get_num_threads();
        gate.pass();
      });
    });
    gate.await(1);
    gate.await(team);
    require_figures(probe, {team, team, team, items - team, 0});
    gate.open();
    region.join();
    require_figures(probe, {0, 0, team, 0, items});
  }

#ifdef WITH_UV_AND_GLIB
  /// libuv.
  static void try_example(void (*queue_work)(uv_loop_t*, tv::PoolProbe&, Work)) {
    ::unsetenv("UV_THREADPOOL_SIZE");
    uv_loop_t* loop = uv_default_loop();
    tv::PoolProbe probe;
    const std::size_t before = threads_of_process();
    queue_work(loop, probe, [] {});
    uv_run(loop, UV_RUN_DEFAULT);
    const std::size_t threads = threads_of_process() - before;
    require_figures(probe, {threads, 0, threads, 0, 1});
    tv::test::Gate gate;
    for (int i = 0; i < 10; ++i) queue_work(loop, probe, gate.task());
    gate.await(threads);
    require_figures(probe, {threads, threads, threads, loop->active_reqs.count - threads, 1});
    gate.open();
    uv_run(loop, UV_RUN_DEFAULT);
    require_figures(probe, {threads, 0, threads, loop->active_reqs.count, 11});
  }

  /// GLib, with a second pool that borrows the first one's threads between its rounds.
  static void try_example(GThreadPool* (*new_pool)(tv::PoolProbe&, int), void (*push)(GThreadPool*, Work)) {
    g_thread_pool_set_max_unused_threads(-1);
    g_thread_pool_set_max_idle_time(0);
    tv::PoolProbe probe;
    tv::PoolProbe others;
    GThreadPool* pool = new_pool(probe, 4);
    GThreadPool* borrower = new_pool(others, 4);
    std::array<tv::test::Gate, 3> gates;
    for (std::size_t round = 0; round < 2; ++round) {
      for (int i = 0; i < 10; ++i) push(pool, gates[round].task());
      gates[round].await(4);
      const std::size_t threads = g_thread_pool_get_num_threads(pool);
      require_figures(probe, {threads, threads, 4, g_thread_pool_unprocessed(pool), 10 * round});
      gates[round].open();
      await_equal("unused threads", g_thread_pool_get_num_unused_threads, 4);
      require_figures(probe, {g_thread_pool_get_num_threads(pool), 0, 4, 0, 10 * round + 10});
      for (int i = 0; i < 4 && round == 0; ++i) push(borrower, gates[2].task());
      gates[2].await(4);
    }
    gates[2].open();
    for (GThreadPool* each : {pool, borrower}) g_thread_pool_free(each, FALSE, TRUE);
  }
#endif
};
