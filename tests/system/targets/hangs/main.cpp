// A program that hangs, or only looks as if it did, as real ones have: hangs NAME. It stays so until it is
// killed.
#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <condition_variable>
#include <mutex>
#include <thread>

#include "hangs.hpp"

void start_thread(const std::string& name, std::function<void()> body) {
  std::thread([name, body = std::move(body)] {
    ::prctl(PR_SET_NAME, name.c_str());
    body();
  }).detach();
}

void start_threads(const std::string& name, int count, const std::function<void()>& body) {
  for (int i = 0; i < count; ++i) start_thread(name + '-' + std::to_string(i), body);
}

void stay() {
  while (true) ::pause();
}

OWN_FRAME void wait_for_work() {
  static auto* mutex = new std::mutex;
  static auto* work = new std::condition_variable;
  std::unique_lock lock(*mutex);
  work->wait(lock, [] { return false; });
}

int main(int count, char** arguments) {
  ::prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  Hangs hangs = hangs_in_threads();
  hangs.merge(hangs_across_processes());
#ifndef WITHOUT_POOLS
  hangs.merge(hangs_between_pools());
#endif
  // Unless it is told to be alone, it has the parked workers and the timer that any service has.
  if (count < 3) {
    start_threads("idle", 20, wait_for_work);
    start_thread("timer", [] {
      while (true) ::usleep(100'000);
    });
  }
  hangs.at(arguments[1])();
  stay();
}
