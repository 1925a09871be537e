#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "observer/base/file.hpp"
#include "observer/watch/observer.hpp"
#include "support/child.hpp"
#include "support/eventually.hpp"
#include "support/log_lines.hpp"
#include "support/scratch_folder.hpp"

namespace threadvitals::test {

inline std::vector<std::string> ailing_command(std::vector<std::string> launcher, const std::string& program,
                                               const std::string& scenario) {
  launcher.insert(launcher.end(), {built(program), scenario});
  return launcher;
}

/// targets/ailing with no Monitor, for an observer outside it.
class Ailing {
 public:
  /// `launcher` is a command that forks the program as its only child.
  explicit Ailing(const std::string& scenario, const std::string& program = "ailing",
                  const std::vector<std::string>& launcher = {})
      : child(ailing_command(launcher, program, scenario), {"THREADVITALS_DISABLE=1"}), pid(child.pid()) {
    child.read_line();
    const std::string children = "task/" + std::to_string(pid) + "/children";
    if (!launcher.empty()) pid = std::stoi(base::read_file(base::path_of(pid, children)).value_or(""));
  }

  Child child;
  pid_t pid;
};

/// The observer that the agent has.
struct Watching {
  /// Waits for it, unasked.
  model::IncidentEntry incident_of(const std::string& process, model::Kind kind) {
    std::optional<model::IncidentEntry> found;
    const bool recorded = eventually([&] {
      for (const model::IncidentEntry& entry : observer.incidents()) {
        if (entry.process == process && entry.kind == kind) found = entry;
      }
      return found.has_value();
    });
    REQUIRE_MESSAGE(recorded, process, " has no ", model::name_of(kind), ":\n", lines.text());
    return *found;
  }

  model::ProcessStatus status_of(const std::string& process) {
    for (const model::ProcessStatus& status : observer.status()) {
      if (status.process == process) return status;
    }
    return {};
  }

  /// Whether all three workers of a "full" scenario are in a function of that name, and blocked if they will
  /// be.
  bool workers_reach(const std::string& process, const std::string& function, bool blocked = true) {
    return eventually([&] {
      const auto dump = observer.dumps(process).taken.at(0);
      return std::count_if(dump->snapshot.threads.begin(), dump->snapshot.threads.end(),
                           [&](const auto& thread) {
                             return thread.wait.has_value() == blocked &&
                                    std::any_of(thread.frames.begin(), thread.frames.end(),
                                                [&](const model::Frame& frame) {
                                                  return frame.function.starts_with(function);
                                                });
                           }) == 3;
    });
  }

  ScratchFolder folder;
  LogLines lines;
  base::Log log{{.sink = lines}};
  watch::Observer observer{{.dump_directory = folder.path()}, log};
};

}  // namespace threadvitals::test
