// A service that, unlike the other tests' targets, grants no debugger anything unasked. It has a deadlock and
// a pool, does what its arguments say in their order, prints "ready", and stays.
#include <grp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>
#include <iostream>
#include <latch>
#include <mutex>
#include <string_view>
#include <thread>
#include <threadvitals/threadvitals.hpp>

namespace tv = threadvitals;

std::mutex g_till, g_wallet;

void transfer(std::mutex& from, std::mutex& to) {
  static std::latch both_hold(2);
  const std::lock_guard first(from);
  both_hold.arrive_and_wait();
  const std::lock_guard second(to);
}

[[noreturn]] void compute() {
  for (volatile long sum = 0;;) sum = sum + 1;
}

[[noreturn]] void call_the_kernel() {
  for (;;) ::syscall(SYS_sched_yield);
}

namespace {

void become_app() {
  constexpr uid_t app = 1000;
  if (::setgroups(0, nullptr) != 0 || ::setgid(app) != 0 || ::setuid(app) != 0) std::abort();
}

void dump_self() {
  // The deadlock may take a moment to form, but one that is hidden never shows.
  std::string text;
  while (text.find("deadlock: ") == std::string::npos && text.find("permission denied") == std::string::npos)
    text = tv::dump_threads().to_string();
  std::cout << text << std::flush;
  ::_exit(0);
}

}  // namespace

int main(int count, char** arguments) {
  tv::ThreadPool orders(tv::PoolOptions::fixed("orders", 1, 1));
  std::thread([] { transfer(g_till, g_wallet); }).detach();
  std::thread([] { transfer(g_wallet, g_till); }).detach();
  for (int i = 1; i < count; ++i) {
    const std::string_view order = arguments[i];
    if (order == "allow") tv::allow_agent();
    if (order == "setuid") become_app();
    if (order == "dumpable") ::prctl(PR_SET_DUMPABLE, 1);
    if (order == "compute") std::thread(compute).detach();
    if (order == "call") std::thread(call_the_kernel).detach();
    if (order == "dump") dump_self();
  }
  std::cout << "ready" << std::endl;
  for (;;) ::pause();
}
