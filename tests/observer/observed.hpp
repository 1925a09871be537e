#pragma once

#include <doctest/doctest.h>
#include <sys/syscall.h>

#include <algorithm>
#include <stdexcept>
#include <string>
#include <string_view>

#include "observer/snapshot/snapshotter.hpp"
#include "observer/source/live/perf_sample.hpp"
#include "observer/source/live/proc/task_folder.hpp"
#include "support/eventually.hpp"
#include "support/requirement.hpp"

// Asking questions of snapshots.

namespace threadvitals::test {

#if defined(__aarch64__)
inline constexpr bool on_aarch64 = true;
#else
inline constexpr bool on_aarch64 = false;
#endif

/// A request whose deadline no load on the machine can reach.
inline snapshot::Request patient() { return {.deadline = std::chrono::minutes(2)}; }

/// The same, for the tests of signals and ptrace, which perf would make unnecessary.
inline snapshot::Request without_perf() {
  snapshot::Request request = patient();
  request.use_perf = false;
  return request;
}

inline bool perf_is_allowed() {
  return available(live::PerfSample::request(::gettid()).has_value(), "perf_event_open is refused here");
}

inline bool holds(std::string_view text, std::string_view part) { return text.find(part) != text.npos; }

/// The number of the system call that a thread is blocked in, or -1.
inline long blocked_in(pid_t process, pid_t thread) {
  const auto call = proc::TaskFolder(process).system_call(thread);
  return call ? call->number : -1;
}

inline model::Thread thread_with_id(const model::Snapshot& snapshot, int id) {
  for (const model::Thread& thread : snapshot.threads) {
    if (thread.id == id) return thread;
  }
  throw std::runtime_error("the snapshot has no thread " + std::to_string(id));
}

inline model::Thread thread_named(const model::Snapshot& snapshot, const std::string& name) {
  for (const model::Thread& thread : snapshot.threads) {
    if (thread.name == name) return thread;
  }
  throw std::runtime_error("the snapshot has no thread named " + name);
}

inline bool is_under(const model::Thread& thread, std::string_view function) {
  return std::any_of(thread.frames.begin(), thread.frames.end(),
                     [&](const model::Frame& frame) { return holds(frame.function, function); });
}

inline std::string stack_text(const model::Thread& thread) {
  std::string text = thread.name + ": " + thread.stack_problem;
  for (const model::Frame& frame : thread.frames) {
    text += "\n  " + std::to_string(frame.module_offset) + " " + frame.function.substr(0, 100);
  }
  return text;
}

inline void check_complete_under(const model::Thread& thread, std::string_view function) {
  INFO(stack_text(thread));
  CHECK(thread.stack_complete);
  CHECK(is_under(thread, function));
}

}  // namespace threadvitals::test
