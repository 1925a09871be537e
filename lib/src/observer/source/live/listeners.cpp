#include "observer/source/live/listeners.hpp"

#include <unistd.h>

#include <algorithm>
#include <span>
#include <thread>

#include "observer/base/fields.hpp"
#include "observer/base/file.hpp"
#include "observer/source/live/target.hpp"

namespace threadvitals::live {

std::set<std::uint64_t> sockets_of(pid_t pid) {
  // A server opens its listeners first.
  constexpr std::size_t most_descriptors = 4096;
  const std::string folder = base::path_of(pid, "fd/");
  const std::vector<int> numbers = base::list_numbers(folder).value_or(std::vector<int>());
  std::set<std::uint64_t> inodes;
  for (const int number : std::span(numbers).first(std::min(numbers.size(), most_descriptors))) {
    const std::string target = base::read_link(folder + std::to_string(number)).value_or("");
    std::string_view rest = target;
    if (base::take_until(rest, '[') == "socket:")
      inodes.insert(base::to_number<std::uint64_t>(base::take_until(rest, ']')).value_or(0));
  }
  return inodes;
}

bool has_listener(const std::set<std::uint64_t>& sockets, const model::Listener& listener) {
  return std::ranges::any_of(listener.inodes, [&](std::uint64_t inode) { return sockets.contains(inode); });
}

std::vector<model::Listener> Listeners::read(base::Clock::time_point now, bool has_run, bool fresh) {
  using namespace std::chrono_literals;
  const std::lock_guard lock(mutex_);
  if (has_run || !searched_at_) last_run_ = now;
  // It may also have entered another namespace, or been handed a listener that was open already.
  const bool is_search_due = !searched_at_ || fresh || now - *searched_at_ >= (names_.empty() ? 3s : 60s);
  const bool has_new_listeners =
      !names_.empty() && network_->read(task_, names_, now, false)->sum_of_inodes != searched_for_;
  if ((fresh || last_run_ > known_until_) && (is_search_due || has_new_listeners)) {
    known_until_ = now;
    searched_at_ = now;
    names_.clear();
    inodes_.clear();
    task_ = first_live_thread(pid_, proc::TaskFolder(pid_));
    const std::set<std::uint64_t> sockets = sockets_of(task_);
    network_ = sockets.empty() ? nullptr : networks_->of(task_);
    if (!network_) return {};
    const auto all = network_->read(task_, {}, now, fresh);
    searched_for_ = all->sum_of_inodes;
    // A listener that is newer than the shared reading is found by the next search.
    known_until_ = all->time;
    for (const auto& [name, listener] : all->listeners) {
      if (has_listener(sockets, listener)) names_.push_back(name);
      std::ranges::set_intersection(listener.inodes, sockets, std::inserter(inodes_, inodes_.end()));
    }
  }
  std::vector<model::Listener> listeners;
  if (names_.empty()) return listeners;
  const auto reading = network_->read(task_, names_, now, false);
  for (const std::string& name : names_) {
    const auto found = reading->listeners.find(name);
    if (found == reading->listeners.end()) continue;
    model::Listener& listener = listeners.emplace_back(found->second);
    // Through SO_REUSEPORT, other processes may have queues of their own at the same address.
    if (std::erase_if(listener.inodes, [&](std::uint64_t inode) { return !inodes_.contains(inode); }) > 0 &&
        !has_listener(reading->with_accept_queue, listener)) {
      listener.unaccepted = {};
    }
  }
  return listeners;
}

std::vector<model::Listener> Listeners::read_for_dump(double limit, bool may_linger) {
  const base::Clock::time_point start = base::Clock::now();
  std::vector<model::Listener> listeners = read(start, true, true);
  double watched = 0;
  // It goes on only while some client has been there since the first look.
  const auto is_undecided = [&](const model::Listener& listener) {
    const double oldest = listener.unaccepted.oldest_seconds;
    return listener.unaccepted.connections > 0 && oldest == watched && oldest < limit;
  };
  // A thread that asks for its own process's dump may be the one that should accept them.
  while (may_linger && pid_ != ::getpid() && std::ranges::any_of(listeners, is_undecided)) {
    std::this_thread::sleep_for(std::chrono::duration<double>(std::clamp(watched, 0.02, 0.5)));
    const base::Clock::time_point now = base::Clock::now();
    watched = std::chrono::duration<double>(now - start).count();
    listeners = read(now, true, true);
  }

  if (std::ranges::none_of(listeners, [&](const model::Listener& one) { return one.is_overdue(limit); }))
    return listeners;
  for (const pid_t child : proc::TaskFolder(pid_).children(pid_).value_or(std::vector<pid_t>())) {
    const std::set<std::uint64_t> sockets = sockets_of(child);
    for (model::Listener& listener : listeners) {
      if (listener.is_overdue(limit) && has_listener(sockets, listener))
        listener.sharing_pids.push_back(child);
    }
  }
  return listeners;
}

}  // namespace threadvitals::live
