#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "observer/model/incident.hpp"

namespace threadvitals::history {

/// The last minute of every live pool. Any thread may call any member.
class PoolHistories {
 public:
  static constexpr std::size_t length = 60;

  /// Call it once a second.
  void add(std::span<const model::Pool> pools, model::Time now) {
    const std::lock_guard lock(mutex_);
    std::map<std::uint64_t, Track> live;
    for (const model::Pool& pool : pools) {
      auto node = tracks_.extract(pool.id);
      const std::uint64_t rejected =
          pool.rejected.exhausted + pool.rejected.shutdown + pool.rejected.spawn_failed;
      // What a pool did before it was first watched belongs to no second of its history.
      const Track fresh{{pool.name, {}}, watching_ ? 0 : pool.completed, watching_ ? 0 : rejected};
      Track& track = node ? live.insert(std::move(node)).position->second : (live[pool.id] = fresh);
      std::vector<model::PoolSample>& samples = track.history.samples;
      if (samples.size() == length) samples.erase(samples.begin());
      samples.push_back(
          {now, pool.active, pool.queued, pool.completed - track.completed, rejected - track.rejected});
      track.completed = pool.completed;
      track.rejected = rejected;
    }
    tracks_ = std::move(live);
    watching_ = true;
  }

  /// That pool's; or, with no name, those of the first few pools.
  std::vector<model::PoolHistory> of(const std::string& pool) const {
    constexpr std::size_t most = 8;
    const std::lock_guard lock(mutex_);
    std::vector<model::PoolHistory> histories;
    for (const auto& [id, track] : tracks_) {
      if (pool.empty() ? histories.size() < most : track.history.pool == pool)
        histories.push_back(track.history);
    }
    return histories;
  }

 private:
  struct Track {
    model::PoolHistory history;
    std::uint64_t completed = 0;
    std::uint64_t rejected = 0;
  };

  mutable std::mutex mutex_;
  std::map<std::uint64_t, Track> tracks_;
  bool watching_ = false;
};

}  // namespace threadvitals::history
