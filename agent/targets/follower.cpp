#include "targets/follower.hpp"

#include <poll.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <stdexcept>
#include <utility>

namespace threadvitals::agent {
namespace {

constexpr std::chrono::milliseconds search_pause(500);
/// A program that detaches itself has ended by then.
constexpr std::chrono::seconds longest_launch(10);

/// Each process holds up to two descriptors, and a look at it opens a few more. Half of
/// the limit is left for connections, dumps and files.
std::size_t max_followed() {
  rlimit descriptors{};
  ::getrlimit(RLIMIT_NOFILE, &descriptors);
  return std::clamp<std::size_t>(descriptors.rlim_cur / 2 / 4, 1, 256);
}

}  // namespace

Follower::Follower(const Selection& selection, watch::Observer& observer, base::Log& log)
    : observer_(observer), log_(log), with_children_(selection.children), finder_(selection) {
  for (const pid_t pid : selection.pids) {
    if (const auto stat = stat_of(pid); stat && has_ended(*stat)) {
      throw std::runtime_error("process " + std::to_string(pid) +
                               " is a zombie: it has exited, and its parent (" +
                               std::to_string(stat->parent) + ") has yet to collect it.");
    }
  }
  for (const std::filesystem::path name : selection.names) {
    names_.expect(name.filename());
    observer_.expect(name.filename().string());
  }
  for (std::size_t file = 0; file < selection.pid_files.size(); ++file)
    observer_.expect(names_.expect_pid_file(file, std::filesystem::path(selection.pid_files[file]).stem()));
}

bool Follower::has_room() {
  if (followed_.size() < max_followed()) return true;
  if (std::exchange(warned_of_limit_, true)) return false;
  log_.warning("more than " + std::to_string(max_followed()) +
               " processes match; the newest are not watched. The agent watches at most 256, and one "
               "for every 8 descriptors that `ulimit -Hn` allows.");
  return false;
}

void Follower::add_target(const Target& target, ServiceNames::Arrival arrival, base::Clock::time_point now) {
  if (!has_room()) return;
  Followed followed{target, ProcessHandle(target), names_.take(target, arrival, now),
                    false,  ::getsid(target.pid),  now};
  try {
    observer_.attach(followed.service, target.pid);
  } catch (const std::exception&) {
    names_.release(followed.service, now);
    throw;
  }
  followed_.emplace(target.pid, std::move(followed));
}

void Follower::add_descendant(const Target& target, const std::string& service) {
  if (!has_room()) return;
  Followed followed{target, ProcessHandle(target), service, true};
  observer_.attach_descendant(service, target.pid);
  followed_.emplace(target.pid, std::move(followed));
}

void Follower::update(base::Clock::time_point now) try {
  release_ended(now);
  if (now < next_search_) return;
  next_search_ = now + search_pause;
  search(now);
  for (const std::string& service : names_.expire(now)) forget(service, now);
} catch (const std::exception& error) {
  log_.error(std::string("cannot follow the targets: ") + error.what());
}

void Follower::search(base::Clock::time_point now) {
  std::set<pid_t> known;
  for (const auto& entry : followed_) known.insert(known.end(), entry.first);
  const TargetFinder::Found found = finder_.find(known);

  // A successor takes over the name, so the one that it replaces must be let go first.
  if (!found.targets.empty()) release_ended(now);
  for (const auto& [file, target] : found.in_pid_files) follow_pid_file(file, found.in_pid_files, now);
  for (const Target& target : found.targets) {
    if (followed_.contains(target.pid) || target.origin == Target::Origin::pid_file) continue;
    const auto parent =
        target.origin == Target::Origin::given ? followed_.end() : followed_.find(target.parent);
    if (with_children_ && parent != followed_.end()) {
      add_descendant(target, parent->second.service);
    } else if (target.origin != Target::Origin::descent) {
      add_target(target, {.is_worker = parent != followed_.end(), .was_there = !has_searched_}, now);
    }
  }
  has_searched_ = true;

  for (const std::string& absence : found.absences) {
    if (!logged_absences_.contains(absence)) log_.info("waiting: " + absence);
  }
  logged_absences_ = {found.absences.begin(), found.absences.end()};
}

void Follower::follow_pid_file(std::size_t file, const std::map<std::size_t, Target>& all,
                               base::Clock::time_point now) {
  const Target& target = all.at(file);
  const std::string service = names_.of_pid_file(file);
  const auto followed = followed_.find(target.pid);
  const bool is_target = followed != followed_.end() && !followed->second.is_descendant;
  if (is_target && followed->second.service == service) return;
  if (followed == followed_.end() && (ProcessHandle(target).ended() || !has_room())) return;
  if (names_.is_stand_in(service)) forget(service, now);
  // Another part of the selection has found it first.
  if (is_target) return names_.bind_pid_file(file, followed->second.service);

  // A server that upgrades itself starts its successor as a child, and lives on for a while.
  if (followed != followed_.end()) release(target.pid, {.died = false}, now);
  const auto predecessor = std::ranges::find_if(followed_, [&](const auto& entry) {
    return entry.second.service == service && !entry.second.is_descendant;
  });
  if (predecessor != followed_.end()) {
    const pid_t pid = predecessor->first;
    const bool is_in_another_file =
        std::ranges::any_of(all, [&](const auto& one) { return one.second.pid == pid; });
    is_in_another_file ? names_.bind_pid_file(file, "") : release(pid, {.died = false}, now);
  }
  add_target(target, {.pid_file = file}, now);
}

void Follower::release(pid_t pid, watch::Ending ending, base::Clock::time_point now) {
  const auto entry = followed_.extract(pid);
  const Followed& followed = entry.mapped();
  if (followed.is_descendant) return observer_.detach_descendant(followed.service, pid, ending);
  names_.release(followed.service, now);
  observer_.detach(followed.service, ending);
  if (ending.died) release_daemons_of(followed, now);
}

/// A program that forks into a session of its own and exits has not ended. The next search finds its child
/// by name, as the target.
void Follower::release_daemons_of(const Followed& launcher, base::Clock::time_point now) {
  if (launcher.target.origin != Target::Origin::name || now - launcher.since > longest_launch) return;
  std::vector<pid_t> daemons;
  for (const auto& [pid, other] : followed_) {
    const bool is_its = other.service == launcher.service || other.target.parent == launcher.target.pid;
    if (is_its && other.target.name == launcher.target.name && ::getsid(pid) != launcher.session)
      daemons.push_back(pid);
  }
  for (const pid_t pid : daemons) release(pid, {.died = false}, now);
}

void Follower::release_ended(base::Clock::time_point now) {
  std::vector<pollfd> ends;
  std::vector<pid_t> pids;
  for (const auto& [pid, followed] : followed_) {
    ends.push_back({followed.handle.descriptor(), POLLIN, 0});
    pids.push_back(pid);
  }
  ::poll(ends.data(), ends.size(), 0);
  for (std::size_t i = 0; i < pids.size(); ++i) {
    if (ends[i].fd >= 0 && ends[i].revents == 0) continue;
    const auto followed = followed_.find(pids[i]);
    if (followed == followed_.end() || !followed->second.handle.ended()) continue;
    watch::Ending ending;
    if (const auto status = followed->second.handle.wait_status(); status && WIFSIGNALED(*status))
      ending.signal = WTERMSIG(*status);
    release(pids[i], ending, now);
  }
}

void Follower::forget(const std::string& service, base::Clock::time_point now) {
  for (auto entry = followed_.begin(); entry != followed_.end();) {
    const auto& [pid, followed] = *entry++;
    if (followed.service == service) release(pid, {.died = false}, now);
  }
  names_.erase(service);
  observer_.forget(service);
}

void Follower::wait(int descriptor) const {
  std::vector<pollfd> polled{{descriptor, POLLIN, 0}};
  for (const auto& entry : followed_) polled.push_back({entry.second.handle.descriptor(), POLLIN, 0});
  const auto pause = std::chrono::ceil<std::chrono::milliseconds>(next_search_ - base::Clock::now());
  ::poll(polled.data(), polled.size(), static_cast<int>(std::max<std::int64_t>(pause.count(), 0)));
}

}  // namespace threadvitals::agent
