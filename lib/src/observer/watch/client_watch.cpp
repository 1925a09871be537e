#include "observer/watch/client_watch.hpp"

#include <algorithm>

#include "observer/base/file.hpp"
#include "observer/source/live/proc/task_folder.hpp"

namespace threadvitals::watch {
namespace {

/// A master's workers are. A program that systemd or its like has handed a listener is not.
bool is_same_program(pid_t a, pid_t b) {
  return base::read_link(base::path_of(a, "exe")) == base::read_link(base::path_of(b, "exe"));
}

}  // namespace

bool ClientWatch::is_left_to_parent(const model::Listener& listener) const {
  const pid_t parent = proc::TaskFolder(process_.pid()).stat(process_.pid()).value_or(proc::Stat()).parent;
  return process_.watched().contains(parent) && is_same_program(parent, process_.pid()) &&
         live::has_listener(live::sockets_of(parent), listener);
}

bool ClientWatch::is_left_to_child(const model::Snapshot& snapshot, const std::string& name) const {
  const auto listener = std::ranges::find(snapshot.listeners, name, &model::Listener::name);
  return listener != snapshot.listeners.end() &&
         std::ranges::any_of(listener->sharing_pids, [&](pid_t child) {
           return process_.watched().contains(child) && !is_same_program(child, process_.pid());
         });
}

void ClientWatch::look(Process::ScanResult& result, bool has_run, base::Clock::time_point now) {
  using namespace std::chrono_literals;
  if (!process_.listeners()) return;
  result.listeners = process_.listeners()->poll(now, has_run);
  const double limit = std::chrono::duration<double>(process_.exhausted_after()).count();
  std::vector<std::string> overdue;
  for (const model::Listener& listener : result.listeners) {
    if (listener.is_overdue(limit) && !is_left_to_parent(listener)) overdue.push_back(listener.name);
  }
  const auto has_cleared = [&](const model::Finding& one) {
    return std::ranges::count(overdue, one.listener) == 0;
  };
  if (overdue.empty()) {
    dumps_without_finding_ = 0;
    next_dump_ = now;
  } else if (now >= next_dump_) {
    const base::CpuStopwatch stopwatch;
    model::Dump dump = process_.take_dump({.may_interrupt = false}, now);
    std::vector<model::Finding> found = std::move(dump.findings);
    std::erase_if(found, [&](const model::Finding& one) {
      return has_cleared(one) || is_left_to_child(dump.snapshot, one.listener);
    });
    dumps_without_finding_ = found.empty() ? dumps_without_finding_ + 1 : 0;
    // One dump may catch the workers between two waits, while their clients wait on.
    if (!found.empty() || dumps_without_finding_ > 1) findings_ = std::move(found);
    // A server may leave a connection unread for hours.
    const auto pause = findings_.empty() && dumps_without_finding_ < 5 ? 1s : 4s;
    next_dump_ = now + std::clamp<base::Clock::duration>(stopwatch.elapsed() * 200, pause, 15s);
  }
  std::erase_if(findings_, has_cleared);
  result.findings.insert(result.findings.end(), findings_.begin(), findings_.end());
}

}  // namespace threadvitals::watch
