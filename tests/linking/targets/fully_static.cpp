// A program with no shared library. Two tasks of its pool deadlock, and it runs until its input ends.
#include <pthread.h>
#include <unistd.h>

#include <iostream>
#include <latch>
#include <mutex>
#include <thread>
#include <threadvitals/threadvitals.hpp>
namespace tv = threadvitals;

// These are used before main, and the linker puts their initialisers before core's.
tv::ThreadPool orders(tv::PoolOptions::fixed("orders", 2, 10));
tv::PoolProbe legacy({.name = "legacy"});
const bool a_worker_has_died = [] {
  std::thread([] {
    const auto worker = legacy.worker();
    const auto task = legacy.task("gives up");
    ::pthread_exit(nullptr);
  }).join();
  return true;
}();

std::mutex stock;
std::mutex prices;
std::latch both_hold_one(2);

void lock_both(std::mutex& first, std::mutex& second) {
  const std::lock_guard one(first);
  both_hold_one.arrive_and_wait();
  const std::lock_guard other(second);
}

int main() {
  orders.execute("reserve", [] { lock_both(stock, prices); });
  orders.execute("reprice", [] { lock_both(prices, stock); });
  both_hold_one.wait();
  std::cout << "deaths " << legacy.stats().worker_deaths << std::endl;
  std::cin.get();
  ::_exit(0);
}
