// Sets up pools in a known state, prints "ready", and waits for the end of its input.
//   ledger_target [daemon|vanish|leaderless|daemon_then_leaderless|daemon_with_more_pools|version_1]
//   ledger_target save >FILE
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <latch>
#include <string_view>
#include <thread>

#include <threadvitals/detail/observation.hpp>
#include <threadvitals/pool_probe.hpp>
#include <threadvitals/thread_pool.hpp>

namespace tv = threadvitals;

namespace {

[[noreturn]] void serve_until_end_of_input() {
  std::puts("ready");
  std::fflush(stdout);
  while (std::getchar() != EOF) {
  }
  std::exit(0);
}

}  // namespace

int main(int count, char** arguments) {
  const std::string_view mode = count > 1 ? arguments[1] : "";
  tv::allow_agent();
  // Never destroyed, since their tasks never end.
  static auto& orders = *new tv::ThreadPool(tv::PoolOptions::fixed("orders", 2, 1));
  static auto& io = *new tv::PoolProbe({.name = "io", .max_threads = 4});
  static std::latch running(2);

  orders.execute("parse", [] { throw std::runtime_error("bad cart"); });
  while (orders.stats().worker_replacements == 0) std::this_thread::yield();
  for (const char* label : {"first", "second", "third"}) {
    orders.execute(label, [] {
      running.count_down();
      for (;;) ::pause();
    });
  }
  running.wait();
  orders.try_execute([] {});
  std::thread(io.wrap("read", [] {})).join();
  static const auto waiting = io.wrap([] {});

  if (mode == "save") {
    const auto ledger = tv::detail::ledger_memory();
    return std::fwrite(ledger.data(), ledger.size(), 1, stdout) == 1 ? 0 : 1;
  }
  if (mode == "version_1") {
    // The version is the ledger's second word, in every release.
    const_cast<std::byte&>(tv::detail::ledger_memory()[8]) = std::byte{1};
  }
  if (mode.starts_with("daemon")) ::closefrom(STDERR_FILENO + 1);
  if (mode == "daemon_with_more_pools") {
    for (int i = 0; i < 100; ++i) static_cast<void>(new tv::PoolProbe({.name = "late"}));
  }
  if (mode == "vanish") std::thread(io.wrap("doomed", [] { ::syscall(SYS_exit, 0); })).join();
  if (mode == "daemon_then_leaderless") {
    std::puts("ready for a line");
    std::fflush(stdout);
    std::getchar();
  }
  if (mode.ends_with("leaderless")) {
    std::thread([leader = ::pthread_self()] {
      ::pthread_join(leader, nullptr);
      serve_until_end_of_input();
    }).detach();
    ::pthread_exit(nullptr);
  }
  serve_until_end_of_input();
}
