#include "targets/selection.hpp"

#include <unistd.h>

#include <algorithm>
#include <stdexcept>
#include <tuple>
#include <utility>

#include "observer/base/file.hpp"
#include "observer/source/live/proc/hidden.hpp"
#include "targets/host.hpp"

namespace threadvitals::agent {
namespace {

/// A young process may be a script that is about to exec the service. An old one rarely changes.
constexpr double young_seconds = 60;
constexpr std::chrono::seconds old_process_pause(5);

/// A sentence to add when no process is found; empty if /proc shows them all.
std::string hiding_note() {
  const std::string hiding = proc::hiding_of_processes();
  return hiding.empty() ? "" : " It may be hidden: " + hiding + '.';
}

}  // namespace

TargetFinder::TargetFinder(Selection selection) : selection_(std::move(selection)) {
  if (base::read_link("/proc/self") != std::to_string(::getpid())) {
    throw std::runtime_error(
        "/proc is missing, or shows another PID namespace than this one. Mount it afresh.");
  }
  for (const pid_t pid : selection_.pids) given_.push_back(target_of(pid));
  for (const std::string& path : selection_.pid_files) pid_files_.emplace_back(path);
}

TargetFinder::Found TargetFinder::find(const std::set<pid_t>& known) {
  Found found;
  std::set<pid_t> chosen = known;
  const auto choose = [&](const Target& target) {
    if (chosen.insert(target.pid).second) found.targets.push_back(target);
  };
  for (const Target& target : std::exchange(given_, {})) choose(target);
  for (std::size_t file = 0; file < pid_files_.size(); ++file) {
    try {
      choose(found.in_pid_files.emplace(file, pid_files_[file].read()).first->second);
    } catch (const std::runtime_error& error) {
      found.absences.emplace_back(error.what());
    }
  }
  if (!selection_.names.empty() || selection_.instrumented || (selection_.children && !selection_.host))
    search(chosen, found);
  sort_oldest_first(found.targets, [](const Target& target) {
    return std::tuple(target.start_ticks, stat_of(target.pid).value_or(proc::Stat()).parent);
  });
  return found;
}

std::vector<TargetFinder::Candidate> TargetFinder::due_for_a_look(const std::set<pid_t>& chosen) {
  const auto now = Clock::now();
  std::map<pid_t, Clock::time_point> next_look;
  std::vector<Candidate> due;
  for (const pid_t pid : base::list_numbers("/proc").value_or(std::vector<int>{})) {
    if (pid == ::getpid() || chosen.contains(pid)) continue;
    const Clock::time_point planned = next_look[pid] = next_look_[pid];
    const auto stat = planned <= now ? stat_of(pid) : std::nullopt;
    if (!stat) continue;
    if (proc::age_in_seconds(*stat) > young_seconds) next_look[pid] = now + old_process_pause;
    if (!stat->kernel_thread && !has_ended(*stat) && !supervises_helper(*stat)) due.push_back({pid, *stat});
  }
  next_look_ = std::move(next_look);
  return due;
}

void TargetFinder::search(std::set<pid_t>& chosen, Found& found) {
  const std::vector<Candidate> candidates = due_for_a_look(chosen);
  const auto choose = [&](const Candidate& candidate, Target::Origin origin, const std::string& name = "") {
    if (!chosen.insert(candidate.pid).second) return;
    found.targets.push_back({candidate.pid, candidate.stat.start_ticks,
                             name.empty() ? program_name(candidate.pid, candidate.stat) : name, origin,
                             candidate.stat.parent});
  };

  for (const std::string& name : selection_.names) {
    bool matched = false;
    for (const Candidate& candidate : candidates) {
      if (!goes_by(candidate.pid, candidate.stat, name)) continue;
      matched = true;
      choose(candidate, Target::Origin::name, name.substr(name.rfind('/') + 1));
    }
    const auto has_name = [&](pid_t pid) { return goes_by(pid, stat_of(pid).value_or(proc::Stat{}), name); };
    if (!matched && std::none_of(chosen.begin(), chosen.end(), has_name)) {
      found.absences.push_back("no process is named " + name + ". `ps -e -o pid,comm` lists their names." +
                               hiding_note());
    }
  }
  for (const Candidate& candidate : candidates) {
    if (selection_.instrumented && links_threadvitals(candidate.pid))
      choose(candidate, Target::Origin::library);
  }
  // Ids wrap around, so a child may be listed before its parent.
  for (std::size_t before = 0; selection_.children && before != chosen.size();) {
    before = chosen.size();
    for (const Candidate& candidate : candidates) {
      if (chosen.contains(candidate.stat.parent)) choose(candidate, Target::Origin::descent);
    }
  }
}

std::vector<Target> targets_now(const Selection& selection) {
  TargetFinder::Found found = TargetFinder(selection).find({});
  if (selection.host) {
    ServiceNames names;
    for (Host::Member& member : Host(selection.excludes, names).look(base::Clock::now())) {
      if (!member.target.name.empty()) found.targets.push_back(std::move(member.target));
    }
  }
  if (!found.absences.empty()) throw std::runtime_error(found.absences.front());
  if (found.targets.empty()) throw std::runtime_error("no process matches." + hiding_note());
  return std::move(found.targets);
}

}  // namespace threadvitals::agent
