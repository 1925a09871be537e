#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "observer/source/thread_facts.hpp"

// The files of /proc/PID and /proc/PID/task/TID as values. Each parser is a pure function, and
// returns nothing for text that is not of its kind.

namespace threadvitals::proc {

struct Stat {
  /// At most 15 bytes, of any kind.
  std::string name;
  char state = 'R';
  pid_t parent = 0;
  bool kernel_thread = false;
  /// It was made by `fork`, and has not called `exec` since.
  bool forked = false;
  /// In clock ticks: see `seconds_of_ticks`.
  std::uint64_t user_ticks = 0;
  std::uint64_t system_ticks = 0;
  int threads = 0;
  /// Since boot. With the id, it tells a task from a later one that reuses the id.
  std::uint64_t start_ticks = 0;
  /// What its parent is sent when it ends: 0 for nothing, and -1 for a thread other than the first.
  int exit_signal = -1;
  /// The CPU that it last ran on.
  int processor = -1;
  /// As `waitpid` reports it; 0 while it lives, or if the reader may not trace it.
  int exit_status = 0;
};

struct Status {
  /// The process that the task belongs to.
  pid_t process = 0;
  /// The task's id in its own PID namespace, and how many namespaces deep the reader sees it.
  pid_t namespace_id = 0;
  int namespace_depth = 1;
  /// 0 if none.
  pid_t tracer = 0;
  /// A seccomp policy limits its system calls.
  bool filtered = false;
  /// The size of its table of descriptors.
  int descriptor_slots = 0;
  /// The effective ids.
  uid_t uid = 0;
  gid_t gid = 0;
  /// Bit n - 1 stands for signal n. Pending ones are those sent to this very task.
  std::uint64_t pending_signals = 0;
  std::uint64_t blocked_signals = 0;
  std::uint64_t handled_signals = 0;
  std::uint64_t voluntary_switches = 0;
  std::uint64_t involuntary_switches = 0;

  bool blocks(int signal) const { return ((blocked_signals >> (signal - 1)) & 1U) != 0; }
};

/// From the scheduler's `sched` file.
struct Sched {
  /// When it last ran, by the task clock of the CPU that it ran on; 0 if the kernel has forgotten.
  double last_ran_seconds = 0;
  std::optional<std::uint64_t> voluntary_switches;
  /// Its share of a CPU as of then, in an average that halves every 32 ms.
  std::optional<double> utilization;
  /// When that average was last brought up to date, by the CPU's load clock; 0 if it does not say. That clock
  /// falls behind the task clock on a slowed CPU, and for a cgroup that is out of quota.
  double averaged_seconds = 0;
};

std::optional<Stat> parse_stat(std::string_view text);
std::optional<Status> parse_status(std::string_view text);
std::optional<Sched> parse_sched(std::string_view text);
std::optional<source::RunCounts> parse_schedstat(std::string_view text);
std::optional<source::SystemCall> parse_system_call(std::string_view text);
/// The signals that the timers in /proc/PID/timers send, as in `Status`. Those that count CPU time are left
/// out, since they stand still with the process.
std::uint64_t parse_timer_signals(std::string_view text);

double seconds_of_ticks(std::uint64_t ticks);

/// How long ago a process or thread started.
double age_in_seconds(const Stat& stat);

}  // namespace threadvitals::proc
