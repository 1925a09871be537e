// What is asked of every real server: its trouble opens the dump, and its health raises nothing.
#pragma once

#include <cstdlib>
#include <deque>

#include "observer/snapshot/take_dump.hpp"
#include "observer/source/live/proc/task_folder.hpp"
#include "observer/staged.hpp"
#include "system/hang.hpp"

namespace threadvitals::test {

/// Waits until the first lines of a dump have all these words, and returns them.
inline std::string opening_with(const Words& words, pid_t pid, const Words& options = {}) {
  std::string opening;
  const bool found = eventually([&] {
    opening = opening_of(run(Words{built("threadvitals"), "dump", std::to_string(pid)} + options).out);
    return std::ranges::all_of(words, [&](const std::string& word) { return has(opening, word); });
  });
  CHECK_MESSAGE(found, opening);
  MESSAGE(opening);
  return opening;
}

/// THREADVITALS_TEST_SCANS asks for a longer run.
inline std::size_t scans_to_make() {
  const char* asked = std::getenv("THREADVITALS_TEST_SCANS");
  return asked != nullptr ? std::stoul(asked) : THREADVITALS_USUAL_SCANS;
}

/// Scans a server's processes in turn, with a stall after a tenth of the usual time. Calls
/// `meanwhile` at the start and after each quarter, and returns how many threads were seen waiting for a
/// lock.
inline long check_no_finding(
    pid_t server, const std::function<void()>& meanwhile = [] {}) {
  std::deque<snapshot::Snapshotter> processes;
  processes.emplace_back(snapshot::SnapshotterOptions{.pid = server});
  for (const pid_t child : proc::TaskFolder(server).children(server).value_or(std::vector<pid_t>())) {
    processes.emplace_back(snapshot::SnapshotterOptions{.pid = child});
  }
  auto request = patient();
  request.running_threads = false;
  request.stall_after = std::chrono::seconds(1);
  request.may_read = [](pid_t) { return true; };
  const auto listeners = std::make_shared<live::Listeners>(server);
  long lock_waits = 0;
  meanwhile();
  const std::size_t scans = scans_to_make();
  for (std::size_t scan = 1; scan <= scans; ++scan) {
    const model::Dump dump =
        snapshot::take_dump(processes[scan % processes.size()], request, {.listeners = listeners});
    const model::Snapshot& snapshot = dump.snapshot;
    for (const model::Finding& finding : dump.findings) FAIL(finding.summary);
    lock_waits += std::ranges::count(snapshot.threads, model::ThreadState::blocked, &model::Thread::state);
    if (scan % (scans / 4) == 0) meanwhile();
  }
  return lock_waits;
}

/// The same under load, which `count` must show to go on throughout.
inline long check_no_finding_under_load(pid_t server, const std::function<long()>& count) {
  long done = -1;
  return check_no_finding(
      server, [&] { CHECK(eventually([&, before = done] { return (done = count()) > before; })); });
}

/// Before Linux 6.15 only a zombie tells which signal killed it, so its parent is held up until the agent has
/// seen that.
inline void kill_unreaped(pid_t worker, pid_t parent, const Served& served) {
  ::kill(parent, SIGSTOP);
  ::kill(worker, SIGKILL);
  CHECK(served.logs("Worker process " + std::to_string(worker)));
  ::kill(parent, SIGCONT);
}

}  // namespace threadvitals::test
