#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "observer/model/resource.hpp"

namespace threadvitals::model {

/// An ELF file mapped into the process.
struct Module {
  std::string name;
  std::string path;
  /// Lowercase hex; empty if it has none.
  std::string build_id;
  std::uint64_t load_bias = 0;
};

enum class Language : std::uint8_t { native, python };

/// A frame that is not native has no module and no stack pointer. Its two addresses only identify it: they
/// are equal for the same function, and the same line, in any process, and are never those of native code.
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
  Language language = Language::native;
  /// Native code that only runs the frames of another language, which are on this stack too.
  bool interpreter = false;
  /// In the C library, where its module does not show that.
  bool built_in_libc = false;
  /// Where its function begins, which needs no symbol, and where its part of the stack does. They are 0 if
  /// unknown, as in a dump that was read back from a file.
  std::uint64_t function_address = 0;
  std::uint64_t stack_pointer = 0;
};

/// Each value is its letter in /proc. The rarer letters have no name here.
enum class KernelState : char {
  running = 'R',
  sleeping = 'S',
  uninterruptible = 'D',
  stopped = 'T',
  traced = 't',
  zombie = 'Z'
};

inline bool is_stopped(KernelState state) {
  return state == KernelState::stopped || state == KernelState::traced;
}

enum class ThreadState { runnable, blocked, waiting, timed_waiting };
enum class WaitKind {
  mutex,
  rwlock,
  join,
  condition,
  io,
  disk,
  sleep,
  other,
  lock,
  file_lock,
  future,
  child
};

/// What a thread in the kernel waits for.
struct Wait {
  WaitKind kind = WaitKind::other;
  /// "futex", "recvfrom"; empty outside a system call, as in a page fault.
  std::string system_call;
  /// Has a time limit, so it can be in no deadlock.
  bool timed = false;
  /// The descriptor waited on, and the file or socket behind it.
  std::optional<int> descriptor;
  Resource resource;
  /// The lock or futex word; 0 if none.
  std::uint64_t lock_address = 0;
  /// "g_accounts+24", or the address in hex.
  std::string lock_name;
  /// Who holds the lock or is being joined, as the observer sees it; 0 if unknown or gone.
  int owner_id = 0;
  /// The same as the process sees it. Set with `owner_id` 0, it names a thread that has exited.
  int owner_namespace_id = 0;
  /// The evidence for who is waited for is good, and the waiter stood still until all of it had been read.
  /// Only such waits make a deadlock.
  bool confirmed = false;

  /// The processes at the other end of a pipe, a socket, a file lock or a wait for a child, or the one that
  /// `owner_id` belongs to if that is not the waiter's own.
  std::vector<int> owner_pids;
  /// Of a write: `owner_pids`, and the later processes of a pipeline that those in turn wait for.
  std::vector<int> reader_pids;
  /// The pool that is waited for: for the task behind a future, or for room in its queue.
  std::string pool;
  /// The label of that task. While it is queued `owner_id` is 0, and then it is the worker that runs it.
  std::optional<std::string> task;
  /// It sends, and so needs the other end to take what it has.
  bool writing = false;
  /// The lock is also used to signal events, so a long wait for it is no sign of trouble.
  bool signals_events = false;
  /// The thread wakes without getting through, so the time since it last ran says nothing of this wait.
  bool restless = false;
  /// Only the other threads' stacks, which were not taken, can tell what it waits for.
  bool needs_all_stacks = false;
  /// A counter that rises whenever the lock changes hands; 0 if it has none.
  std::uint64_t progress_address = 0;
  /// For how long an observer that has been watching has seen a restless wait, or one in a cycle, make no
  /// progress. Time in which the process was stopped is left out.
  std::optional<double> unchanged_seconds;
  /// How long ago the lock was seen to change hands, or the reader to read, while this thread slept on.
  /// The end of a stop or a freeze counts too.
  std::optional<double> seconds_since_progress;
  /// Where in the kernel an uninterruptible thread sleeps: its `wchan`.
  std::string kernel_function;
  /// It waits for a lock only for its turn to wait as the holder does. The classifier sets this.
  bool takes_turns = false;
  /// Such a wait may last by design, but this one holds up a pool or the process's exit.
  bool holds_up_others = false;
};

struct Thread {
  /// As the observer sees it, and as the process does.
  int id = 0;
  int namespace_id = 0;
  /// The kernel's, or a runtime's where that says more. It may have bytes of any kind.
  std::string name;
  ThreadState state = ThreadState::runnable;
  KernelState kernel_state = KernelState::running;
  std::optional<Wait> wait;

  double cpu_seconds = 0;
  double runqueue_wait_seconds = 0;
  double elapsed_seconds = 0;
  /// How often it has been put on a CPU. With `cpu_seconds`, equal in two snapshots only if it never ran.
  std::uint64_t run_count = 0;
  /// The time since it last ran, by the scheduler's own record.
  std::optional<double> wait_seconds;
  /// A lower bound for the same, as from watching it.
  std::optional<double> quiet_seconds;
  /// What share of its recent runnable time it spent waiting for a CPU. Only a watching observer knows.
  std::optional<double> runqueue_share;
  /// How much of one CPU it has used in the last moments, from 0 to 1.
  std::optional<double> cpu_share;
  /// For a running thread: for how long it is known not to have slept.
  std::optional<double> awake_seconds;
  /// Whether it only waits for new work. The classifier sets it, where there is evidence either way.
  std::optional<bool> idle;

  /// Empty unless it is a pool's worker.
  std::string pool;
  /// Set while it runs a task; the label may be empty.
  std::optional<std::string> task;
  double task_seconds = 0;
  /// The task is declared long-lived, as an event loop is.
  bool task_long_lived = false;
  /// The task's `TaskContext`, if it has one.
  std::string context;

  /// Innermost first.
  std::vector<Frame> frames;
  bool stack_complete = false;
  /// Why the stack is not complete, as a phrase for people.
  std::string stack_problem;
  /// The group that a rule of the user's has put it in, if any. Read it with `classify::group_of`.
  std::string group;
};

}  // namespace threadvitals::model
