#include "core/pool/live_pools.hpp"

#include <algorithm>
#include <map>
#include <mutex>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <threadvitals/detail/standing_settings.hpp>
#include <threadvitals/reconfigure.hpp>

#include "core/options/parameter_text.hpp"
#include "core/options/pool_change.hpp"
#include "core/pool/executor.hpp"
#include "core/reporting/label.hpp"
#include "core/reporting/log.hpp"
#include "ledger/per_process.hpp"
#include "ledger/uncancellable.hpp"

namespace threadvitals::pool {
namespace {

struct LivePool {
  std::weak_ptr<Executor> executor;
  /// Tells the pool from a later one of its name.
  std::uint64_t id = 0;
  bool has_chosen_stuck_after = false;
};

struct StandingLines {
  const detail::StandingSettings* owner = nullptr;
  std::string origin;
  std::vector<PoolChange> changes;
  bool names_are_checked = false;
};

struct PoolRegistry {
  /// Held for a whole reconfiguration, and taken before `mutex`.
  std::mutex reconfiguring;

  /// Guards what follows. Nobody who holds it waits for a pool that has tasks, so a pool that hangs does not
  /// keep others from being made.
  std::mutex mutex;
  std::map<std::string, LivePool> pools;
  std::vector<StandingLines> standing;
};

using LivePools = ledger::PerProcess<PoolRegistry>;

struct CheckedChange {
  /// Null if the pool does not exist yet.
  std::shared_ptr<Executor> executor;
  LiveSettings settings;
};

void apply_and_log(Executor& pool, const LiveSettings& settings, std::string_view origin) {
  const LiveSettings before = pool.live_settings();
  pool.apply(settings);
  const std::string difference = describe_difference(before, settings);
  if (difference.empty()) return;
  std::string text =
      "Pool " + pool.account().name() + " changed by " + std::string(origin) + ": " + difference;
  const bool only_max_rose =
      settings.max_threads > before.max_threads && settings.core_threads == before.core_threads;
  if (only_max_rose && pool.options().growth == Growth::queue_first && pool.queue_capacity() > 0) {
    text +=
        ". Threads above corethreads start only when the queue is full; raise corethreads to start them now";
  }
  log_notice(text);
}

std::string pool_names(const PoolRegistry& registry) {
  constexpr std::size_t most_names = 20;
  std::string names;
  std::size_t count = 0;
  for (const auto& [name, pool] : registry.pools) {
    if (++count > most_names)
      return names + " and " + std::to_string(registry.pools.size() - most_names) + " more";
    names += (names.empty() ? "The pools are " : ", ") + name;
  }
  return names.empty() ? "There is none" : names;
}

std::string no_pool_yet(std::string_view origin, const PoolChange& change) {
  return std::string(origin) + ", line " + std::to_string(change.line) + ": there is no ThreadPool " +
         change.pool + " yet. The line applies once there is";
}

/// With an `owner` the lines become its standing ones, and may name pools that do not exist yet.
void change_pools(std::string_view text, std::string_view origin, const detail::StandingSettings* owner) {
  const ledger::Uncancellable uncancellable;
  const std::vector<PoolChange> changes = read_changes(text);
  // It may hold the last reference to a pool, which must not be destroyed under a lock.
  std::vector<CheckedChange> checked(changes.size());
  PoolRegistry& registry = LivePools::get();
  const std::lock_guard one_at_a_time(registry.reconfiguring);
  bool has_pools = false;
  {
    const std::lock_guard lock(registry.mutex);
    has_pools = !registry.pools.empty();
    for (std::size_t i = 0; i < changes.size(); ++i) {
      const PoolChange& change = changes[i];
      auto& [executor, settings] = checked[i];
      if (const auto found = registry.pools.find(change.pool); found != registry.pools.end()) {
        executor = found->second.executor.lock();
      }
      if (executor) {
        settings = fitted_change(change, executor->options(), executor->live_settings());
      } else if (owner == nullptr) {
        refuse_line(change.line, "threadname=" + change.pool,
                    "names no live ThreadPool. " + pool_names(registry));
      }
    }
    if (owner != nullptr) {
      const auto lines = std::find_if(registry.standing.begin(), registry.standing.end(),
                                      [&](const StandingLines& each) { return each.owner == owner; });
      if (lines == registry.standing.end()) return;
      *lines = {owner, std::string(origin), changes};
    }
    for (const auto& [executor, settings] : checked) {
      if (settings.stuck_after) registry.pools.at(executor->account().name()).has_chosen_stuck_after = true;
    }
  }

  for (std::size_t i = 0; i < changes.size(); ++i) {
    const PoolChange& change = changes[i];
    const std::string place = std::string(origin) + ", line " + std::to_string(change.line) + ": ";
    if (checked[i].executor) {
      apply_and_log(*checked[i].executor, checked[i].settings, origin);
    } else if (!has_pools) {
      log_notice(no_pool_yet(origin, change));
    }
    for (const std::string& key : change.unknown_keys) {
      log_warning(change.pool, "reconfigure",
                  place + "the unknown key " + std::string(FittedLabel(key).text()) + " is ignored");
    }
  }
}

}  // namespace

void add_live_pool(const std::shared_ptr<Executor>& pool) {
  const std::string& name = pool->account().name();
  LivePool entry{.executor = pool, .id = pool->account().id()};
  PoolRegistry& registry = LivePools::get();
  const std::lock_guard lock(registry.mutex);
  for (const StandingLines& lines : registry.standing) {
    for (const PoolChange& change : lines.changes) {
      if (change.pool != name) continue;
      try {
        apply_and_log(*pool, fitted_change(change, pool->options(), pool->live_settings()), lines.origin);
        if (change.settings.stuck_after) entry.has_chosen_stuck_after = true;
      } catch (const std::invalid_argument& error) {
        // An operator's mistake must not keep the program from starting.
        log_warning(name, "reconfigure",
                    lines.origin + " is not applied to the new pool " + name + ": " + error.what());
      }
    }
  }
  registry.pools[name] = std::move(entry);
}

void remove_live_pool(const Executor& pool) noexcept {
  PoolRegistry& registry = *LivePools::existing();
  const std::lock_guard lock(registry.mutex);
  const auto found = registry.pools.find(pool.account().name());
  if (found != registry.pools.end() && found->second.id == pool.account().id()) registry.pools.erase(found);
}

std::shared_ptr<Executor> live_pool(std::uint64_t id) {
  PoolRegistry& registry = LivePools::get();
  const std::lock_guard lock(registry.mutex);
  const auto found = std::ranges::find(registry.pools, id, [](const auto& each) { return each.second.id; });
  return found != registry.pools.end() ? found->second.executor.lock() : nullptr;
}

void suggest_stuck_after(const Executor& pool, std::chrono::nanoseconds limit) noexcept {
  if (pool.account().inherited()) return;
  PoolRegistry& registry = *LivePools::existing();
  const std::lock_guard lock(registry.mutex);
  const auto found = registry.pools.find(pool.account().name());
  if (found != registry.pools.end() && found->second.has_chosen_stuck_after) return;
  pool.account().record().stuck_after_ns.set(limit.count());
}

}  // namespace threadvitals::pool

namespace threadvitals {

void reconfigure(std::string_view text) { pool::change_pools(text, "reconfigure", nullptr); }

detail::StandingSettings::StandingSettings() {
  pool::PoolRegistry& registry = pool::LivePools::get();
  const std::lock_guard lock(registry.mutex);
  registry.standing.emplace_back().owner = this;
}

void detail::StandingSettings::replace(std::string_view text, std::string_view origin) const {
  pool::change_pools(text, origin, this);
  warn_of_missing_pools();
}

void detail::StandingSettings::warn_of_missing_pools() const {
  pool::PoolRegistry& registry = pool::LivePools::get();
  const std::lock_guard lock(registry.mutex);
  for (pool::StandingLines& lines : registry.standing) {
    if (lines.owner != this || registry.pools.empty() || std::exchange(lines.names_are_checked, true))
      continue;
    for (const pool::PoolChange& change : lines.changes) {
      if (registry.pools.contains(change.pool)) continue;
      pool::log_warning(change.pool, "reconfigure",
                        pool::no_pool_yet(lines.origin, change) + ". " + pool::pool_names(registry));
    }
  }
}

void detail::StandingSettings::withdraw() const noexcept {
  pool::PoolRegistry* registry = pool::LivePools::existing();
  if (registry == nullptr) return;
  const std::lock_guard lock(registry->mutex);
  std::erase_if(registry->standing, [this](const pool::StandingLines& lines) { return lines.owner == this; });
}

}  // namespace threadvitals
