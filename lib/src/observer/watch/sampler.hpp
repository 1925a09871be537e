#pragma once

#include <span>
#include <vector>

#include "observer/watch/process.hpp"

namespace threadvitals::watch {

/// Takes the samples of a process's history. The scanner's sweep tells it who has run, and it takes the
/// stacks of only those, without signalling or stopping any. Not thread-safe.
///
/// It earns CPU time at a fixed rate and saves some up, so a burst of activity is sampled every second, and a
/// process that is always dear to sample less often.
class Sampler {
 public:
  /// `cpu_share` is the part of one core that it may use.
  explicit Sampler(Process& process, double cpu_share = 0.004) : process_(process), cpu_share_(cpu_share) {}

  /// Call it once a second, after the scan. `swept` is whether that has just looked at every thread.
  void sample(const ThreadTable& table, bool swept, base::Clock::time_point now);
  /// Whether that call left no thread for later.
  bool is_up_to_date() const { return is_up_to_date_; }

 private:
  using Seconds = std::chrono::duration<double>;

  void take_all(const ThreadTable& table, bool swept, base::Clock::time_point now);
  bool take(std::span<const int> ids, const ThreadTable& table, const source::ProcessSource& source,
            base::Clock::time_point now);
  void note(const model::Snapshot& snapshot, const model::Thread& thread, ThreadRecord& record,
            const source::ProcessSource& source, base::Clock::time_point now) const;
  void publish(const ThreadTable& table, base::Clock::time_point now);

  /// The most that it saves up, and that it borrows for a lock that has begun or ceased to hold threads up.
  static constexpr Seconds most_credit{0.1};
  /// Threads may come faster than they can be sampled.
  static constexpr int most_first_rounds = 10;

  Process& process_;
  const double cpu_share_;
  history::Store::Facts facts_;
  Seconds credit_ = most_credit;
  std::optional<base::Clock::time_point> last_call_;
  /// The threads that had waited for a lock for a while at the last sample.
  std::vector<int> held_up_;
  /// Every thread has had its first stack taken, which is paid for once and not out of the credit.
  bool knows_all_ = false;
  int first_rounds_ = 0;
  bool is_up_to_date_ = false;
};

}  // namespace threadvitals::watch
