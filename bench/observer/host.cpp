// A whole machine under `serve --host`, beside prometheus-process-exporter with threads on. All of it runs in
// a PID namespace of its own. One service in ten has a thread that wakes ten times a second, and one in ten
// listens.
//   bench_host [SERVICES [PROCESSES OF EACH [THREADS OF EACH [SCRAPES [SECONDS BETWEEN THEM]]]]]

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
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

struct Exporter {
  std::string name;
  pid_t pid = 0;
  /// The start of a series that each service has.
  std::string series;
  std::string url = url_of(pid);
  double cpu_seconds_before = 0;
  std::vector<double> scrape_seconds;
  std::ptrdiff_t lines = 0;
};

double seconds_since(std::chrono::steady_clock::time_point start) {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

void measure_host(const std::vector<int>& numbers) {
  const int services = numbers.at(0);
  const int scrapes = numbers.at(3);
  const std::chrono::seconds interval(numbers.at(4));
  const test::ScratchFolder folder;
  std::deque<test::Child> fleet;
  std::string names;
  const auto start_service = [&](const std::string& name, const char* mode) {
    std::filesystem::create_symlink(test::built("resident"), folder.path() / name);
    const Command command{"setsid", folder.path() / name, std::to_string(numbers.at(1)),
                          std::to_string(numbers.at(2)), mode};
    fleet.emplace_back(command).read_line();
    names += (names.empty() ? "" : ",") + name;
  };
  for (int i = 0; i < services; ++i)
    start_service("service" + std::to_string(i), i % 10 == 0   ? "ticking"
                                                 : i % 10 == 1 ? "listening"
                                                               : "quiet");

  const test::Child agent({test::built("threadvitals"), "serve", "--host", "--web.listen-address=127.0.0.1:0",
                           "--dump.directory", folder.path() / "dumps"});
  std::vector<Exporter> exporters{
      {"`threadvitals serve --host`", agent.pid(), "\nthreadvitals_deadlocked_threads{"}};
  const auto peer = start_process_exporter(names);
  if (peer) exporters.push_back({process_exporter, peer->pid(), "\nnamedprocess_namegroup_num_threads{"});

  // The first two rounds are left out: both then read every process for the first time.
  auto start = std::chrono::steady_clock::now();
  for (int round = -2; round < scrapes; ++round) {
    std::this_thread::sleep_until(start + interval * (round < 0 ? round + 3 : round + 1));
    for (Exporter& exporter : exporters) {
      const Answer answer = timed_request(exporter.url + "/metrics");
      exporter.lines = std::ranges::count(answer.text, '\n');
      if (round < 0) continue;
      require_mentions(answer, exporter.series, services);
      if (exporter.pid == agent.pid()) require_mentions(answer, "\nthreadvitals_unwatched_processes 0\n", 1);
      exporter.scrape_seconds.push_back(answer.seconds);
    }
    if (round != -1) continue;
    for (Exporter& exporter : exporters) exporter.cpu_seconds_before = cpu_seconds_of(exporter.pid);
    start = std::chrono::steady_clock::now();
  }
  const double span = seconds_since(start);

  std::printf("%d services, %d processes, %d threads; %d scrapes in %.0f s.\n\n", services,
              services * numbers.at(1), services * numbers.at(1) * numbers.at(2), scrapes, span);
  std::puts(
      "| Watched by | % of a core | Resident, MB | Peak, MB | Median scrape, ms | Slowest | Lines "
      "|\n|---|---:|---:|---:|---:|---:|---:|");
  for (Exporter& exporter : exporters) {
    std::ranges::sort(exporter.scrape_seconds);
    std::printf("| %s | %.2f | %.0f | %.0f | %.0f | %.0f | %td |\n", exporter.name.c_str(),
                (cpu_seconds_of(exporter.pid) - exporter.cpu_seconds_before) / span * 100,
                megabytes_of(exporter.pid, "VmRSS"), megabytes_of(exporter.pid, "VmHWM"),
                exporter.scrape_seconds.at(scrapes / 2) * 1e3, exporter.scrape_seconds.back() * 1e3,
                exporter.lines);
  }

  start_service("checkout", "deadlock");
  start = std::chrono::steady_clock::now();
  if (!test::eventually([&] { return agent.errors().find("Incident in checkout") != std::string::npos; }))
    throw std::runtime_error("the deadlock was not found");
  std::printf("\nA new service that deadlocked was in the agent's log after %.1f s.\n", seconds_since(start));
  const Answer dump = timed_command({test::built("threadvitals"), "dump", "--host"});
  require_mentions(dump, "deadlock: In checkout", 1);
  std::printf("`threadvitals dump --host` named it in %.1f s.\n", dump.seconds);
}

}  // namespace
}  // namespace threadvitals::bench

int main(int argc, char** argv) {
  if (::getpid() != 1) {
    std::vector<const char*> words{"unshare", "--pid", "--fork", "--mount-proc", "--kill-child"};
    if (::geteuid() != 0) words.push_back("--map-root-user");
    words.insert(words.end(), argv, argv + argc + 1);
    ::execvp(words.front(), const_cast<char**>(words.data()));
    std::perror("unshare");
    return 1;
  }
  // Each service takes three of this process's descriptors.
  rlimit descriptors{};
  ::getrlimit(RLIMIT_NOFILE, &descriptors);
  descriptors.rlim_cur = descriptors.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &descriptors);
  return threadvitals::bench::run_benchmark(argc, argv, {200, 10, 10, 4, 15},
                                            threadvitals::bench::measure_host);
}
