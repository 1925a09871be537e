#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "observer/model/resource.hpp"
#include "observer/source/mapping.hpp"

namespace threadvitals::source {

/// What became of a thread that a lock names as its owner, and that the process does not have.
enum class MissingOwner {
  exited,
  /// It forked this process, and so lives on here as the main thread.
  forked_us,
  /// It is another thread of the parent, which held the lock at the fork.
  left_in_parent,
  /// It is from before a fork, and nothing tells whether it was the thread that forked.
  unknown
};

struct Processes {
  std::vector<pid_t> pids;
  /// There are known to be no others.
  bool complete = false;
};

struct ForeignThread {
  pid_t process = 0;
  pid_t thread = 0;
};

/// A lock that is wanted on a file.
struct FileLock {
  /// flock's locks and fcntl's do not see each other.
  bool is_flock = false;
  bool exclusive = false;
  /// A POSIX lock belongs to a process, which never waits for one of its own.
  bool per_process = false;
  std::uint64_t first = 0;
  std::uint64_t last = UINT64_MAX;
};

/// Sets of signals, in which bit n - 1 stands for signal n. They leave out those that a thread blocks.
struct Signals {
  std::uint64_t handled = 0;
  /// Those that a timer may send. The kernel does not show `alarm`, so SIGALRM is one if it is handled.
  std::uint64_t from_timers = 0;
  /// The only sign of a timer is a handler that it has from its parent. A fork does not pass timers on.
  bool only_inherited = false;
};

/// What only a running kernel knows of a process: its descriptors, and how it is tied to other processes.
/// Process and thread ids are the observer's, unless they are called namespace ids. Not thread-safe.
class KernelView {
 public:
  virtual ~KernelView() = default;

  virtual model::Resource open_file(int descriptor) = 0;
  /// Whether a socket was looked for, in vain, in a table that was too long to read.
  virtual bool has_missed_sockets() const = 0;
  /// Nothing if they cannot be listed without holding the process up.
  virtual std::optional<std::vector<int>> epoll_members(int descriptor) = 0;
  /// Where in the kernel a thread sleeps; empty if that is hidden.
  virtual std::string kernel_function(pid_t thread) = 0;
  virtual Signals signals_of(pid_t thread) = 0;

  /// Who could take what is written to a pipe or socket, or else write to it. Unless it searches `widely`, it
  /// looks only among the process's children.
  virtual Processes other_end(int descriptor, bool writing, bool widely) = 0;
  /// A number that changes when one of these processes reads, from any file, or with `or_runs` when a thread
  /// of theirs that has ever read runs. The process itself is left out.
  virtual std::uint64_t progress_of(const std::vector<pid_t>& readers, bool or_runs) const = 0;
  /// Who holds a lock that stands in the way of `wanted`.
  virtual Processes file_lock_holders(int descriptor, const FileLock& wanted) = 0;
  /// The thread of another process that has this id, if that process maps the same memory.
  virtual std::optional<ForeignThread> thread_sharing(const Mapping& memory, pid_t namespace_id) = 0;

  virtual Processes children() = 0;
  /// Those that this very thread has started, oldest first.
  virtual Processes children_of(pid_t thread) = 0;
  /// 0 if there is none.
  virtual pid_t child_with_namespace_id(pid_t namespace_id) = 0;

  /// `namespace_id` is the owner's id as the process sees it.
  virtual MissingOwner missing_owner(pid_t namespace_id) = 0;
  virtual pid_t parent() = 0;
};

}  // namespace threadvitals::source
