// Every format, from each place that gives it, for a small and a large process whose threads' stacks all
// differ.
//   bench_formats [THREADS [SECONDS_OF_HISTORY]]

#include <chrono>
#include <cstdio>
#include <fstream>
#include <thread>

#include "interleaved.hpp"
#include "observed.hpp"

namespace threadvitals::bench {
namespace {

const std::vector<std::string> formats{"text", "jstack", "json", "folded", "pprof", "trace"};

/// One row of the table. `ask` gives nothing for a format that its source lacks.
void print_row(const char* name, const std::function<Answer(const std::string& format)>& ask) {
  std::vector<std::function<double()>> contenders;
  contenders.reserve(formats.size());
  for (const std::string& format : formats) contenders.emplace_back([&] { return ask(format).seconds; });
  std::printf("| `%s` |", name);
  for (const double seconds : interleaved(contenders)) {
    if (seconds > 0) std::printf(" %.1f", seconds * 1e3);
    std::printf(" |");
  }
  std::puts("");
}

/// So that no figure is of an answer without stacks. A profile is compressed.
Answer with_stacks(Answer answer, const std::string& format) {
  require_mentions(answer, format == "pprof" ? "\x1f\x8b" : "wander", 1);
  return answer;
}

void measure_process(int threads, std::chrono::seconds history) {
  Crowd crowd;
  crowd.order("unique", threads - threads / 10);
  crowd.order("moving", threads / 10);
  const std::string agent = test::built("threadvitals");
  const auto command = [&](const Command& words) {
    return [&agent, words](const std::string& format) {
      Command all{agent};
      all.insert(all.end(), words.begin(), words.end());
      all.insert(all.end(), {"--all", "--format", format});
      return with_stacks(timed_command(all), format);
    };
  };
  const test::ScratchFolder folder;
  const std::string saved = folder.path() / "dump.json";
  std::ofstream(saved) << command({"dump", crowd.id()})("json").text;

  std::printf("%d threads, of which a tenth keep moving; ms, medians of %d interleaved runs.\n\n|", threads,
              rounds);
  for (const std::string& format : formats) std::printf(" | %s", format.c_str());
  std::puts(" |\n|---|---:|---:|---:|---:|---:|---:|");
  print_row("dump", command({"dump", crowd.id()}));
  print_row("dump --lines", command({"dump", crowd.id(), "--lines"}));
  print_row("show", command({"show", saved}));
  print_row("show --lines", command({"show", saved, "--lines"}));

  const Agent serving(crowd);
  const std::string url = url_of(serving.pid());
  std::this_thread::sleep_for(history);
  print_row("/history", [&](const std::string& format) {
    if (format == "jstack") return Answer();
    const Answer answer = timed_request(url + "/history?format=" + format);
    // As text, a history has only its episodes.
    return format == "text" ? answer : with_stacks(answer, format);
  });
  std::puts("");
}

void measure_formats(const std::vector<int>& numbers) {
  for (const int threads : {10, numbers.at(0)}) measure_process(threads, std::chrono::seconds(numbers.at(1)));
}

}  // namespace
}  // namespace threadvitals::bench

int main(int argc, char** argv) {
  return threadvitals::bench::run_benchmark(argc, argv, {1000, 30}, threadvitals::bench::measure_formats);
}
