#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "observer/watch/process.hpp"
#include "observer/watch/service_findings.hpp"
#include "observer/watch/service_totals.hpp"

namespace threadvitals::watch {

/// A target and its descendants: one name, one status, one history and one life cycle of findings. It is kept
/// for as long as its name is listed. Any thread may call any member.
class Service {
 public:
  Service(std::string name, Incidents& incidents) : findings_(std::move(name), incidents) {}

  const std::string& name() const { return findings_.record()->name; }
  ServiceFindings& findings() { return findings_; }
  const std::shared_ptr<InferredPools>& inferred_pools() const { return inferred_pools_; }

  void set_identity(model::Identity identity);
  void set_target(std::shared_ptr<Process> process);
  void add_descendant(std::shared_ptr<Process> process);
  /// `exit` is set if it died.
  void remove(pid_t pid, std::optional<model::Exit> exit);

  /// Null while it is absent.
  std::shared_ptr<Process> target() const;
  /// The target first, and then the descendants by pid.
  std::vector<std::shared_ptr<Process>> processes() const;
  /// Null until a target has run.
  std::shared_ptr<history::Store> history() const;

  /// The sum of its processes'. It waits for no capture.
  model::ProcessStatus status(bool with_groups);

  /// Each process calls this once a second, with its own pools.
  void add_pools_to_history(Process& process, std::vector<model::Pool> pools);

 private:
  struct Descendant {
    std::shared_ptr<Process> process;
    /// It came while the service was being checked, so it cannot have been hung for long.
    bool is_newborn = false;
  };

  model::ProcessStatus summed_status(bool with_groups);

  ServiceFindings findings_;
  const std::shared_ptr<InferredPools> inferred_pools_ = std::make_shared<InferredPools>();

  /// Guards the totals, and is held while the processes are read for them. It is taken before `mutex_`.
  std::mutex totals_mutex_;
  ServiceTotals<model::Pool> pools_;
  ServiceTotals<model::ThreadGroup> groups_;

  /// Guards what follows.
  mutable std::mutex mutex_;
  std::shared_ptr<Process> target_;
  std::map<pid_t, Descendant> descendants_;
  /// It has had a descendant since it last had no process. Otherwise its status is just its target's.
  bool is_summed_ = false;
  /// Of the last target.
  std::optional<model::Exit> exit_;
  std::shared_ptr<history::Store> history_;
  std::optional<model::Identity> identity_;
};

}  // namespace threadvitals::watch
