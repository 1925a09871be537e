#include "observer/diagnose/activity.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "observer/model/lookup.hpp"
#include "observer/model/spelling.hpp"

namespace threadvitals::diagnose {
namespace {

/// Templates are compiled into the application, and so is all of libc when it is linked statically.
constexpr auto runtime_prefixes = std::to_array<std::string_view>(
    {"std::", "__", "_IO_", "_start", "pthread_", "sem_", "threadvitals::", "asio::", "boost::asio::",
     "tbb::", "absl::", "Absl", "core::", "alloc::", "tokio::", "rayon_core::", "parking_lot", "crossbeam_"});
constexpr auto libc_functions =
    std::to_array<std::string_view>({"syscall",      "read",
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
                                     "futex_wait",   "execute_native_thread_routine"});

bool is_runtime_name(const std::string& name) {
  return std::any_of(runtime_prefixes.begin(), runtime_prefixes.end(),
                     [&](std::string_view prefix) { return name.starts_with(prefix); }) ||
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

/// Calls that say more than the system call under them does.
constexpr auto well_known_calls =
    std::to_array<std::string_view>({"getaddrinfo",    "getnameinfo",      "gethostbyname", "gethostbyname_r",
                                     "gethostbyname2", "gethostbyname2_r", "gethostbyaddr", "gethostbyaddr_r",
                                     "res_query",      "res_nquery",       "getpwnam",      "getpwnam_r",
                                     "getpwuid",       "getpwuid_r",       "getgrnam",      "getgrnam_r",
                                     "getgrgid",       "getgrgid_r",       "getgrouplist",  "initgroups",
                                     "syslog",         "vsyslog",          "system",        "popen",
                                     "pclose",         "posix_spawn",      "posix_spawnp",  "fork",
                                     "dlopen",         "dlclose",          "exit"});

/// The outermost well-known call among these frames; empty if there is none.
std::string well_known_call(const model::Snapshot& snapshot, std::span<const model::Frame> frames) {
  for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame) {
    if (std::ranges::count(well_known_calls, frame->function) > 0 &&
        (model::is_in_runtime(snapshot, *frame) || snapshot.modules.size() == 1)) {
      return frame->function;
    }
  }
  return {};
}

/// A frame as summaries name it; empty if it is not the application's.
std::string application_name(const model::Snapshot& snapshot, const model::Frame& frame) {
  if (model::is_in_runtime(snapshot, frame)) return {};
  std::string name = model::frame_text(snapshot, frame);
  if (!is_runtime_name(name)) return name;
  // The lambda of a wait is its predicate, and its caller is the next frame.
  return name.find("wait") != std::string::npos ? "" : inlined_lambda(frame.function);
}

/// A library's inner functions often have no names, so a named frame close by is preferred to the innermost.
std::vector<model::Frame>::const_iterator telling_frame(const model::Snapshot& snapshot,
                                                        const model::Thread& thread) {
  constexpr int most_passed_over = 8;
  auto innermost = thread.frames.end();
  int passed_over = 0;
  for (auto frame = thread.frames.begin(); frame != thread.frames.end() && passed_over <= most_passed_over;
       ++frame) {
    if (!is_application_frame(snapshot, *frame)) continue;
    if (!frame->function.empty()) return frame;
    if (passed_over++ == 0) innermost = frame;
  }
  return innermost;
}

/// From the system call, since a stripped libc has no names for many of its frames.
std::string call_text(const model::Wait& wait) {
  if (model::is_lock(wait.kind)) return "a wait for a lock";
  if (wait.kind == model::WaitKind::join) return "a join";
  if (wait.kind == model::WaitKind::future) return "a wait for a future";
  if (wait.kind == model::WaitKind::condition)
    return wait.timed ? "a timed condition wait" : "a condition wait";
  if (wait.kind == model::WaitKind::sleep) return wait.timed ? "a sleep" : wait.system_call;
  return wait.system_call.empty() ? "the kernel" : wait.system_call;
}

}  // namespace

bool is_application_frame(const model::Snapshot& snapshot, const model::Frame& frame) {
  return !application_name(snapshot, frame).empty();
}

std::string application_frame(const model::Snapshot& snapshot, const model::Thread& thread) {
  const auto frame = telling_frame(snapshot, thread);
  return frame != thread.frames.end() ? application_name(snapshot, *frame) : "";
}

std::string under_frame(const model::Snapshot& snapshot, const model::Thread& thread) {
  const auto frame = telling_frame(snapshot, thread);
  const bool found = frame != thread.frames.end();
  const std::string under = found ? " under " + application_name(snapshot, *frame) : "";
  // A destructor that runs in `exit` or a constructor that runs in `dlopen` is the application's own code.
  const std::string outer = well_known_call(snapshot, {frame, thread.frames.end()});
  return outer.empty() ? under : under + " during " + outer;
}

std::string within_call(const model::Snapshot& snapshot, const model::Thread& thread) {
  const std::string call =
      well_known_call(snapshot, {thread.frames.begin(), telling_frame(snapshot, thread)});
  return (call.empty() ? "" : " in " + call) + under_frame(snapshot, thread);
}

std::string place_text(const model::Snapshot& snapshot, const model::Thread& thread) {
  if (is_stopped(thread)) return "stopped" + under_frame(snapshot, thread);
  if (snapshot.frozen) return "frozen" + under_frame(snapshot, thread);
  if (thread.wait) {
    const std::string within = within_call(snapshot, thread);
    return within.starts_with(" in ") ? within.substr(1) : "in " + call_text(*thread.wait) + within;
  }
  if (thread.state != model::ThreadState::runnable) {
    return (thread.kernel_state == model::KernelState::uninterruptible ? "in an uninterruptible sleep"
                                                                       : "asleep") +
           under_frame(snapshot, thread);
  }
  const std::string frame = application_frame(snapshot, thread);
  return (waits_for_cpu(thread) ? "waiting for a CPU" : "on a CPU") + (frame.empty() ? "" : " in " + frame);
}

std::string callers_text(const model::Snapshot& snapshot, const model::Thread& thread) {
  constexpr std::size_t longest = 220;
  std::string text;
  std::set<std::string> named{application_frame(snapshot, thread)};
  for (const model::Frame& frame : thread.frames) {
    if (frame.function.empty() || !is_application_frame(snapshot, frame)) continue;
    const std::string name = model::short_function_name(frame.function);
    if (name.starts_with("std::") || name.starts_with("threadvitals::") || !named.insert(name).second)
      continue;
    if (text.size() + name.size() > longest) break;
    text += (text.empty() ? ", called from " : " < ") + name;
  }
  return named.size() > 3 ? text : "";
}

std::string lock_text(const model::Thread& waiter) {
  return waiter.wait->lock_name.empty() ? model::hex_text(waiter.wait->lock_address) : waiter.wait->lock_name;
}

std::string names_text(std::span<const model::Thread* const> threads, bool with_counts) {
  constexpr std::size_t most_names = 6;
  std::map<std::string, std::size_t> counts;
  for (const model::Thread* thread : threads) {
    ++counts[thread->pool.empty() ? model::name_without_number(thread->name) : thread->pool];
  }
  std::vector<std::pair<std::string, std::size_t>> names(counts.begin(), counts.end());
  std::ranges::stable_sort(names, std::greater(), &std::pair<std::string, std::size_t>::second);
  std::string text;
  for (std::size_t i = 0; i < std::min(names.size(), most_names); ++i) {
    text += (i == 0 ? "" : ", ") + names[i].first +
            (with_counts ? " (" + std::to_string(names[i].second) + ')' : "");
  }
  return names.size() > most_names
             ? text + ", and " + model::count_text(names.size() - most_names, "more name")
             : text;
}

std::string subject_text(std::span<const model::Thread* const> threads, const char* one, const char* many) {
  if (threads.size() == 1) return model::thread_text(*threads.front()) + ' ' + one;
  return std::to_string(threads.size()) + " threads (" + names_text(threads, false) + ") " + many;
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
