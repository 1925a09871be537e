// How the time and memory of dumps and scrapes grow: a tenth of the pools, and then all, each of ten busy
// workers.
//   bench_scale [POOLS]

#include <array>
#include <cstdio>

#include "interleaved.hpp"
#include "observed.hpp"

namespace threadvitals::bench {
namespace {

constexpr int workers = 10;

constexpr std::array rows{"`threadvitals dump`, the whole command, ms", "`/threaddump` of the agent, ms",
                          "`/metrics` of the agent, ms", "The agent's peak memory after scrapes alone, MB",
                          "The agent's peak memory after dumps too, MB"};

std::array<double, rows.size()> figures_for(int pools) {
  Crowd crowd;
  for (int i = 0; i < pools; ++i) crowd.order("pool", workers);
  crowd.settle();
  const Agent agent(crowd);
  const std::string url = url_of(agent.pid());

  const auto whole_dump = [&](const Answer& dump) {
    require_mentions(dump, "price cart", pools * workers);
    require_mentions(dump, std::to_string(pools * workers) + " threads WAITING (condition)", 1);
    return dump.seconds * 1e3;
  };
  const auto scrape = [&] {
    const Answer metrics = timed_request(url + "/metrics");
    require_mentions(metrics, "\nthreadvitals_pool_active_threads{", pools);
    return metrics.seconds * 1e3;
  };
  for (int i = 0; i < rounds; ++i) scrape();
  const double scraping_peak = megabytes_of(agent.pid(), "VmHWM");
  const std::vector<double> times = interleaved(
      {[&] {
         return whole_dump(timed_command({test::built("threadvitals"), "dump", "--all", crowd.id()}));
       },
       [&] { return whole_dump(timed_request(url + "/threaddump?all=true")); }, scrape});
  return {times[0], times[1], times[2], scraping_peak, megabytes_of(agent.pid(), "VmHWM")};
}

void measure_scale(const std::vector<int>& numbers) {
  const int many = numbers.at(0), few = std::max(many / 10, 1);
  const auto small = figures_for(few), large = figures_for(many);
  std::printf("Times are medians of %d interleaved runs.\n\n", rounds);
  std::printf("| | %d threads in %d pools | %d threads in %d pools | Growth |\n|---|---:|---:|---:|\n",
              few * workers, few, many * workers, many);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    std::printf("| %s | %.1f | %.1f | %.1f |\n", rows[i], small[i], large[i], large[i] / small[i]);
  }
}

}  // namespace
}  // namespace threadvitals::bench

int main(int argc, char** argv) {
  return threadvitals::bench::run_benchmark(argc, argv, {1000}, threadvitals::bench::measure_scale);
}
