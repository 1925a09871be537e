#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include "observer/model/thread.hpp"

namespace threadvitals::snapshot {

/// What a snapshot is to hold, and what it may cost.
struct Request {
  /// Files, lines and inlined frames, which cost time and memory.
  bool lines = false;
  /// Interrupts running threads at once, and blocked ones whose stacks are otherwise incomplete or
  /// unreadable. Either can cut a system call short.
  bool thorough = false;
  /// If false, running threads are left alone and have no stacks.
  bool running_threads = true;
  /// Copies this pool's workers before the other threads.
  std::string first_pool;
  /// Only these threads, by the observer's ids; empty means all.
  std::vector<int> only_threads;
  /// For all stacks together. After it, waits are still read, but stacks only of those who wait for a lock.
  std::chrono::milliseconds deadline{2000};

  /// If set, only the threads that it accepts are ever sampled or interrupted. It is given an id and a name.
  std::function<bool(int, const std::string&)> focus;
  bool use_perf = true;
  /// Leaves out what only a reader needs: the times of waits, the members of epoll sets, other processes.
  bool brief = false;
  /// Whether to spend some seconds on a cycle that is too young to be sure of, on a wait that the kernel has
  /// no date for, and on seeing whether a long wait makes progress.
  bool may_linger = true;
  std::chrono::milliseconds stall_after{10'000};
  /// Whether a wait may be followed into another process. If unset or false, that process is only named.
  std::function<bool(pid_t)> may_read;
  /// Adds what an observer has learnt by watching to each thread, once its wait has been read.
  std::function<void(model::Thread&)> annotate;
  /// If false, no thread is ever signalled or stopped: a running one has a stack only if perf gives it.
  /// It does not go with `thorough`.
  bool may_interrupt = true;
  std::chrono::milliseconds exhausted_after{5000};
  /// Processes to read beside those that its waits lead to.
  std::vector<pid_t> related;
  /// As in `waits::Scene`.
  bool clients_wait = false;
};

}  // namespace threadvitals::snapshot
