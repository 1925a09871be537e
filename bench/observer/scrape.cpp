// One scrape of a process with many threads, beside prometheus-process-exporter with threads on.
//   bench_scrape [THREADS]

#include <cstdio>

#include "interleaved.hpp"
#include "observed.hpp"

namespace threadvitals::bench {
namespace {

struct Exporter {
  std::string name;
  pid_t pid = 0;
  /// The end of a series that counts the idle threads.
  std::string series;
  std::string url = url_of(pid) + "/metrics";
  std::vector<double> cpu_seconds;

  double scrape() {
    const double before = cpu_seconds_of(pid);
    const Answer answer = timed_request(url);
    cpu_seconds.push_back(cpu_seconds_of(pid) - before);
    require_mentions(answer, series, 1);
    return answer.seconds;
  }
};

void measure_scrapes(const std::vector<int>& numbers) {
  const int threads = numbers.at(0);
  Crowd crowd(Crowd::with_monitor);
  crowd.order("idle", threads);
  crowd.settle();
  const Agent agent(crowd);
  const std::string count = "\"} " + std::to_string(threads) + '\n';
  std::vector<Exporter> exporters{{"`threadvitals serve`", agent.pid(), "sleeping" + count},
                                  {"`Monitor`", crowd.pid(), "sleeping" + count}};

  const auto peer = start_process_exporter("crowd" + crowd.id());
  if (peer) exporters.push_back({process_exporter, peer->pid(), "idle" + count});

  std::vector<std::function<double()>> contenders;
  contenders.reserve(exporters.size());
  for (Exporter& exporter : exporters) contenders.emplace_back([&] { return exporter.scrape(); });
  const std::vector<double> seconds = interleaved(contenders);

  std::printf("%d blocked threads; medians of %d interleaved scrapes.\n\n", threads, rounds);
  std::puts("| Scrape of | ms | Times as long as the first | Its CPU, ms |\n|---|---:|---:|---:|");
  for (std::size_t i = 0; i < exporters.size(); ++i) {
    std::printf("| %s | %.1f | %.1f | %.1f |\n", exporters[i].name.c_str(), seconds[i] * 1e3,
                seconds[i] / seconds[0], median(exporters[i].cpu_seconds) * 1e3);
  }
}

}  // namespace
}  // namespace threadvitals::bench

int main(int argc, char** argv) {
  return threadvitals::bench::run_benchmark(argc, argv, {1000}, threadvitals::bench::measure_scrapes);
}
