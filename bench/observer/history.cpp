// What the history costs: the agent's CPU and memory with and without it, and a busy host's throughput.
//   bench_history [THREADS [ACTIVE [SECONDS]]]

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <thread>

#include "observed.hpp"

namespace threadvitals::bench {
namespace {

std::string number_after(const std::string& text, const std::string& key) {
  const std::size_t start = text.find(key) + key.size();
  return text.substr(start, std::min<std::size_t>(text.find(',', start) - start, 4));
}

void measure_agents(int threads, int active, std::chrono::seconds span) {
  Crowd crowd;
  crowd.order("idle", threads - active);
  crowd.order("active", active);
  const Agent without(crowd, "0");
  const Agent with(crowd);
  // Past their first look at the threads, and the CPU time that the sampler has in hand at the start.
  std::this_thread::sleep_for(span);
  const double before_without = cpu_seconds_of(without.pid());
  const double before_with = cpu_seconds_of(with.pid());
  std::this_thread::sleep_for(span);

  std::printf("%d threads, of which %d wake 100 times a second, over %d s.\n\n", threads, active,
              static_cast<int>(span.count()));
  std::puts(
      "| The agent | CPU, % of a core | Memory that is not mapped files, MB | Seconds between samples |");
  std::puts("|---|---:|---:|---:|");
  const auto print = [&](const char* name, const Agent& agent, double before) {
    std::printf("| %s | %.2f | %.1f |", name,
                (cpu_seconds_of(agent.pid()) - before) / static_cast<double>(span.count()) * 100,
                megabytes_of(agent.pid(), "RssAnon"));
  };
  print("With `--history 0`", without, before_without);
  std::puts(" |");
  print("With the history", with, before_with);
  const Answer history =
      timed_request(url_of(with.pid()) + "/history?format=json&since=" + std::to_string(span.count()) + 's');
  require_mentions(history, "\"spans\":", threads);
  std::printf(" %s |\n", number_after(history.text, "\"intervalSeconds\":").c_str());
}

/// One busy process, whose agent is stopped for every other second.
void measure_throughput(int threads, std::chrono::seconds span) {
  Crowd crowd;
  crowd.order("idle", threads);
  crowd.order("busy", static_cast<int>(std::thread::hardware_concurrency()));
  const Agent agent(crowd);
  std::this_thread::sleep_for(std::chrono::seconds(2));
  const auto rate = [&](int signal) {
    ::kill(agent.pid(), signal);
    const auto start = std::chrono::steady_clock::now();
    crowd.order("rounds");
    std::this_thread::sleep_for(std::chrono::seconds(1));
    return crowd.order("rounds") /
           std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
  double watched = 0;
  double unwatched = 0;
  for (int round = 0; round < span.count() / 2; ++round) {
    unwatched += rate(SIGSTOP);
    watched += rate(SIGCONT);
  }
  std::printf(
      "\nWith every core busy, the throughput under the agent is %.3f of that with the agent stopped.\n",
      watched / unwatched);
}

void measure_history(const std::vector<int>& numbers) {
  const std::chrono::seconds span(numbers.at(2));
  measure_agents(numbers.at(0), numbers.at(1), span);
  measure_throughput(numbers.at(0), span);
}

}  // namespace
}  // namespace threadvitals::bench

int main(int argc, char** argv) {
  return threadvitals::bench::run_benchmark(argc, argv, {1000, 100, 60},
                                            threadvitals::bench::measure_history);
}
