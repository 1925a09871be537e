#include "timeout.hpp"

#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "dump.hpp"
#include "observer/model/spelling.hpp"

namespace threadvitals::agent {

Timeout::Timeout(std::chrono::milliseconds length) : length_(length) {
  for (const Target& target : descendants()) inherited_.emplace(target.pid, target.start_ticks);
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
}

std::vector<Target> Timeout::descendants() const {
  std::set<pid_t> parents{::getpid()};
  std::vector<Target> found;
  for (Target& target : TargetFinder({.children = true}).find(parents).targets) {
    if (inherited_.contains({target.pid, target.start_ticks}) || !parents.contains(target.parent)) continue;
    parents.insert(target.pid);
    found.push_back(std::move(target));
  }
  return found;
}

void Timeout::dump_and_end(const Target& command, const watch::ObserverOptions& options) const {
  using namespace std::chrono_literals;
  warn(command.name + " has not ended after " +
       model::duration_text(std::chrono::duration<double>(length_).count()) + ". This is what it is doing:");
  try {
    // Standard output is the command's, which has its own descriptor for it.
    ::dup2(STDERR_FILENO, STDOUT_FILENO);
    dump({.report = {.lines = true, .debug_directories = options.debug_directories},
          .stall_after = options.stall_after,
          .exhausted_after = options.exhausted_after},
         descendants());
  } catch (const std::exception& error) {
    warn(error.what());
  }

  for (const Target& target : descendants()) {
    ::kill(target.pid, SIGTERM);
    ::kill(target.pid, SIGCONT);
  }
  // One in an uninterruptible sleep may never end.
  const base::Clock::time_point asked = base::Clock::now();
  for (auto left = descendants(); !left.empty() && base::Clock::now() < asked + 10s; left = descendants()) {
    for (const Target& target : left) {
      if (base::Clock::now() >= asked + 5s) ::kill(target.pid, SIGKILL);
    }
    std::this_thread::sleep_for(50ms);
  }
}

}  // namespace threadvitals::agent
