#include "targets/follower.hpp"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <filesystem>
#include <stdexcept>
#include <string_view>
#include <tuple>
#include <utility>

#include "observer/base/file.hpp"

namespace threadvitals::agent {
namespace {

constexpr std::chrono::milliseconds search_pause(500);
/// A machine's processes must live for longer than this to count.
constexpr std::chrono::seconds host_search_pause(2);
constexpr std::size_t most_processes = 4096;
/// A program that detaches itself has ended by then.
constexpr std::chrono::seconds longest_launch(10);

/// Each process holds up to two descriptors, and a look at it opens a few more. Half of
/// the limit is left for connections, dumps and files.
std::size_t max_followed() {
  rlimit descriptors{};
  ::getrlimit(RLIMIT_NOFILE, &descriptors);
  return std::clamp<std::size_t>(descriptors.rlim_cur / 2 / 4, 1, most_processes);
}

/// SIGKILL is not among them, since it also ends a stop that takes too long.
bool is_crash(int signal) {
  return signal == SIGSEGV || signal == SIGABRT || signal == SIGBUS || signal == SIGILL || signal == SIGFPE;
}

}  // namespace

void take_all_descriptors() {
  rlimit descriptors{};
  ::getrlimit(RLIMIT_NOFILE, &descriptors);
  descriptors.rlim_cur = descriptors.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &descriptors);
}

Follower::Follower(const Selection& selection, watch::Observer& observer, base::Log& log,
                   const std::filesystem::path& directory)
    : observer_(observer),
      log_(log),
      with_children_(selection.children),
      finder_(selection),
      name_file_(directory, selection, names_),
      ends_(::epoll_create1(EPOLL_CLOEXEC)) {
  observer_.set_unwatched(0);
  if (selection.host) host_.emplace(selection.excludes, names_);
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

bool Follower::has_room(const Target& target) {
  if (followed_.size() < max_followed()) return true;
  unwatched_.insert(target.pid);
  if (std::exchange(warned_of_limit_, true)) return false;
  log_.warning(
      "more than " + std::to_string(max_followed()) +
      " processes match, and threadvitals_unwatched_processes counts the rest. The agent watches at most " +
      std::to_string(most_processes) + ", and one for every 8 descriptors that `ulimit -Hn` allows.");
  return false;
}

/// One more worker of a large service tells less than another service does.
void Follower::make_room_for_target(base::Clock::time_point now) {
  if (followed_.size() < max_followed()) return;
  std::map<std::string_view, std::size_t> counts;
  std::size_t most = 0;
  pid_t spare = 0;
  for (const auto& [pid, followed] : followed_) {
    if (!followed.is_descendant || ++counts[followed.service] < most) continue;
    most = counts[followed.service];
    spare = pid;
  }
  if (spare == 0) return;
  release(spare, {.died = false}, now);
  unwatched_.insert(spare);
}

void Follower::attach(Followed followed) {
  const pid_t pid = followed.target.pid;
  if (followed.is_descendant) {
    observer_.attach_descendant(followed.service, pid);
  } else {
    observer_.attach(followed.service, pid);
    with_target_.insert(followed.service);
  }
  epoll_event end{.events = EPOLLIN, .data = {.fd = pid}};
  if (::epoll_ctl(ends_.get(), EPOLL_CTL_ADD, followed.handle.descriptor(), &end) != 0)
    without_descriptor_.insert(pid);
  followed_.emplace(pid, std::move(followed));
  unwatched_.erase(pid);
}

void Follower::add_target(const Target& target, ServiceNames::Arrival arrival, base::Clock::time_point now) {
  make_room_for_target(now);
  if (!has_room(target)) return;
  ProcessHandle handle(target);
  model::Identity identity;
  std::tie(arrival.traits, identity) = unless_blocked(
      [pid = target.pid] { return std::pair(traits_of(pid), identify(pid, placement_of(pid)).labels); });
  arrival.base = target.name;
  arrival.origin = target.origin;
  const std::string service = names_.take(std::move(arrival), now);
  try {
    attach({target, std::move(handle), service, false, ::getsid(target.pid), now});
  } catch (const std::exception&) {
    names_.release(service, now);
    throw;
  }
  observer_.set_identity(service, std::move(identity));
}

void Follower::add_descendant(const Target& target, const std::string& service) {
  if (has_room(target)) attach({target, ProcessHandle(target), service, true});
}

void Follower::update(base::Clock::time_point now) try {
  release_ended(now);
  replace_lost_targets(now);
  if (now < next_search_) return;
  next_search_ = now + (host_ ? host_search_pause : search_pause);
  host_ ? search_host(now) : search(now);
  for (const std::string& service : names_.expire(now)) forget(service, now);
  std::erase_if(unwatched_, [](pid_t pid) {
    const auto stat = stat_of(pid);
    return stat ? has_ended(*stat) : !base::ran_short();
  });
  observer_.set_unwatched(unwatched_.size());
  if (const std::string failure = name_file_.update(now); !failure.empty())
    log_.warning("the next agent may number the instances of a program afresh: " + failure);
} catch (const std::exception& error) {
  log_.error(std::string("cannot follow the targets: ") + error.what());
}

void Follower::search_host(base::Clock::time_point now) {
  const std::vector<Host::Member> members = host_.value().look(now);
  // A successor takes over the name, so all that have ended or moved must be let go first.
  release_ended(now);
  for (const Host::Member& member : members) {
    const auto followed = followed_.find(member.target.pid);
    if (followed != followed_.end() && followed->second.service != member.target.name)
      release(member.target.pid, {.died = false}, now);
  }
  for (const Host::Member& member : members) {
    if (!member.target.name.empty() && !followed_.contains(member.target.pid)) follow_member(member, now);
  }
  replace_lost_targets(now);
}

void Follower::follow_member(const Host::Member& member, base::Clock::time_point now) {
  const Target& target = member.target;
  const bool is_descendant = with_target_.contains(target.name);
  if (!is_descendant) make_room_for_target(now);
  if (!has_room(target)) return;
  ProcessHandle handle(target);
  if (handle.ended()) return;
  attach({target, std::move(handle), target.name, is_descendant});
  if (!is_descendant) observer_.set_identity(target.name, member.identity);
}

/// A unit runs for as long as any of its processes does, and a daemon outlives the process that forked it.
void Follower::replace_lost_targets(base::Clock::time_point now) {
  for (const std::string& service : std::exchange(lost_targets_, {})) {
    if (with_target_.contains(service)) continue;
    std::optional<Target> oldest;
    for (const auto& [pid, followed] : followed_) {
      if (followed.service == service && (!oldest || followed.target.start_ticks < oldest->start_ticks))
        oldest = followed.target;
    }
    if (!oldest) continue;
    release(oldest->pid, {.died = false}, now);
    attach({*oldest, ProcessHandle(*oldest), service});
  }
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
  if (!std::exchange(has_searched_, true)) names_.excuse_retired(now);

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
  if (followed == followed_.end() && (ProcessHandle(target).ended() || !has_room(target))) return;
  if (names_.is_stand_in(service)) {
    names_.erase(service);
    observer_.forget(service);
  }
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
  // Closing is not enough while a forked helper has a copy of the descriptor.
  ::epoll_ctl(ends_.get(), EPOLL_CTL_DEL, followed.handle.descriptor(), nullptr);
  without_descriptor_.erase(pid);
  if (host_ && ending.signal && !followed.is_descendant && is_crash(*ending.signal))
    names_.note_crash(followed.service, now);
  if (host_ && ending.died) host_->remove(pid, now);
  if (followed.is_descendant) return observer_.detach_descendant(followed.service, pid, ending);
  with_target_.erase(followed.service);
  observer_.detach(followed.service, ending);
  if (host_) {
    lost_targets_.insert(followed.service);
    return;
  }
  names_.release(followed.service, now);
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
  std::vector<pid_t> pids(without_descriptor_.begin(), without_descriptor_.end());
  if (pollfd any{ends_.get(), POLLIN, 0}; ::poll(&any, 1, 0) > 0) {
    std::vector<epoll_event> ends(followed_.size());
    const int count = ::epoll_wait(ends_.get(), ends.data(), static_cast<int>(ends.size()), 0);
    for (int i = 0; i < count; ++i) pids.push_back(pid_t{ends[i].data.fd});
  }
  for (const pid_t pid : pids) {
    const auto followed = followed_.find(pid);
    if (followed == followed_.end() || !followed->second.handle.ended()) continue;
    watch::Ending ending;
    if (const auto status = followed->second.handle.wait_status(); status && WIFSIGNALED(*status))
      ending.signal = WTERMSIG(*status);
    release(pid, ending, now);
  }
}

void Follower::forget(const std::string& service, base::Clock::time_point now) {
  for (auto entry = followed_.begin(); entry != followed_.end();) {
    const auto& [pid, followed] = *entry++;
    if (followed.service == service) release(pid, {.died = false}, now);
  }
  observer_.forget(service);
}

void Follower::wait(int descriptor) const {
  std::array<pollfd, 2> polled{{{descriptor, POLLIN, 0}, {ends_.get(), POLLIN, 0}}};
  const auto pause = std::chrono::ceil<std::chrono::milliseconds>(next_search_ - base::Clock::now());
  ::poll(polled.data(), polled.size(), static_cast<int>(std::max<std::int64_t>(pause.count(), 0)));
}

}  // namespace threadvitals::agent
