#pragma once

#include <algorithm>
#include <map>
#include <sstream>

#include "observer/base/file.hpp"
#include "observer/observed.hpp"
#include "support/child.hpp"
#include "support/requirement.hpp"

// Starting the programs in targets/, and comparing with eu-stack.

namespace threadvitals::test {

/// Oldest first, also when ids have wrapped around.
inline std::vector<int> threads_of(pid_t process) {
  auto ids = base::list_numbers(base::path_of(process, "task")).value_or(std::vector<int>());
  std::rotate(ids.begin(), std::lower_bound(ids.begin(), ids.end(), process), ids.end());
  return ids;
}

/// Whether each thread is blocked in a system call, but for those named "run-...".
inline bool is_settled(pid_t process) {
  const proc::TaskFolder tasks(process);
  const auto threads = threads_of(process);
  return std::none_of(threads.begin(), threads.end(), [&](int id) {
    const auto stat = tasks.stat(id);
    return stat && stat->state != 'Z' && !stat->name.starts_with("run-") && blocked_in(process, id) < 0;
  });
}

/// The first child of a process, such as the one that `unshare --fork` makes.
/// The first, of whichever thread; 0 if there is none.
inline pid_t child_of(pid_t parent) {
  for (const int thread : base::list_numbers(base::path_of(parent, "task")).value_or(std::vector<int>())) {
    const auto children = proc::TaskFolder(parent).children(thread);
    if (children && !children->empty()) return children->front();
  }
  return 0;
}

/// A target program that has reached its scene.
class Staged : public Child {
 public:
  explicit Staged(const std::vector<std::string>& command, bool settles = true) : Child(command) {
    REQUIRE(read_line() == "ready");
    if (settles) REQUIRE(eventually([&] { return is_settled(pid()); }));
  }

  model::Snapshot dump(const snapshot::Request& request = patient()) const {
    return snapshot::Snapshotter({.pid = pid()}).take(request, {});
  }
};

/// `command` in new PID and mount namespaces, and for anyone but root a new user namespace.
inline std::vector<std::string> in_namespaces(std::vector<std::string> command) {
  if (::geteuid() != 0) command.insert(command.begin(), "--map-root-user");
  command.insert(command.begin(), {"unshare", "--pid", "--fork", "--kill-child", "--mount-proc"});
  return command;
}

inline bool can_make_namespaces() {
  const Outcome trial = run(in_namespaces({"true"}));
  return available(trial.status == 0, "namespaces cannot be made here: " + trial.err);
}

using Addresses = std::vector<std::uint64_t>;

inline Addresses addresses_of(const model::Thread& thread) {
  Addresses addresses;
  for (const model::Frame& frame : thread.frames) {
    if (!frame.inlined) addresses.push_back(frame.address);
  }
  return addresses;
}

/// By thread id. It interrupts every thread, so take other dumps first.
inline std::map<int, Addresses> eu_stack(pid_t process) {
  const Outcome outcome =
      run({"eu-stack", "-q", "-n", "1024", "-p", std::to_string(process)}, {"DEBUGINFOD_URLS="});
  std::map<int, Addresses> stacks;
  std::istringstream words(outcome.out);
  int thread = 0;
  for (std::string word; words >> word;) {
    if (word == "TID") words >> thread;
    if (word.starts_with("0x")) stacks[thread].push_back(std::stoull(word, nullptr, 16));
  }
  REQUIRE_MESSAGE(!stacks.empty(), outcome.err);
  return stacks;
}

/// Innermost first. How many frames lie inside `pause` depends on the glibc.
inline std::vector<model::Frame> callers_of_pause(const model::Snapshot& snapshot,
                                                  const std::string& thread) {
  const std::vector<model::Frame> frames = thread_named(snapshot, thread).frames;
  const auto pause = std::ranges::find_if(
      frames, [](const model::Frame& frame) { return frame.function.ends_with("pause"); });
  if (pause == frames.end()) throw std::runtime_error(thread + " is not in pause");
  return {std::next(pause), frames.end()};
}

/// A complete stack must equal eu-stack's, and an incomplete one must be how that begins.
inline bool agrees(const model::Thread& thread, Addresses theirs) {
  if (!thread.stack_complete) theirs.resize(std::min(theirs.size(), thread.frames.size()));
  // When eu-stack stops a thread in a system call, an Arm kernel moves it back by one instruction.
  if (on_aarch64 && !theirs.empty() && theirs.front() + 4 == thread.frames.at(0).address) theirs.front() += 4;
  return addresses_of(thread) == theirs;
}

}  // namespace threadvitals::test
