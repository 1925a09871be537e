// Links only core. Prints its process id, then obeys one order a line, and says "done" to each.
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <iostream>
#include <latch>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include <threadvitals/detail/observation.hpp>
#include <threadvitals/thread_pool.hpp>

#include "ledger/layout.hpp"

namespace tv = threadvitals;

[[noreturn, gnu::noinline]] void hold_a_worker() {
  for (;;) ::pause();
}

namespace {

/// Fills a pool of two threads and one queue place, and has three more tasks rejected.
void exhaust(const std::string& name, bool overflow) {
  static tv::ThreadPool* pool = nullptr;  // Never destroyed, as its tasks never end.
  pool = new tv::ThreadPool(tv::PoolOptions::fixed(name, 2, 1));
  for (const char* label : {"price cart", "charge card"}) {
    const auto running = std::make_shared<std::latch>(1);
    pool->execute(label, [running] {
      running->count_down();
      hold_a_worker();
    });
    running->wait();
  }
  for (int count = 0; count < (overflow ? 4 : 1); ++count) (void)pool->try_execute([] {});
}

/// A hundred pools with new names, each with one thread, in place of the last hundred.
std::vector<std::unique_ptr<tv::ThreadPool>> passing_pools;
void churn() {
  static int serial = 0;
  passing_pools.clear();
  while (passing_pools.size() < 100) {
    const auto options = tv::PoolOptions::fixed(std::to_string(++serial) + "-passing", 1, 1);
    passing_pools.emplace_back(std::make_unique<tv::ThreadPool>(options))->submit([] {}).get();
  }
}

/// Pools whose one worker is busy for good.
std::vector<tv::ThreadPool*> full_pools;
void fill_many() {
  static std::latch running(1000);
  while (full_pools.size() < 1000) {
    const auto options = tv::PoolOptions::fixed(std::to_string(full_pools.size()) + "-full", 1, 0);
    full_pools.emplace_back(new tv::ThreadPool(options))->execute([] {
      running.count_down();
      hold_a_worker();
    });
  }
  running.wait();
}

void reject_in_each() {
  for (tv::ThreadPool* pool : full_pools) (void)pool->try_execute([] {});
}

void pose_as_a_later_release() {
  auto* header = reinterpret_cast<const tv::ledger::Header*>(tv::detail::ledger_memory().data());
  const_cast<tv::ledger::Header*>(header)->version.bits = tv::ledger::format_version + 1;
}

void deadlock() {
  std::thread([] {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    for (;;) ::pthread_mutex_lock(&mutex);
  }).detach();
}

/// One dump proves this at once, whereas a thread that waits for itself must be watched for a while.
void deadlock_two_threads() {
  static std::mutex till, wallet;
  static std::latch holding(2);
  const auto lock_both = [](std::mutex* first, std::mutex* second) {
    first->lock();
    holding.arrive_and_wait();
    second->lock();
  };
  std::thread(lock_both, &till, &wallet).detach();
  std::thread(lock_both, &wallet, &till).detach();
  holding.wait();
}

pthread_mutex_t g_catalogue = PTHREAD_MUTEX_INITIALIZER;

std::mutex g_report;

void hold_a_waiter_up() {
  g_report.lock();
  std::thread([] { const std::lock_guard lock(g_report); }).detach();
}

void lock_in_another_thread() {
  static std::latch locked(1);
  std::thread([] {
    ::pthread_mutex_lock(&g_catalogue);
    locked.count_down();
    hold_a_worker();
  }).detach();
  locked.wait();
}

pid_t fork_worker() {
  const pid_t pid = ::fork();
  if (pid != 0) return pid;
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  ::pthread_mutex_lock(&g_catalogue);
  hold_a_worker();
}

pid_t fork_worker_with_pool() {
  const pid_t pid = ::fork();
  if (pid != 0) return pid;
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  exhaust("orders", true);
  hold_a_worker();
}

pid_t fork_daemon() {
  const pid_t pid = ::fork();
  if (pid != 0) return pid;
  ::setsid();
  ::alarm(120);
  hold_a_worker();
}

}  // namespace

int main(int, char** argv) {
  const rlimit no_core{0, 0};
  ::setrlimit(RLIMIT_CORE, &no_core);
  tv::allow_agent();
  std::cout << ::getpid() << std::endl;
  for (std::string order; std::getline(std::cin, order);) {
    if (order == "fill") exhaust("orders", false);
    if (order == "exhaust") exhaust("orders", true);
    if (order == "exhaust an oddly named pool") exhaust("\"订单\"\\\n<b>\xE8\xAE", true);
    if (order == "fill 1,000 pools") fill_many();
    if (order == "reject in each") reject_in_each();
    if (order == "rename") ::prctl(PR_SET_NAME, "MainThread");
    if (order == "take an odd name") ::prctl(PR_SET_NAME, "\x1b[2J\n订单");
    if (order == "churn") churn();
    if (order == "settle") passing_pools.clear();
    if (order == "pose as a later release") pose_as_a_later_release();
    if (order == "deadlock") deadlock();
    if (order == "deadlock two threads") deadlock_two_threads();
    if (order == "lock") lock_in_another_thread();
    if (order == "hold a waiter up") hold_a_waiter_up();
    if (order == "let the waiter go") g_report.unlock();
    if (order == "crash") ::raise(SIGSEGV);
    if (order == "exec") ::execv(argv[0], argv);
    pid_t child = 0;
    if (order == "fork") child = fork_worker();
    if (order == "fork a worker with a pool") child = fork_worker_with_pool();
    if (order == "fork a daemon") child = fork_daemon();
    std::cout << (child != 0 ? std::to_string(child) : "done") << std::endl;
  }
}
