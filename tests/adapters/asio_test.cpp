// Built once for standalone Asio, and once for Boost's.
#include <utility>  // Boost 1.74's awaitable.hpp lacks it.

#ifdef WITH_BOOST
#include <boost/asio/bind_executor.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/defer.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/dispatch.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/asio/use_awaitable.hpp>
namespace asio = boost::asio;
#define EXAMPLE "boost_asio"
#else
#include <asio/bind_executor.hpp>
#include <asio/co_spawn.hpp>
#include <asio/defer.hpp>
#include <asio/detached.hpp>
#include <asio/dispatch.hpp>
#include <asio/executor_work_guard.hpp>
#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>
#include <asio/steady_timer.hpp>
#include <asio/thread_pool.hpp>
#include <asio/use_awaitable.hpp>
#define EXAMPLE "asio"
#endif

#include <threadvitals/adapters/asio.hpp>
#include <threadvitals/thread_pool.hpp>

#include "adapters/watched_program.hpp"
#include "core/observed.hpp"
#include "support/gate.hpp"

namespace threadvitals::test {
namespace {

namespace execution = asio::execution;

using PoolExecutor = ProbedExecutor<asio::thread_pool::executor_type>;
using ContextExecutor = ProbedExecutor<asio::io_context::executor_type>;

static_assert(execution::is_executor<PoolExecutor>::value);
static_assert(std::is_nothrow_copy_constructible_v<PoolExecutor>);
// any_io_executor allocates for more than this.
static_assert(sizeof(PoolExecutor) <= 3 * sizeof(void*) && sizeof(ContextExecutor) <= 3 * sizeof(void*));
static_assert(asio::can_require<PoolExecutor, execution::blocking_t::always_t>::value);
static_assert(!asio::can_require<ContextExecutor, execution::blocking_t::always_t>::value);

struct ProbedContext {
  asio::io_context context;
  PoolProbe probe;
  ContextExecutor executor = probed(context, probe);
};

template <class Value>
struct CountingAllocator {
  using value_type = Value;
  explicit CountingAllocator(int* count) : allocations(count) {}
  template <class Other>
  CountingAllocator(const CountingAllocator<Other>& other) : allocations(other.allocations) {}
  Value* allocate(std::size_t count) { return ++*allocations, std::allocator<Value>().allocate(count); }
  void deallocate(Value* values, std::size_t count) { std::allocator<Value>().deallocate(values, count); }
  bool operator==(const CountingAllocator&) const = default;

  int* allocations;
};

struct HandlerWithAllocator {
  using allocator_type = CountingAllocator<char>;
  allocator_type get_allocator() const { return allocator_type(allocations); }
  void operator()() const {}

  int* allocations;
};

struct HandlerWithHook {
  template <class Function>
  friend void asio_handler_invoke(Function& function, HandlerWithHook* handler) {
    ++*handler->hooked;
    function();
  }
  void operator()() const {}

  int* hooked;
};

}  // namespace

TEST_CASE("the Asio example") { CHECK(check_backlog_example(EXAMPLE) == "20005 tasks\n"); }

TEST_CASE("a label outlives the string that it was made from, and its executor") {
  for (const std::size_t size : {5, 31, 32, 120}) {
    asio::io_context context;
    PoolProbe probe({.name = "labelled"});
    std::string shown;
    {
      std::string name(size, 'n');
      const auto executor = probed(context, probe).labelled(name.c_str());
      static_assert(std::is_nothrow_copy_constructible_v<decltype(executor)>);
      CHECK(executor == probed(context, probe).labelled(name));
      asio::post(asio::make_strand(executor),
                 [&] { shown = observed("labelled").workers.at(0).task.value().label; });
      std::fill(name.begin(), name.end(), 'x');
    }
    context.run();
    CHECK(shown == std::string(size, 'n'));
  }
}

TEST_CASE("posts from many threads, to a pool and to a strand, are counted one by one") {
  asio::thread_pool pool(4);
  PoolProbe probe;
  const auto executor = probed(pool, probe);
  const auto strand = asio::make_strand(executor);
  CHECK(strand.get_inner_executor() == executor);
  int in_strand = 0;
  const auto count = [&] { in_strand += strand.running_in_this_thread() ? 1 : 0; };
  std::vector<std::jthread> posters(4);
  for (auto& poster : posters) {
    poster = std::jthread([&] {
      for (int i = 0; i < 5'000; ++i) asio::post(executor, [&] { asio::defer(strand, count); });
    });
  }
  posters.clear();
  pool.join();
  const PoolStats stats = probe.stats();
  CHECK(in_strand == 20'000);
  CHECK(stats.submitted == 40'000);
  CHECK(stats.completed == 40'000);
  CHECK(stats.max_threads == 4);
  CHECK(stats.largest <= 4);
  CHECK(stats.threads == 0);
  CHECK(stats.worker_deaths == 0);
}

TEST_CASE_FIXTURE(ProbedContext, "a handler dispatched inline is a task, but no second active worker") {
  PoolStats inside;
  asio::post(executor, [&] {
    asio::dispatch(executor, [&] { inside = probe.stats(); });
    CHECK(inside.submitted == 2);
  });
  context.run();
  CHECK(inside.active == 1);
  CHECK(inside.queued == 0);
  CHECK(probe.stats().completed == 2);
}

TEST_CASE_FIXTURE(ProbedContext, "properties and equality are the inner executor's") {
  CHECK(&asio::query(executor, execution::context) == &context);
  CHECK(&executor.context() == &context);
  CHECK((asio::query(executor, execution::blocking) == execution::blocking.possibly));
  const auto never = asio::require(executor, execution::blocking.never);
  CHECK((asio::query(never, execution::blocking) == execution::blocking.never));
  CHECK((asio::query(asio::prefer(never, execution::relationship.continuation), execution::relationship) ==
         execution::relationship.continuation));
  CHECK((asio::query(executor, execution::mapping) == execution::mapping.thread));
  CHECK(executor == probed(context.get_executor(), probe));
  PoolProbe other;
  CHECK(executor != probed(context, other));
}

TEST_CASE_FIXTURE(ProbedContext, "tracked work keeps the context running, and is no task") {
  auto guard = asio::make_work_guard(executor);
  context.poll();
  CHECK_FALSE(context.stopped());
  guard.reset();
  CHECK(context.stopped());
  CHECK(probe.stats().submitted == 0);
}

TEST_CASE_FIXTURE(ProbedContext, "it counts as an any_io_executor, and over one") {
  const asio::any_io_executor erased = executor;
  asio::post(erased, [only_moves = std::make_unique<int>()] {});
  asio::post(probed(asio::any_io_executor(asio::make_strand(context)), probe), [] {});
  CHECK(probe.stats().queued == 2);
  context.run();
  CHECK(probe.stats().completed == 2);
}

TEST_CASE_FIXTURE(ProbedContext, "timers and sockets count as they complete, not while they wait") {
  using asio::ip::tcp;
  tcp::acceptor acceptor(executor, {asio::ip::address_v4::loopback(), 0});
  tcp::socket server(executor);
  tcp::socket client(asio::make_strand(executor));
  asio::steady_timer timer(executor, std::chrono::hours(1));
  char byte = 0;
  timer.async_wait([&](auto /*cancelled*/) { CHECK(probe.stats().active == 1); });
  acceptor.async_accept(server, [&](auto /*error*/) {
    server.async_read_some(asio::buffer(&byte, 1), [&](auto /*error*/, auto /*size*/) { timer.cancel(); });
  });
  context.poll();
  CHECK(probe.stats().submitted == 0);
  client.async_connect(acceptor.local_endpoint(), [&](auto /*error*/) { client.send(asio::buffer("x", 1)); });
  context.run();
  CHECK(byte == 'x');
  CHECK(probe.stats().submitted == 4);
  CHECK(probe.stats().completed == 4);
}

// Clang 14 has no coroutines that these versions of Asio can use.
#if !defined(__clang__) || defined(ASIO_HAS_CO_AWAIT) || defined(BOOST_ASIO_HAS_CO_AWAIT)
namespace {

asio::awaitable<void> wake_up_often(PoolProbe& probe) {
  asio::steady_timer timer(co_await asio::this_coro::executor);
  const auto before = probe.stats().submitted;
  for (unsigned wakes = 1; wakes <= 10; ++wakes) {
    timer.expires_after(std::chrono::seconds(0));
    co_await timer.async_wait(asio::use_awaitable);
    CHECK(probe.stats().active == 1);
    CHECK(probe.stats().submitted == before + wakes);
  }
}

}  // namespace

TEST_CASE_FIXTURE(ProbedContext, "each stretch of a coroutine is a task") {
  asio::co_spawn(asio::make_strand(executor), wake_up_often(probe), asio::detached);
  context.run();
  CHECK(probe.stats().completed > 10);
  CHECK(probe.stats().completed == probe.stats().submitted);
}

asio::awaitable<void> serve_request(std::string name, ThreadPool& pool, std::string& seen) {
  const CoroutineContext context(name);
  asio::steady_timer timer(co_await asio::this_coro::executor, std::chrono::seconds(0));
  for (int turn = 0; turn < 2; ++turn) {
    co_await timer.async_wait(asio::use_awaitable);
    seen += name + '=' + context.run([&] { return pool.submit(TaskContext::current); }).get() +
            TaskContext::current() + ' ';
  }
}

TEST_CASE_FIXTURE(ProbedContext, "coroutines that take turns on one thread each name their own request") {
  ThreadPool pool;
  asio::any_io_executor chosen = executor;
  SUBCASE("probed") {}
  SUBCASE("plain") { chosen = context.get_executor(); }
  std::string seen;
  for (const char* name : {"A", "B"}) asio::co_spawn(chosen, serve_request(name, pool, seen), asio::detached);
  context.run();
  CHECK(times_in(seen, "A=A ") == 2);
  CHECK(times_in(seen, "B=B ") == 2);
}
#endif

TEST_CASE_FIXTURE(ProbedContext, "a handler's own executor and allocator are used") {
  asio::thread_pool pool(1);
  PoolProbe pool_probe;
  const auto elsewhere = probed(pool, pool_probe);
  asio::steady_timer timer(executor, std::chrono::seconds(0));
  timer.async_wait(
      asio::bind_executor(elsewhere, [&](auto /*error*/) { CHECK(elsewhere.running_in_this_thread()); }));
  int allocations = 0;
  asio::post(executor, HandlerWithAllocator{&allocations});
  context.run();
  pool.join();
  CHECK(allocations == 1);
  CHECK(probe.stats().completed == 1);
  CHECK(pool_probe.stats().completed == 1);
}

TEST_CASE_FIXTURE(ProbedContext, "a handler's invocation hook is called as often as without the probe") {
  int plain = 0;
  int through_probe = 0;
  asio::post(context.get_executor(), HandlerWithHook{&plain});
  asio::post(executor, HandlerWithHook{&through_probe});
  context.run();
  CHECK(through_probe == plain);
}

TEST_CASE_FIXTURE(ProbedContext, "an exception leaves run(), and is a failed task") {
  asio::post(executor, [] { throw std::runtime_error("no stock"); });
  CHECK_THROWS_WITH(context.run(), "no stock");
  CHECK(probe.stats().failed == 1);
  CHECK(probe.stats().worker_deaths == 0);
}

TEST_CASE("handlers that a context never runs are dropped") {
  PoolProbe probe;
  {
    asio::io_context context;
    asio::post(probed(context, probe), [] {});
  }
  CHECK(probe.stats().dropped == 1);
  CHECK(probe.stats().queued == 0);
}

TEST_CASE("handlers may go on using the executor after the probe has gone") {
  asio::thread_pool pool(1);
  std::optional<PoolProbe> probe(std::in_place);
  const auto executor = probed(pool, *probe);
  Gate gate;
  std::atomic<int> ran = 0;
  const auto post_one = [&] { asio::post(executor, [&] { ++ran; }); };
  asio::post(executor, [&] { gate.pass(), post_one(); });
  gate.await(1);
  probe.reset();
  std::thread(post_one).join();
  gate.open();
  pool.join();
  CHECK(ran == 2);
}

}  // namespace threadvitals::test
