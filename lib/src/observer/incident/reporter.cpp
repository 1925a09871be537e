#include "observer/incident/reporter.hpp"

#include "observer/wording/examine.hpp"
#include "observer/wording/incident.hpp"

namespace threadvitals::incident {

void Reporter::follow(const std::shared_ptr<Subject>& process, std::span<const model::HeldFinding> holding,
                      model::PoolEvents events, base::Clock::time_point now) {
  // A capture leaves a finding that is due to its request, so nothing slow may come between the two.
  Requests of_events = log_events(*process, std::move(events));
  RecordedFindings::Decision decision = record_.recorded.follow(holding, process->pid(), now);
  Requests requests;
  const model::Time time = std::chrono::system_clock::now();
  for (model::Finding& finding : decision.due) requests.push_back({time, std::move(finding)});
  requests.splice(requests.end(), of_events);
  record(process, std::move(requests));
  for (const model::Finding& finding : decision.held_back) {
    // The metrics are enough for the lesser kinds, which come and go.
    if (!is_hang(finding.kind) || !line_limit_.admit(finding.kind, finding.pool, now)) continue;
    log(base::LogLevel::warning, finding,
        ". Its incident waits for the end of the dump interval; /threaddump has the stacks now");
  }
}

void Reporter::report(const std::shared_ptr<Subject>& process, model::PoolEvents events) {
  record(process, log_events(*process, std::move(events)));
}

Requests Reporter::log_events(const Subject& process, model::PoolEvents events) {
  Requests requests;
  const base::Clock::time_point now = base::Clock::now();
  for (model::Exhaustion& exhaustion : events.exhaustions) {
    const model::Finding finding{.kind = model::Kind::exhaustion, .pool = exhaustion.pool.name};
    // Stacks taken now would say nothing of an old one, and it would use up the interval.
    if (exhaustion.time < process.watched_since - std::chrono::minutes(1)) continue;
    if (!record_.recorded.admit(finding.kind, finding.pool, now)) continue;
    log_.write(base::LogLevel::warning,
               wording::exhaustion_warning(exhaustion.pool, record_.name, process.pid()),
               {{"process", record_.name}, {"pool", finding.pool}});
    requests.push_back({exhaustion.time, finding});
    requests.back().exhaustion = std::move(exhaustion);
  }
  for (const model::WorkerDeath& death : events.deaths) {
    model::Finding finding = wording::worker_death(death);
    if (line_limit_.admit(finding.kind, death.pool, now)) log(base::LogLevel::error, finding);
    if (record_.recorded.admit(finding.kind, death.pool, now))
      requests.push_back({death.time, std::move(finding)});
  }
  return requests;
}

void Reporter::record(const std::shared_ptr<Subject>& process, Requests requests) {
  if (recorder_.is_on()) return recorder_.record(process, std::move(requests));
  for (const IncidentRequest& request : requests) {
    if (!request.is_event()) log(base::LogLevel::warning, request.finding);
  }
}

void Reporter::report_death(const std::shared_ptr<Subject>& process, std::optional<int> signal) {
  model::Dump remains = process->dump_without_stacks();
  auto finding = wording::unclean_exit(remains.snapshot.pools, signal);
  if (!finding) return;
  if (!recorder_.is_on() || !record_.recorded.admit(finding->kind, {}, base::Clock::now()))
    return log(base::LogLevel::warning, *finding);
  remains.snapshot.notes.emplace_back(
      "The process has gone, so there are no stacks. The pools are as it left them.");
  IncidentRequest request{remains.snapshot.time, std::move(*finding)};
  recorder_.record_without_capture(process, std::move(request), std::move(remains));
}

void Reporter::log(base::LogLevel level, const model::Finding& finding, const char* more) {
  log_.write(level, record_.name + ": " + finding.summary + more,
             {{"process", record_.name}, {"pool", finding.pool}}, priority_of(finding.kind));
}

void Reporter::note(const std::string& sentence) {
  constexpr std::size_t most_notes = 32;
  if (notes_.size() >= most_notes || !notes_.insert(sentence).second) return;
  log_.write(base::LogLevel::warning, record_.name + ": " + sentence, {{"process", record_.name}});
}

}  // namespace threadvitals::incident
