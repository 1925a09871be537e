// A cold, named dump of many blocked threads: the whole command, beside eu-stack, and beside jstack on as
// many Java threads. Then the same for their core file, beside gdb, and for a large program, node.
//   bench_dump [THREADS]

#include <sys/resource.h>

#include <cstdio>
#include <filesystem>
#include <optional>

#include "interleaved.hpp"
#include "observed.hpp"

namespace threadvitals::bench {
namespace {

std::function<double()> timed_dump(const Command& command, const std::string& function, int stacks) {
  return [=] {
    const Answer dump = timed_command(command);
    require_mentions(dump, function, stacks);
    return dump.seconds;
  };
}

void print_times(const std::vector<std::string>& names, const std::vector<double>& seconds) {
  std::puts("| Command | ms | Times as long as the first |\n|---|---:|---:|");
  for (std::size_t i = 0; i < names.size(); ++i) {
    std::printf("| `%s` | %.1f | %.1f |\n", names[i].c_str(), seconds[i] * 1e3, seconds[i] / seconds[0]);
  }
}

void measure_large_program() {
  if (!has_peer("node", "nodejs") || !has_peer("eu-stack", "elfutils")) return;
  test::Child node({"node", "-e", "setInterval(() => {}, 1e6); setImmediate(() => console.log('ready'))"});
  node.read_line();
  const std::string id = std::to_string(node.pid());
  const std::vector<double> seconds =
      interleaved({timed_dump({test::built("threadvitals"), "dump", "--all", id}, "uv_run", 1),
                   timed_dump({"eu-stack", "-p", id}, "uv_run", 1)});
  std::printf("\nAn idle node; medians of %d interleaved runs.\n\n", rounds);
  print_times({"threadvitals dump", "eu-stack"}, seconds);
}

void measure_many_threads(int threads) {
  std::vector<std::string> names;
  std::vector<std::function<double()>> contenders;
  const auto enter = [&](const std::string& name, const Command& command, int stacks) {
    names.push_back(name);
    contenders.push_back(timed_dump(command, "innermost_frame", stacks));
  };

  Crowd crowd;
  crowd.order("unique", threads);
  crowd.settle();
  const std::string agent = test::built("threadvitals");
  enter("threadvitals dump --all", {agent, "dump", "--all", crowd.id()}, threads);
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
  std::printf("%d blocked threads, 20 calls deep, no two alike; medians of %d interleaved runs.\n\n", threads,
              rounds);
  print_times(names, seconds);
}

void measure_core_file(int threads) {
  if (!has_peer("gdb", "gdb")) return;
  // gcore writes each stack out in full, and the usual 8 MB would make a file of gigabytes.
  rlimit usual{};
  ::getrlimit(RLIMIT_STACK, &usual);
  const rlimit small{rlim_t{256} * 1024, usual.rlim_max};
  ::setrlimit(RLIMIT_STACK, &small);
  Crowd crowd;
  ::setrlimit(RLIMIT_STACK, &usual);
  crowd.order("unique", threads);
  crowd.settle();

  const test::ScratchFolder folder;
  timed_command({"gcore", "-o", folder.path() / "core", crowd.id()});
  const std::string core = folder.path() / ("core." + crowd.id());
  const std::string program = std::filesystem::read_symlink("/proc/" + crowd.id() + "/exe");
  const std::string agent = test::built("threadvitals");
  const char* function = "innermost_frame";
  const std::vector<double> seconds = interleaved(
      {timed_dump({agent, "dump", "--core", core}, function, 1),
       timed_dump({agent, "dump", "--core", core, "--format=jstack", "--lines"}, function, threads),
       timed_dump({"gdb", "-nx", "-batch", "-ex", "thread apply all bt", program, core}, function, threads)});
  std::printf("\nA core file of %d such threads; medians of %d interleaved runs.\n\n", threads, rounds);
  print_times({"threadvitals dump --core", "threadvitals dump --core --format jstack --lines",
               "gdb -batch -ex 'thread apply all bt'"},
              seconds);
}

void measure_dumps(const std::vector<int>& numbers) {
  measure_many_threads(numbers.at(0));
  measure_core_file(numbers.at(0));
  measure_large_program();
}

}  // namespace
}  // namespace threadvitals::bench

int main(int argc, char** argv) {
  return threadvitals::bench::run_benchmark(argc, argv, {1000}, threadvitals::bench::measure_dumps);
}
