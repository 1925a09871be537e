#include "observer/incident/reporter.hpp"

#include <algorithm>

#include "observer/diagnose/findings.hpp"
#include "observer/model/spelling.hpp"

namespace threadvitals::watch {
namespace {

/// Starts as Dubbo's does, so that alerts on that line go on working.
std::string exhaustion_warning(const model::Pool& pool, const Process& process) {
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

/// What tells this occurrence from the next one.
std::string occurrence(const model::Finding& finding) {
  std::string key = std::string(model::name_of(finding.kind)) + ' ' + finding.pool;
  // Waiters pile up behind an abandoned lock, and the first of them stays.
  if (finding.pool.empty() && !finding.thread_ids.empty()) key += std::to_string(finding.thread_ids.front());
  return key;
}

std::vector<std::string> stuck_occurrences(const model::Pool& pool) {
  std::vector<std::string> keys;
  for (const model::Worker& worker : pool.workers) {
    if (!diagnose::is_stuck(pool, worker)) continue;
    keys.push_back(std::to_string(worker.namespace_thread_id) + ' ' + std::to_string(worker.task->serial));
  }
  return keys;
}

std::vector<std::string> halted_occurrences(const model::Pool& pool) {
  std::vector<std::string> keys{"halted " + std::to_string(pool.id)};
  for (const model::Key& key : pool.group->deepest_keys) {
    if (key.halted_seconds) keys.push_back(keys.front() + ' ' + key.name);
  }
  return keys;
}

}  // namespace

bool Reporter::admit(model::Kind kind, const std::string& pool) {
  return process_->record().incident_limit.admit(kind, pool, base::Clock::now());
}

Recorder::IncidentRequest Reporter::occasion(model::Finding finding, model::Time time) const {
  Recorder::IncidentRequest made{.process = process_, .time = time, .history = histories_.of(finding.pool)};
  made.finding = std::move(finding);
  made.predates_watch = time < attached_ - std::chrono::seconds(1);
  return made;
}

void Reporter::report(const std::vector<model::Pool>& pools, std::span<const model::Finding> findings) {
  recorder_.retry_callbacks();
  histories_.add(pools, std::chrono::system_clock::now());
  std::set<std::string> reported;
  // One that its interval holds back stays unreported, and has its turn when the interval ends.
  const auto consider = [&](const model::Finding& finding, const std::vector<std::string>& keys) {
    const auto is_old = [this](const std::string& key) { return reported_.contains(key); };
    const bool raise = !std::all_of(keys.begin(), keys.end(), is_old) && admit(finding.kind, finding.pool);
    if (raise) recorder_.record(occasion(finding, std::chrono::system_clock::now()));
    for (const std::string& key : keys) {
      if (raise || is_old(key)) reported.insert(key);
    }
  };
  for (const model::Finding& finding : findings) consider(finding, {occurrence(finding)});
  for (const model::Pool& pool : pools) {
    if (const auto stuck = diagnose::stuck_tasks({}, pool)) consider(*stuck, stuck_occurrences(pool));
    if (const auto halted = diagnose::halted_keys({}, pool)) consider(*halted, halted_occurrences(pool));
  }
  reported_ = std::move(reported);
  log_held_back(findings);
}

/// As when a process that was restarted for a deadlock has another.
void Reporter::log_held_back(std::span<const model::Finding> findings) {
  ProcessRecord& record = process_->record();
  std::set<std::string> held_back;
  for (const model::Finding& finding : findings) {
    const std::string key = occurrence(finding);
    if (reported_.contains(key)) continue;
    held_back.insert(key);
    if (held_back_.contains(key) || !record.line_limit.admit(finding.kind, finding.pool, base::Clock::now()))
      continue;
    log_.write(base::LogLevel::warning,
               record.name + ": " + finding.summary +
                   ". Its incident waits for the end of the dump interval; /threaddump has the stacks now",
               {{"process", record.name}, {"pool", finding.pool}});
  }
  held_back_ = std::move(held_back);
}

void Reporter::report(snapshot::PoolSource::Events events) {
  for (model::Exhaustion& exhaustion : events.exhaustions) report_exhaustion(std::move(exhaustion));
  for (const model::WorkerDeath& death : events.deaths) report_worker_death(death);
}

void Reporter::report_exhaustion(model::Exhaustion exhaustion) {
  // Stacks taken now would say nothing of it, and it would use up the interval.
  if (exhaustion.time < attached_ - std::chrono::minutes(1)) return;
  if (!admit(model::Kind::exhaustion, exhaustion.pool.name)) return;
  log_.write(base::LogLevel::warning, exhaustion_warning(exhaustion.pool, *process_),
             {{"process", process_->record().name}, {"pool", exhaustion.pool.name}});
  Recorder::IncidentRequest made =
      occasion({.kind = model::Kind::exhaustion, .pool = exhaustion.pool.name}, exhaustion.time);
  made.exhaustion = std::move(exhaustion);
  recorder_.record(std::move(made));
}

void Reporter::report_worker_death(const model::WorkerDeath& death) {
  ProcessRecord& record = process_->record();
  model::Finding finding = diagnose::worker_death(death);
  if (record.line_limit.admit(finding.kind, death.pool, base::Clock::now())) {
    log_.write(base::LogLevel::error, record.name + ": " + finding.summary,
               {{"process", record.name}, {"pool", death.pool}});
  }
  if (admit(finding.kind, death.pool)) recorder_.record(occasion(std::move(finding), death.time));
}

void Reporter::report_death(std::optional<int> signal) {
  const auto ledger = process_->ledger();
  if (!ledger || ledger->exited_cleanly()) return;
  model::Snapshot remains = process_->ledger_snapshot();
  auto finding = diagnose::unclean_exit(remains.pools, signal);
  if (!finding) return;
  if (!admit(finding->kind, {})) return log_.warning(remains.process + ": " + finding->summary);
  remains.notes.emplace_back("The process has gone, so there are no stacks. The pools are as it left them.");
  Recorder::IncidentRequest made = occasion(std::move(*finding), remains.time);
  made.remains = std::move(remains);
  recorder_.record(std::move(made));
}

void Reporter::note(const std::string& sentence) {
  constexpr std::size_t most_notes = 32;
  if (sentence.empty() || notes_.size() >= most_notes || !notes_.insert(sentence).second) return;
  log_.write(base::LogLevel::warning, process_->record().name + ": " + sentence,
             {{"process", process_->record().name}});
}

}  // namespace threadvitals::watch
