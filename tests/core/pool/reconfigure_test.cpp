// Changing a pool while it runs.
#include <pthread.h>

#include <atomic>
#include <csignal>
#include <thread>
#include <vector>

#include <threadvitals/detail/observation.hpp>
#include <threadvitals/detail/standing_settings.hpp>

#include "core/pools.hpp"
#include "support/log_lines.hpp"

namespace {

struct Reconfigured {
  static std::string refusal(const std::string& text) {
    return message_of<std::invalid_argument>([&] { tv::reconfigure(text); });
  }

  tv::test::LogLines log;
  tv::detail::LogReceiver receiver{[this](std::string_view line) { log(0, line); }};
  Gate gate;
};

}  // namespace

TEST_CASE_FIXTURE(Reconfigured, "reconfigure: more core threads free a starved pool, and are logged") {
  tv::ThreadPool pool(tv::PoolOptions::fixed("orders", 1, 10));
  auto outer = pool.submit([&] { return pool.submit([] { return 7; }).get(); });
  REQUIRE(eventually([&] { return pool.stats().queued == 1; }));

  tv::reconfigure("threadname=orders&threads=2");
  CHECK(pool.stats().threads == 1);
  CHECK_HAS(log.text(), "threads from 1 to 2. Threads above corethreads start only when the queue is full");

  tv::reconfigure(
      "threadname=orders&corethreads=4&threads=4&queues=-1&alive=1500&stuck_after=2m&exhausted-after=0");
  CHECK(outer.get() == 7);
  CHECK_HAS(
      log.text(),
      "Pool orders changed by reconfigure: corethreads from 1 to 4, threads from 2 to 4, queues from 10 to "
      "unbounded, alive from 60s to 1500ms, stuck_after from 60s to 120s, exhausted_after from 10s to 0s\n");
  tv::reconfigure("threadname=orders&threads=4");
  CHECK(log.count() == 2);
}

TEST_CASE_FIXTURE(Reconfigured,
                  "reconfigure: a queue that shrinks loses no task but by its rejection policy") {
  for (const tv::Rejection policy : {tv::Rejection::discard, tv::Rejection::discard_oldest}) {
    for (const char* capacity : {"0", "2"}) {
      Gate held;
      std::atomic<int> ran{0};
      tv::ThreadPool pool(with(policy, tv::PoolOptions::fixed("orders", 1, 100)));
      pool.execute(held.task());
      bool oldest_ran = false;
      for (int i = 0; i < 100; ++i) {
        pool.execute([&, i] {
          ++ran;
          oldest_ran = oldest_ran || i == 0;
        });
      }
      tv::reconfigure(std::string("threadname=orders&queues=") + capacity);
      pool.execute([&] { ran += 1000; });
      held.open();
      const tv::PoolStats stats = drained(pool);
      const bool replaces = policy == tv::Rejection::discard_oldest;
      CHECK(ran == (replaces ? 1099 : 100));
      CHECK(oldest_ran == !replaces);
      CHECK(stats.rejected == 1);
      CHECK(stats.dropped == (replaces ? 1 : 0));
    }
  }
}

TEST_CASE_FIXTURE(Reconfigured, "reconfigure: fewer threads take effect before a smaller queue has drained") {
  Gate queued;
  tv::ThreadPool pool(tv::PoolOptions::fixed("orders", 4, 100));
  for (int i = 0; i < 4; ++i) pool.execute(gate.task());
  for (int i = 0; i < 20; ++i) pool.execute(queued.task());
  tv::reconfigure("threadname=orders&corethreads=1&threads=1&queues=2");
  gate.open();
  CHECK(eventually([&] { return pool.stats().threads == 1; }));
  queued.open();
  CHECK(drained(pool).completed == 24);
}

TEST_CASE_FIXTURE(Reconfigured, "reconfigure: a larger queue lets a blocked submitter in, up to its size") {
  tv::ThreadPool pool(with(tv::Rejection::block, tv::PoolOptions::fixed("orders", 1, 0)));
  pool.execute(gate.task());
  std::thread submitter([&] { pool.execute([] {}); });
  tv::reconfigure("threadname=orders&queues=2");
  submitter.join();
  CHECK(pool.try_execute([] {}));
  CHECK_FALSE(pool.try_execute([] {}));
  gate.open();
}

TEST_CASE_FIXTURE(Reconfigured, "reconfigure: a shorter keep-alive reaches workers that are already idle") {
  tv::ThreadPool pool(tv::PoolOptions::limited("orders", 1, 3, 0));
  for (int i = 0; i < 3; ++i) pool.execute(gate.task());
  gate.open();
  REQUIRE(eventually([&] { return pool.stats().active == 0; }));
  tv::reconfigure("threadname=orders&alive=1ms");
  CHECK(eventually([&] { return pool.stats().threads == 1; }));
}

TEST_CASE_FIXTURE(Reconfigured, "reconfigure: all lines apply or none, and the bad one is named") {
  const tv::ThreadPool first(tv::PoolOptions::fixed("first", 2, 10));
  const tv::ThreadPool second(tv::PoolOptions::fixed("second", 2, 10));
  const std::vector<std::pair<std::string, std::string>> cases{
      {"threadname=third&threads=4",
       "threadname=third names no live ThreadPool. The pools are first, second"},
      {"threadname=second&threads=many", "threads=many must be a whole number"},
      {"threadname=second&threads", "threads= must be a whole number"},
      {"threadname=second&threads=1", "threads=1 is below the pool's corethreads=2. Set both"},
      {"threadname=second&corethreads=3", "corethreads=3 is above the pool's threads=2. Set both"},
      {"threadname=second&corethreads=5&threads=4", "corethreads=5 must be at most threads=4"},
      {"threadname=second&treads=4", "treads is none of corethreads, threads"},
      {"threadname=second&stuck_after=30", "stuckafter=30 must be a time with its unit"},
      {"threadname=second&stuck_after=nans", "stuckafter=nans must be a time with its unit"},
      {"threadname=second&stuck_after=0s", "stuckafter=0s must be above zero"},
      {"threadname=second&threadpool=eager", "threadpool cannot change whether a live pool is eager"},
      {"threadname=second threads=4", "threadname=second threads=4 must have & or a line break"},
      {"threads=4", "threads=4 must name its pool"},
      {"thre", "thre must name its pool"},
      {std::string("t\0h\0", 4), "the text has a null byte"}};
  for (const auto& [line, problem] : cases) {
    CHECK_HAS(refusal("threadname=first&corethreads=8&threads=8\r\n# why\r\n" + line), "line 3: " + problem);
  }
  CHECK(first.stats().max_threads == 2);
  CHECK(log.text().empty());
}

TEST_CASE_FIXTURE(Reconfigured, "reconfigure: text is read as people save it") {
  for (const char* text :
       {"\xef\xbb\xbf# Tuned\r\n\r\n  threadname = orders & Core-Threads=6 & threads=6 # up\r\n",
        "\"threadname=orders&corethreads=6&threads=6\"\r",
        "threadname=orders&corethreads=6&threads=9\nthreadname=orders&threads=6",
        "dubbo://h:1/Shop?threadpool=fixed&threadname=orders&threads=6&timeout=5"}) {
    CAPTURE(text);
    const tv::ThreadPool pool(tv::PoolOptions::fixed("orders", 2, 10));
    tv::reconfigure(text);
    CHECK(pool.stats().core_threads == 6);
    CHECK(pool.stats().max_threads == 6);
  }
  CHECK(log.count("unknown key") == 0);

  const tv::ThreadPool pool(tv::PoolOptions::fixed("orders", 2, 10));
  tv::reconfigure("threadname=orders&threads=3&queue=5");
  CHECK_HAS(log.text(), "reconfigure, line 1: the unknown key queue is ignored");
}

TEST_CASE_FIXTURE(Reconfigured, "reconfigure: standing lines reach later pools until they are withdrawn") {
  const tv::detail::StandingSettings settings;
  settings.replace("threadname=late&corethreads=5&threads=5&stuck_after=1s\nthreadname=unfit&threads=1",
                   "the file");
  CHECK_THROWS_AS(settings.replace("threadname=late&threads=", "the file"), std::invalid_argument);
  {
    tv::ThreadPool late(tv::PoolOptions::fixed("late", 2, 0));
    CHECK(late.stats().core_threads == 5);
    tv::detail::set_stuck_after(late, 1h);
    tv::reconfigure("threadname=late&stuck_after=2s");
    CHECK_HAS(log.text(), "stuck_after from 1s to 2s");
  }
  CHECK(tv::ThreadPool(tv::PoolOptions::fixed("unfit", 2, 0)).stats().max_threads == 2);
  CHECK_HAS(log.text(),
            "the file is not applied to the new pool unfit: threadvitals: line 2: threads=1 is below");
  settings.withdraw();
  CHECK(tv::ThreadPool(tv::PoolOptions::fixed("late", 2, 0)).stats().core_threads == 2);
}

TEST_CASE_FIXTURE(Reconfigured, "reconfigure: its workers do not inherit the signal mask of its caller") {
  tv::ThreadPool pool(tv::PoolOptions::fixed("orders", 1, 1));
  pool.execute(gate.task());
  auto is_blocked = pool.submit([] {
    sigset_t mask;
    ::pthread_sigmask(SIG_BLOCK, nullptr, &mask);
    return sigismember(&mask, SIGUSR1) == 1;
  });
  std::thread([] {
    sigset_t all;
    sigfillset(&all);
    ::pthread_sigmask(SIG_BLOCK, &all, nullptr);
    tv::reconfigure("threadname=orders&corethreads=2&threads=2");
  }).join();
  CHECK_FALSE(is_blocked.get());
  gate.open();
}

TEST_CASE_FIXTURE(Reconfigured, "reconfigure: every accepted task runs while pools change, come and go") {
  const tv::detail::StandingSettings settings;
  std::atomic<bool> done{false};
  std::thread tuner([&] {
    for (unsigned i = 0; !done; ++i) {
      settings.replace("threadname=busy&corethreads=" + std::to_string(i % 2) +
                           "&threads=" + std::to_string(1 + i % 3) + "&queues=" + std::to_string(i % 7) +
                           "&alive=" + std::to_string(i % 5),
                       "the file");
      std::this_thread::sleep_for(100us);
    }
  });
  std::atomic<int> ran{0};
  for (int round = 0; round < 10; ++round) {
    tv::ThreadPool pool(with(tv::Rejection::block, tv::PoolOptions::cached("busy", 1, 2, 4)));
    for (int i = 0; i < 200; ++i) pool.execute([&] { ++ran; });
  }
  done = true;
  tuner.join();
  CHECK(ran == 2000);
}
