#include <functional>
#include <utility>
#include <vector>

#include "core/pools.hpp"

TEST_CASE("an invalid option is an error that names it") {
  using Spoil = std::function<void(tv::PoolOptions&)>;
  const std::vector<std::pair<const char*, Spoil>> cases{
      {"name", [](auto& options) { options.name = ""; }},
      {"name", [](auto& options) { options.name.assign(201, 'n'); }},
      {"max_threads", [](auto& options) { options.core_threads = options.max_threads = 0; }},
      {"core_threads (3) must not exceed max_threads (2)", [](auto& options) { options.core_threads = 3; }},
      {"core_threads is -2", [](auto& options) { options.core_threads = -2; }},
      {"queue_capacity is -5", [](auto& options) { options.queue_capacity = -5; }},
      {"delayed_capacity is -5", [](auto& options) { options.delayed_capacity = -5; }},
      {"keep_alive", [](auto& options) { options.keep_alive = -1s; }},
      {"stuck_after", [](auto& options) { options.stuck_after = 0s; }},
      {"stack_size", [](auto& options) { options.stack_size = 10; }},
      {"exhausted_after", [](auto& options) { options.exhausted_after = -1s; }}};
  for (const auto& [field, spoil] : cases) {
    tv::PoolOptions options = tv::PoolOptions::fixed("valid", 2, 2);
    spoil(options);
    CHECK_HAS(message_of<std::invalid_argument>([&] { const tv::ThreadPool pool(options); }), field);
  }
  CHECK_HAS(message_of<std::invalid_argument>([] { const tv::PoolProbe probe({.name = ""}); }), "name");
}

TEST_CASE("a size that is not set follows the one that is, on any machine") {
  using Sizes = std::pair<std::size_t, std::size_t>;
  const auto sizes_of = [](const tv::PoolOptions& options) {
    const tv::PoolStats stats = tv::ThreadPool(options).stats();
    return Sizes(stats.core_threads, stats.max_threads);
  };
  const std::size_t cpus = tv::detail::usable_cpus();
  CHECK(sizes_of({}) == Sizes(cpus, cpus));
  CHECK(sizes_of({.core_threads = cpus + 2}) == Sizes(cpus + 2, cpus + 2));
  CHECK(sizes_of({.max_threads = 1}) == Sizes(1, 1));
  CHECK(sizes_of({.core_threads = 0}) == Sizes(0, cpus));
  CHECK(sizes_of({.max_threads = cpus + 2}) == Sizes(cpus, cpus + 2));
  CHECK_THROWS_AS(sizes_of({.core_threads = cpus + 2, .max_threads = cpus}), std::invalid_argument);

  tv::PoolOptions assigned;
  assigned.core_threads *= 3;
  CHECK(sizes_of(assigned) == Sizes(3 * cpus, 3 * cpus));
}

TEST_CASE("Dubbo's parameters have Dubbo's defaults") {
  const tv::PoolOptions fixed = tv::PoolOptions::parse("");
  CHECK(fixed.core_threads == 200);
  CHECK(fixed.max_threads == 200);
  CHECK(fixed.queue_capacity == 0);

  const tv::PoolOptions cached = tv::PoolOptions::parse("threadpool=cached");
  CHECK(cached.core_threads == 0);
  CHECK(cached.max_threads == 0x7fff'ffff);
  CHECK(cached.keep_alive == 60s);

  CHECK(tv::PoolOptions::parse("threadpool=cached&alive=1h30m").keep_alive == std::chrono::minutes(90));
  const tv::PoolOptions limited = tv::PoolOptions::parse("threadpool=limited&queues=-1&alive=5");
  CHECK(limited.max_threads == 200);
  CHECK(limited.queue_capacity == tv::unbounded);
  CHECK(limited.keep_alive == std::chrono::nanoseconds::max());

  const tv::PoolOptions eager = tv::PoolOptions::parse("threadpool=eager");
  CHECK(eager.growth == tv::Growth::threads_first);
  CHECK(eager.max_threads == 0x7fff'ffff);
  CHECK(eager.queue_capacity == 1);

  for (const tv::PoolOptions& options : {fixed, cached, limited, eager}) {
    CHECK(tv::ThreadPool(options).submit([] { return true; }).get());
  }
}

TEST_CASE("parameters mean the same however they were typed") {
  for (const char* text : {
           "threadpool=eager&threadname=r%20pc&corethreads=2&threads=8&queues=100&alive=500",
           "dubbo://10.0.0.1:20880/a.B?x=1&threadpool=eager&threadname=r "
           "pc&corethreads=2&threads=8&queues=100&alive=500#f",
           "?threadpool=eager&amp;threadname=r%20pc&amp;corethreads=2&amp;threads=8&amp;queues=100&amp;alive="
           "500",
           "\xef\xbb\xbfthreadpool = eager\r\nthreadname = r "
           "pc\r\ncorethreads=2\r\nthreads=+8\r\nqueues=100\r\nalive=500\r\n",
           "threadpool: eager\nthreadname: r pc\ncorethreads: 2\nthreads: 8\nqueues: 100\nalive: 500\n",
       }) {
    CAPTURE(text);
    const tv::PoolOptions options = tv::PoolOptions::parse(text);
    CHECK(options.name == "r pc");
    CHECK(options.growth == tv::Growth::threads_first);
    CHECK(options.core_threads == 2);
    CHECK(options.max_threads == 8);
    CHECK(options.queue_capacity == 100);
    CHECK(options.keep_alive == 500ms);
  }
}

TEST_CASE("a bad parameter is an error that quotes it") {
  for (const char* bad :
       {"threadpool=huge", "threads=0", "threads=8x", "threads=", "threads=99999999999999999999",
        "corethreads=-1", "queues=1.5", "alive=-1", "threadname=", "threadname=rpc threads=8"}) {
    CHECK_HAS(message_of<std::invalid_argument>([&] { tv::PoolOptions::parse(bad); }), bad);
  }
  CHECK_HAS(message_of<std::invalid_argument>(
                [] { tv::PoolOptions::parse("threadpool=cached&corethreads=9&threads=8"); }),
            "corethreads=9 must be at most threads=8");
}
