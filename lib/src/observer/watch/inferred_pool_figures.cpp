// The figures and names of inferred pools.
#include <algorithm>
#include <utility>

#include "observer/base/printable.hpp"
#include "observer/watch/inferred_pools.hpp"

namespace threadvitals::watch {
namespace {

bool share_a_listener(const classify::WaitSite& a, const classify::WaitSite& b) {
  return std::ranges::find_first_of(a.listeners, b.listeners) != a.listeners.end();
}

/// Its port, or its socket's file.
std::string short_listener_name(const std::string& listener) {
  const bool is_unix = listener.starts_with('/') || listener.starts_with('@');
  return listener.substr(listener.rfind(is_unix ? '/' : ':') + 1);
}

}  // namespace

/// It depends on nothing but the pool itself, so it is the same after a restart.
std::string InferredPools::name_of(const Family& family) const {
  if (family.is_named) return base::valid_utf8(family.group);
  const classify::WaitSite* site = family.rests.first();
  const bool is_main = family.threads != Family::Threads::not_main;
  const bool rests_on_listener = site != nullptr ? !site->listeners.empty() : is_main;
  if (site == nullptr) site = family.first_site.get();
  std::string job = "/workers";
  if (rests_on_listener && !family.queues.empty()) {
    job = ':' + short_listener_name(*family.queues.begin());
  } else if (family.threads == Family::Threads::of_target) {
    job = "/main";
  } else if (!is_main && !site->entry_function.empty()) {
    job = '/' + site->entry_function;
  }
  // The number in apache2 is part of the name, but that in worker-2 is not.
  return base::valid_utf8((family.group == program_.first ? program_.second : family.group) + job);
}

/// A main thread may run the same loop as other threads, though it is in a family of its own. Whichever of
/// them does not wait on the listener then waits for its turn to.
bool InferredPools::follows_other_family(const Process& process, const Worker& worker) {
  const classify::WaitSite* rest = worker.family->rests.first();
  if (!worker.has_rested || rest == nullptr || rest->listeners.empty() || !worker.seen.site ||
      worker.seen.site->kind != classify::WaitSite::Kind::on_futex)
    return false;
  return std::ranges::any_of(process.workers, [&](const auto& other) {
    const SharedSite& site = other.second.seen.site;
    return other.second.family != worker.family && site && share_a_listener(*site, *rest);
  });
}

void InferredPools::add_worker(Family& family, const Process& process, Worker& worker,
                               base::Clock::time_point now) {
  using SiteKind = classify::WaitSite::Kind;
  const SharedSite& site = worker.seen.site;
  const bool rests = is_at_rest(worker) || follows_other_family(process, worker);
  const bool is_blamed = site && worker.blamed_site && site->stack == worker.blamed_site->stack;
  const bool works = is_blamed || worker.seen.is_at_work();
  const bool knows_rest = family.rests.first() != nullptr;
  worker.has_rested = worker.has_rested || rests;
  // One that has never rested may be a housekeeper that shares some of the workers' code.
  if (site) worker.is_member = worker.has_rested || works;
  const bool is_any_copy = family.threads == Family::Threads::of_descendants && !knows_rest;
  if (!worker.is_member && !is_any_copy) return;

  model::Pool& pool = family.pool;
  ++pool.threads;
  pool.unknown.deaths = pool.unknown.deaths && process.is_target;
  model::Worker& listed = pool.workers.emplace_back(model::Worker{worker.seen.namespace_id});
  if (rests) {
    for (const model::Listener& listener : process.listeners) {
      if (std::ranges::find_first_of(site->listeners, listener.inodes) != site->listeners.end())
        family.queues.insert(listener.name);
    }
  } else if (knows_rest || works) {
    ++pool.active;
    listed.task = {site ? site->function : "",
                   std::max(base::seconds_from(worker.seen.since, now), worker.blamed_seconds)};
    pool.oldest_running_seconds = std::max(pool.oldest_running_seconds, listed.task->seconds);
    family.has_working = family.has_working || !site || site->kind != SiteKind::other;
  } else {
    pool.unknown.active = true;
  }
}

void InferredPools::add_queue(Family& family) const {
  model::Pool& pool = family.pool;
  pool.unknown.queue = true;
  for (const std::string& name : family.queues) {
    // Processes that share a listener each report its clients.
    const model::Listener* longest = nullptr;
    for (const auto& [pid, process] : processes_) {
      const auto one = std::ranges::find(process.listeners, name, &model::Listener::name);
      if (one != process.listeners.end() && (longest == nullptr || one->waiting() > longest->waiting()))
        longest = &*one;
    }
    if (longest == nullptr) continue;
    pool.unknown.queue = false;
    model::Listener clients = *longest;
    // A free acceptor has passed them on.
    const auto has_them = [&](const Family& other) {
      return &other != &family && other.is_blamed && other.queues.contains(name);
    };
    if (pool.active == 0 && std::ranges::any_of(families_, has_them)) continue;
    // A worker process may leave the end of a request unread while it serves it.
    if (pool.threads > 1 && family.threads == Family::Threads::of_descendants) clients.follow_ups = {};
    pool.queued += clients.waiting();
    pool.oldest_queued_seconds = std::max(pool.oldest_queued_seconds, clients.oldest_seconds());
  }
}

void InferredPools::count(base::Clock::time_point now) {
  const double elapsed = base::seconds_from(counted_at_, now);
  counted_at_ = std::max(counted_at_, now);
  bool has_active = false;
  for (Family& family : families_) {
    model::Pool& pool = family.pool;
    pool.busy_seconds += static_cast<double>(pool.active) * elapsed;
    pool.saturated_seconds += pool.is_saturated ? elapsed : 0;
    has_active = has_active || pool.active > 0;
  }
  if (!std::exchange(are_counts_stale_, false) && !has_active) return;

  for (Family& family : families_) {
    model::Pool& pool = family.pool;
    pool.threads = pool.active = pool.queued = 0;
    pool.oldest_running_seconds = pool.oldest_queued_seconds = 0;
    pool.unknown.active = family.has_working = false;
    pool.workers.clear();
  }
  for (auto& [pid, process] : processes_) {
    for (auto& [id, worker] : process.workers) {
      if (worker.family != nullptr) add_worker(*worker.family, process, worker, now);
    }
  }
  for (Family& family : families_) {
    model::Pool& pool = family.pool;
    add_queue(family);
    const bool knows_rest = family.rests.first() != nullptr;
    family.is_listed = family.is_listed || (knows_rest && pool.threads > 0);
    if (!family.is_listed) {
      pool.active = 0;
      continue;
    }
    pool.largest = std::max(pool.largest, pool.threads);
    // While nobody waits, a pool that has been larger can grow, and one whose workers each wait for their own
    // client may well have a thread for every connection.
    pool.is_saturated =
        pool.threads > 0 && pool.active == pool.threads &&
        (demand_ == Demand::waiting || (knows_rest && family.has_working && pool.threads == pool.largest));
    if (pool.threads >= family.threads_before_death) pool.replacements = pool.deaths.signal;
  }
}

void InferredPools::add_to(std::vector<model::Pool>& pools, base::Clock::time_point now) {
  const std::lock_guard lock(mutex_);
  count(now);
  // A pool keeps its name, so that no series passes to another. Among new ones, the order is the code's.
  std::vector<std::tuple<bool, std::string, std::uint64_t, Family*>> listed;
  for (Family& family : families_) {
    if (!family.is_listed || family.is_declared) continue;
    const classify::WaitSite* site = family.rests.first();
    const std::string name = name_of(family);
    const bool is_new = std::exchange(family.plain_name, name) != name;
    if (is_new) family.pool.name = name;
    listed.emplace_back(is_new, name, site != nullptr ? site->stack : 0, &family);
  }
  if (listed.empty()) return;
  std::ranges::sort(listed);
  std::set<std::string> taken;
  for (const model::Pool& pool : pools) taken.insert(pool.name);
  for (const auto& [is_new, name, stack, family] : listed) {
    for (int suffix = 2; !taken.insert(family->pool.name).second; ++suffix)
      family->pool.name = name + '-' + std::to_string(suffix);
    pools.push_back(family->pool);
  }
}

bool InferredPools::is_in_full_pool(pid_t pid, int thread_id) const {
  const std::lock_guard lock(mutex_);
  const auto process = processes_.find(pid);
  if (process == processes_.end()) return false;
  const auto worker = process->second.workers.find(thread_id);
  if (worker == process->second.workers.end() || !worker->second.is_member) return false;
  const Family* family = worker->second.family;
  return family != nullptr && family->pool.threads > 1 && family->pool.active == family->pool.threads;
}

}  // namespace threadvitals::watch
