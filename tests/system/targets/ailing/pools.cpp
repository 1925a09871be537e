#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <latch>
#include <mutex>
#include <threadvitals/threadvitals.hpp>

#include "scenarios.hpp"

namespace tv = threadvitals;

std::mutex g_db_mutex;

struct Db {
  /// Never answered.
  [[gnu::noinline]] static void query() {
    int ends[2];
    char byte = 0;
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0 || recv(ends[0], &byte, 1, 0) >= 0) std::abort();
  }
  [[gnu::noinline]] static void locked_query() {
    const std::lock_guard lock(g_db_mutex);
    query();
  }
};

namespace shop {

std::atomic<bool> parsing{true};

[[gnu::noinline]] void parse() {
  while (parsing) continue;
}

[[gnu::noinline]] void checkout(tv::ThreadPool& pool, std::latch& all_started) {
  all_started.arrive_and_wait();
  pool.submit("price", [] {}).get();
}

tv::ThreadPool& orders(std::size_t threads, std::size_t queue, std::chrono::milliseconds stuck_after) {
  auto options = tv::PoolOptions::fixed("orders", threads, queue);
  options.stuck_after = stuck_after;
  options.exhausted_after = std::chrono::hours(1);
  return *new tv::ThreadPool(options);
}

/// The test writes a line, which causes a rejection, once it has seen the workers get where they are going.
void fill_with(void (*task)()) {
  tv::ThreadPool& pool = orders(3, 0, std::chrono::hours(1));
  for (int i = 0; i < 3; ++i) pool.execute("get cart", task);
  on_line = [&pool] { pool.try_execute([] {}); };
}

}  // namespace shop

Scenarios pool_scenarios() {
  using namespace shop;
  constexpr std::chrono::milliseconds soon(300);
  Scenarios all;
  all["stuck_on_io"] = [=] {
    tv::ThreadPool& pool = orders(1, 10, soon);
    pool.execute("get cart", Db::query);
    pool.execute("queued behind it", [] {});
  };
  all["stuck_spinning"] = [=] { orders(2, 10, soon).execute("parse", parse); };
  all["starvation"] = [=] {
    static std::latch all_started(2);
    tv::ThreadPool& pool = orders(2, 10, soon);
    for (int i = 0; i < 2; ++i) pool.execute("checkout", [&pool] { checkout(pool, all_started); });
    on_line = [&pool] { pool.resize(3, 3); };
  };
  all["vanished_worker"] = [] {
    auto* probe = new tv::PoolProbe({.name = "legacy"});
    start_thread("legacy-1", probe->wrap("import", [] { syscall(SYS_exit, 0); }));
  };
  all["worker_throws"] = [=] {
    orders(1, 10, soon).execute("price cart", [] { throw std::out_of_range("no such cart"); });
  };
  all["backlog"] = [=] {
    auto options = tv::PoolOptions::fixed("orders", 1, tv::unbounded);
    options.exhausted_after = soon;
    auto* pool = new tv::ThreadPool(options);
    for (int i = 0; i < 2; ++i) pool->execute("get cart", Db::query);
  };
  all["full_on_a_lock"] = [] { fill_with(Db::locked_query); };
  all["full_in_a_call"] = [] { fill_with(Db::query); };
  all["full_on_cpu"] = [] { fill_with(parse); };
  all["late_pool"] = [] { on_line = [] { fill_with(Db::query); }; };
  all["calls_exit"] = [] {
    fill_with(Db::query);
    on_line = [] { std::exit(0); };
  };
  all["calls_exec"] = [] {
    new tv::PoolProbe({.name = "before"});
    on_line = [] { execl("/proc/self/exe", "ailing", "full_in_a_call", nullptr); };
  };
  return all;
}
