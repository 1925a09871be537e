// Making core files of running programs, and reading them with the agent.
#pragma once

#include <doctest/doctest.h>
#include <sys/resource.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <string>

#include "agent/served.hpp"
#include "observer/render/json.hpp"
#include "support/requirement.hpp"
#include "support/whole_file.hpp"

namespace threadvitals::test {

/// The machine's core_pattern is never changed, so it must name a file in the working folder.
inline bool kernel_writes_cores() {
  const std::string pattern = whole_file("/proc/sys/kernel/core_pattern");
  rlimit limit{};
  ::getrlimit(RLIMIT_CORE, &limit);
  return available(pattern.size() > 1 && pattern.find_first_of("|@/") == std::string::npos &&
                       limit.rlim_max == RLIM_INFINITY,
                   "the kernel writes no core file into the working folder; core_pattern is " + pattern);
}

inline Outcome agent_dump(const Words& arguments) {
  return run(Words{built("threadvitals"), "dump"} + arguments);
}

inline model::Dump parsed_dump(const Words& arguments) {
  const Outcome outcome = agent_dump(arguments + Words{"--format=json"});
  REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
  return std::get<model::Dump>(render::parse_json(outcome.out));
}

inline bool has_frame(const model::Thread& thread, std::string_view function) {
  return std::ranges::any_of(thread.frames,
                             [&](const model::Frame& frame) { return has(frame.function, function); });
}

/// A program in a folder of its own. Its stacks and its heap are small, since gcore writes them out in full.
class Dumpable {
 public:
  explicit Dumpable(const Words& command)
      : child(Words{"sh", "-c", R"sh(cd "$0" && ulimit -s 256 && ulimit -c "$(ulimit -Hc)" && exec "$@")sh",
                    folder.path()} +
                  command,
              {"THREADVITALS_DISABLE=1", "MALLOC_ARENA_MAX=1"}),
        pid(child.pid()) {}

  std::string id() const { return std::to_string(pid); }

  /// What gcore does, less its loading of symbols, which takes most of its time.
  std::string gcore() const {
    std::string path = saved.path() / "from-gdb";
    const Outcome outcome = run({"gdb", "-nx", "-batch", "--readnever", "-iex", "set auto-solib-add off",
                                 "-p", id(), "-ex", "gcore " + path},
                                {"DEBUGINFOD_URLS="});
    REQUIRE_MESSAGE(std::filesystem::exists(path), outcome.err);
    return path;
  }

  /// Waits for the program's end, and returns the kernel's core file.
  std::string core_at_its_end() {
    child.finish();
    for (const auto& entry : std::filesystem::directory_iterator(folder.path())) {
      if (entry.path().extension() != ".log") return entry.path();
    }
    throw std::runtime_error("the kernel wrote no core file");
  }

  std::string abort() {
    ::kill(pid, SIGABRT);
    // Some programs exit at the end of their input, so that must come later.
    REQUIRE(eventually([&] {
      std::error_code ignored;
      return !std::filesystem::exists("/proc/" + id() + "/exe", ignored);
    }));
    return core_at_its_end();
  }

  ScratchFolder folder, saved;
  Child child;
  pid_t pid;
};

/// targets/crashing.c, once its second thread is on its way into that mode.
struct Crashing : Dumpable {
  explicit Crashing(const std::string& mode, const std::string& program = built("crashing"))
      : Dumpable({program, mode}) {
    pid = std::stoi(child.read_line());
    child.write_line("");
  }

  void await_lock_wait() const {
    REQUIRE(eventually([&] {
      const model::Dump dump = parsed_dump({id()});
      return std::ranges::count(dump.snapshot.threads, model::ThreadState::blocked, &model::Thread::state) ==
                 1 &&
             std::ranges::count(dump.snapshot.threads, model::ThreadState::waiting, &model::Thread::state) ==
                 1;
    }));
  }
};

}  // namespace threadvitals::test
