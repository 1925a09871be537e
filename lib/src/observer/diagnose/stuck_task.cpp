#include <algorithm>
#include <unordered_map>

#include "observer/diagnose/activity.hpp"
#include "observer/diagnose/chain_text.hpp"
#include "observer/diagnose/findings.hpp"
#include "observer/model/lookup.hpp"
#include "observer/model/spelling.hpp"

namespace threadvitals::diagnose {
namespace {

std::string what_holds_it(const model::Snapshot& snapshot, const model::Thread& thread) {
  std::string place = place_text(snapshot, thread);
  if (is_stopped(thread) || snapshot.frozen) return place;
  if (!thread.wait) {
    const bool spinning = thread.state == model::ThreadState::runnable && !waits_for_cpu(thread);
    return spinning ? "spinning " + place : place;
  }
  const model::Wait& wait = *thread.wait;
  const std::string rest = rest_of_chain(snapshot, {&snapshot, &thread});
  if (wait.kind == model::WaitKind::io || wait.kind == model::WaitKind::disk) {
    return "waiting on I/O " + place +
           (!wait.resource ? "" : " (" + model::resource_text(wait.resource) + ')') + rest;
  }
  if (!model::is_lock(wait.kind) && !has_edge(thread)) return place;
  // The locks that are no variable of the program's have a description for a name.
  const bool is_variable = model::is_lock(wait.kind) && wait.lock_name.find(' ') == std::string::npos;
  return (is_variable ? "waiting on the lock " : "waiting for ") + awaited_text(thread) +
         within_call(snapshot, thread) + rest;
}

}  // namespace

std::optional<model::Finding> stuck_tasks(const model::Snapshot& snapshot, const model::Pool& pool) {
  std::unordered_map<int, const model::Worker*> stuck;
  const model::Worker* longest = nullptr;
  for (const model::Worker& worker : pool.workers) {
    if (!model::is_stuck(pool, worker)) continue;
    stuck.emplace(worker.namespace_thread_id, &worker);
    if (longest == nullptr || worker.task->seconds > longest->task->seconds) longest = &worker;
  }
  if (longest == nullptr) return std::nullopt;

  model::Finding finding{.kind = model::Kind::stuck_task, .pool = pool.name};
  finding.summary = "Pool " + pool.name + " has " + model::count_text(stuck.size(), "stuck task") + ": " +
                    model::task_text(longest->task->label, longest->task->context) + " has run for " +
                    model::duration_text(longest->task->seconds);
  for (const model::Thread* thread : busy_workers(snapshot, pool.name)) {
    if (!stuck.contains(thread->namespace_id)) continue;
    finding.thread_ids.push_back(thread->id);
    if (thread->namespace_id == longest->namespace_thread_id) {
      finding.root_thread_id = chain_from(snapshot, {&snapshot, thread}).root()->id;
      finding.summary +=
          " on " + model::thread_text(*thread) + ", and is " + what_holds_it(snapshot, *thread);
    }
  }
  return finding;
}

}  // namespace threadvitals::diagnose
