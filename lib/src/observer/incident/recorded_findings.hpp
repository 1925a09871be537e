#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "observer/incident/rate_limit.hpp"
#include "observer/model/held_finding.hpp"

namespace threadvitals::incident {

/// Whether threads are blocked, for good or for long. These kinds go before the others.
inline bool is_hang(model::Kind kind) {
  return model::is_graver(kind, model::Kind::halted_key) && kind != model::Kind::unclean_exit;
}

/// Decides which of a service's findings get an incident: each raise of one, within the dump interval, unless
/// a finding with the same cause, and at least as grave, has had one. Any thread may call any member.
class RecordedFindings {
 public:
  using TimePoint = base::Clock::time_point;

  struct Decision {
    std::vector<model::Finding> due;
    /// The findings that have just begun to wait for the end of their interval.
    std::vector<model::Finding> held_back;
  };

  /// The services of one observer, among which a hang that crosses them has one incident.
  struct Peers {
    /// Guards each of them too.
    std::mutex mutex;
    std::set<RecordedFindings*> all;
  };

  explicit RecordedFindings(base::Clock::duration dump_interval, std::shared_ptr<Peers> peers = nullptr);
  RecordedFindings(const RecordedFindings&) = delete;
  RecordedFindings& operator=(const RecordedFindings&) = delete;
  ~RecordedFindings();

  /// Takes all that holds, gravest first, and decides on those that were found in that process. Exhaustions
  /// are left out, since their incidents come from events.
  Decision follow(std::span<const model::HeldFinding> holding, int pid, TimePoint now);
  /// The same for the findings of a capture, which can show one seconds before it is raised.
  std::vector<model::Finding> take_new(std::span<const model::Finding> findings, int pid, TimePoint now);
  /// Whether an event gets an incident.
  bool admit(model::Kind kind, const std::string& pool, TimePoint now);
  /// Asks again once the capture has shown the finding's cause. False if that has had its incident.
  bool confirm(const model::Finding& finding, int pid, TimePoint now);
  /// The process has ended. If its hang comes back in another, that one's stacks are wanted too.
  void forget(int pid);

 private:
  struct Entry {
    /// 0 while only a capture has shown the finding, which is then forgotten at `expires`.
    std::uint64_t raise = 0;
    TimePoint expires;
    int pid = 0;
    std::set<model::Cause> causes;
    /// The finding whose incident tells of this one.
    std::optional<model::FindingId> told_by;
    /// That finding's service. It may have gone, so it is only compared.
    const RecordedFindings* teller = nullptr;
    bool is_held_back = false;
  };

  Entry& entry_of(const model::Finding& finding, int pid, TimePoint now);
  void expire(TimePoint now);
  /// Notes its causes, and whether the incident of another finding tells of it.
  bool joins_another(const model::Finding& finding, Entry& entry);
  /// Those that had left the telling to `id` leave it to the finding that it has joined. Otherwise that one
  /// could join them in turn, and nobody would tell.
  void pass_on_followers(const model::FindingId& id, const Entry& joined);
  bool is_due(const model::Finding& finding, Entry& entry, int pid, TimePoint now);

  const std::shared_ptr<Peers> peers_;
  RateLimit limit_;
  std::map<model::FindingId, Entry> entries_;
};

}  // namespace threadvitals::incident
