#include "observer/watch/service_findings.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

namespace threadvitals::watch {

ServiceFindings::ServiceFindings(std::string name, Incidents& incidents)
    : record_(std::make_shared<incident::ProcessRecord>(std::move(name), incidents.dump_interval_,
                                                        incidents.peers_)),
      notifier_(incidents.notifier_),
      reporter_(*record_, incidents.recorder_, incidents.log_) {
  incidents.store_.include(record_->name);
}

ServiceFindings::~ServiceFindings() { notifier_.forget(record_->name); }

void ServiceFindings::report(const Subject& process, const LifeCycle::Look& look, model::PoolEvents events) {
  const std::lock_guard turn(turn_);
  const auto holding = life_cycle_.update(process->pid(), look, std::chrono::system_clock::now());
  notifier_.follow(record_->name, holding, notify::Change::look);
  notifier_.follow(record_->name, events);
  reporter_.follow(process, holding, std::move(events));
}

void ServiceFindings::report(const Subject& process, model::PoolEvents events) {
  const std::lock_guard turn(turn_);
  notifier_.follow(record_->name, events);
  reporter_.report(process, std::move(events));
}

void ServiceFindings::end(const Subject& process, End end) {
  const std::lock_guard turn(turn_);
  const auto holding = life_cycle_.update(process->pid(), {}, std::chrono::system_clock::now());
  notifier_.follow(record_->name, holding, end.died ? notify::Change::death : notify::Change::unwatched);
  reporter_.follow(process, holding, {});
  record_->recorded.forget(process->pid());
  if (end.unclean) reporter_.report_death(process, end.signal);
}

void ServiceFindings::note(const std::string& sentence) {
  if (sentence.empty()) return;
  const std::lock_guard turn(turn_);
  reporter_.note(sentence);
}

void ServiceFindings::add_to(model::ProcessStatus& status) const {
  life_cycle_.add_to(status);
  status.process = record_->name;
  std::ranges::copy(record_->incidents, status.incidents.begin());
  status.requested_dumps = record_->requested_dumps;
  status.incident_dumps = record_->incident_dumps;
  status.dump_failures = record_->dump_failures;
  status.notifications = notifier_.counts(record_->name);
}

}  // namespace threadvitals::watch
