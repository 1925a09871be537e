#pragma once

#include <map>
#include <memory>
#include <span>
#include <vector>

#include "observer/base/clock.hpp"
#include "observer/history/states.hpp"

namespace threadvitals::history {

/// One moment on both clocks. Samples are stamped by the steady one, so that setting the time of day cannot
/// disorder them.
struct Now {
  base::Clock::time_point steady = base::Clock::now();
  model::Time wall = std::chrono::system_clock::now();

  model::Time wall_of(base::Clock::time_point time) const {
    return wall + std::chrono::duration_cast<model::Time::duration>(time - steady);
  }
};

/// What one look at the threads found to have changed.
struct Sample {
  base::Clock::time_point time;
  /// Until when the sample before it holds: `time`, unless the observer itself was held up.
  base::Clock::time_point previous_end;
  std::vector<Entry> changes;
  /// One with no changes also stands for this many like it, evenly spaced up to `last_repeat`.
  int repeats = 0;
  base::Clock::time_point last_repeat = time;

  base::Clock::time_point time_of_repeat(int index) const {
    return index == 0 ? time : time + (last_repeat - time) * index / repeats;
  }
};

/// A private copy of a store's samples, arranged by thread.
class Timeline {
 public:
  struct Period {
    model::Time start;
    model::Time end;
  };
  /// A thread was as `entry` says in the samples from `first` up to, but not including, `end`.
  struct Stay {
    const Entry* entry = nullptr;
    std::size_t first = 0;
    std::size_t end = 0;

    const State& state() const { return *entry->state; }
  };

  /// `before` are the threads as they were before the first sample. The last sample holds until `end`.
  Timeline(std::vector<Entry> before, std::vector<std::shared_ptr<const Sample>> samples,
           base::Clock::time_point end, const Now& now);
  Timeline(const Timeline&) = delete;
  Timeline& operator=(const Timeline&) = delete;

  /// The time that each sample stands for, oldest first.
  const std::vector<Period>& periods() const { return periods_; }
  /// By thread id, oldest first.
  const std::map<int, std::vector<Stay>>& threads() const { return threads_; }
  /// Null if the thread is not in that sample.
  const Entry* entry_at(int id, std::size_t sample) const;

  /// How many of these stays each sample has.
  std::vector<int> counts(std::span<const Stay> stays) const;

 private:
  void apply(const Entry& change, std::size_t sample);

  /// These own what the stays point to.
  const std::vector<Entry> before_;
  const std::vector<std::shared_ptr<const Sample>> samples_;
  std::vector<Period> periods_;
  std::map<int, std::vector<Stay>> threads_;
};

/// The count that this share of the samples do not exceed. There must be at least one.
int quantile(std::vector<int> counts, double share);

}  // namespace threadvitals::history
