// Passes plain data between threads by every means that the library has, and prints what arrived. It is
// built with sanitizers that the library lacks, and run under other allocators.
//   whole_library [race]     with `race`, it only has two tasks write one variable
#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <iostream>
#include <mutex>
#include <numeric>
#include <string>
#include <thread>
#include <threadvitals/threadvitals.hpp>
#include <vector>

#include "../../core/pool/coroutines.hpp"

namespace tv = threadvitals;
using namespace std::chrono_literals;

namespace {

constexpr int tasks = 300;
int raced = 0;

/// The second task begins only after the first has been counted, while the first's worker has yet to rest.
void race_between_tasks() {
  tv::ThreadPool pool(tv::PoolOptions::fixed("racing", 2, 10));
  std::atomic<int> step{0};
  const auto reach = [&](int wanted) {
    while (step.load(std::memory_order_relaxed) < wanted) ::usleep(100);
  };
  const auto advance = [&] { step.fetch_add(1, std::memory_order_relaxed); };
  pool.execute([&] { advance(), reach(3), ++raced; });
  pool.execute([&] { advance(), reach(4); });
  reach(2);
  pool.execute([&] { advance(), reach(5); });
  pool.execute([&] { ++raced, advance(); });
  advance();
  pool.wait_idle(2min);
}

std::size_t through_futures(tv::ThreadPool& pool, const tv::TaskOptions& options) {
  std::vector<std::future<std::string>> futures;
  for (int i = 0; i < tasks; ++i) {
    const tv::TaskContext context("req=" + std::string(40, 'r'));
    futures.push_back(
        pool.submit(options, [text = std::string(56, 'x')] { return text + tv::TaskContext::current(); }));
    if (i % 7 == 0) futures.back().wait();
  }
  std::size_t arrived = 0;
  for (auto& future : futures) arrived += future.get().size() == 100 ? 1 : 0;
  return arrived;
}

/// The exception is read here while the worker, which holds it too, has yet to let go of it.
int through_exceptions() {
  tv::PoolOptions options = tv::PoolOptions::fixed("failing", 1, 10);
  std::atomic<bool> is_read{false};
  options.decorate_task = [&](tv::Task task) {
    return tv::Task({}, [&, task = std::move(task)]() mutable {
      task();
      while (!is_read.load(std::memory_order_relaxed)) ::usleep(100);
    });
  };
  tv::ThreadPool pool(options);
  int caught = 0;
  try {
    pool.submit([] { throw std::runtime_error("failed"); }).get();
  } catch (const std::runtime_error& error) {
    caught = std::string(error.what()) == "failed" ? 1 : 0;
  }
  is_read.store(true, std::memory_order_relaxed);
  pool.wait_idle(2min);
  return caught;
}

Detached hop_and_mark(tv::ThreadPool& pool, int& mark) {
  std::string text(50, 'x');
  for (int hop = 0; hop < 3; ++hop) {
    co_await pool.schedule();
    text += text;
  }
  mark = 1;
}

int through_drain(tv::ThreadPool& pool) {
  std::vector<int> marks(tasks);
  tv::ExecutorGroup<std::string> group({.lanes = 2}, [&](tv::Batch<std::string> batch) {
    for (const std::string& index : batch.messages) hop_and_mark(pool, marks[std::stoi(index)]);
  });
  tv::PoolProbe probe;
  std::string runs;
  const tv::Periodic job = pool.every(1ms, [&] { runs += 'r'; });
  for (int i = 0; i < tasks; ++i) {
    pool.execute({.delay = i % 2 * 1ms}, probe.wrap("send", "kind", [&group, i] {
      group.execute(std::to_string(i % 5), std::string(30, '0') + std::to_string(i));
    }));
  }
  int probed = 0;
  const std::jthread outsider(probe.wrap([&] { probed = 1; }));
  tv::drain(2min);
  return probed * std::accumulate(marks.begin(), marks.end(), 0);
}

int through_stop_tokens() {
  tv::ThreadPool pool(tv::PoolOptions::fixed("stopped", 2, 10));
  std::stop_source own;
  std::string reason;
  const auto until_stopped = [&](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait(lock, stop, [] { return false; });
    return reason == "enough" ? 1 : 0;
  };
  auto first = pool.submit({.stop_token = own.get_token()}, until_stopped);
  auto second = pool.submit(until_stopped);
  pool.execute("handed back", [text = std::string(50, 'x')] {});
  ::usleep(50'000);
  reason = "enough";
  own.request_stop();
  const int stopped = first.get();
  pool.shutdown_now();
  return stopped + second.get();
}

}  // namespace

int main(int argc, char**) {
  if (argc > 1) return race_between_tasks(), 0;
  std::promise<std::string> incident;
  std::string log;
  tv::MonitorOptions watching;
  watching.log_sink = [&](tv::LogLevel, std::string_view line) { log += line; };
  watching.on_incident = [&](const tv::Incident& seen) {
    if (seen.pool == "refusing") incident.set_value(seen.kind);
  };
  const tv::Monitor monitor(watching);
  tv::ThreadPool pool(tv::PoolOptions::fixed("orders", 3, tv::unbounded));

  std::size_t arrived = 0;
  std::thread other([&] { arrived = through_futures(pool, {.kind = "price", .expires_after = 1h}); });
  std::cout << "futures " << through_futures(pool, {}) << ' '
            << through_futures(pool, {.priority = tv::Priority::high});
  other.join();
  std::vector<int> marks(tasks);
  for (int& mark : marks) pool.execute([&mark] { mark = 1; });
  pool.wait_idle(2min);
  std::cout << ' ' << arrived << "\nidle " << std::accumulate(marks.begin(), marks.end(), 0) << "\ndrained "
            << through_drain(pool) << "\nstopped " << through_stop_tokens() << "\ncaught "
            << through_exceptions() << '\n';

  tv::PoolProbe refusing({.name = "refusing"});
  refusing.rejected();
  std::cout << incident.get_future().get();
  const auto ask = [&] {
    int failures = tv::dump_threads().threads().empty() ? 1 : 0;
    for (const char* target : {"/metrics", "/threaddump", "/incidents", "/history?format=json"})
      failures += monitor.handle(target).status == 200 ? 0 : 1;
    return failures;
  };
  auto aside = pool.submit(ask);
  std::cout << "\nfailures " << ask() + aside.get() << '\n' << monitor.port() << std::endl;
  std::cin.get();
}
