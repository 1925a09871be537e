// What one dump does to its target, beside eu-stack and gdb.
//   bench_disturbance [THREADS]

#include <algorithm>
#include <cstdio>
#include <map>

#include "interleaved.hpp"
#include "observed.hpp"
#include "observer/source/live/proc/task_folder.hpp"

namespace threadvitals::bench {
namespace {

constexpr int fragile_threads = 20;

/// How often each blocked thread has been put on a CPU.
std::map<int, std::uint64_t> run_counts(const Crowd& crowd) {
  crowd.settle();
  const proc::TaskFolder tasks(crowd.pid());
  std::map<int, std::uint64_t> counts;
  for (const int id : threads_of(crowd.pid())) {
    const std::string name = tasks.stat(id).value_or(proc::Stat()).name;
    if (name == "idle" || name == "fragile") counts[id] = tasks.schedstat(id).value().run_count;
  }
  return counts;
}

struct Dumper {
  std::string name;
  std::function<Answer()> dump;
  std::vector<double> spoiled, woken;

  /// Returns the running thread's pause.
  double disturb(Crowd& crowd) {
    const auto before = run_counts(crowd);
    crowd.order("paused");
    const Answer answer = dump();
    require_mentions(answer, "innermost_frame", 1);
    require_mentions(answer, "spin", 1);
    woken.push_back(0);
    for (const auto& [id, count] : run_counts(crowd)) woken.back() += count != before.at(id) ? 1 : 0;
    spoiled.push_back(crowd.order("spoiled"));
    return crowd.order("paused");
  }
};

void measure_disturbance(const std::vector<int>& numbers) {
  const int threads = numbers.at(0);
  Crowd crowd(Crowd::with_monitor);
  crowd.order("idle", threads - fragile_threads);
  crowd.order("fragile", fragile_threads);
  crowd.order("spin");

  std::vector<Dumper> dumpers;
  const auto enter = [&](const std::string& name, const Command& command) {
    dumpers.push_back({name, [=] { return timed_command(command); }});
  };
  dumpers.push_back({"`Monitor`, from inside",
                     [url = url_of(crowd.pid())] { return timed_request(url + "/threaddump?all=true"); }});
  enter("`threadvitals dump`, from outside", {test::built("threadvitals"), "dump", "--all", crowd.id()});
  if (has_peer("eu-stack", "elfutils")) enter("`eu-stack`", {"eu-stack", "-p", crowd.id()});
  if (has_peer("gdb", "gdb")) {
    enter("`gdb -batch`", {"gdb", "-nx", "-batch", "-ex", "thread apply all bt", "-p", crowd.id()});
  }
  std::vector<std::function<double()>> contenders;
  contenders.reserve(dumpers.size());
  for (Dumper& dumper : dumpers) contenders.emplace_back([&] { return dumper.disturb(crowd); });
  const std::vector<double> pauses = interleaved(contenders);

  std::printf(
      "%d blocked threads, %d of them in `epoll_wait` or a timed `recv`, and one running; %d interleaved "
      "runs.\n\n",
      threads, fragile_threads, rounds);
  std::puts(
      "| One dump by | EINTRs, most | Blocked threads woken, most | Running thread paused, median µs |");
  std::puts("|---|---:|---:|---:|");
  const auto most = [](const std::vector<double>& counts) {
    return *std::max_element(counts.begin(), counts.end());
  };
  for (std::size_t i = 0; i < dumpers.size(); ++i) {
    std::printf("| %s | %.0f | %.0f | %.1f |\n", dumpers[i].name.c_str(), most(dumpers[i].spoiled),
                most(dumpers[i].woken), pauses[i] * 1e6);
  }
}

}  // namespace
}  // namespace threadvitals::bench

int main(int argc, char** argv) {
  return threadvitals::bench::run_benchmark(argc, argv, {1000}, threadvitals::bench::measure_disturbance);
}
