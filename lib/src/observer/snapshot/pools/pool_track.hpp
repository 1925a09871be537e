#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "observer/base/clock.hpp"
#include "observer/model/pool.hpp"
#include "observer/snapshot/pools/pool_values.hpp"

namespace threadvitals::snapshot {

/// What is known of a live pool only by watching it over time. Not thread-safe.
class PoolTrack {
 public:
  explicit PoolTrack(std::string name) : name_(std::move(name)) {}

  const std::string& name() const { return name_; }

  /// Takes one of the samples that come once a second.
  void sample(const model::Pool& pool, std::chrono::nanoseconds exhausted_after,
              base::Clock::time_point now) {
    const bool saturated = is_saturated(pool);
    const double share = (saturated ? 0.5 : 0) + (std::exchange(was_saturated_, saturated) ? 0.5 : 0);
    if (sampled_at_) saturated_seconds_ += share * std::chrono::duration<double>(now - *sampled_at_).count();
    const bool moved = std::exchange(started_, started_tasks(pool)) != started_tasks(pool);
    if (moved || !sampled_at_) moved_at_ = now;
    sampled_at_ = now;
    // A probe cannot tell an idle thread from one that runs work that it does not see, so a queue that stands
    // still is its only evidence.
    standing_still_ = pool.kind == model::PoolKind::probe && now - moved_at_ >= exhausted_after;
  }

  /// Adds what the samples have shown to a reading of the pool.
  void complete(model::Pool& pool, bool queue_is_old) {
    pool.name = name_;
    pool.saturated_seconds = saturated_seconds_;
    if (queue_is_old && standing_still_ && started_tasks(pool) == started_) pool.backlogged = true;
    // A reading is no single instant, so a sum in it can lag behind the previous one's.
    const auto hold = [](auto& value, auto& highest) { value = highest = std::max(value, highest); };
    hold(pool.submitted, submitted_);
    hold(pool.completed, completed_);
    hold(pool.failed, failed_);
    hold(pool.deaths.vanished, vanished_);
    hold(pool.busy_seconds, busy_seconds_);
  }

  /// True at most once in ten seconds.
  bool backlog_event_is_due(base::Clock::time_point now) {
    if (now < next_backlog_event_) return false;
    next_backlog_event_ = now + std::chrono::seconds(10);
    return true;
  }

 private:
  static std::uint64_t started_tasks(const model::Pool& pool) { return pool.completed + pool.active; }

  std::string name_;

  // The highest values that any reading has given.
  std::uint64_t submitted_ = 0;
  std::uint64_t completed_ = 0;
  std::uint64_t failed_ = 0;
  std::uint64_t vanished_ = 0;
  double busy_seconds_ = 0;

  // Only samples change these.
  std::optional<base::Clock::time_point> sampled_at_;
  double saturated_seconds_ = 0;
  bool was_saturated_ = false;
  std::uint64_t started_ = 0;
  base::Clock::time_point moved_at_;
  bool standing_still_ = false;
  base::Clock::time_point next_backlog_event_;
};

}  // namespace threadvitals::snapshot
