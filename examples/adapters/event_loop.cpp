// An event loop serves four threads' messages, and then stalls on the last until you press Enter.
#include <poll.h>
#include <unistd.h>

#include <iostream>
#include <thread>
#include <threadvitals/threadvitals.hpp>
#include <vector>
namespace tv = threadvitals;

[[gnu::noinline]] bool reserve_stock() { return std::cin.get() == '\n'; }

int main() {
  tv::Monitor monitor;
  tv::PoolProbe probe({.name = "orders", .max_threads = 1, .stuck_after = std::chrono::seconds(1)});

  int ends[2];
  if (pipe(ends) != 0) return 1;
  std::vector<std::jthread> customers(4);
  for (auto& customer : customers) {
    customer = std::jthread([&] {
      for (int cart = 0; cart < 5'000;) cart += write(ends[1], "p", 1) == 1;
    });
  }

  pollfd events{.fd = ends[0], .events = POLLIN};
  for (int served = 0; served < 20'000;) {
    if (poll(&events, 1, -1) != 1) continue;
    const auto turn = probe.task("check out");  // After the wait, so that an idle loop is not stuck.
    char message = 0;
    served += read(events.fd, &message, 1) == 1;
    if (served == 20'000) reserve_stock();  // In a second the monitor records this turn as stuck.
  }
  std::cout << probe.stats().completed << " tasks\n";
}
