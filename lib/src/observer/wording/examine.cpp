#include "observer/wording/examine.hpp"

#include "observer/classify/role.hpp"
#include "observer/model/crash.hpp"
#include "observer/model/spelling.hpp"
#include "observer/wording/findings.hpp"
#include "observer/wording/summary.hpp"
#include "observer/wording/waits.hpp"

namespace threadvitals::wording {
namespace {

model::Finding worded(const model::Snapshot& snapshot, diagnose::Diagnosis diagnosis) {
  model::Finding& finding = diagnosis.finding;
  finding.summary = std::visit(
      [&](const auto& evidence) { return finding_text(snapshot, finding, evidence); }, diagnosis.evidence);
  if (const auto* stall = std::get_if<diagnose::Stall>(&diagnosis.evidence))
    finding.chain = chain_links(snapshot, {&snapshot, stall->crowds.front().front()});
  if (const auto* pool = std::get_if<diagnose::Exhaustion>(&diagnosis.evidence))
    finding.chain = chain_of(snapshot, *pool);
  if (const auto* clients = std::get_if<diagnose::WaitingClients>(&diagnosis.evidence))
    finding.chain = chain_of(snapshot, *clients);
  finding.time = snapshot.time;
  return std::move(finding);
}

std::vector<model::Finding> classify_and_diagnose(model::Snapshot& snapshot) {
  classify::mark_idle_threads(snapshot);
  std::vector<model::Finding> all;
  for (diagnose::Diagnosis& diagnosis : diagnose::diagnoses(snapshot))
    all.push_back(worded(snapshot, std::move(diagnosis)));
  return all;
}

std::string cause_text(const model::WorkerDeath& death) {
  if (death.cause == model::WorkerDeath::Cause::thread_exit) return "its thread exited or was cancelled";
  if (death.cause == model::WorkerDeath::Cause::vanished)
    return "its thread vanished, with no destructor run";
  const std::string type = death.exception_type.empty() ? "of unknown type" : death.exception_type;
  return "exception " + type + (death.exception_message.empty() ? "" : ": " + death.exception_message);
}

}  // namespace

model::Dump examine(model::Snapshot snapshot) {
  model::Dump dump{.snapshot = std::move(snapshot)};
  dump.findings = classify_and_diagnose(dump.snapshot);
  std::set<int> in_trouble;
  for (const model::Finding& finding : dump.findings) in_trouble.merge(model::threads_in(finding));
  for (model::Thread& thread : dump.snapshot.threads) {
    if (in_trouble.contains(thread.id)) thread.idle = false;
  }
  add_summary(dump);
  return dump;
}

std::vector<model::Finding> findings(model::Snapshot snapshot) { return classify_and_diagnose(snapshot); }

model::Finding exhaustion(const model::Snapshot& snapshot, const model::Pool& pool, double delay_seconds) {
  return worded(snapshot, diagnose::exhaustion(snapshot, pool, delay_seconds));
}

model::Finding worker_death(const model::WorkerDeath& death) {
  if (death.cause == model::WorkerDeath::Cause::signal)
    return {.kind = model::Kind::worker_death, .summary = killed_worker_text(death), .pool = death.pool};
  const std::string when =
      death.task ? "in " + model::task_text(death.task->label, death.task->context) : "between tasks";
  const int id = death.namespace_thread_id;
  const std::string who = id != 0 ? "Worker " + std::to_string(id) : "A worker";
  return {.kind = model::Kind::worker_death,
          .summary = who + " of pool " + death.pool + " died " + when + ": " + cause_text(death),
          .pool = death.pool};
}

std::optional<model::Finding> unclean_exit(const std::vector<model::Pool>& pools, std::optional<int> signal) {
  constexpr std::size_t most_named = 4;
  std::uint64_t running = 0;
  std::uint64_t queued = 0;
  std::string tasks;
  for (const model::Pool& pool : pools) {
    queued += pool.queued;
    for (const model::Worker& worker : pool.workers) {
      if (!worker.task || ++running > most_named) continue;
      tasks += (tasks.empty() ? ": " : ", ") + model::task_text(worker.task->label, worker.task->context) +
               " in pool " + pool.name;
    }
  }
  if (running == 0 && queued == 0) return std::nullopt;
  if (running > most_named) tasks += ", and " + std::to_string(running - most_named) + " more";

  const std::string how =
      signal ? "was killed by " + model::signal_text(*signal) : "ended without calling exit";
  return model::Finding{.kind = model::Kind::unclean_exit,
                        .summary = "The process " + how + " with " + model::count_text(running, "task") +
                                   " running and " + std::to_string(queued) + " queued" + tasks};
}

}  // namespace threadvitals::wording
