// A cold, named dump of many blocked threads: the whole command, beside eu-stack, and beside jstack on as
// many Java threads.
//   bench_dump [THREADS]

#include <cstdio>
#include <optional>

#include "interleaved.hpp"
#include "observed.hpp"

namespace threadvitals::bench {
namespace {

void measure_dumps(const std::vector<int>& numbers) {
  const int threads = numbers.at(0);
  std::vector<std::string> names;
  std::vector<std::function<double()>> contenders;
  const auto enter = [&](const std::string& name, const Command& command, int stacks) {
    names.push_back(name);
    contenders.emplace_back([=] {
      const Answer dump = timed_command(command);
      require_mentions(dump, "innermost_frame", stacks);
      return dump.seconds;
    });
  };

  Crowd crowd;
  crowd.order("idle", threads);
  crowd.settle();
  const std::string agent = test::built("threadvitals");
  // The text format prints identical stacks once.
  enter("threadvitals dump", {agent, "dump", crowd.id()}, 1);
  enter("threadvitals dump --format jstack", {agent, "dump", crowd.id(), "--format=jstack"}, threads);
  enter("threadvitals dump --format json", {agent, "dump", crowd.id(), "--format=json"}, threads);
  if (has_peer("eu-stack", "elfutils")) enter("eu-stack", {"eu-stack", "-p", crowd.id()}, threads);
  std::optional<test::Child> java;
  if (has_peer("jstack", "default-jdk-headless")) {
    java.emplace(
        Command{"java", THREADVITALS_SOURCE_DIR "/bench/observer/crowd/Crowd.java", std::to_string(threads)});
    java->read_line();
    enter("jstack, on Java threads", {"jstack", std::to_string(java->pid())}, threads);
  }

  const std::vector<double> seconds = interleaved(contenders);
  if (java) java->finish();  // So that it removes its files from /tmp.
  std::printf("%d blocked threads, 20 calls deep; medians of %d interleaved runs.\n\n", threads, rounds);
  std::puts("| Command | ms | Times as long as the first |\n|---|---:|---:|");
  for (std::size_t i = 0; i < names.size(); ++i) {
    std::printf("| `%s` | %.1f | %.1f |\n", names[i].c_str(), seconds[i] * 1e3, seconds[i] / seconds[0]);
  }
}

}  // namespace
}  // namespace threadvitals::bench

int main(int argc, char** argv) {
  return threadvitals::bench::run_benchmark(argc, argv, {1000}, threadvitals::bench::measure_dumps);
}
