// Many quiet processes of four threads under one agent, beside prometheus-process-exporter with threads on.
//   bench_quiet_fleet [PROCESSES [SCRAPES [SECONDS BETWEEN THEM]]]

#include <chrono>
#include <cstdio>
#include <deque>
#include <filesystem>
#include <stdexcept>
#include <thread>

#include "observed.hpp"
#include "support/eventually.hpp"

namespace threadvitals::bench {
namespace {

struct Scraped {
  std::string name;
  pid_t pid = 0;
  /// The start of a series that each process has.
  std::string series;
  std::string url = url_of(pid);
  double cpu_seconds_before = 0;
};

void measure_fleet(const std::vector<int>& numbers) {
  const int processes = numbers.at(0);
  const int scrapes = numbers.at(1);
  const std::chrono::seconds interval(numbers.at(2));
  const test::ScratchFolder folder;
  Command serve{test::built("threadvitals"), "serve", "--web.listen-address=127.0.0.1:0", "--dump.directory",
                folder.path()};
  std::deque<Crowd> fleet(processes);
  std::string names;
  for (Crowd& crowd : fleet) {
    crowd.order("varied", 3);
    crowd.settle();
    serve.push_back(crowd.id());
    names += (names.empty() ? "crowd" : ",crowd") + crowd.id();
  }
  const test::Child agent(serve);
  std::vector<Scraped> exporters{{"`threadvitals serve`", agent.pid(), "\nthreadvitals_deadlocked_threads{"}};

  const auto peer = start_process_exporter(names);
  if (peer) exporters.push_back({process_exporter, peer->pid(), "\nnamedprocess_namegroup_num_threads{"});

  // The first round is left out: both then read every process for the first time.
  auto start = std::chrono::steady_clock::now();
  for (int round = -1; round < scrapes; ++round) {
    std::this_thread::sleep_for(interval);
    for (Scraped& exporter : exporters) {
      require_mentions(timed_request(exporter.url + "/metrics"), exporter.series, processes);
      if (round < 0) exporter.cpu_seconds_before = cpu_seconds_of(exporter.pid);
    }
    if (round < 0) start = std::chrono::steady_clock::now();
  }
  const std::chrono::duration<double> span = std::chrono::steady_clock::now() - start;

  std::printf("%d quiet processes of four threads; %d scrapes in %.0f s.\n\n", processes, scrapes,
              span.count());
  std::puts("| Watched by | % of a core | Threads | Resident, MB | Peak, MB |\n|---|---:|---:|---:|---:|");
  for (const Scraped& exporter : exporters) {
    std::printf("| %s | %.2f | %zu | %.1f | %.1f |\n", exporter.name.c_str(),
                (cpu_seconds_of(exporter.pid) - exporter.cpu_seconds_before) / span.count() * 100,
                threads_of(exporter.pid).size(), megabytes_of(exporter.pid, "VmRSS"),
                megabytes_of(exporter.pid, "VmHWM"));
  }

  start = std::chrono::steady_clock::now();
  fleet.back().order("deadlock");
  if (!test::eventually([&] { return agent.errors().find("Deadlock of 2 threads") != std::string::npos; }))
    throw std::runtime_error("the deadlock was not found");
  std::printf("\nA deadlock in one of them was in the agent's log after %.1f s.\n",
              std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
}

}  // namespace
}  // namespace threadvitals::bench

int main(int argc, char** argv) {
  return threadvitals::bench::run_benchmark(argc, argv, {250, 4, 15}, threadvitals::bench::measure_fleet);
}
