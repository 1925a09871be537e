#include "observed.hpp"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <ctime>
#include <stdexcept>

#include "observer/base/fields.hpp"
#include "observer/base/file.hpp"
#include "observer/source/live/live_kernel.hpp"
#include "observer/source/live/proc/task_folder.hpp"
#include "support/eventually.hpp"

namespace threadvitals::bench {

Crowd::Crowd(Linking linking)
    : child_({test::built(linking == with_monitor ? "crowd_with_monitor" : "crowd")},
             {"THREADVITALS_LISTEN=127.0.0.1:0", "THREADVITALS_DUMP_DIRECTORY=" + dumps_.path().string()}) {
  order("hello");
}

double Crowd::order(const std::string& word, int number) {
  child_.write_line(word + ' ' + std::to_string(number));
  return std::stod(child_.read_line());
}

void Crowd::settle() const {
  const proc::TaskFolder tasks(pid());
  for (const int id : threads_of(pid())) {
    const auto is_settled = [&] {
      const auto stat = tasks.stat(id);
      return !stat || stat->state == 'S' || stat->name == "spinner" || stat->name.starts_with("tv-");
    };
    if (!test::eventually(is_settled)) throw std::runtime_error("a thread of the crowd never blocks");
  }
}

Agent::Agent(const Crowd& target, const std::string& history)
    : child_({test::built("threadvitals"), "serve", target.id(), "--web.listen-address=127.0.0.1:0",
              "--dump.directory", dumps_.path(), "--history", history}) {
  if (!test::eventually([&] { return child_.errors().find("serving") != std::string::npos; })) {
    throw std::runtime_error("the agent does not serve: " + child_.errors());
  }
}

std::string url_of(pid_t server) {
  std::string url;
  const auto listens = [&] {
    const proc::TaskFolder tasks(server);
    // A Monitor's threads have a table of descriptors of their own.
    for (const pid_t thread :
         base::list_numbers(base::path_of(server, "task")).value_or(std::vector<int>())) {
      if (thread != server && !tasks.stat(thread).value_or(proc::Stat()).name.starts_with("tv-")) continue;
      live::LiveKernel kernel(server, thread, tasks);
      for (const int descriptor :
           base::list_numbers(base::path_of(thread, "fd")).value_or(std::vector<int>())) {
        // Until it has started its program, a child still holds this process's listeners.
        const std::string entry = "fd/" + std::to_string(descriptor);
        if (base::read_link(base::path_of(thread, entry)) == base::read_link("/proc/self/" + entry)) continue;
        const model::Resource socket = kernel.open_file(descriptor);
        if (socket.listening && socket.is_internet()) url = "http://" + socket.name;
      }
    }
    return !url.empty();
  };
  if (!test::eventually(listens)) throw std::runtime_error("a server does not listen");
  return url;
}

Answer timed_command(const Command& command) {
  const auto start = std::chrono::steady_clock::now();
  test::Outcome outcome = test::run(command, {"DEBUGINFOD_URLS="});
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  if (outcome.status != 0) throw std::runtime_error(command.front() + " failed: " + outcome.err);
  return {std::move(outcome.out), taken.count()};
}

Answer timed_request(const std::string& url) {
  Answer answer = timed_command({"curl", "--disable", "--noproxy", "*", "--fail", "--no-progress-meter",
                                 "--write-out", "\n%{time_total}", url});
  answer.seconds = std::stod(answer.text.substr(answer.text.rfind('\n')));
  return answer;
}

bool has_peer(const std::string& program, const std::string& package) {
  if (test::run({"sh", "-c", R"(command -v "$0")", program}).status == 0) return true;
  std::printf("Left out: %s is not here. It is in the package %s.\n\n", program.c_str(), package.c_str());
  return false;
}

std::unique_ptr<test::Child> start_process_exporter(const std::string& names) {
  const std::string program = std::string(THREADVITALS_SOURCE_DIR "/build/servers/bin/") + process_exporter;
  test::run({THREADVITALS_SOURCE_DIR "/scripts/unpack", process_exporter});
  if (!has_peer(program, process_exporter)) return nullptr;
  // Without its memory maps, which we do not read either.
  return std::make_unique<test::Child>(Command{program, "-procnames", names, "-threads=true",
                                               "-gather-smaps=false", "-web.listen-address", "127.0.0.1:0"});
}

void require_mentions(const Answer& answer, std::string_view part, int least) {
  int found = 0;
  for (auto at = answer.text.find(part); at != std::string::npos; at = answer.text.find(part, at + 1))
    ++found;
  if (found >= least) return;
  throw std::runtime_error("an answer has '" + std::string(part) + "' " + std::to_string(found) +
                           " times, not " + std::to_string(least) + ":\n" + answer.text.substr(0, 2000));
}

std::vector<int> threads_of(pid_t process) {
  return base::list_numbers(base::path_of(process, "task")).value();
}

double cpu_seconds_of(pid_t process) {
  clockid_t clock{};
  timespec used{};
  if (::clock_getcpuclockid(process, &clock) != 0 || ::clock_gettime(clock, &used) != 0) {
    throw std::runtime_error("a process has gone");
  }
  return static_cast<double>(used.tv_sec) + static_cast<double>(used.tv_nsec) / 1e9;
}

double megabytes_of(pid_t process, const std::string& field) {
  const std::string status = base::read_file(base::path_of(process, "status")).value();
  return std::stod(status.substr(status.find(field + ':') + field.size() + 1)) * 1024 / 1e6;
}

int run_benchmark(int argc, char** argv, std::vector<int> numbers,
                  void (*measure)(const std::vector<int>&)) try {
  for (int i = 1; i < argc; ++i) {
    const int number = base::to_number<int>(argv[i]).value_or(0);
    if (number <= 0 || i > std::ssize(numbers))
      throw std::invalid_argument("no use for " + std::string(argv[i]));
    numbers[i - 1] = number;
  }
  measure(numbers);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s: %s\n", argv[0], error.what());
  return 1;
}

}  // namespace threadvitals::bench
