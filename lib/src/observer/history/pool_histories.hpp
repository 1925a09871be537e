#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "observer/model/history.hpp"

namespace threadvitals::history {

/// Each second of every live pool and of the last few that ended, for at least a minute. Any thread may call
/// any member.
class PoolHistories {
 public:
  static constexpr std::size_t minute = 60;

  /// Call it once a second. A pool with the id 0 is a sum over processes, and goes on from the pool that had
  /// its name.
  void add(std::span<const model::Pool> pools, model::Time now, std::size_t seconds = minute) {
    const std::size_t length = std::max(seconds, minute);
    const std::lock_guard lock(mutex_);
    std::vector<Track> live;
    live.reserve(pools.size());
    std::map<std::string_view, Track*> earlier;
    for (Track& track : tracks_) earlier[track.history.pool] = &track;
    bytes_ = 0;
    for (const model::Pool& pool : pools) {
      if (pool.unknown.active) continue;
      const std::uint64_t rejected =
          pool.rejected.exhausted + pool.rejected.shutdown + pool.rejected.spawn_failed;
      const auto node = earlier.extract(pool.name);
      Track* const last = node ? node.mapped() : nullptr;
      // After an exec, another pool has the same id.
      if (last != nullptr && (pool.id == 0 || pool.id == last->id) && last->completed <= pool.completed &&
          last->rejected <= rejected) {
        live.push_back(std::exchange(*last, {}));
      } else {
        // What a pool did before it was first watched belongs to no second of its history.
        live.push_back({{pool.name, {}}, pool.id, watching_ ? 0 : pool.completed, watching_ ? 0 : rejected});
      }
      Track& track = live.back();
      std::vector<model::PoolSample>& samples = track.history.samples;
      if (samples.size() >= length)
        samples.erase(samples.begin(), samples.end() - static_cast<std::ptrdiff_t>(length - 1));
      if (samples.capacity() > length + minute) samples.shrink_to_fit();
      if (samples.size() == samples.capacity()) samples.reserve(std::min(length, samples.size() + minute));
      bytes_ += samples.capacity() * sizeof(model::PoolSample);
      samples.push_back({now, pool.active, pool.queued, pool.completed - track.completed,
                         rejected - track.rejected, pool.is_saturated});
      track.history.origin = pool.origin;
      track.history.is_queue_unknown = pool.unknown.queue;
      track.completed = pool.completed;
      track.rejected = rejected;
    }
    for (Track& track : tracks_) {
      if (!track.history.samples.empty()) ended_.push_back(std::move(track.history));
    }
    const model::Time oldest = now - std::chrono::seconds(length);
    std::erase_if(ended_, [&](const model::PoolHistory& one) { return one.samples.back().time < oldest; });
    while (ended_.size() > most_ended) ended_.pop_front();
    for (const model::PoolHistory& one : ended_) bytes_ += one.samples.capacity() * sizeof(model::PoolSample);
    tracks_ = std::move(live);
    watching_ = true;
  }

  void keep_last_minute() {
    const std::lock_guard lock(mutex_);
    ended_.clear();
    for (Track& track : tracks_) {
      std::vector<model::PoolSample>& samples = track.history.samples;
      if (samples.size() > minute) samples = std::vector(samples.end() - minute, samples.end());
    }
  }

  /// The last minute of that pool; or, with no name, of the first few pools.
  std::vector<model::PoolHistory> of(const std::string& pool) const {
    constexpr std::size_t most = 8;
    const std::lock_guard lock(mutex_);
    std::vector<model::PoolHistory> histories;
    for (const Track& track : tracks_) {
      if (pool.empty() ? histories.size() == most : track.history.pool != pool) continue;
      const std::span samples(track.history.samples);
      const auto last = samples.last(std::min(samples.size(), minute));
      histories.push_back({track.history.pool,
                           {last.begin(), last.end()},
                           track.history.origin,
                           track.history.is_queue_unknown});
    }
    return histories;
  }

  std::vector<model::PoolHistory> all() const {
    const std::lock_guard lock(mutex_);
    std::vector<model::PoolHistory> histories(ended_.begin(), ended_.end());
    for (const Track& track : tracks_) histories.push_back(track.history);
    return histories;
  }

  std::vector<std::string> names() const {
    const std::lock_guard lock(mutex_);
    std::vector<std::string> names;
    names.reserve(ended_.size() + tracks_.size());
    for (const model::PoolHistory& one : ended_) names.push_back(one.pool);
    for (const Track& track : tracks_) names.push_back(track.history.pool);
    return names;
  }

  std::size_t bytes() const {
    const std::lock_guard lock(mutex_);
    return bytes_;
  }

 private:
  struct Track {
    model::PoolHistory history;
    std::uint64_t id = 0;
    std::uint64_t completed = 0;
    std::uint64_t rejected = 0;
  };

  static constexpr std::size_t most_ended = 16;

  mutable std::mutex mutex_;
  /// Oldest first.
  std::deque<model::PoolHistory> ended_;
  std::vector<Track> tracks_;
  std::size_t bytes_ = 0;
  bool watching_ = false;
};

}  // namespace threadvitals::history
