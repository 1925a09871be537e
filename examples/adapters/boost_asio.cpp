// Threads that run a Boost.Asio io_context serve timers, and then hang until you press Enter.
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <deque>
#include <iostream>
#include <latch>
#include <thread>
#include <threadvitals/adapters/asio.hpp>
#include <threadvitals/monitor.hpp>
namespace tv = threadvitals;

std::latch restocked(1);

[[gnu::noinline]] void reserve_stock() { restocked.wait(); }

int main() {
  tv::Monitor monitor;
  boost::asio::io_context context;
  tv::PoolProbe probe({.name = "orders", .max_threads = 4, .exhausted_after = std::chrono::seconds(1)});
  auto executor = tv::probed(context, probe);  // Use it wherever you passed the context.

  std::deque<boost::asio::steady_timer> timers;
  std::atomic<int> expired = 0;
  for (int cart = 0; cart < 20'000; ++cart) {
    timers.emplace_back(executor, std::chrono::microseconds(cart)).async_wait([&](auto /*error*/) {
      if (++expired < 20'000) return;
      // Four block the threads and the fifth waits, so in a second the monitor records an incident.
      for (int i = 0; i < 5; ++i) boost::asio::post(executor.labelled("check out"), reserve_stock);
    });
  }
  std::deque<std::jthread> threads;
  while (threads.size() < 4) threads.emplace_back([&] { context.run(); });
  std::cin.get();
  restocked.count_down();
  threads.clear();
  std::cout << probe.stats().completed << " tasks\n";
}
