// A program with something wrong with it: ailing SCENARIO.
//
// It prints its Monitor's port, which is 0 with THREADVITALS_DISABLE=1, and runs until its input ends.
#include <pthread.h>
#include <unistd.h>

#include <iostream>
#include <thread>
#include <threadvitals/threadvitals.hpp>

#include "scenarios.hpp"

void start_thread(const char* name, std::function<void()> body) {
  std::thread([name, body = std::move(body)] {
    pthread_setname_np(pthread_self(), name);
    body();
  }).detach();
}

int main(int, char** arguments) {
  threadvitals::allow_agent();
  const threadvitals::Monitor monitor({.listen = "127.0.0.1:0"});
  Scenarios scenarios = lock_scenarios();
  scenarios.merge(pool_scenarios());
  scenarios.at(arguments[1])();
  std::cout << monitor.port() << std::endl;
  for (std::string line; std::getline(std::cin, line);) on_line();
  _exit(0);
}
