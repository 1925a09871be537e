#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// The files of /proc/PID and /proc/PID/task/TID as values. Each parser is a pure function, and
// returns nothing for text that is not of its kind.

namespace threadvitals::proc {

struct Stat {
  /// At most 15 bytes, of any kind.
  std::string name;
  char state = 'R';
  pid_t parent = 0;
  bool kernel_thread = false;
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
  /// The effective ids.
  uid_t uid = 0;
  gid_t gid = 0;
  /// Bit n - 1 stands for signal n. Pending ones are those sent to this very task.
  std::uint64_t pending_signals = 0;
  std::uint64_t blocked_signals = 0;
  std::uint64_t voluntary_switches = 0;
  std::uint64_t involuntary_switches = 0;

  bool blocks(int signal) const { return ((blocked_signals >> (signal - 1)) & 1U) != 0; }
};

struct Schedstat {
  std::uint64_t cpu_nanoseconds = 0;
  std::uint64_t runqueue_wait_nanoseconds = 0;
  /// How often it has been put on a CPU.
  std::uint64_t run_count = 0;

  bool operator==(const Schedstat&) const = default;
};

/// The `syscall` file.
struct SystemCall {
  /// On a CPU or waiting for one; the kernel then tells nothing else.
  bool running = false;
  /// Negative if it is blocked outside a system call, as in a page fault.
  long number = -1;
  std::array<std::uint64_t, 6> arguments{};
  std::uint64_t stack_pointer = 0;
  std::uint64_t program_counter = 0;

  bool operator==(const SystemCall&) const = default;
};

std::optional<Stat> parse_stat(std::string_view text);
std::optional<Status> parse_status(std::string_view text);
std::optional<Schedstat> parse_schedstat(std::string_view text);
std::optional<SystemCall> parse_system_call(std::string_view text);

double seconds_of_ticks(std::uint64_t ticks);

/// How long ago a process or thread started.
double age_in_seconds(const Stat& stat);

}  // namespace threadvitals::proc
