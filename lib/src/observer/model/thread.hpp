#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace threadvitals::model {

/// An ELF file mapped into the process.
struct Module {
  std::string name;
  std::string path;
  /// Lowercase hex; empty if it has none.
  std::string build_id;
  std::uint64_t load_bias = 0;
};

struct Frame {
  /// The program counter in the first frame, the return address in the others.
  std::uint64_t address = 0;
  /// An index into `Snapshot::modules`; nothing for code outside any file, such as a JIT's.
  std::optional<std::size_t> module;
  /// The address less the module's load bias.
  std::uint64_t module_offset = 0;
  /// Demangled; empty if unknown.
  std::string function;
  std::string file;
  int line = 0;
  /// Inlined into the next frame, whose address it repeats.
  bool inlined = false;
  /// The address is a program counter although the frame is not the first: a signal interrupted it.
  bool interrupted = false;
};

enum class ThreadState { runnable, blocked, waiting, timed_waiting };
enum class WaitKind { mutex, rwlock, join, condition, io, disk, sleep, other };

/// What a thread in the kernel waits for.
struct Wait {
  WaitKind kind = WaitKind::other;
  /// "futex", "recvfrom"; empty outside a system call, as in a page fault.
  std::string system_call;
  /// Has a time limit, so it can be in no deadlock.
  bool timed = false;
  /// The descriptor waited on, and the file or socket behind it: "tcp 127.0.0.1:41000 -> 127.0.0.1:3306".
  std::optional<int> descriptor;
  std::string resource;
  /// The lock or futex word; 0 if none.
  std::uint64_t lock_address = 0;
  /// "g_accounts+24", or the address in hex.
  std::string lock_name;
  /// Who holds the lock or is being joined, as the observer sees it; 0 if unknown or gone.
  int owner_id = 0;
  /// The same as the process sees it. Set with `owner_id` 0, it names a thread that has exited.
  int owner_namespace_id = 0;
  /// The owner was read from a wait that is known to be this kind of lock, and the waiter did not run
  /// from before its stack was copied until after all threads were. Only such waits make findings.
  bool confirmed = false;
};

struct Thread {
  /// As the observer sees it, and as the process does.
  int id = 0;
  int namespace_id = 0;
  /// The kernel's: at most 15 bytes, of any kind.
  std::string name;
  ThreadState state = ThreadState::runnable;
  /// The letter in /proc: R, S, D, T, t, Z.
  char kernel_state = 'R';
  std::optional<Wait> wait;

  double cpu_seconds = 0;
  double runqueue_wait_seconds = 0;
  double elapsed_seconds = 0;
  /// How often it has been put on a CPU. With `cpu_seconds`, equal in two snapshots only if it never ran.
  std::uint64_t run_count = 0;
  /// Known only to an observer that has been watching: for how long it has not run at all, at least,
  /// and what share of its recent runnable time it spent waiting for a CPU.
  std::optional<double> quiet_seconds;
  std::optional<double> runqueue_share;

  /// Empty unless it is a pool's worker.
  std::string pool;
  /// Set while it runs a task; the label may be empty.
  std::optional<std::string> task;
  double task_seconds = 0;

  /// Innermost first.
  std::vector<Frame> frames;
  bool stack_complete = false;
  /// Why the stack is not complete, as a phrase for people.
  std::string stack_problem;
};

}  // namespace threadvitals::model
