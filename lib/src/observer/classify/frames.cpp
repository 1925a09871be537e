#include "observer/classify/frames.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include "observer/model/lookup.hpp"
#include "observer/model/spelling.hpp"

namespace threadvitals::classify {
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

constexpr auto well_known_calls =
    std::to_array<std::string_view>({"getaddrinfo",    "getnameinfo",      "gethostbyname", "gethostbyname_r",
                                     "gethostbyname2", "gethostbyname2_r", "gethostbyaddr", "gethostbyaddr_r",
                                     "res_query",      "res_nquery",       "getpwnam",      "getpwnam_r",
                                     "getpwuid",       "getpwuid_r",       "getgrnam",      "getgrnam_r",
                                     "getgrgid",       "getgrgid_r",       "getgrouplist",  "initgroups",
                                     "syslog",         "vsyslog",          "system",        "popen",
                                     "pclose",         "posix_spawn",      "posix_spawnp",  "fork",
                                     "dlopen",         "dlclose",          "exit"});

bool is_python_package(std::string_view path) {
  return path.find("/site-packages/") != std::string_view::npos ||
         path.find("/dist-packages/") != std::string_view::npos;
}

bool has_python_frames(const model::Snapshot& snapshot) {
  return std::ranges::any_of(snapshot.threads, [](const model::Thread& thread) {
    return std::ranges::count(thread.frames, model::Language::python, &model::Frame::language) > 0;
  });
}

}  // namespace

std::string application_name(const model::Snapshot& snapshot, const model::Frame& frame) {
  if (model::is_in_runtime(snapshot, frame)) return {};
  std::string name = model::frame_text(snapshot, frame);
  if (frame.language != model::Language::native || !is_runtime_name(name)) return name;
  // The lambda of a wait is its predicate, and its caller is the next frame.
  return name.find("wait") != std::string::npos ? "" : inlined_lambda(frame.function);
}

const FunctionNames::Entry& FunctionNames::of(const model::Frame& frame) {
  const auto [entry, is_new] = entries_.try_emplace(frame.function);
  if (is_new) {
    entry->second.short_name = model::short_function_name(frame.function);
    entry->second.is_runtime = is_runtime_name(entry->second.short_name);
  }
  return entry->second;
}

bool is_in_system_library(const model::Snapshot& snapshot, const model::Frame& frame) {
  if (frame.language == model::Language::python)
    return is_in_python_library(frame) || is_python_package(frame.file);
  const model::Module* module = model::module_of(snapshot, frame);
  if (module == nullptr) return false;
  return is_python_package(module->path) ||
         (module->name.starts_with("lib") &&
          (module->path.starts_with("/usr/lib") || module->path.starts_with("/lib")));
}

bool is_in_python_library(const model::Frame& frame) {
  const std::string& file = frame.file;
  return file.starts_with("<frozen ") ||
         (!is_python_package(file) && (file.find("/lib/python3") != std::string::npos ||
                                       file.find("/lib64/python3") != std::string::npos));
}

bool is_free_python_worker(const model::Thread& thread) {
  const auto frame = std::ranges::find(thread.frames, model::Language::python, &model::Frame::language);
  return frame != thread.frames.end() && thread.wait && thread.wait->kind == model::WaitKind::condition &&
         frame->function == "_worker" && frame->file.ends_with("/concurrent/futures/thread.py");
}

bool awaits_musl_resolver(const model::Thread& thread) {
  // A program's own call of `poll` leaves three frames.
  constexpr std::ptrdiff_t fewest_frames = 5;
  const auto own = std::ranges::find(thread.frames, false, &model::Frame::built_in_libc);
  return thread.wait && thread.wait->system_call.ends_with("poll") &&
         own - thread.frames.begin() >= fewest_frames;
}

bool is_well_known_call(const model::Snapshot& snapshot, const model::Frame& frame) {
  return (model::is_in_runtime(snapshot, frame) || snapshot.modules.size() == 1) &&
         std::ranges::count(well_known_calls, frame.function) > 0;
}

bool is_lock_function(const model::Frame& frame) {
  constexpr auto lock_words = std::to_array<std::string_view>({"lock", "rwlock", "mutex", "futex"});
  std::string word;
  // Whole words, as `::`, `_` and capitals part them: `lockfree_pop` and `read_block` take no lock.
  for (const unsigned char c : model::short_function_name(frame.function) + ' ') {
    if (std::islower(c) == 0) {
      if (std::ranges::count(lock_words, word) > 0) return true;
      word.clear();
    }
    if (std::isalpha(c) != 0) word += static_cast<char>(std::tolower(c));
  }
  return false;
}

Runtime runtime_of(const model::Snapshot& snapshot) {
  for (const model::Module& module : snapshot.modules) {
    const std::string& name = module.name;
    if (name.starts_with("libjvm.so")) return Runtime::jvm;
    if ((name.starts_with("python") || name.starts_with("libpython")) && !has_python_frames(snapshot))
      return Runtime::python;
    if (name.starts_with("libnode.so") || name == "node" || name == "nodejs") return Runtime::node;
  }
  const bool is_go = std::ranges::any_of(snapshot.threads, [](const model::Thread& thread) {
    return !thread.frames.empty() && thread.frames.front().function.starts_with("runtime.");
  });
  return is_go ? Runtime::go : Runtime::none;
}

}  // namespace threadvitals::classify
