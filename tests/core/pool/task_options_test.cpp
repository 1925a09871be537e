// Priorities, deadlines, stop tokens, `decorate_task` and `wait_idle`.
#include <array>
#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "core/faults.hpp"
#include "core/observed.hpp"
#include "core/pools.hpp"

namespace {

/// A pool whose one worker is held, and the order in which its tasks then run.
struct HeldPool {
  explicit HeldPool(tv::PoolOptions options) : pool(std::move(options)) {
    pool.execute(gate.task());
    gate.await(1);
  }
  explicit HeldPool(std::size_t queue, tv::Rejection policy = tv::Rejection::abort)
      : HeldPool(with(policy, tv::PoolOptions::fixed("held", 1, queue))) {}
  ~HeldPool() { gate.open(); }

  std::future<void> add(char name, tv::TaskOptions options = {}) {
    options.label = std::string(1, name);
    return pool.submit(options, [this, name] { order += name; });
  }
  std::string run_all() {
    gate.open();
    REQUIRE(pool.wait_idle(2min));
    return order;
  }

  Gate gate;
  std::string order;
  tv::ThreadPool pool;
};

const tv::TaskOptions high{.priority = tv::Priority::high};
const tv::TaskOptions low{.priority = tv::Priority::low};

/// Adds a task that is queued before its deadline, however slow the machine, and waits for that to pass.
std::future<void> add_overdue(HeldPool& held) {
  for (auto limit = 1ms;; limit *= 2) {
    const std::size_t queued = held.pool.stats().queued;
    std::future<void> future = held.add('x', {.expires_after = limit});
    const bool was_queued = held.pool.stats().queued > queued;
    std::this_thread::sleep_for(limit);
    if (was_queued) return future;
  }
}

thread_local std::string users_context;

tv::PoolOptions carrying_context(tv::PoolOptions options) {
  options.decorate_task = [](tv::Task task) {
    return tv::Task({}, [task = std::move(task), context = users_context]() mutable {
      const std::string before = std::exchange(users_context, context);
      task();
      users_context = before;
    });
  };
  return options;
}

}  // namespace

TEST_CASE("tasks start by priority, and within one in the order of their submission") {
  HeldPool held(100);
  held.add('a');
  held.add('y', low);
  held.add('b', {.expires_after = 1h});
  held.add('1', high);
  held.add('c');
  held.add('z', low);
  held.add('2', high);
  held.pool.execute({}, [&] { held.order += 'd'; });
  CHECK(held.pool.stats().queued == 8);
  CHECK(held.run_all() == "12abcdyz");
}

TEST_CASE("no priority is starved") {
  HeldPool held(200);
  held.add('l', low);
  held.add('n');
  for (int i = 0; i < 100; ++i) held.add('h', high);
  CHECK(held.run_all() == std::string(32, 'h') + "nl" + std::string(68, 'h'));
}

TEST_CASE("every priority shares the queue's capacity") {
  HeldPool held(2);
  held.add('l', low);
  held.add('n');
  CHECK_THROWS_AS(held.add('h', high), tv::Rejected);
  CHECK_FALSE(held.pool.try_execute(low, [] {}));
  CHECK_FALSE(held.pool.try_execute([] {}));
  CHECK(held.run_all() == "nl");
}

TEST_CASE("the queue's age is that of a low task that others have overtaken") {
  HeldPool held(10);
  held.add('l', low);
  const tv::ledger::Clock clock = own_ledger().clock();
  const std::uint64_t queued_by = clock.now();
  std::this_thread::sleep_for(5ms);
  Gate second;
  held.pool.execute(high, second.task());
  held.gate.open();
  second.await(1);
  const std::uint64_t least_age = clock.now() - queued_by;
  CHECK(observed("held").counts.oldest_queued_ticks >= least_age);
  second.open();
  CHECK(held.run_all() == "l");
  CHECK(observed("held").counts.oldest_queued_ticks == 0);
}

TEST_CASE("discard_oldest evicts from the lowest priority, and never for a lower task") {
  HeldPool held(3, tv::Rejection::discard_oldest);
  held.add('1', high);
  held.add('a');
  auto evicted = held.add('z', low);
  held.add('b');
  CHECK(is_broken(evicted));
  auto outranked = held.add('y', low);
  CHECK(is_broken(outranked));
  held.add('2', high);
  CHECK(held.run_all() == "12b");
}

TEST_CASE("shutdown_now hands tasks back by priority, without those that are stale") {
  HeldPool held(10);
  std::stop_source stop;
  held.add('z', low);
  held.add('a');
  auto stale = held.add('x', {.stop_token = stop.get_token()});
  held.add('1', high);
  held.add('d', {.delay = 1h});
  held.add('b');
  stop.request_stop();
  for (tv::Task& task : held.pool.shutdown_now()) task();
  CHECK(held.run_all() == "1abzd");
  CHECK(has_expired(stale));
  CHECK(held.pool.stats().dropped == 6);
  CHECK(held.pool.stats().expired == 1);
}

TEST_CASE("a stale task leaves the queue, and its future says why") {
  HeldPool held(10);
  std::stop_source stop;
  const std::shared_future<void> overdue = add_overdue(held).share();
  const std::shared_future<void> stopped = held.add('s', {.stop_token = stop.get_token()}).share();
  held.add('a', {.expires_after = std::chrono::hours::max()});
  // It is the timer's thread that takes the overdue one out.
  CHECK(eventually([&] { return held.pool.stats().queued == 2; }));
  const tv::PoolStats before = held.pool.stats();
  stop.request_stop();
  CHECK(held.pool.stats().queued == 1);
  CHECK(held.run_all() == "a");
  CHECK(message_of<tv::Expired>([&] { overdue.get(); }) ==
        "Task \"x\" was dropped unrun: its deadline had passed");
  CHECK(message_of<tv::Expired>([&] { stopped.get(); }) ==
        "Task \"s\" was dropped unrun: its stop token was triggered");
  const tv::PoolStats stats = held.pool.stats();
  CHECK(stats.expired == before.expired + 1);
  CHECK(stats.dropped == stats.expired);
  CHECK(stats.completed == 2);
  CHECK(stats.submitted == stats.completed + stats.dropped);
}

TEST_CASE("a stale task makes room, wherever it is in the queue") {
  HeldPool held(3);
  std::stop_source stop;
  held.add('a');
  auto stopped = held.add('s', {.stop_token = stop.get_token()});
  auto overdue = add_overdue(held);
  held.add('b');
  CHECK(has_expired(overdue));
  stop.request_stop();
  held.add('c', high);
  CHECK(has_expired(stopped));
  CHECK(held.pool.stats().rejected == 0);
  CHECK_THROWS_AS(held.add('d'), tv::Rejected);
  CHECK(held.run_all() == "cab");
}

TEST_CASE("a task that is stale already is not run by a free worker, nor by its caller") {
  tv::ThreadPool idle(tv::PoolOptions::cached("idle", 0, 1, 0));
  HeldPool full(0, tv::Rejection::caller_runs);
  for (tv::ThreadPool* pool : {&idle, &full.pool}) {
    auto future = pool->submit({.expires_after = -1ms}, [] {});
    CHECK(has_expired(future));
    CHECK(pool->stats().expired == 1);
    CHECK(pool->stats().rejected == 0);
  }
  CHECK(idle.stats().submitted == 1);
  CHECK(idle.stats().threads == 0);
}

TEST_CASE("a blocked submitter waits no longer than a stale task allows") {
  HeldPool held(1, tv::Rejection::block);
  std::stop_source stop;
  std::future<void> stale;
  SUBCASE("a queued one's deadline") {
    stale = held.add('x', {.expires_after = 150ms});
    held.add('a');
  }
  SUBCASE("its own deadline") {
    held.add('a');
    stale = held.add('x', {.expires_after = 150ms});
  }
  // After 100 ms a blocked submitter reports the exhaustion, and sleeps with no time limit.
  const auto stop_later = [&] {
    std::this_thread::sleep_for(150ms);
    stop.request_stop();
  };
  SUBCASE("a queued one's stop token") {
    stale = held.add('x', {.stop_token = stop.get_token()});
    const std::jthread stopper(stop_later);
    held.add('a');
  }
  SUBCASE("its own stop token") {
    held.add('a');
    const std::jthread stopper(stop_later);
    stale = held.add('x', {.stop_token = stop.get_token()});
  }
  CHECK(has_expired(stale));
  CHECK(held.run_all() == "a");
}

TEST_CASE("a running task's token is triggered by its own stop token, and by shutdown_now") {
  tv::ThreadPool pool(carrying_context(tv::PoolOptions::fixed("tokens", 2, 0)));
  std::stop_source first;
  const std::stop_source second;
  std::atomic<int> started{0};
  const auto until_stopped = [&](const std::stop_token& stop) {
    ++started;
    return eventually([&] { return stop.stop_requested(); });
  };
  auto one = pool.submit({.stop_token = first.get_token()}, until_stopped);
  auto other = pool.submit({.stop_token = second.get_token()}, until_stopped);
  REQUIRE(eventually([&] { return started == 2; }));
  first.request_stop();
  CHECK(one.get());
  CHECK_FALSE(pool.submit([](const std::stop_token& stop) { return stop.stop_requested(); }).get());
  CHECK(other.wait_for(0s) == std::future_status::timeout);
  pool.shutdown_now();
  CHECK(other.get());
}

TEST_CASE("decorate_task carries the submitter's context to a worker, and past caller_runs") {
  tv::PoolOptions options = with(tv::Rejection::caller_runs, tv::PoolOptions::fixed("decorated", 1, 2));
  std::vector<std::string> labels;
  options.before_task = [&](std::string_view label) { labels.emplace_back(label); };
  HeldPool held(carrying_context(options));
  const auto submit_in = [&](const char* context, const tv::TaskOptions& task_options) {
    users_context = context;
    return held.pool.submit(task_options, [] { return std::exchange(users_context, "changed"); });
  };
  auto plain = submit_in("r1", {.label = "plain"});
  auto urgent = submit_in("r2", {.label = "urgent", .kind = "k", .priority = tv::Priority::high});
  CHECK(submit_in("r3", {}).get() == "r3");
  CHECK(users_context == "r3");
  held.run_all();
  CHECK(plain.get() == "r1");
  CHECK(urgent.get() == "r2");
  CHECK(labels == std::vector<std::string>{"", "urgent", "plain"});
}

TEST_CASE("a decorated task fails, expires and is refused as any other") {
  HeldPool held(carrying_context(tv::PoolOptions::fixed("decorated", 1, 2)));
  std::stop_source stop;
  const std::shared_future<void> failing = held.pool.submit([] { throw std::runtime_error("no"); }).share();
  auto stopped = held.add('s', {.kind = "k", .stop_token = stop.get_token()});

  users_context = "at the refusal";
  std::string seen;
  tv::Task refused("refused", [&] { seen = users_context; });
  CHECK_FALSE(held.pool.try_execute(std::move(refused)));
  users_context = "later";
  refused();  // NOLINT(bugprone-use-after-move): a refused task is left as it was
  CHECK(seen == "later");

  stop.request_stop();
  held.run_all();
  CHECK(message_of<std::runtime_error>([&] { failing.get(); }) == "no");
  CHECK(has_expired(stopped));
  CHECK(held.pool.stats().failed == 1);
}

TEST_CASE("a decorator's failure reaches the submitter") {
  tv::PoolOptions options;
  options.decorate_task = [](const tv::Task&) { return tv::Task(); };
  tv::ThreadPool pool(options);
  CHECK(message_of<std::invalid_argument>([&] { pool.execute([] {}); }) ==
        "threadvitals: decorate_task returned an empty task");
  CHECK(pool.stats().submitted == 0);
}

TEST_CASE("wait_idle waits for tasks and for theirs, but not for a delay") {
  HeldPool held(10);
  held.add('d', {.delay = 1h});
  CHECK_FALSE(held.pool.wait_idle(1ms));
  int left = 2000;
  const std::function<void()> chain = [&] {
    if (--left > 0) held.pool.execute(chain);
  };
  held.pool.execute(chain);
  held.pool.resize(3, 3);
  held.run_all();
  CHECK(left == 0);
  CHECK(held.pool.wait_idle(0s));
}

TEST_CASE("once tasks with options have gone, a small task allocates nothing again") {
  tv::ThreadPool pool(tv::PoolOptions::fixed("plain", 1, 10));
  const auto allocations_of_plain_tasks = [&] {
    const std::int64_t before = tv::test::allocations;
    for (int i = 0; i < 300; ++i) {
      pool.execute({.label = "only a label"}, [] {});
      if (!pool.wait_idle(2min)) return std::int64_t{-1};
    }
    return tv::test::allocations - before;
  };
  CHECK(allocations_of_plain_tasks() > 0);
  pool.submit(high, [] {}).get();
  CHECK(allocations_of_plain_tasks() == 0);
}

TEST_CASE("a deadline, a kind and a context cost no allocation") {
  tv::ThreadPool pool(tv::PoolOptions::fixed("terms", 1, 10));
  const tv::TaskContext context("req=7");
  const tv::TaskOptions options{.label = "price cart 17", .kind = "price", .expires_after = 1h};
  const auto allocations = [&] {
    const std::int64_t before = tv::test::allocations;
    for (int i = 0; i < 300; ++i) {
      pool.execute(options, [] {});
      if (!pool.wait_idle(2min)) return std::int64_t{-1};
    }
    return tv::test::allocations - before;
  };
  CHECK(allocations() > 0);
  CHECK(allocations() == 0);
}

TEST_CASE("a task keeps its function, label, kind and context whatever their sizes, also in the next pool") {
  const auto check = [](auto bytes) {
    bytes.fill('b');
    for (const std::size_t label_size : {0, 1, 20, 70, 103, 120}) {
      for (const std::size_t kind_size : {1, 9, 71, 120}) {
        const std::string label(label_size, 'l');
        const std::string kind(kind_size, 'k');
        HeldPool held(1);
        std::future<std::string> seen;
        {
          const tv::TaskContext context("req=7");
          seen = held.pool.submit({.label = label, .kind = kind, .expires_after = 1h}, [bytes] {
            return std::string(bytes.begin(), bytes.end()) + tv::TaskContext::current();
          });
        }
        tv::Task task = std::move(held.pool.shutdown_now().at(0));
        CHECK(task.label() == label);
        tv::ThreadPool next(tv::PoolOptions::fixed("next", 1, 1));
        next.execute(std::move(task));
        CHECK(seen.get() == std::string(bytes.size(), 'b') + "req=7");
        CHECK(observed("next").kinds.at(0).name == kind);
      }
    }
  };
  check(std::array<char, 1>());
  check(std::array<char, 31>());
  check(std::array<char, 39>());
  check(std::array<char, 200>());
}

TEST_CASE("a task that is handed back has no deadline in the next pool") {
  for (auto limit = 1ms;; limit *= 2) {
    HeldPool held(1);
    std::future<void> future = held.add('x', {.expires_after = limit});
    std::vector<tv::Task> tasks = held.pool.shutdown_now();
    if (tasks.empty()) continue;
    std::this_thread::sleep_for(2 * limit);
    tv::ThreadPool().execute(std::move(tasks.at(0)));
    CHECK_FALSE(has_expired(future));
    return;
  }
}

TEST_CASE("each deadline takes its task out of the queue, whichever came first") {
  HeldPool held(10);
  held.add('a', {.expires_after = 1h});
  auto later = held.add('y', {.expires_after = 60ms});
  auto sooner = held.add('x', {.expires_after = 20ms});
  held.add('b');
  CHECK(eventually([&] { return held.pool.stats().expired == 2; }));
  auto afterwards = held.add('z', {.expires_after = 20ms});
  CHECK(eventually([&] { return held.pool.stats().expired == 3; }));
  CHECK(held.pool.stats().queued == 2);
  CHECK(held.run_all() == "ab");
  for (std::future<void>* each : {&sooner, &later, &afterwards}) CHECK(has_expired(*each));
}

TEST_CASE("a deep queue keeps its memory for the next backlog, and an unbounded one gives it back") {
  const auto allocations_of_second_backlog = [](tv::ThreadPool& pool) {
    std::int64_t allocations = 0;
    for (const int tasks : {8000, 7000}) {
      Gate gate;
      pool.execute(gate.task());
      gate.await(1);
      const std::int64_t before = tv::test::allocations;
      for (int i = 0; i < tasks; ++i) pool.execute([] {});
      allocations = tv::test::allocations - before;
      gate.open();
      REQUIRE(pool.wait_idle(2min));
    }
    return allocations;
  };
  tv::ThreadPool pool(tv::PoolOptions::fixed("deep", 1, 8000));
  CHECK(allocations_of_second_backlog(pool) == 0);
  const tv::detail::LogReceiver ignores_changes([](std::string_view) {});
  tv::reconfigure("threadname=deep&queues=-1");
  CHECK(allocations_of_second_backlog(pool) > 0);
}

TEST_CASE("whichever allocation fails, an accepted task with options runs once") {
  tv::ThreadPool().submit([] {}).get();
  bool ran_out = true;
  for (std::int64_t allowed = 0; ran_out; ++allowed) {
    HeldPool held(carrying_context(tv::PoolOptions::fixed("scarce", 1, 100)));
    const std::stop_source stop;
    const tv::TaskOptions options{.priority = tv::Priority::low, .stop_token = stop.get_token()};
    int accepted = 0;
    int ran = 0;
    tv::test::allocation_limit = tv::test::allocations + allowed;
    for (int i = 0; i < 8; ++i) try {
        held.pool.execute(i % 4 == 3 ? options : tv::TaskOptions(), [&] { ++ran; });
        ++accepted;
      } catch (const std::bad_alloc&) {
      }
    ran_out = tv::test::allocations > tv::test::allocation_limit.exchange(INT64_MAX);
    held.run_all();
    REQUIRE(ran == accepted);
  }
}
