#include "observer/incident/reporter.hpp"

#include "observer/model/spelling.hpp"
#include "observer/wording/examine.hpp"

namespace threadvitals::incident {
namespace {

/// Starts as Dubbo's does, so that alerts on that line go on working.
std::string exhaustion_warning(const model::Pool& pool, const Subject& process) {
  using std::to_string;
  return "Thread pool is EXHAUSTED! Thread Name: " + pool.name + ", Pool Size: " + to_string(pool.threads) +
         " (active: " + to_string(pool.active) + ", core: " + to_string(pool.core_threads) +
         ", max: " + to_string(pool.max_threads) + ", largest: " + to_string(pool.largest) +
         "), Task: " + to_string(pool.submitted) + " (completed: " + to_string(pool.completed) +
         "), Queue: " + to_string(pool.queued) +
         " (capacity: " + (pool.queue_capacity ? to_string(*pool.queue_capacity) : "unbounded") +
         "), State: " + model::spelled(pool.state, model::pool_state_names) +
         ", Process: " + process.record().name + " (pid " + to_string(process.pid()) + ')';
}

}  // namespace

bool Reporter::admit(model::Kind kind, const std::string& pool) {
  return record().incident_limit.admit(kind, pool, base::Clock::now());
}

IncidentRequest Reporter::request_for(model::Finding finding, model::Time time) const {
  IncidentRequest request{.time = time, .predates_watch = time < attached_ - std::chrono::seconds(1)};
  request.finding = std::move(finding);
  return request;
}

void Reporter::report(std::span<const model::Pool> pools, std::span<const model::Finding> findings,
                      model::PoolEvents events) {
  const model::Time now = std::chrono::system_clock::now();
  ReportedFindings::Decision decision = process_->reported.update(findings, pools, base::Clock::now());
  std::list<IncidentRequest> requests;
  for (model::Finding& finding : decision.due) requests.push_back(request_for(std::move(finding), now));
  for (const model::Finding& finding : decision.held_back) log_held_back(finding);
  add_events(std::move(events), requests);
  recorder_.record(process_, std::move(requests));
  recorder_.retry();
}

void Reporter::report(model::PoolEvents events) {
  std::list<IncidentRequest> requests;
  add_events(std::move(events), requests);
  recorder_.record(process_, std::move(requests));
}

/// As when a process that was restarted for a deadlock has another. The metrics are enough for the lesser
/// kinds, which come and go.
void Reporter::log_held_back(const model::Finding& finding) {
  if (!model::is_graver(finding.kind, model::Kind::halted_key)) return;
  if (!record().line_limit.admit(finding.kind, finding.pool, base::Clock::now())) return;
  log_.write(base::LogLevel::warning,
             record().name + ": " + finding.summary +
                 ". Its incident waits for the end of the dump interval; /threaddump has the stacks now",
             {{"process", record().name}, {"pool", finding.pool}}, base::SerialQueue::Priority::urgent);
}

void Reporter::add_events(model::PoolEvents events, std::list<IncidentRequest>& requests) {
  for (model::Exhaustion& exhaustion : events.exhaustions) {
    // Stacks taken now would say nothing of an old one, and it would use up the interval.
    if (exhaustion.time < attached_ - std::chrono::minutes(1)) continue;
    if (!admit(model::Kind::exhaustion, exhaustion.pool.name)) continue;
    log_.write(base::LogLevel::warning, exhaustion_warning(exhaustion.pool, *process_->subject),
               {{"process", record().name}, {"pool", exhaustion.pool.name}});
    requests.push_back(
        request_for({.kind = model::Kind::exhaustion, .pool = exhaustion.pool.name}, exhaustion.time));
    requests.back().exhaustion = std::move(exhaustion);
  }
  for (const model::WorkerDeath& death : events.deaths) {
    model::Finding finding = wording::worker_death(death);
    if (record().line_limit.admit(finding.kind, death.pool, base::Clock::now())) {
      log_.write(base::LogLevel::error, record().name + ": " + finding.summary,
                 {{"process", record().name}, {"pool", death.pool}});
    }
    if (admit(finding.kind, death.pool)) requests.push_back(request_for(std::move(finding), death.time));
  }
}

void Reporter::report_death(std::optional<int> signal) {
  model::Dump remains = process_->subject->dump_without_stacks();
  auto finding = wording::unclean_exit(remains.snapshot.pools, signal);
  if (!finding) return;
  if (!admit(finding->kind, {})) return log_.warning(record().name + ": " + finding->summary);
  remains.snapshot.notes.emplace_back(
      "The process has gone, so there are no stacks. The pools are as it left them.");
  IncidentRequest request = request_for(std::move(*finding), remains.snapshot.time);
  recorder_.record_without_capture(process_, std::move(request), std::move(remains));
}

void Reporter::note(const std::string& sentence) {
  constexpr std::size_t most_notes = 32;
  if (sentence.empty() || notes_.size() >= most_notes || !notes_.insert(sentence).second) return;
  log_.write(base::LogLevel::warning, record().name + ": " + sentence, {{"process", record().name}});
}

}  // namespace threadvitals::incident
