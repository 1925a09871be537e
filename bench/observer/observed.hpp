// What the observer's benchmarks share: the process to observe, its observers, and what the kernel says of
// each.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "support/child.hpp"
#include "support/scratch_folder.hpp"

namespace threadvitals::bench {

using Command = std::vector<std::string>;

/// The program in crowd/, running.
class Crowd {
 public:
  enum Linking { core_only, with_monitor };
  explicit Crowd(Linking linking = core_only);

  pid_t pid() const { return child_.pid(); }
  std::string id() const { return std::to_string(pid()); }

  /// The orders are those of `obey` in crowd/main.cpp.
  double order(const std::string& word, int number = 0);
  /// Waits until all its threads are blocked, but for the spinner and a Monitor's.
  void settle() const;

 private:
  test::ScratchFolder dumps_;
  test::Child child_;
};

/// `threadvitals serve`, on a free port.
class Agent {
 public:
  explicit Agent(const Crowd& target, const std::string& history = "15m");
  pid_t pid() const { return child_.pid(); }

 private:
  test::ScratchFolder dumps_;
  test::Child child_;
};

/// Waits until the process listens, and returns "http://127.0.0.1:PORT".
std::string url_of(pid_t server);

struct Answer {
  std::string text;
  double seconds = 0;
};

/// Both throw unless they succeed. A request's time is from the connection to the last byte.
Answer timed_request(const std::string& url);
Answer timed_command(const Command& command);

/// If not, it prints that the peer is left out, and which package has it.
bool has_peer(const std::string& program, const std::string& package);

inline constexpr const char* process_exporter = "prometheus-process-exporter";

/// With threads on, for the processes of these comma-separated names. Null if it cannot be had.
std::unique_ptr<test::Child> start_process_exporter(const std::string& names);

/// So that no figure is of an answer that lacks something.
void require_mentions(const Answer& answer, std::string_view part, int least);

std::vector<int> threads_of(pid_t process);
double cpu_seconds_of(pid_t process);
/// `field` is as in /proc/PID/status: "VmRSS".
double megabytes_of(pid_t process, const std::string& field);

/// A benchmark's `main`: runs `measure` with the command line's numbers, or the defaults for those that it
/// lacks.
int run_benchmark(int argc, char** argv, std::vector<int> numbers, void (*measure)(const std::vector<int>&));

}  // namespace threadvitals::bench
