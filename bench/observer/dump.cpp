// A cold, named dump of a process with many blocked threads: the whole command, beside eu-stack.
//   bench_dump [THREADS [RUNS]]

#include <sys/prctl.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <latch>
#include <mutex>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "support/child.hpp"

namespace {

using threadvitals::test::built;

constexpr int call_depth = 20;

std::mutex waiting_mutex;
std::condition_variable_any never_notified;

[[gnu::noinline]] int innermost_frame(std::latch& arrived, const std::stop_token& stop) {
  std::unique_lock lock(waiting_mutex);
  arrived.count_down();
  return never_notified.wait(lock, stop, [] { return false; }) ? 1 : 0;
}

/// A function of its own for each level, so that each frame has to be named.
template <int Level>
[[gnu::noinline]] int descend(std::latch& arrived, const std::stop_token& stop) {
  volatile int result = 0;
  if constexpr (Level == 0) {
    result = innermost_frame(arrived, stop);
  } else {
    result = descend<Level - 1>(arrived, stop);
  }
  return result;
}

int be_target(int count) {
  ::prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  std::latch arrived(count);
  std::vector<std::jthread> threads(count);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&](const std::stop_token& stop) { descend<call_depth>(arrived, stop); });
  }
  arrived.wait();
  std::puts("ready");
  std::fflush(stdout);
  return std::getchar() == EOF ? 0 : 1;
}

struct Contender {
  std::string name;
  std::vector<std::string> command;
  /// How often a dump that has all the stacks names the innermost function.
  int mentions = 0;
  std::vector<double> milliseconds;

  void run_once() {
    const auto start = std::chrono::steady_clock::now();
    const auto outcome = threadvitals::test::run(command, {"DEBUGINFOD_URLS="});
    milliseconds.push_back(
        std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count());
    int found = 0;
    for (std::size_t at = 0; (at = outcome.out.find("innermost_frame", at + 1)) != std::string::npos;)
      ++found;
    if (outcome.status != 0 || found < mentions)
      throw std::runtime_error(name + " gave no whole dump: " + outcome.err);
  }

  double median() const {
    std::vector<double> sorted = milliseconds;
    std::sort(sorted.begin(), sorted.end());
    return sorted[sorted.size() / 2];
  }
};

void compare(int threads, int runs) {
  threadvitals::test::Child target({built("bench_dump"), "--target", std::to_string(threads)});
  target.read_line();
  const std::string agent = built("threadvitals"), pid = std::to_string(target.pid());
  std::vector<Contender> contenders{
      {"threadvitals dump", {agent, "dump", pid}, 1},
      {"threadvitals dump --format jstack", {agent, "dump", pid, "--format=jstack"}, threads},
      {"threadvitals dump --format json", {agent, "dump", pid, "--format=json"}, threads},
      {"eu-stack", {"eu-stack", "-p", pid}, threads}};
  for (int run = 0; run < runs; ++run) {
    for (Contender& contender : contenders) contender.run_once();
  }

  std::printf("%d blocked threads, %d calls deep; medians of %d interleaved runs.\n\n", threads, call_depth,
              runs);
  std::puts("| Command | ms | Times as fast as eu-stack |\n|---|---:|---:|");
  for (const Contender& contender : contenders) {
    std::printf("| `%s` | %.1f | %.1f |\n", contender.name.c_str(), contender.median(),
                contenders.back().median() / contender.median());
  }
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.size() == 2 && words[0] == "--target") return be_target(std::stoi(words[1]));
  compare(words.empty() ? 1000 : std::stoi(words[0]),
          words.size() < 2 ? 7 : std::max(1, std::stoi(words[1])));
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "bench_dump: %s\n", error.what());
  return 1;
}
