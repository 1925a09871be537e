#include <algorithm>
#include <array>

#include "observer/model/lookup.hpp"
#include "observer/model/spelling.hpp"
#include "observer/wording/findings.hpp"
#include "observer/wording/waits.hpp"

namespace threadvitals::wording {
namespace {

using Verdict = diagnose::Exhaustion::Verdict;

/// "all 4 workers are", "15 of 16 workers are", "its one worker is".
std::string workers_text(std::size_t some, std::size_t all, const std::string& one, const std::string& many) {
  if (all == 1) return "its one worker " + one;
  if (some == all) return "all " + std::to_string(all) + " workers " + many;
  return std::to_string(some) + " of " + std::to_string(all) + " workers " + (some == 1 ? one : many);
}

std::string cpu_verdict(const model::Snapshot& snapshot, const diagnose::Threads& runnable, std::size_t all) {
  std::string on_cpu =
      workers_text(runnable.size(), all, "is", "are") + on_cpu_text(snapshot, runnable, false);
  if (snapshot.throttled_share >= 0.25) return throttled_text(snapshot) + "; " + on_cpu;
  const auto kept_waiting = std::count_if(runnable.begin(), runnable.end(), [](const model::Thread* worker) {
    return classify::waits_for_cpu(*worker);
  });
  return static_cast<std::size_t>(kept_waiting) * 2 > runnable.size() ? on_cpu + ", and short of CPUs"
                                                                      : on_cpu;
}

std::string stack_verdict(const model::Snapshot& snapshot, const diagnose::Exhaustion& exhaustion) {
  const diagnose::Threads& most = exhaustion.most;
  const std::size_t all = exhaustion.workers.size();
  if (exhaustion.verdict == Verdict::on_cpu) return cpu_verdict(snapshot, most, all);
  const std::string rest = rest_of_chains(snapshot, most);
  if (exhaustion.verdict == Verdict::one_wait) {
    const bool is_one_lock = model::waits_for_lock(*most.front()) && !rest.empty();
    return workers_text(most.size(), all, "waits", "wait") + " for " +
           (is_one_lock ? awaited_text(*most.front()) : awaited_text(snapshot, most)) + rest;
  }
  const std::string place =
      workers_text(most.size(), all, "is", "are") + ' ' + place_text(snapshot, *most.front());
  if (exhaustion.verdict == Verdict::no_majority) return "no one cause stands out; " + place;
  return place + (rest.empty() ? peers_text(most) : rest);
}

std::string ledger_verdict(const model::Pool& pool) {
  std::string verdict =
      std::to_string(pool.active) + " active and " + std::to_string(pool.queued) + " queued";
  const model::RunningTask* oldest = nullptr;
  for (const model::Worker& worker : pool.workers) {
    if (worker.task && (oldest == nullptr || worker.task->seconds > oldest->seconds)) oldest = &*worker.task;
  }
  if (oldest == nullptr) return verdict;
  return verdict + "; the oldest is " + model::task_text(oldest->label, oldest->context) + ", at " +
         model::duration_text(oldest->seconds);
}

/// A group's lanes may be free while one key has no room, so the key comes first.
std::string full_key_text(const model::Pool& pool) {
  if (!pool.group || pool.group->deepest_keys.empty()) return {};
  const model::Key& key = pool.group->deepest_keys.front();
  const bool full = pool.group->key_capacity && key.queued >= *pool.group->key_capacity;
  return (full ? "key \"" + key.name + "\" is full" : "its deepest key is \"" + key.name + '"') +
         (key.halted_seconds ? " and halted" : "") + ", with " + model::count_text(key.queued, "message") +
         "; ";
}

/// Explains a backlog in a probe that seems to have threads to spare.
std::string unseen_work_text(const model::Pool& pool) {
  const bool seems_free = pool.active < std::max<std::uint64_t>(pool.max_threads, 1);
  if (pool.kind != model::PoolKind::probe || !pool.backlogged || !seems_free) return {};
  return "; its queue does not move, so its other threads may be in work that the probe cannot see";
}

std::string what_holds_it(const model::Snapshot& snapshot, const model::Thread& thread) {
  const classify::Place place = classify::place_of(snapshot, thread);
  if (place.state == classify::Place::State::on_cpu) return "spinning " + place_text(place);
  if (place.state != classify::Place::State::in_wait) return place_text(place);
  const model::Wait& wait = *thread.wait;
  const std::string rest = rest_of_chain(snapshot, {&snapshot, &thread});
  if (wait.kind == model::WaitKind::io || wait.kind == model::WaitKind::disk)
    return "waiting on I/O " + place_text(place) + resources_text(std::array{&thread}) + rest;
  if (!model::is_lock(wait.kind) && !has_edge(thread)) return place_text(place);
  // A lock of another kind may be no variable of the program's, and then has a description for a name.
  const bool is_variable = wait.kind == model::WaitKind::mutex || wait.kind == model::WaitKind::rwlock;
  return (is_variable ? "waiting on the lock " : "waiting for ") + awaited_text(thread) +
         location_text(place.location) + rest;
}

}  // namespace

std::string on_cpu_text(const model::Snapshot& process, const diagnose::Threads& threads, bool with_callers) {
  const auto function_of = [&](const model::Thread* thread) {
    return classify::location_of(process, *thread).function;
  };
  const diagnose::Threads most = diagnose::crowds_by(threads, function_of).front();
  const std::string function = function_of(most.front());
  if (function.empty() || most.size() * 2 <= threads.size()) return " on CPU";
  return (most.size() == threads.size() ? " on CPU in " : " on CPU, mostly in ") + function +
         (with_callers ? callers_text(process, most) : "");
}

std::string throttled_text(const model::Snapshot& snapshot) {
  return "it is throttled by its cgroup, which ran out of CPU quota in " +
         model::decimal_text(snapshot.throttled_share * 100, 0) + "% of recent periods";
}

std::string starved_text(const model::Snapshot& snapshot, const model::Pool& pool) {
  const diagnose::Threads workers = diagnose::busy_workers(snapshot, pool.name);
  const bool for_futures = std::ranges::all_of(workers, [](const model::Thread* worker) {
    return worker->wait && worker->wait->kind == model::WaitKind::future;
  });
  return "Pool " + pool.name + " is starved: with " + model::count_text(pool.queued, "task") +
         " queued, every worker (" + std::to_string(pool.workers.size()) +
         (for_futures ? ") waits for a future" + location_text(snapshot, workers)
                      : ") waits with no time limit");
}

std::string finding_text(const model::Snapshot& snapshot, const model::Finding& /*finding*/,
                         const diagnose::Starvation& starvation) {
  const std::string text = starved_text(snapshot, *starvation.pool);
  const model::Thread& first = *starvation.workers.front();
  if (model::is_lock(first.wait->kind) || has_edge(first)) {
    return text + "; " + model::thread_text(first) + " waits for " + awaited_text(first) +
           location_text(snapshot, first) + rest_of_chain(snapshot, {&snapshot, &first});
  }
  return text + "; " + model::thread_text(first) + " is " + place_text(snapshot, first) +
         (first.wait->kind == model::WaitKind::future ? ", perhaps that of a task in this same queue" : "");
}

std::string finding_text(const model::Snapshot& snapshot, const model::Finding& finding,
                         const diagnose::StuckTasks& stuck) {
  const std::string text = "Pool " + finding.pool + " has " + model::count_text(stuck.count, "stuck task") +
                           ": " + model::task_text(stuck.longest->label, stuck.longest->context) +
                           " has run for " + model::duration_text(stuck.longest->seconds);
  return text + (stuck.thread == nullptr ? ""
                                         : " on " + model::thread_text(*stuck.thread) + ", and is " +
                                               what_holds_it(snapshot, *stuck.thread));
}

std::string finding_text(const model::Snapshot& /*snapshot*/, const model::Finding& finding,
                         const diagnose::HaltedKeys& halted) {
  std::string text =
      "Group " + finding.pool + " has " + model::count_text(halted.pool->group->halted_keys, "halted key");
  if (const model::Key* key = halted.latest) {
    text += ": \"" + key->name + "\" has been halted for " +
            model::duration_text(key->halted_seconds.value_or(0)) + " with " +
            model::count_text(key->queued, "message") + " waiting, by " + key->failure;
  }
  return text;
}

std::string finding_text(const model::Snapshot& snapshot, const model::Finding& finding,
                         const diagnose::Exhaustion& exhaustion) {
  const std::string then = ledger_verdict(*exhaustion.then);
  std::string text = "Pool " + finding.pool;
  if (exhaustion.verdict == Verdict::pool_gone)
    return text + " was exhausted, and gone by the time of the dump; it had " + then;
  const model::Pool& now = *exhaustion.now;
  if (exhaustion.verdict == Verdict::short_burst) {
    text += " was exhausted by a short burst that had drained by the time of the dump; it had " + then;
  } else if (exhaustion.verdict == Verdict::drained) {
    text += " was exhausted, and had drained by the time of the dump, " +
            model::duration_text(exhaustion.delay_seconds) + " later; it had " + then;
  } else if (exhaustion.verdict == Verdict::no_stacks) {
    text += " is exhausted: " + full_key_text(now) + then;
  } else {
    text += " is exhausted: " + full_key_text(now) + stack_verdict(snapshot, exhaustion);
    if (!now.group && now.queued > 0 && now.oldest_queued_seconds >= 1) {
      text += "; with " + model::count_text(now.queued, "task") + " queued, the oldest for " +
              model::duration_text(now.oldest_queued_seconds);
    }
  }
  return text + unseen_work_text(now);
}

}  // namespace threadvitals::wording
