#include "observer/watch/inferred_pools.hpp"

#include <algorithm>
#include <csignal>
#include <utility>

namespace threadvitals::watch {
namespace {

using namespace std::chrono_literals;
using SiteKind = classify::WaitSite::Kind;

constexpr int steps_to_learn = 3;
/// A service whose threads make up ever new names must not make ever more series.
constexpr std::size_t most_families = 128;
constexpr std::size_t most_deaths = 16;
constexpr auto empty_pools_are_listed_for = 5min;
constexpr auto deaths_are_recent_for = 10min;
/// A service that is killed as a whole has lost its target by then.
constexpr auto wait_for_target = 500ms;

/// The others are how a master, a terminal or a pipeline ends a process on purpose.
bool is_violent(int signal) {
  return signal != SIGTERM && signal != SIGINT && signal != SIGHUP && signal != SIGQUIT && signal != SIGPIPE;
}

}  // namespace

InferredPools::Family* InferredPools::family_for(const Process& process, const Worker& worker, bool is_main) {
  using enum Family::Threads;
  if (!is_main && !worker.last_site) return nullptr;
  Family wanted{.threads = !is_main            ? not_main
                           : process.is_target ? of_target
                                               : of_descendants,
                .group = is_main ? process.group : worker.last_site->group};
  if (wanted.threads == of_descendants && !process.listeners.empty())
    wanted.listener = process.listeners.front().name;
  if (!is_main) wanted.first_site = worker.last_site;
  wanted.is_named = wanted.group != process.group;
  for (Family& family : families_) {
    if (std::tie(family.threads, family.group, family.listener) !=
        std::tie(wanted.threads, wanted.group, wanted.listener))
      continue;
    // A name is all that there is to go by where stacks end early.
    if (is_main || classify::may_share_loop(*family.first_site, *wanted.first_site) ||
        (family.is_named && !(family.first_site->is_whole && wanted.first_site->is_whole)))
      return &family;
  }
  if (families_.size() == most_families) return nullptr;
  wanted.pool.id = next_id_++;
  return &families_.emplace_back(std::move(wanted));
}

const InferredPools::Process* InferredPools::target() const {
  const auto found = std::ranges::find_if(processes_, [](const auto& one) { return one.second.is_target; });
  return found != processes_.end() ? &found->second : nullptr;
}

void InferredPools::place(const Process& process, Worker& worker, bool is_main) {
  Family* family = family_for(process, worker, is_main);
  if (std::exchange(worker.family, family) != family) worker.is_member = worker.has_rested = false;
}

void InferredPools::update(Look look) {
  const std::lock_guard lock(mutex_);
  Process& process = processes_[look.pid];
  process.is_target = look.is_target;
  process.name = std::move(look.name);
  process.group = std::move(look.group);
  if (process.is_target) program_ = {process.group, process.name};
  std::map<int, Worker> before = std::exchange(process.workers, {});
  for (Sighting& seen : look.threads) {
    const bool is_main = seen.id == look.pid;
    auto known = before.extract(seen.id);
    Worker& worker = known ? process.workers.insert(process.workers.end(), std::move(known))->second
                           : process.workers[seen.id];
    const bool has_run = worker.seen.id != 0 && seen.run_count != worker.seen.run_count;
    worker.has_returned = has_run && seen.site && (!seen.site->timed || worker.seen.is_at_work());
    const bool has_moved = seen.site && std::exchange(worker.last_site, seen.site) != seen.site;
    if (seen.site != worker.seen.site || seen.stack_pointer != worker.seen.stack_pointer)
      worker.arrived = seen.since;
    worker.seen = std::move(seen);
    // A process may take its name, and be seen to listen, only later.
    if (is_main || (has_moved && !worker.has_rested)) place(process, worker, is_main);
    if (worker.family != nullptr && worker.seen.is_declared) worker.family->is_declared = true;
  }
  steps_left_ = steps_to_learn;
  are_counts_stale_ = true;
}

void InferredPools::tick(pid_t pid, std::span<const model::Listener> listeners,
                         std::span<const model::Finding> findings, base::Clock::time_point now) {
  const std::lock_guard lock(mutex_);
  const auto found = processes_.find(pid);
  if (found == processes_.end()) return;
  Process& process = found->second;
  const bool has_other_listeners =
      !std::ranges::equal(process.listeners, listeners, {}, &model::Listener::name, &model::Listener::name);
  process.listeners.assign(listeners.begin(), listeners.end());
  if (const auto main = process.workers.find(pid); has_other_listeners && main != process.workers.end())
    place(process, main->second, true);
  for (const model::Finding& finding : findings) {
    if (!finding.listener.empty()) blame(finding);
  }
  if (now < next_step_) return;
  next_step_ = now + 500ms;
  const Demand before = demand_;
  read_demand();
  if (demand_ != before || demand_ == Demand::waiting || has_other_listeners) steps_left_ = steps_to_learn;
  if (steps_left_ > 0) learn(now);
  count_deaths(now);
  count(now);
}

void InferredPools::read_demand() {
  bool listens = false;
  bool has_clients = false;
  bool has_waiting = false;
  demand_read_at_ = base::Clock::time_point::max();
  for (const auto& [pid, process] : processes_) {
    for (const model::Listener& listener : process.listeners) {
      listens = true;
      has_clients = has_clients || listener.has_clients;
      has_waiting = has_waiting || listener.unaccepted.connections + listener.untouched.connections > 0 ||
                    listener.is_overdue(1);
      demand_read_at_ = std::min(demand_read_at_, listener.read_at);
    }
  }
  demand_ = has_waiting ? Demand::waiting : listens && !has_clients ? Demand::none : Demand::served;
}

/// A wait that began after the listeners were read may be for a client that has come since.
bool InferredPools::is_without_clients(const Worker& worker) const {
  return demand_ == Demand::none && worker.arrived <= demand_read_at_;
}

void InferredPools::learn(base::Clock::time_point now) {
  --steps_left_;
  are_counts_stale_ = true;
  std::map<const Family*, std::vector<RestingPlaces::Sighting>> sightings;
  for (auto& [pid, process] : processes_) {
    for (auto& [id, worker] : process.workers) {
      if (worker.family == nullptr) continue;
      auto& its = sightings[worker.family];
      if (demand_ != Demand::waiting || worker.seen.site != worker.blamed_site) worker.blamed_seconds = 0;
      if (!worker.seen.site) continue;
      its.push_back({worker.seen.site, worker.has_returned, is_without_clients(worker)});
      // The next reading will tell.
      if (demand_ == Demand::none && !its.back().is_without_clients) steps_left_ = steps_to_learn;
    }
  }
  for (Family& family : families_) {
    const auto found = sightings.find(&family);
    if (found == sightings.end()) continue;
    family.last_occupied = now;
    family.rests.learn(found->second, demand_);
  }
  for (auto& [pid, process] : processes_) {
    for (auto& [id, worker] : process.workers) {
      if (worker.family != nullptr) vote_on_depth(worker);
      worker.has_returned = false;
    }
  }
  families_.remove_if([&](const Family& family) {
    return !sightings.contains(&family) && std::ranges::count(deaths_, &family, &Death::family) == 0 &&
           (!family.is_listed || now - family.last_occupied >= empty_pools_are_listed_for);
  });
}

void InferredPools::vote_on_depth(Worker& worker) const {
  constexpr int most_votes = 3;
  const SharedSite& site = worker.seen.site;
  if (!site || site->is_whole || demand_ == Demand::waiting || !worker.family->rests.contains(*site)) return;
  if (is_without_clients(worker)) {
    worker.resting_depth = worker.seen.stack_pointer;
    worker.depth_votes = most_votes;
  } else if (worker.seen.stack_pointer == worker.resting_depth) {
    worker.depth_votes = std::min(worker.depth_votes + 1, most_votes);
  } else if (worker.resting_depth == 0 || (worker.has_returned && --worker.depth_votes <= 0)) {
    worker.resting_depth = worker.seen.stack_pointer;
    worker.depth_votes = 1;
  }
}

bool InferredPools::is_at_rest(const Worker& worker) {
  const SharedSite& site = worker.seen.site;
  return site && worker.family->rests.contains(*site) &&
         (site->is_whole || site->kind != SiteKind::on_futex || worker.resting_depth == 0 ||
          worker.resting_depth == worker.seen.stack_pointer);
}

/// The threads that clients wait for are workers, also if none of them was ever seen at rest.
void InferredPools::blame(const model::Finding& finding) {
  const std::set<int> ids(finding.worker_ids.begin(), finding.worker_ids.end());
  for (auto& [pid, process] : processes_) {
    for (auto& [id, worker] : process.workers) {
      if (!ids.contains(id) || worker.family == nullptr || is_at_rest(worker)) continue;
      worker.is_member = worker.family->is_listed = are_counts_stale_ = true;
      worker.family->is_blamed = true;
      worker.blamed_site = worker.seen.site;
      worker.blamed_seconds = finding.workers_stuck_seconds;
      worker.family->queues.insert(finding.listener);
    }
  }
}

void InferredPools::remove(pid_t pid, std::optional<int> signal, base::Clock::time_point now) {
  const std::lock_guard lock(mutex_);
  const auto entry = processes_.extract(pid);
  if (!entry) return;
  steps_left_ = steps_to_learn;
  are_counts_stale_ = true;
  const Process& process = entry.mapped();
  for (const auto& [id, worker] : process.workers) {
    if (worker.family != nullptr) worker.family->last_occupied = now;
  }
  if (process.is_target) std::erase_if(deaths_, [](const Death& one) { return one.family != nullptr; });
  if (process.is_target || target() == nullptr || !signal || !is_violent(*signal)) return;

  // A process may have threads in several pools.
  std::map<Family*, std::size_t> lost;
  for (const auto& [id, worker] : process.workers) {
    if (worker.is_member && worker.family != nullptr && worker.family->is_listed) ++lost[worker.family];
  }
  const auto main = process.workers.find(pid);
  Family* family = main != process.workers.end() ? main->second.family : nullptr;
  // Copies of one program are its workers, also if they have always been too busy to rest. A shell's copies
  // only run other programs.
  const bool is_copy =
      family != nullptr && (!main->second.last_site || main->second.last_site->kind != SiteKind::for_child) &&
      process.group == target()->group && std::ranges::any_of(processes_, [&](const auto& other) {
        const auto its_main = other.second.workers.find(other.first);
        return its_main != other.second.workers.end() && its_main->second.family == family;
      });
  if (!lost.empty()) {
    family = std::ranges::max_element(lost, {}, [](const auto& one) { return one.second; })->first;
  } else if (!is_copy) {
    return;
  }
  if (family->is_declared) return;
  const bool is_first = family->pool.replacements == family->pool.deaths.signal &&
                        std::ranges::count(deaths_, family, &Death::family) == 0;
  if (is_first) family->threads_before_death = family->pool.threads;
  deaths_.push_back({{.time = std::chrono::system_clock::now(),
                      .cause = model::WorkerDeath::Cause::signal,
                      .namespace_thread_id = pid,
                      .signal = *signal},
                     now,
                     family});
}

void InferredPools::count_deaths(base::Clock::time_point now) {
  for (Death& one : deaths_) {
    if (one.family == nullptr || now - one.time < wait_for_target) continue;
    Family& family = *std::exchange(one.family, nullptr);
    family.is_listed = are_counts_stale_ = true;
    ++family.pool.deaths.signal;
    one.death.pool = family.pool.name.empty() ? name_of(family) : family.pool.name;
  }
  while (!deaths_.empty() && deaths_.front().is_taken &&
         (deaths_.size() > most_deaths || now - deaths_.front().time > deaths_are_recent_for))
    deaths_.erase(deaths_.begin());
}

std::vector<model::WorkerDeath> InferredPools::take_deaths() {
  const std::lock_guard lock(mutex_);
  std::vector<model::WorkerDeath> taken;
  for (Death& one : deaths_) {
    if (one.family == nullptr && !std::exchange(one.is_taken, true)) taken.push_back(one.death);
  }
  return taken;
}

std::vector<model::WorkerDeath> InferredPools::recent_deaths() const {
  const std::lock_guard lock(mutex_);
  std::vector<model::WorkerDeath> recent;
  for (const Death& one : deaths_) {
    if (one.family == nullptr) recent.push_back(one.death);
  }
  return recent;
}

}  // namespace threadvitals::watch
