// A oneTBB arena does its work, and then hangs until you press Enter.
#include <oneapi/tbb/global_control.h>

#include <iostream>
#include <latch>
#include <threadvitals/adapters/tbb.hpp>
#include <threadvitals/monitor.hpp>
namespace tv = threadvitals;

std::latch restocked(1);

[[gnu::noinline]] void reserve_stock() { restocked.wait(); }

int main() {
  tv::Monitor monitor;
  const tbb::global_control four_workers(tbb::global_control::max_allowed_parallelism, 5);
  tv::ProbedArena arena({.name = "orders", .exhausted_after = std::chrono::seconds(1)}, 4, 0);
  tv::ProbedTaskGroup group(arena);  // These two were a tbb::task_arena and a tbb::task_group.

  arena.execute([&] {
    for (int cart = 0; cart < 10'000; ++cart) group.run([&] { group.run("price", [] {}); });
    group.wait();
  });

  // Four block the workers and the fifth waits, so in a second the monitor records an incident.
  for (int cart = 0; cart < 5; ++cart) arena.enqueue(group.defer("check out", [] { reserve_stock(); }));
  std::cin.get();
  restocked.count_down();
  arena.execute([&] { group.wait(); });
  std::cout << arena.probe().stats().completed << " tasks\n";
}
