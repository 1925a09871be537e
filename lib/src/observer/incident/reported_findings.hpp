#pragma once

#include <map>
#include <mutex>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "observer/incident/rate_limit.hpp"
#include "observer/model/dump.hpp"

namespace threadvitals::incident {

/// Remembers which of a process's lasting findings, and which of its hangs, have had an incident, for as long
/// as they last. A hang is all the findings that have the same root thread.
///
/// Exhaustions are never returned, since their incidents come from events. Any thread may call any member.
class ReportedFindings {
 public:
  struct Decision {
    /// The findings that get an incident now, gravest first.
    std::vector<model::Finding> due;
    /// The findings that have just begun to wait for the end of their dump interval.
    std::vector<model::Finding> held_back;
  };

  /// The limit must outlive this object.
  explicit ReportedFindings(RateLimit& limit) : limit_(limit) {}

  /// Call it once a second, with every finding that holds. It forgets what has ended.
  Decision update(std::span<const model::Finding> findings, std::span<const model::Pool> pools,
                  base::Clock::time_point now);

  /// Call it before taking a capture for a finding that was due. False if `take_new` has returned it
  /// meanwhile.
  bool claim_capture(const model::Finding& finding);

  /// The findings of a capture that get an incident now: those that `update` has not been given yet, and
  /// those that came due while the capture was being taken.
  std::vector<model::Finding> take_new(const model::Dump& dump, base::Clock::time_point now);

  /// Notes that a finding's hang has an incident. False if it has had one of this kind or a graver one, and
  /// so needs no other. A finding with no root is a hang of its own. While an exhaustion or a stuck task is
  /// the gravest, its pool may go on having one of that kind each interval.
  bool claim_hang(const model::Finding& finding);

 private:
  struct Hang {
    /// The kind and pool of its gravest incident.
    model::Kind kind = model::Kind::exhaustion;
    std::string pool;
    /// The kinds and pools of its findings, for those whose root only a capture shows.
    std::set<std::string> members;
    int updates_left = 0;

    /// Whether a finding with this root needs no incident of its own.
    bool covers(const model::Finding& finding) const;
  };

  Decision decide(std::span<const model::Finding> findings, std::span<const model::Pool> pools,
                  base::Clock::time_point now);
  void forget_ended(std::span<const model::Finding> findings, std::span<const model::Pool> pools);

  RateLimit& limit_;
  std::mutex mutex_;
  /// By occurrence, the number of calls of `update` that may yet lack it before it counts as ended.
  std::map<std::string, int> reported_;
  std::set<std::string> held_back_;
  /// The findings that were due, and have no capture yet.
  std::set<std::string> uncaptured_;
  /// By root thread.
  std::map<int, Hang> hangs_;
};

}  // namespace threadvitals::incident
