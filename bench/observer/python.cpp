// A cold dump of many blocked Python threads: the whole command, beside py-spy.
//   bench_python [THREADS]

#include <array>
#include <cstdio>
#include <filesystem>

#include "interleaved.hpp"
#include "observed.hpp"

namespace threadvitals::bench {
namespace {

void measure_python(const std::vector<int>& numbers) {
  const int threads = numbers.at(0);
  const std::string folder = test::built("../pythons"), spy = folder + "/py-spy/bin/py-spy";
  const Answer fetching =
      timed_command({THREADVITALS_SOURCE_DIR "/tests/system/pythons.sh", folder, "py-spy"});
  std::fputs(fetching.text.c_str(), stdout);
  if (!has_peer("/usr/bin/python3", "python3") || !std::filesystem::exists(spy)) return;

  test::Child crowd({"/usr/bin/python3", THREADVITALS_SOURCE_DIR "/bench/observer/crowd/crowd.py",
                     std::to_string(threads)});
  crowd.read_line();
  const std::string id = std::to_string(crowd.pid()), agent = test::built("threadvitals");
  const auto timed = [](const Command& command, int stacks) -> std::function<double()> {
    return [=] {
      const Answer dump = timed_command(command);
      require_mentions(dump, "innermost_frame", stacks);
      return dump.seconds;
    };
  };
  const std::array names{"threadvitals dump", "threadvitals dump --format jstack", "py-spy dump",
                         "py-spy dump --nonblocking", "py-spy dump --native"};
  const std::vector<double> seconds =
      interleaved({timed({agent, "dump", id}, 1), timed({agent, "dump", id, "--format=jstack"}, threads),
                   timed({spy, "dump", "--pid", id}, threads),
                   timed({spy, "dump", "--pid", id, "--nonblocking"}, threads),
                   timed({spy, "dump", "--pid", id, "--native"}, threads)},
                  short_rounds);
  std::printf("%d blocked Python threads; medians of %d interleaved runs.\n\n", threads, short_rounds);
  std::puts("| Command | ms | Times as long as the first |\n|---|---:|---:|");
  for (std::size_t i = 0; i < names.size(); ++i)
    std::printf("| `%s` | %.1f | %.1f |\n", names.at(i), seconds[i] * 1e3, seconds[i] / seconds[0]);
}

}  // namespace
}  // namespace threadvitals::bench

int main(int argc, char** argv) {
  return threadvitals::bench::run_benchmark(argc, argv, {200}, threadvitals::bench::measure_python);
}
