// From a rejection to the copy of the first stack, which is one of the pool's own workers'. Each run is the
// first incident of a new observer. It reads the observer's values, because the files have times in whole
// milliseconds.
//   bench_rejection [THREADS]

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <future>
#include <thread>

#include <threadvitals/detail/observation.hpp>
#include <threadvitals/thread_pool.hpp>

#include "interleaved.hpp"
#include "observed.hpp"
#include "observer/watch/observer.hpp"

namespace threadvitals::bench {
namespace {

/// Watches the process as `Monitor` and the agent do, until `overflow` has led to an incident.
double seconds_to_first_stack(pid_t pid, int threads, const std::function<void()>& overflow) {
  const test::ScratchFolder folder;
  std::promise<std::shared_ptr<const model::Incident>> recorded;
  watch::ObserverOptions options{.dump_directory = folder.path()};
  options.on_incident = [&](const auto& incident, const auto&) { recorded.set_value(incident); };
  if (pid == ::getpid()) options.own_ledger = detail::ledger_memory();
  base::Log log({.level = base::LogLevel::error});
  watch::Observer observer(options, log);
  observer.attach("shop", pid);
  std::this_thread::sleep_for(std::chrono::milliseconds(300));  // Past its first look, and asleep.

  overflow();
  auto future = recorded.get_future();
  if (future.wait_for(std::chrono::minutes(1)) != std::future_status::ready) {
    throw std::runtime_error("no incident came");
  }
  const auto incident = future.get();
  const model::Snapshot& snapshot = incident->dump.snapshot;
  const auto has_stack = [](const model::Thread& thread) { return thread.task && thread.stack_complete; };
  if (std::count_if(snapshot.threads.begin(), snapshot.threads.end(), has_stack) != threads) {
    throw std::runtime_error("the incident lacks a worker's stack");
  }
  return std::chrono::duration<double>(snapshot.time - incident->exhaustion.value().time).count();
}

double from_inside(int threads) {
  ThreadPool pool(PoolOptions::fixed("orders", threads, 0));
  // After the pool, so that its broken promise lets the workers go first.
  std::promise<void> release;
  const std::shared_future<void> released = release.get_future();
  for (int i = 0; i < threads; ++i) pool.execute([released] { released.wait(); });
  return seconds_to_first_stack(::getpid(), threads, [&] { (void)pool.try_execute([] {}); });
}

double from_outside(int threads) {
  Crowd crowd;
  crowd.order("pool", threads);
  return seconds_to_first_stack(crowd.pid(), threads, [&] { crowd.order("overflow"); });
}

void measure_rejections(const std::vector<int>& numbers) {
  const int threads = numbers.at(0);
  const std::vector<double> seconds =
      interleaved({[&] { return from_inside(threads); }, [&] { return from_outside(threads); }});
  std::printf("A pool of %d busy workers; medians of %d interleaved runs.\n\n", threads, rounds);
  std::puts("| Observer | Rejection to first stack, ms |\n|---|---:|");
  std::printf("| In the process, as a `Monitor` | %.2f |\n| Outside it, as the agent | %.2f |\n",
              seconds[0] * 1e3, seconds[1] * 1e3);
}

}  // namespace
}  // namespace threadvitals::bench

int main(int argc, char** argv) {
  return threadvitals::bench::run_benchmark(argc, argv, {200}, threadvitals::bench::measure_rejections);
}
