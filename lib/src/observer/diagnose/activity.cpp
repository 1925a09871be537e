#include "observer/diagnose/activity.hpp"

#include <algorithm>
#include <array>

#include "observer/model/lookup.hpp"
#include "observer/model/spelling.hpp"

namespace threadvitals::diagnose {
namespace {

/// Templates are compiled into the application, and so is all of libc when it is linked statically.
constexpr std::array runtime_prefixes{
    "std::",          "__",     "_IO_",          "_start", "pthread_", "sem_",
    "threadvitals::", "asio::", "boost::asio::", "tbb::"};
constexpr std::array libc_functions{"syscall",      "read",
                                    "write",        "recv",
                                    "recvfrom",     "recvmsg",
                                    "send",         "sendto",
                                    "sendmsg",      "accept",
                                    "accept4",      "connect",
                                    "poll",         "ppoll",
                                    "select",       "pause",
                                    "nanosleep",    "clock_nanosleep",
                                    "sleep",        "usleep",
                                    "clone",        "clone3",
                                    "start_thread", "epoll_wait",
                                    "futex_wait",   "execute_native_thread_routine"};

bool is_runtime_name(const std::string& name) {
  return std::any_of(runtime_prefixes.begin(), runtime_prefixes.end(),
                     [&](const char* prefix) { return name.starts_with(prefix); }) ||
         std::find(libc_functions.begin(), libc_functions.end(), name) != libc_functions.end();
}

/// The template argument or parameter that `text` ends in the middle of.
std::string_view last_argument(std::string_view text) {
  int depth = 0;
  for (std::size_t at = text.size(); at > 0; --at) {
    const char c = text[at - 1];
    if (c == ')' || c == '>') ++depth;
    if ((c == '(' || c == '<') && depth > 0) {
      --depth;
    } else if ((c == '(' || c == '<' || c == ',') && depth == 0) {
      return text.substr(text[std::min(at, text.size() - 1)] == ' ' ? at + 1 : at);
    }
  }
  return text;
}

/// An optimiser inlines a lambda into the template that calls it, whose arguments are then all that says
/// whose it is: "a lambda in Shop::checkout". Empty if `function` has none of the application's.
std::string inlined_lambda(std::string_view function) {
  // As GCC and as Clang mangle it.
  for (const std::string_view mark : {"::{lambda(", "::$_"}) {
    for (auto at = function.find(mark); at != std::string_view::npos; at = function.find(mark, at + 1)) {
      const std::string scope = model::short_function_name(last_argument(function.substr(0, at)));
      if (!scope.empty() && !is_runtime_name(scope)) return "a lambda in " + scope;
    }
  }
  return {};
}

/// From the system call, since a stripped libc has no names for many of its frames.
std::string call_text(const model::Wait& wait) {
  if (model::is_lock(wait.kind)) return "a wait for a lock";
  if (wait.kind == model::WaitKind::join) return "a join";
  if (wait.kind == model::WaitKind::condition) return "a condition wait";
  if (wait.kind == model::WaitKind::sleep) return "a sleep";
  return wait.system_call.empty() ? "the kernel" : wait.system_call;
}

}  // namespace

std::string application_frame(const model::Snapshot& snapshot, const model::Thread& thread) {
  for (const model::Frame& frame : thread.frames) {
    if (model::is_in_runtime(snapshot, frame)) continue;
    std::string name = model::frame_text(snapshot, frame);
    if (!is_runtime_name(name)) return name;
    // The lambda of a wait is its predicate, and its caller is the next frame.
    if (name.find("wait") != std::string::npos) continue;
    if (std::string lambda = inlined_lambda(frame.function); !lambda.empty()) return lambda;
  }
  return {};
}

std::string under_frame(const model::Snapshot& snapshot, const model::Thread& thread) {
  const std::string frame = application_frame(snapshot, thread);
  return frame.empty() ? frame : " under " + frame;
}

std::string place_text(const model::Snapshot& snapshot, const model::Thread& thread) {
  if (thread.kernel_state == 'T' || thread.kernel_state == 't')
    return "stopped" + under_frame(snapshot, thread);
  if (thread.wait) return "in " + call_text(*thread.wait) + under_frame(snapshot, thread);
  if (thread.state != model::ThreadState::runnable) return "asleep" + under_frame(snapshot, thread);
  const std::string frame = application_frame(snapshot, thread);
  return (waits_for_cpu(thread) ? "waiting for a CPU" : "on a CPU") + (frame.empty() ? "" : " in " + frame);
}

std::string lock_text(const model::Thread& waiter) {
  return waiter.wait->lock_name.empty() ? model::hex_text(waiter.wait->lock_address) : waiter.wait->lock_name;
}

std::string holder_text(const model::Snapshot& snapshot, const model::Thread& waiter) {
  const model::Thread* owner = model::owner_of(snapshot, waiter);
  if (owner == nullptr) return {};
  const std::string holder = ", held by " + model::thread_text(*owner);
  const std::string place = place_text(snapshot, *owner);
  if (owner->quiet_seconds.value_or(0) >= 1) {
    return holder + ", which has been " + place + " for " + model::duration_text(*owner->quiet_seconds);
  }
  if (!owner->task) return holder + ", which is " + place;
  return holder + ", which is " + place + ", " + model::duration_text(owner->task_seconds) + " into " +
         model::task_text(*owner->task);
}

bool waits_for_cpu(const model::Thread& thread) {
  if (thread.state != model::ThreadState::runnable) return false;
  const double runnable = thread.cpu_seconds + thread.runqueue_wait_seconds;
  return thread.runqueue_share.value_or(runnable > 0 ? thread.runqueue_wait_seconds / runnable : 0) > 0.75;
}

std::vector<const model::Thread*> busy_workers(const model::Snapshot& snapshot, const std::string& pool) {
  std::vector<const model::Thread*> workers;
  for (const model::Thread& thread : snapshot.threads) {
    if (thread.task && thread.pool == pool) workers.push_back(&thread);
  }
  return workers;
}

std::vector<int> ids_of(std::span<const model::Thread* const> threads) {
  std::vector<int> ids;
  ids.reserve(threads.size());
  for (const model::Thread* thread : threads) ids.push_back(thread->id);
  return ids;
}

}  // namespace threadvitals::diagnose
