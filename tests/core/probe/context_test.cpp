// `TaskContext` and `relabel`, in thread pools and under probes.
#include <memory>
#include <stdexcept>
#include <thread>

#include <threadvitals/executor_group.hpp>
#include <threadvitals/task_context.hpp>

#include "core/observed.hpp"
#include "core/pools.hpp"

namespace {

/// "label/context" of the one task that the pool runs.
std::string shown_in(const std::string& pool) {
  for (const auto& worker : observed(pool).workers) {
    if (worker.task) return worker.task->label + '/' + worker.task->context;
  }
  return "no task";
}

}  // namespace

TEST_CASE("a context follows tasks from pool to pool, outlives its scope, and reaches no other task") {
  tv::ThreadPool back(tv::PoolOptions::fixed("back", 1, 10));
  tv::ThreadPool front(tv::PoolOptions::fixed("front", 1, 10));
  Gate gate;
  front.execute(gate.task());
  std::future<std::string> seen;
  {
    const tv::TaskContext context("req=r7");
    seen = front.submit("outer", [&] {
      return shown_in("front") + ' ' + back.submit("inner", [] { return shown_in("back"); }).get();
    });
  }
  CHECK(tv::TaskContext::current().empty());
  gate.open();
  CHECK(seen.get() == "outer/req=r7 inner/req=r7");
  CHECK(back.submit("plain", [] { return shown_in("back") + tv::TaskContext::current(); }).get() == "plain/");
}

TEST_CASE("a task can name itself and its request while it runs") {
  tv::ThreadPool pool(tv::PoolOptions::fixed("http", 1, 10));
  const auto handler = [] {
    std::string seen;
    {
      const tv::TaskContext request("req=1");
      tv::relabel("GET /cart");
      {
        const tv::TaskContext inner(std::string(500, 'x'));
        CHECK(shown_in("http") == "GET /cart/" + std::string(117, 'x') + "...");
      }
      seen = shown_in("http");
    }
    return seen + ' ' + shown_in("http");
  };
  CHECK(pool.submit("connection", handler).get() == "GET /cart/req=1 GET /cart/");

  tv::PoolProbe probe({.name = "probed"});
  tv::relabel("no task runs");
  const tv::TaskContext before("req=2");
  const auto running = probe.task("call");
  CHECK(shown_in("probed") == "call/req=2");
  tv::relabel("GetCart");
  const tv::TaskContext after("req=3");
  CHECK(shown_in("probed") == "GetCart/req=3");
}

TEST_CASE("a task that runs inside another renames that one only until it ends") {
  std::string seen;
  const auto nest = [&](const std::string& pool, auto run_inside) {
    tv::relabel("GET /cart");
    run_inside([&] {
      tv::relabel("price");
      tv::relabel("price cart 17");
      seen = shown_in(pool);
    });
    CHECK(seen == "price cart 17/");
    CHECK(shown_in(pool) == "GET /cart/");
  };
  tv::PoolOptions options = with(tv::Rejection::caller_runs, tv::PoolOptions::fixed("outer", 1, 0));
  SUBCASE("under caller_runs") {
    tv::ThreadPool pool(options);
    pool.submit([&] { nest("outer", [&](auto inner) { pool.execute(inner); }); }).get();
  }
  SUBCASE("in on_rejected") {
    options.on_rejected = [](tv::Task task, const tv::PoolStats&) { task(); };
    tv::ThreadPool pool(options);
    pool.submit([&] { nest("outer", [&](auto inner) { pool.execute(inner); }); }).get();
  }
  SUBCASE("under a probe") {
    tv::PoolProbe probe({.name = "outer"});
    const auto running = probe.task("call");
    nest("outer", [&](auto inner) { probe.wrap("inner", inner)(); });
  }
  CHECK_FALSE(seen.empty());
}

TEST_CASE("a wrapped function runs with the context of its wrapping, and not with its caller's") {
  tv::PoolProbe probe({.name = "wrapping"});
  const auto look = [] { return shown_in("wrapping") + ' ' + tv::TaskContext::current(); };
  auto without = probe.wrap("without", look);
  auto with_one = [&] {
    const tv::TaskContext context("req=w");
    return probe.wrap("with", look);
  }();
  std::thread([&] {
    const tv::TaskContext own("own");
    CHECK(with_one() == "with/req=w req=w");
    CHECK(without() == "without/ ");
    CHECK(tv::TaskContext::current() == "own");
  }).join();
}

TEST_CASE("a task that is handed back or run by its caller keeps its context, and leaves the caller's") {
  Gate gate;
  tv::ThreadPool pool(tv::PoolOptions::fixed("handing", 1, 1));
  pool.execute(gate.task());
  gate.await(1);
  std::string seen;
  {
    const tv::TaskContext context("req=h");
    pool.execute("kept", [&] { seen = tv::TaskContext::current(); });
  }
  std::vector<tv::Task> tasks = pool.shutdown_now();
  gate.open();
  const tv::TaskContext own("own");
  CHECK(tasks.at(0).label() == "kept");
  tasks.at(0)();
  CHECK(seen == "req=h");
  CHECK(tv::TaskContext::current() == "own");
}

TEST_CASE("a context that a task leaves open, or that ends out of order, does not linger") {
  tv::ThreadPool pool(tv::PoolOptions::fixed("leaky", 1, 10));
  std::unique_ptr<tv::TaskContext> left;
  pool.submit([&] { left = std::make_unique<tv::TaskContext>("left open"); }).get();
  CHECK(pool.submit("next", [] { return shown_in("leaky") + tv::TaskContext::current(); }).get() == "next/");

  auto context = std::make_unique<tv::TaskContext>("first");
  context = std::make_unique<tv::TaskContext>("second");
  CHECK(tv::TaskContext::current() == "second");
  context.reset();
  CHECK(tv::TaskContext::current().empty());
}

TEST_CASE("a worker's death names the request that it died in") {
  auto reader = own_ledger();
  reader.new_deaths();
  tv::ThreadPool pool(quiet(tv::PoolOptions::fixed("dying", 1, 10)));
  const tv::TaskContext context("req=d");
  pool.execute("fatal", [] { throw std::runtime_error("no"); });
  drained(pool);
  CHECK(reader.new_deaths().at(0).worker.task.value().context == "req=d");
}

TEST_CASE("a dump shows a context inside another with that one, unless both have the same key") {
  tv::ThreadPool pool(tv::PoolOptions::fixed("nested", 1, 10));
  const auto shown_with = [&](const std::string& text) {
    return pool
        .submit([&] {
          const tv::TaskContext inner(text);
          CHECK(tv::TaskContext::current() == text);
          return shown_in("nested");
        })
        .get();
  };
  const tv::TaskContext request("req=1");
  CHECK(shown_with("pricing") == "/req=1 > pricing");
  const tv::TaskContext user("user=ann");
  CHECK(shown_with("step=2") == "/req=1 > user=ann > step=2");
  CHECK(shown_with("req=2") == "/user=ann > req=2");
  CHECK(shown_with(std::string(105, 'x')) == "/user=ann > " + std::string(105, 'x'));
  CHECK(tv::CoroutineContext("alone").run([&] { return shown_with("inner"); }) == "/alone > inner");
}

TEST_CASE("a group's handler has no sender's context, since a batch mixes senders") {
  std::vector<std::string> shown;
  tv::ExecutorGroup<std::string> group({.name = "batches", .lanes = 1}, [&](tv::Batch<std::string> batch) {
    for (const std::string& request : batch.messages) {
      shown.push_back(shown_in("batches"));
      const tv::TaskContext context(request);
      shown.push_back(shown_in("batches"));
    }
  });
  const tv::TaskContext sender("req=1");
  group.execute("key", tv::TaskContext::current());
  group.flush();
  CHECK(shown == std::vector<std::string>{"key/", "key/req=1"});
}
