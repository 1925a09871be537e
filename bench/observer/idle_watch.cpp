// What the agent and a Monitor cost between scrapes, while they watch idle threads.
//   bench_idle_watch [THREADS [SECONDS]]

#include <chrono>
#include <cstdio>
#include <thread>

#include "observed.hpp"

namespace threadvitals::bench {
namespace {

/// A process with a Monitor is measured against the same one without, so its libraries count too.
struct Usage {
  explicit Usage(pid_t process, pid_t without = 0)
      : cpu_seconds(cpu_seconds_of(process)),
        threads(threads_of(process).size()),
        resident(megabytes_of(process, "VmRSS")),
        anonymous(megabytes_of(process, "RssAnon")),
        peak(megabytes_of(process, "VmHWM")) {
    if (without == 0) return;
    const Usage bare(without);
    threads -= bare.threads;
    resident -= bare.resident;
    anonymous -= bare.anonymous;
    peak -= bare.peak;
  }

  double cpu_seconds;
  std::size_t threads;
  double resident, anonymous, peak;
};

struct Watcher {
  std::string name;
  pid_t pid = 0;
  pid_t without = 0;
  double cpu_seconds_before = 0;
};

void measure_idling(const std::vector<int>& numbers) {
  const int threads = numbers.at(0);
  const std::chrono::seconds span(numbers.at(1));
  Crowd bare, monitored(Crowd::with_monitor), lone_bare, lone_monitored(Crowd::with_monitor);
  // On a futex, as a pool's idle workers are: the kind of wait that the search for deadlocks must examine.
  for (Crowd* crowd : {&bare, &monitored}) crowd->order("idle", threads);
  for (const Crowd* crowd : {&bare, &monitored}) crowd->settle();
  const Agent agent(bare);
  const std::string many = std::to_string(threads) + " threads";
  std::vector<Watcher> watchers{{"The agent, watching " + many, agent.pid()},
                                {"What a `Monitor` adds to " + many, monitored.pid(), bare.pid()},
                                {"What a `Monitor` adds to 1 thread", lone_monitored.pid(), lone_bare.pid()}};

  for (const Watcher& watcher : watchers) {
    const Answer metrics = timed_request(url_of(watcher.pid) + "/metrics");
    require_mentions(metrics, "\nthreadvitals_stacks_readable{", 1);
    if (watcher.pid != lone_monitored.pid())
      require_mentions(metrics, "\"} " + std::to_string(threads) + '\n', 1);
  }
  std::this_thread::sleep_for(span / 3);  // Past their first look at the threads.
  for (Watcher& watcher : watchers) watcher.cpu_seconds_before = cpu_seconds_of(watcher.pid);
  std::this_thread::sleep_for(span);

  std::printf("Over %d s, after one scrape.\n\n", numbers.at(1));
  std::puts("| | CPU, % of a core | Threads | Resident, MB | Of that, not mapped files | Peak, MB |");
  std::puts("|---|---:|---:|---:|---:|---:|");
  for (const Watcher& watcher : watchers) {
    const Usage usage(watcher.pid, watcher.without);
    std::printf("| %s | %.2f | %zu | %.1f | %.1f | %.1f |\n", watcher.name.c_str(),
                (usage.cpu_seconds - watcher.cpu_seconds_before) / numbers.at(1) * 100, usage.threads,
                usage.resident, usage.anonymous, usage.peak);
  }
}

}  // namespace
}  // namespace threadvitals::bench

int main(int argc, char** argv) {
  return threadvitals::bench::run_benchmark(argc, argv, {1000, 30}, threadvitals::bench::measure_idling);
}
