// An asio::thread_pool does its work, and then hangs until you press Enter.
#include <asio/post.hpp>
#include <asio/thread_pool.hpp>
#include <iostream>
#include <latch>
#include <threadvitals/adapters/asio.hpp>
#include <threadvitals/monitor.hpp>
namespace tv = threadvitals;

std::latch restocked(1);

[[gnu::noinline]] void reserve_stock() { restocked.wait(); }

int main() {
  tv::Monitor monitor;
  asio::thread_pool pool(4);
  tv::PoolProbe probe({.name = "orders", .exhausted_after = std::chrono::seconds(1)});
  auto executor = tv::probed(pool, probe);  // Use it wherever you passed the pool.

  auto books = asio::make_strand(executor);
  std::latch priced(10'000);
  const auto book = [&] { priced.count_down(); };
  for (int cart = 0; cart < 10'000; ++cart) asio::post(executor, [&] { asio::post(books, book); });
  priced.wait();

  // Four block the workers and the fifth waits, so in a second the monitor records an incident.
  for (int cart = 0; cart < 5; ++cart) asio::post(executor.labelled("check out"), reserve_stock);
  std::cin.get();
  restocked.count_down();
  pool.join();
  std::cout << probe.stats().completed << " tasks\n";
}
