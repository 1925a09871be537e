#include "targets/follower.hpp"

#include <poll.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <algorithm>
#include <filesystem>
#include <stdexcept>
#include <utility>

namespace threadvitals::agent {
namespace {

constexpr std::chrono::milliseconds search_pause(500);
/// A worker or child that has gone keeps its series for a few scrapes.
constexpr std::chrono::minutes absent_grace(5);
constexpr std::size_t max_absent = 64;

/// Each process holds up to two descriptors, and its thread opens a few more while it looks. Half of
/// the limit is left for connections, dumps and files.
std::size_t max_followed() {
  rlimit descriptors{};
  ::getrlimit(RLIMIT_NOFILE, &descriptors);
  return std::clamp<std::size_t>(descriptors.rlim_cur / 2 / 4, 1, 256);
}

}  // namespace

Follower::Follower(const Selection& selection, watch::Observer& observer, base::Log& log)
    : observer_(observer), log_(log), finder_(selection) {
  for (const pid_t pid : selection.pids) {
    if (const auto stat = stat_of(pid); stat && has_ended(*stat)) {
      throw std::runtime_error("process " + std::to_string(pid) +
                               " is a zombie: it has exited, and its parent (" +
                               std::to_string(stat->parent) + ") has yet to collect it.");
    }
  }
  for (const std::filesystem::path name : selection.names) lasting_names_.insert(name.filename());
  for (const std::filesystem::path file : selection.pid_files) provisional_names_.insert(file.stem());
  for (const std::string& name : lasting_names_) observer_.expect(name);
  for (const std::string& name : provisional_names_) observer_.expect(name);
}

void Follower::add(const Target& target) {
  if (followed_.size() >= max_followed()) {
    if (std::exchange(warned_of_limit_, true)) return;
    return log_.warning(
        "more than " + std::to_string(max_followed()) +
        " processes match; the newest are not watched. The agent watches at most 256, and one "
        "for every 8 descriptors that `ulimit -Hn` allows.");
  }
  ProcessHandle handle(target);
  const std::string name = observer_.attach(target.name, target.pid);
  followed_.emplace(target.pid, Followed{std::move(handle), name});
  absent_since_.erase(name);
  if (target.chosen_directly && name == target.name) lasting_names_.insert(name);
}

void Follower::update() try {
  release_ended();
  if (Clock::now() < next_search_) return;
  next_search_ = Clock::now() + search_pause;
  search();
  forget_absent();
} catch (const std::exception& error) {
  log_.error(std::string("cannot follow the targets: ") + error.what());
}

void Follower::search() {
  std::set<pid_t> known;
  for (const auto& entry : followed_) known.insert(entry.first);
  const TargetFinder::Found found = finder_.find(known);

  // A successor takes over the name, so the one that it replaces must be let go first.
  if (!found.targets.empty()) release_ended();
  for (const Target& target : found.targets) add(target);

  for (const std::string& absence : found.absences) {
    if (!logged_absences_.contains(absence)) log_.info("waiting: " + absence);
  }
  logged_absences_ = {found.absences.begin(), found.absences.end()};
  if (!found.absences.empty()) return;
  for (const std::string& name : std::exchange(provisional_names_, {})) {
    if (!lasting_names_.contains(name)) observer_.forget(name);
  }
}

void Follower::release_ended() {
  std::erase_if(followed_, [this](const auto& entry) {
    const auto& [handle, name] = entry.second;
    if (!handle.ended()) return false;
    watch::Ending ending;
    if (const auto status = handle.wait_status(); status && WIFSIGNALED(*status))
      ending.signal = WTERMSIG(*status);
    observer_.detach(name, ending);
    if (!lasting_names_.contains(name)) absent_since_[name] = Clock::now();
    return true;
  });
}

void Follower::forget_absent() {
  while (!absent_since_.empty()) {
    const auto oldest = std::min_element(absent_since_.begin(), absent_since_.end(),
                                         [](const auto& a, const auto& b) { return a.second < b.second; });
    if (absent_since_.size() <= max_absent && Clock::now() < oldest->second + absent_grace) return;
    observer_.forget(oldest->first);
    absent_since_.erase(oldest);
  }
}

void Follower::wait(int descriptor) const {
  std::vector<pollfd> polled{{descriptor, POLLIN, 0}};
  for (const auto& entry : followed_) polled.push_back({entry.second.handle.descriptor(), POLLIN, 0});
  const auto pause = std::chrono::ceil<std::chrono::milliseconds>(next_search_ - Clock::now());
  ::poll(polled.data(), polled.size(), static_cast<int>(std::max<std::int64_t>(pause.count(), 0)));
}

}  // namespace threadvitals::agent
