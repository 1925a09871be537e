#include "observer/snapshot/pools/pool_source.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <map>
#include <mutex>
#include <set>
#include <thread>
#include <utility>

#include "observer/snapshot/pools/pool_values.hpp"
#include "observer/snapshot/pools/vanished_workers.hpp"
#include "observer/source/live/ledger_search.hpp"

namespace threadvitals::snapshot {
namespace {

/// What is remembered of a pool from one reading to the next.
class PoolTrack {
 public:
  using Clock = VanishedWorkers::Clock;

  explicit PoolTrack(std::string name) : name_(std::move(name)) {}
  const std::string& name() const { return name_; }

  /// A reading is no single instant, so a sum in it can lag behind the previous one's.
  void continue_in(model::Pool& pool, Clock::time_point now) {
    const auto hold = [](auto& value, auto& highest) { value = highest = std::max(value, highest); };
    hold(pool.submitted, submitted_);
    hold(pool.completed, completed_);
    hold(pool.failed, failed_);
    hold(pool.deaths.vanished, vanished_);
    hold(pool.busy_seconds, busy_seconds_);

    const bool saturated = is_saturated(pool);
    const double share = (saturated ? 0.5 : 0) + (std::exchange(was_saturated_, saturated) ? 0.5 : 0);
    if (read_at_) saturated_seconds_ += share * std::chrono::duration<double>(now - *read_at_).count();
    read_at_ = now;
    pool.saturated_seconds = saturated_seconds_;
    pool.name = name_;
  }

  /// True at most once in ten seconds.
  bool backlog_due(Clock::time_point now) {
    if (now < next_backlog_) return false;
    next_backlog_ = now + std::chrono::seconds(10);
    return true;
  }

 private:
  std::string name_;
  std::uint64_t submitted_ = 0;
  std::uint64_t completed_ = 0;
  std::uint64_t failed_ = 0;
  std::uint64_t vanished_ = 0;
  double busy_seconds_ = 0;
  double saturated_seconds_ = 0;
  bool was_saturated_ = false;
  std::optional<Clock::time_point> read_at_;
  Clock::time_point next_backlog_;
};

class LedgerSource final : public PoolSource {
 public:
  LedgerSource(live::LedgerAccess access, pid_t pid)
      : events_posted_(access.events_posted),
        reader_(std::move(access.fetch), access.clock_offset_ns),
        vanished_workers_(pid) {}

  Reading read() override {
    const std::lock_guard lock(mutex_);
    const auto now = VanishedWorkers::Clock::now();
    std::vector<ledger::PoolReading> found = reader_.pools();
    const ledger::Header header = reader_.header();
    // Once it has called exit, its threads end as they may.
    if (header.exited.bits == 0) {
      for (const auto& death : vanished_workers_.call(found, now))
        keep(noticed_.deaths, death_of(death, reader_.clock()));
    }
    follow(found);

    Reading reading = missing_from(header);
    for (const ledger::PoolReading& each : found) {
      model::Pool& pool = reading.pools.emplace_back(pool_of(each, reader_.clock()));
      PoolTrack& track = tracks_.at(pool.id);
      track.continue_in(pool, now);
      const double limit = static_cast<double>(each.counts.exhausted_after_ns) / 1e9;
      pool.backlogged = limit > 0 && pool.oldest_queued_seconds >= limit && is_saturated(pool);
      if (pool.backlogged && track.backlog_due(now)) {
        keep(noticed_.exhaustions,
             model::Exhaustion{std::chrono::system_clock::now(), model::Exhaustion::Trigger::backlog,
                               busy_part_of(pool)});
      }
    }
    return reading;
  }

  Events take_events() override {
    const std::lock_guard lock(mutex_);
    posted_when_taken_ = reader_.header().events_posted.bits;
    Events events = std::exchange(noticed_, {});
    for (const auto& event : reader_.new_exhaustions())
      events.exhaustions.push_back(exhaustion_of(event, reader_.clock()));
    for (const auto& event : reader_.new_deaths()) {
      if (!vanished_workers_.has_reported(event)) events.deaths.push_back(death_of(event, reader_.clock()));
    }
    for (model::Exhaustion& exhaustion : events.exhaustions)
      use_tracked_name(exhaustion.pool.id, exhaustion.pool.name);
    for (model::WorkerDeath& death : events.deaths) use_tracked_name(death.pool_id, death.pool);
    return events;
  }

  void wait_for_events(std::chrono::milliseconds limit) override {
    if (events_posted_ == nullptr) {
      std::this_thread::sleep_for(std::min(limit, std::chrono::milliseconds(interrupted_ ? 0 : 50)));
      return;
    }
    const timespec timeout{limit.count() / 1000, limit.count() % 1000 * 1'000'000};
    ++sleepers_;
    if (!interrupted_) {
      ::syscall(SYS_futex, events_posted_, FUTEX_WAIT, static_cast<std::uint32_t>(posted_when_taken_),
                &timeout);
    }
    --sleepers_;
  }

  void interrupt() override {
    interrupted_ = true;
    // The futex is not ours to change, so a thread that was about to sleep needs another wake-up.
    while (sleepers_ > 0) {
      ::syscall(SYS_futex, events_posted_, FUTEX_WAKE, INT_MAX);
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
  }

  bool exited_cleanly() const override { return reader_.header().exited.bits != 0; }

 private:
  /// For a caller that never takes events.
  template <class Event>
  static void keep(std::vector<Event>& events, Event event) {
    if (events.size() < ledger::max_pools) events.push_back(std::move(event));
  }

  static Reading missing_from(const ledger::Header& header) {
    Reading reading;
    const auto note = [&](std::uint64_t missing, std::size_t limit, const std::string& things) {
      if (missing == 0) return;
      reading.overflow += missing;
      reading.notes.push_back("The ledger holds " + std::to_string(limit) + " " + things +
                              ". Further ones work, but are not shown.");
    };
    note(header.unlisted_pools.bits, ledger::max_pools, "pools");
    note(header.unlisted_workers.bits, ledger::max_workers, "workers");
    note(header.unlisted_key_tables.bits, ledger::max_key_tables, "groups' lists of keys");
    return reading;
  }

  /// Gives each pool a track, and a name that no other has: two may differ only in invalid bytes.
  void follow(std::vector<ledger::PoolReading>& pools) {
    const auto id_of = [](const ledger::PoolReading& pool) { return pool.counts.id; };
    const auto same_id = [&](const auto& a, const auto& b) { return id_of(a) == id_of(b); };
    pools.erase(std::unique(pools.begin(), pools.end(), same_id), pools.end());
    std::erase_if(tracks_, [&](const auto& entry) {
      const bool gone = !std::ranges::binary_search(pools, entry.first, {}, id_of);
      if (gone) names_.erase(entry.second.name());
      return gone;
    });
    for (const ledger::PoolReading& pool : pools) {
      if (tracks_.contains(pool.counts.id)) continue;
      std::string name = label_for(pool.name);
      while (names_.contains(name)) name += '-' + std::to_string(pool.counts.id);
      tracks_.emplace(pool.counts.id, name);
      names_.insert(std::move(name));
    }
  }

  void use_tracked_name(std::uint64_t id, std::string& name) const {
    if (const auto track = tracks_.find(id); track != tracks_.end()) name = track->second.name();
  }

  const ledger::Word* const events_posted_;
  std::atomic<std::uint64_t> posted_when_taken_{0};
  std::atomic<bool> interrupted_{false};
  std::atomic<int> sleepers_{0};

  /// Guards what follows, but for the reader's constant members.
  std::mutex mutex_;
  ledger::Reader reader_;
  VanishedWorkers vanished_workers_;
  std::map<std::uint64_t, PoolTrack> tracks_;
  std::set<std::string> names_;
  Events noticed_;
};

}  // namespace

std::unique_ptr<PoolSource> PoolSource::of_memory(std::span<const std::byte> ledger) {
  auto source = std::make_unique<LedgerSource>(live::access_to(ledger), ::getpid());
  source->take_events();
  return source;
}

std::unique_ptr<PoolSource> PoolSource::of_process(pid_t pid) {
  std::optional<live::LedgerAccess> access = live::find_ledger(pid);
  return access ? std::make_unique<LedgerSource>(std::move(*access), pid) : nullptr;
}

}  // namespace threadvitals::snapshot
