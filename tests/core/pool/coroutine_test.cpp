#include <unistd.h>

#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include <threadvitals/task_context.hpp>

#include "core/pool/coroutines.hpp"
#include "core/pools.hpp"

namespace {

/// Says how the last hop ended: "here", "elsewhere", or the reason of its rejection.
Detached hop(tv::ThreadPool& pool, std::promise<std::string> outcome, int times) {
  // Unlike pthread_self, this is not assumed to stay the same across a suspension.
  const pid_t origin = ::gettid();
  std::string last;
  for (int i = 0; i < times; ++i) {
    try {
      co_await pool.schedule("hop");
      last = ::gettid() == origin ? "here" : "elsewhere";
    } catch (const tv::Rejected& rejected) {
      last = rejected.reason() == tv::Rejected::Reason::shutdown ? "shutdown" : "exhausted";
    }
  }
  outcome.set_value(last);
}

std::future<std::string> start_hop(tv::ThreadPool& pool, int times = 1) {
  std::promise<std::string> outcome;
  std::future<std::string> future = outcome.get_future();
  hop(pool, std::move(outcome), times);
  return future;
}

Detached travel(tv::ThreadPool& first, tv::ThreadPool& second, std::promise<std::string> seen) {
  const tv::CoroutineContext own("own");
  co_await first.schedule();
  std::string contexts = tv::TaskContext::current();
  co_await first.schedule(own);
  contexts += ' ' + tv::TaskContext::current();
  co_await second.schedule("urgent", tv::Priority::high);
  seen.set_value(contexts + ' ' + tv::TaskContext::current());
}

Detached fall_back(tv::ThreadPool& first, tv::ThreadPool& second, std::promise<std::string> seen) {
  const tv::CoroutineContext own("own");
  std::string contexts = "not rejected";
  try {
    co_await first.schedule(own);
  } catch (const tv::Rejected&) {
    contexts = tv::TaskContext::current();
  }
  co_await second.schedule();
  seen.set_value(contexts + ' ' + tv::TaskContext::current());
}

}  // namespace

TEST_CASE("a coroutine goes on as a task of the pool") {
  tv::ThreadPool pool(tv::PoolOptions::fixed("hops", 2, 10));
  CHECK(start_hop(pool, 100).get() == "elsewhere");
  CHECK(drained(pool).completed == 100);
  CHECK(start_hop(pool).get() == "shutdown");
}

TEST_CASE("a coroutine takes its context along, and leaves none behind") {
  tv::ThreadPool first;
  tv::ThreadPool second;
  const tv::TaskContext outer("outer");
  std::promise<std::string> seen;
  std::future<std::string> future = seen.get_future();
  travel(first, second, std::move(seen));
  CHECK(tv::TaskContext::current() == "outer");
  CHECK(future.get() == "outer own own");
}

TEST_CASE("a refused coroutine goes on at once, and however often, its stack does not grow") {
  for (const auto policy : {tv::Rejection::abort, tv::Rejection::discard, tv::Rejection::discard_oldest,
                            tv::Rejection::caller_runs}) {
    Gate gate;
    tv::ThreadPool pool(with(policy, tv::PoolOptions::fixed("full", 1, 0)));
    pool.execute(gate.task());
    const bool runs = policy == tv::Rejection::caller_runs;
    CHECK(start_hop(pool, runs ? 50'000 : 2).get() == (runs ? "here" : "exhausted"));
    gate.open();
    pool.shutdown();
    CHECK(start_hop(pool).get() == "shutdown");
  }
}

TEST_CASE("a queued coroutine is resumed once, whatever becomes of its task") {
  Gate gate;
  tv::ThreadPool pool(with(tv::Rejection::discard_oldest, tv::PoolOptions::fixed("queued", 1, 1)));
  pool.execute(gate.task());
  auto outcome = start_hop(pool);
  SUBCASE("evicted") {
    pool.execute([] {});
    CHECK(outcome.get() == "exhausted");
  }
  SUBCASE("handed back and destroyed") {
    CHECK(pool.shutdown_now().at(0).label() == "hop");
    CHECK(outcome.get() == "shutdown");
  }
  SUBCASE("handed back and run") {
    pool.shutdown_now().at(0)();
    CHECK(outcome.get() == "here");
  }
  gate.open();
}

TEST_CASE("a coroutine whose task is dropped keeps its context, and so does the thread that drops it") {
  Gate gate;
  tv::ThreadPool spare;
  tv::ThreadPool pool(with(tv::Rejection::discard_oldest, tv::PoolOptions::fixed("queued", 1, 1)));
  pool.execute(gate.task());
  std::promise<std::string> seen;
  std::future<std::string> future = seen.get_future();
  fall_back(pool, spare, std::move(seen));
  const tv::TaskContext other("other");
  SUBCASE("evicted") {
    pool.execute([] {});
  }
  SUBCASE("handed back and destroyed") { pool.shutdown_now(); }
  CHECK(tv::TaskContext::current() == "other");
  CHECK(future.get() == "own own");
  gate.open();
}

TEST_CASE("a coroutine whose task on_rejected keeps waits for it, even if that throws") {
  std::vector<tv::Task> kept;
  tv::PoolOptions options;
  options.on_rejected = [&](tv::Task task, const tv::PoolStats&) {
    kept.push_back(std::move(task));
    throw std::runtime_error("kept");
  };
  tv::ThreadPool pool(options);
  pool.shutdown();
  auto outcome = start_hop(pool);
  CHECK(outcome.wait_for(0s) == std::future_status::timeout);
  kept.at(0)();
  CHECK(outcome.get() == "here");
}

namespace {

/// A coroutine that another awaits, so that the two suspend together.
struct Awaited {
  struct promise_type {  // NOLINT(readability-identifier-naming): the language's name
    Awaited get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    std::suspend_always initial_suspend() noexcept { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() const { parent.resume(); }
    void unhandled_exception() { std::terminate(); }
    std::coroutine_handle<> parent;
  };
  bool await_ready() const { return false; }
  std::coroutine_handle<> await_suspend(std::coroutine_handle<> parent) const {
    own.promise().parent = parent;
    return own;
  }
  void await_resume() const {}
  std::coroutine_handle<promise_type> own;
};

Awaited awaited_hop(tv::ThreadPool& pool) { co_await pool.schedule(); }

Awaited awaited_hop(tv::ThreadPool& pool, const tv::CoroutineContext& context) {
  co_await pool.schedule(context);
}

Detached through_a_child(tv::ThreadPool& pool, std::string& seen) {
  co_await awaited_hop(pool);
  seen += tv::TaskContext::current() + ' ';
}

Detached with_value(tv::ThreadPool& pool, std::string& seen) {
  const tv::CoroutineContext own("value");
  co_await awaited_hop(pool, own);
  seen += tv::TaskContext::current() + ' ';
}

Detached in_a_frame(std::function<void()> start) {
  const tv::TaskContext caller("caller");
  start();
  co_return;
}

}  // namespace

TEST_CASE("a caller keeps its context when it starts a coroutine, wherever it holds it") {
  std::string seen;
  tv::ThreadPool pool(tv::PoolOptions::fixed("hops", 1, 10));
  const auto start = [&] {
    through_a_child(pool, seen);
    with_value(pool, seen);
    start_hop(pool).wait();
    CHECK(tv::TaskContext::current() == "caller");
  };
  SUBCASE("on the stack") {
    const tv::TaskContext caller("caller");
    start();
  }
  SUBCASE("in a coroutine's frame") { in_a_frame(start); }
  SUBCASE("on the heap") {
    const auto caller = std::make_unique<tv::TaskContext>("caller");
    start();
  }
  SUBCASE("as its task's own") { tv::CoroutineContext("caller").run(start); }
  CHECK(seen == "caller value ");
  CHECK(tv::TaskContext::current().empty());
}

TEST_CASE("no coroutine leaves its context to the thread that started it") {
  Gate gate;
  std::string seen;
  tv::ThreadPool pool(tv::PoolOptions::fixed("hops", 1, 10));
  pool.execute(gate.task());
  with_value(pool, seen);
  CHECK(tv::TaskContext::current().empty());
  gate.open();
  drained(pool);
  CHECK(seen == "value ");
}

TEST_CASE("a context that has ended on another thread names nothing more on its first") {
  tv::ThreadPool spare;
  {
    const tv::TaskContext caller("caller");
    auto moved = std::make_unique<tv::TaskContext>("moved");
    std::thread([&] { moved.reset(); }).join();
    CHECK(spare.submit(tv::TaskContext::current).get() == "caller");
  }
  CHECK(spare.submit(tv::TaskContext::current).get().empty());
  CHECK(tv::TaskContext::current().empty());
}

TEST_CASE("a coroutine keeps the context that it was started in, after its caller has ended that") {
  Gate gate;
  tv::ThreadPool pool(tv::PoolOptions::fixed("hops", 1, 10));
  pool.execute(gate.task());
  std::promise<std::string> seen;
  std::future<std::string> future = seen.get_future();
  {
    const tv::TaskContext outer("outer");
    travel(pool, pool, std::move(seen));
  }
  gate.open();
  CHECK(future.get() == "outer own own");
}
