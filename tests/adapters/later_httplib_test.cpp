#include <threadvitals/adapters/httplib.hpp>

#include "adapters/counts.hpp"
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

}  // namespace threadvitals::test
