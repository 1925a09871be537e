#include <threadvitals/adapters/httplib.hpp>

#include "adapters/counts.hpp"
#include "core/observed.hpp"
#include "support/gate.hpp"

namespace threadvitals::test {

TEST_CASE("a queue that can refuse a connection says so, and leaves it to the server to close") {
  httplib::Server server;
  const auto pool = use_thread_pool(server, PoolOptions::fixed("http", 1, 1));
  const std::unique_ptr<httplib::TaskQueue> queue(server.new_task_queue());
  Gate gate;
  int served = 0;
  CHECK(queue->enqueue(gate.task()));
  gate.await(1);
  CHECK(queue->enqueue([&] { served += 1; }));
  CHECK_FALSE(queue->enqueue([&] { served += 100; }));
  gate.open();
  queue->shutdown();
  CHECK(served == 1);
  CHECK(at_rest(*pool).completed == 2);
  CHECK(pool->stats().rejected == 1);
}

TEST_CASE("by default a connection is not stuck for the time that keep-alive allows it") {
  const auto stuck_after = [](std::size_t requests, std::chrono::nanoseconds chosen) {
    httplib::Server server;
    use_thread_pool(server, {.name = "http", .stuck_after = chosen});
    server.set_keep_alive_max_count(requests);
    const std::unique_ptr<httplib::TaskQueue> queue(server.new_task_queue());
    return std::chrono::nanoseconds(observed("http").counts.stuck_after_ns);
  };
  using std::chrono::seconds;
  CHECK(stuck_after(100, PoolOptions().stuck_after) == seconds(560));
  CHECK(stuck_after(5, PoolOptions().stuck_after) == seconds(60));
  CHECK(stuck_after(100, seconds(2)) == seconds(2));
}

}  // namespace threadvitals::test
