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

#include "observer/snapshot/pools/pool_track.hpp"
#include "observer/snapshot/pools/pool_values.hpp"
#include "observer/snapshot/pools/vanished_workers.hpp"
#include "observer/source/live/ledger_search.hpp"

namespace threadvitals::snapshot {
namespace {

class LedgerSource final : public PoolSource {
 public:
  LedgerSource(live::LedgerAccess access, pid_t pid)
      : events_posted_(access.events_posted),
        pools_(ledger::Reader(access.fetch, access.clock_offset_ns)),
        reader_(std::move(access.fetch)),
        vanished_workers_(pid) {}

  Reading read() override {
    const std::lock_guard lock(mutex_);
    return reading_of(pools_.copy_pools(), std::nullopt);
  }

  Reading sample(base::Clock::time_point now) override {
    const std::lock_guard lock(mutex_);
    std::vector<ledger::PoolReading> copies = pools_.copy_pools();
    // Once it has called exit, its threads end as they may.
    if (!exited_cleanly()) {
      for (const auto& death : vanished_workers_.find(copies, now))
        keep(noticed_.deaths, death_of(death, reader_.clock()));
    }
    Reading reading = reading_of(std::move(copies), now);
    for (const model::Pool& pool : reading.pools) {
      if (!pool.backlogged || !tracks_.at(pool.id).backlog_event_is_due(now)) continue;
      keep(noticed_.exhaustions, model::Exhaustion{std::chrono::system_clock::now(),
                                                   model::Exhaustion::Trigger::backlog, busy_part_of(pool)});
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

  const std::uint32_t* event_futex() const override {
    return reinterpret_cast<const std::uint32_t*>(events_posted_);
  }

  bool exited_cleanly() const override { return reader_.header().exited.bits != 0; }

 private:
  /// For a caller that never takes events.
  template <class Event>
  static void keep(std::vector<Event>& events, Event event) {
    if (events.size() < ledger::max_pools) events.push_back(std::move(event));
  }

  Reading reading_of(std::vector<ledger::PoolReading> copies,
                     std::optional<base::Clock::time_point> sampled_at) {
    vanished_workers_.remove_from(copies);
    follow(copies);
    Reading reading = pools_.reading_of(copies);
    for (std::size_t i = 0; i < copies.size(); ++i) {
      const ledger::Counts& counts = copies[i].counts;
      PoolTrack& track = tracks_.at(counts.id);
      const std::chrono::nanoseconds exhausted_after(static_cast<std::int64_t>(counts.exhausted_after_ns));
      if (sampled_at) track.sample(reading.pools[i], exhausted_after, *sampled_at);
      track.complete(reading.pools[i], has_old_queue(counts, reader_.clock()));
    }
    return reading;
  }

  /// Gives each new pool a track, with a name that it keeps for life, and drops those of the pools that have
  /// gone.
  void follow(const std::vector<ledger::PoolReading>& pools) {
    const auto id_of = [](const ledger::PoolReading& pool) { return pool.counts.id; };
    std::erase_if(tracks_, [&](const auto& entry) {
      const bool gone = !std::ranges::binary_search(pools, entry.first, {}, id_of);
      if (gone) names_.erase(entry.second.name());
      return gone;
    });
    for (const ledger::PoolReading& pool : pools) {
      if (!tracks_.contains(pool.counts.id)) tracks_.emplace(pool.counts.id, take_unique_name(pool, names_));
    }
  }

  void use_tracked_name(std::uint64_t id, std::string& name) const {
    if (const auto track = tracks_.find(id); track != tracks_.end()) name = track->second.name();
  }

  const ledger::Word* const events_posted_;
  const PoolReader pools_;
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
