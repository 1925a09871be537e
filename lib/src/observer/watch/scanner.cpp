#include "observer/watch/scanner.hpp"

#include <algorithm>
#include <functional>
#include <unordered_map>

#include "observer/diagnose/findings.hpp"
#include "observer/model/lookup.hpp"
#include "observer/source/process_gone.hpp"
#include "observer/waits/confirmation.hpp"

namespace threadvitals::watch {
namespace {

using namespace std::chrono_literals;
using Duration = base::Clock::duration;

/// A wait for a lock that is shorter than this is ordinary contention.
constexpr Duration long_wait = 500ms;

/// Half a percent of a core. Up to a whole one may go to finding a deadlock within five seconds, and among
/// many thousand threads, more to finding it within fifteen.
Duration pause_after(Duration cost) {
  return std::max(std::min<Duration>(cost * 200, 2900ms), std::min<Duration>(cost * 100, 7900ms));
}

bool same_finding(const model::Finding& a, const model::Finding& b) {
  return a.kind == b.kind && a.thread_ids == b.thread_ids;
}

bool is_stall(const model::Finding& finding) { return finding.kind == model::Kind::stall; }

bool share_a_thread(const model::Finding& a, const model::Finding& b) {
  return std::ranges::find_first_of(a.thread_ids, b.thread_ids) != a.thread_ids.end();
}

/// It was running, or woke while its wait was being read.
bool was_caught_awake(const model::Thread& thread) {
  return !thread.wait || (thread.wait->owner_id != 0 && !thread.wait->confirmed);
}

/// The others are made from the ledger alone, whenever they are asked for.
bool needs_stacks(const model::Finding& finding) {
  return finding.kind != model::Kind::stuck_task && finding.kind != model::Kind::exhaustion &&
         finding.kind != model::Kind::halted_key;
}

}  // namespace

void Scanner::sweep(std::span<const model::Pool> pools, base::Clock::time_point now) {
  const base::CpuStopwatch stopwatch;
  const auto source = process_.open_source();
  const auto samples = process_.threads().poll(*source, pools, now);
  sweep_problem_ = samples ? "" : "its threads could not be listed";
  if (!samples) return;
  tracker_.update(*source, *samples, true, now);
  has_swept_ = true;
  note_thread_count(samples->size(), now);
  next_sweep_ = now + pause_after(stopwatch.elapsed());
}

/// Between sweeps: has a new wait for a lock lasted, and does a finding still hold?
void Scanner::poll_again(base::Clock::time_point now) {
  std::vector<int> ids;
  // A few of a finding's threads tell whether it holds. The rest wait for the sweep.
  std::size_t of_findings = 0;
  constexpr std::size_t most_of_findings = 64;
  for (const auto& [id, tracked] : tracker_.threads()) {
    const bool is_new = tracked.owner != 0 && tracked.sample.quiet < long_wait;
    if (is_new || (in_findings_.contains(id) && of_findings++ < most_of_findings)) ids.push_back(id);
  }
  if (ids.empty()) return;
  const auto source = process_.open_source();
  tracker_.update(*source, process_.threads().poll_only(*source, ids, now), false, now);
}

model::Dump Scanner::look_at(const snapshot::Request& request, base::Clock::time_point now) {
  model::Dump dump = process_.take_dump(request, now);
  tracker_.learn(dump.snapshot, now);
  runtime_problem_ = dump.snapshot.locks_readable ? "" : dump.snapshot.unchecked;
  return dump;
}

/// One scan cannot tell a hang from a wait that has just begun. So the first look lasts until every wait is
/// known to be harmless, or has had the time to become a finding.
bool Scanner::first_look_is_over(base::Clock::time_point now) const {
  const auto may_be_hung = [](const auto& entry) {
    const WaitTracker::Tracked& thread = entry.second;
    const auto* known = thread.knowledge();
    return thread.call && thread.call->stack_pointer != 0 &&
           (thread.owner != 0 || model::is_lock(thread.kind) || known == nullptr || known->may_matter);
  };
  return now - *first_scan_ > std::chrono::duration<double>(waits::settling_seconds + 0.5) ||
         std::ranges::none_of(tracker_.threads(), may_be_hung);
}

void Scanner::classify(base::Clock::time_point now) {
  if (now < next_classification_) return;
  std::vector<int> ids;
  for (const auto& [id, tracked] : tracker_.threads()) {
    if (tracked.call && tracked.call->stack_pointer != 0 && tracked.knowledge() == nullptr &&
        now - tracked.in_place_since >= long_wait) {
      ids.push_back(id);
    }
  }
  // In batches, which bound the memory that it takes.
  constexpr std::size_t batch = 512;
  const base::CpuStopwatch stopwatch;
  for (std::span rest(ids); !rest.empty() && stopwatch.elapsed() < 300ms;
       rest = rest.subspan(std::min(rest.size(), batch))) {
    const auto some = rest.first(std::min(rest.size(), batch));
    const snapshot::Request request{
        .running_threads = false, .only_threads = {some.begin(), some.end()}, .brief = true};
    look_at(request, now);
  }
  next_classification_ = now + std::min<Duration>(stopwatch.elapsed() * 500, 10s);
}

void Scanner::note_thread_count(std::size_t count, base::Clock::time_point now) {
  // A process that has long kept its count has stopped growing.
  if (count < growth_.latest || growth_.latest == 0 || now - growth_.last_rise > 10min) {
    growth_ = {.lowest = count, .latest = count, .since = now, .last_rise = now};
  } else if (count > growth_.latest) {
    growth_.latest = count;
    growth_.last_rise = now;
    ++growth_.rises;
  }
}

std::optional<model::ThreadGrowth> Scanner::thread_growth(base::Clock::time_point now) const {
  constexpr int least_rises = 10;
  if (growth_.rises < least_rises) return std::nullopt;
  return model::ThreadGrowth{growth_.lowest, std::chrono::duration<double>(now - growth_.since).count()};
}

std::set<int> Scanner::threads_in_cycles(base::Clock::time_point now) const {
  // Whoever can go on, and then whoever waits for one of those, is cleared.
  std::multimap<int, const ThreadTable::Sample*> waiters_for;
  std::vector<int> cleared;
  for (const auto& [id, tracked] : tracker_.threads()) {
    // It need not have slept all the while: a signal handler that runs in a deadlocked thread does not end
    // the deadlock.
    if (tracked.owner != 0 && now - tracked.in_place_since >= long_wait) {
      waiters_for.emplace(tracked.owner, &tracked.sample);
    } else if (id != process_.pid() || !tracked.call || tracked.call->stack_pointer != 0) {
      // A main thread that has exited stays listed, with no stack.
      cleared.push_back(tracked.sample.namespace_id);
    }
  }
  while (!cleared.empty() && !waiters_for.empty()) {
    const auto [first, last] = waiters_for.equal_range(cleared.back());
    cleared.pop_back();
    for (auto waiter = first; waiter != last; ++waiter) cleared.push_back(waiter->second->namespace_id);
    waiters_for.erase(first, last);
  }
  std::set<int> ids;
  for (const auto& [owner, sample] : waiters_for) ids.insert(sample->id);
  return ids;
}

Scanner::Suspects Scanner::find_suspects(std::span<const model::Pool> pools,
                                         base::Clock::time_point now) const {
  const std::set<int> in_cycles = threads_in_cycles(now);
  const std::chrono::duration<double> settling(waits::settling_seconds);
  const Duration stall_after = process_.stall_after();
  Suspects suspects;
  for (const auto& [id, tracked] : tracker_.threads()) {
    const WaitTracker::Known* known = tracked.knowledge();
    const bool at_lock = tracked.call && model::is_lock(tracked.kind);
    const bool in_cycle = in_cycles.contains(id);
    if (!in_cycle && !at_lock && (known == nullptr || !known->may_matter)) continue;
    // A waiter that signals keep waking may be held up for as long as it comes back to the same wait.
    const bool for_process = known != nullptr && known->for_process;
    const Duration waited =
        now - (tracked.owner != 0 || for_process ? std::min(tracked.in_place_since, tracked.stuck_since)
                                                 : tracked.stuck_since);
    const int age = (waited >= settling ? 1 : 0) + (stall_after > 0s && waited >= stall_after ? 1 : 0);
    if (age == 0 && !in_cycle) continue;
    const bool may_wake =
        for_process || (known != nullptr && known->progress_address != 0) ||
        (tracked.owner != 0 && tracked.owner != tracked.sample.namespace_id && in_findings_.contains(id));
    suspects[id] = {may_wake ? 0 : tracked.sample.schedstat.run_count, tracked.owner, age, in_cycle};
  }
  add_starving_workers(suspects, pools);
  return suspects;
}

void Scanner::add_starving_workers(Suspects& suspects, std::span<const model::Pool> pools) const {
  std::unordered_map<int, const ThreadTable::Sample*> by_namespace_id;
  for (const model::Pool& pool : pools) {
    if (!diagnose::may_starve(pool)) continue;
    if (by_namespace_id.empty()) {
      for (const auto& [id, tracked] : tracker_.threads())
        by_namespace_id[tracked.sample.namespace_id] = &tracked.sample;
    }
    const auto is_quiet = [&](const model::Worker& worker) {
      const ThreadTable::Sample* sample = by_namespace_id[worker.namespace_thread_id];
      return sample != nullptr && sample->quiet > std::chrono::duration<double>(pool.stuck_after_seconds);
    };
    if (!std::ranges::all_of(pool.workers, is_quiet)) continue;
    for (const model::Worker& worker : pool.workers) {
      const ThreadTable::Sample& sample = *by_namespace_id[worker.namespace_thread_id];
      Suspect& suspect = suspects[sample.id];
      suspect.run_count = sample.schedstat.run_count;
      ++suspect.age;
    }
  }
}

std::vector<model::Finding> Scanner::examine(const Suspects& suspects, base::Clock::time_point now) {
  // A cycle of locks needs only its own threads. Anything else may lead to any thread.
  snapshot::Request request{.running_threads = false};
  constexpr std::size_t few_threads = 64;
  if (tracker_.threads().size() > few_threads &&
      std::ranges::all_of(suspects, [](const auto& one) { return one.second.in_cycle; })) {
    for (const auto& [id, suspect] : suspects) request.only_threads.push_back(id);
  }
  std::set<int> awake;
  const auto look = [&] {
    model::Dump dump = look_at(request, now);
    examination_problem_ = dump.snapshot.unchecked;
    for (const model::Thread& thread : dump.snapshot.threads) {
      if (was_caught_awake(thread)) awake.insert(thread.id);
    }
    std::erase_if(dump.findings, std::not_fn(needs_stacks));
    return std::move(dump.findings);
  };

  // All but a stall can fail a health check and get a process restarted, so they are seen twice before they
  // count.
  std::vector<model::Finding> seen = findings_;
  const auto is_unproven = [&](const model::Finding& finding) {
    return !is_stall(finding) &&
           std::ranges::none_of(seen, [&](const auto& other) { return same_finding(finding, other); });
  };
  std::vector<model::Finding> found = look();
  if (std::ranges::any_of(found, is_unproven)) {
    std::ranges::move(found, std::back_inserter(seen));
    found = look();
    std::erase_if(found, is_unproven);
  }
  keep_findings_in_doubt(found, awake);
  return found;
}

/// A waiter that keeps waking, as one for the GIL does, is now and then caught awake. That does not show that
/// it has got through, so its finding stands unless the next few examinations miss it too.
void Scanner::keep_findings_in_doubt(std::vector<model::Finding>& found, const std::set<int>& awake) {
  constexpr int most_doubts = 4;
  std::vector<model::Finding> in_doubt;
  for (const model::Finding& finding : findings_) {
    const auto replaces = [&](const model::Finding& other) {
      return share_a_thread(finding, other) && (is_stall(finding) || !is_stall(other));
    };
    if (doubts_ < most_doubts && std::ranges::none_of(found, replaces) &&
        std::ranges::any_of(finding.thread_ids, [&](int id) { return awake.contains(id); })) {
      in_doubt.push_back(finding);
    }
  }
  doubts_ = in_doubt.empty() ? 0 : doubts_ + 1;
  for (model::Finding& finding : in_doubt) {
    std::erase_if(found,
                  [&](const auto& other) { return is_stall(other) && share_a_thread(finding, other); });
    found.insert(is_stall(finding) ? found.end() : found.begin(), std::move(finding));
  }
}

const std::vector<model::Finding>& Scanner::scan(std::span<const model::Pool> pools,
                                                 base::Clock::time_point now) {
  try {
    // No thread has the id 0, so this reads only which runtime the process has.
    if (!first_scan_) look_at({.only_threads = {0}, .brief = true}, now);
    first_scan_ = first_scan_.value_or(now);
    update_findings(pools, now);
    has_looked_ = has_looked_ || first_look_is_over(now);
    failure_.clear();
  } catch (const source::ProcessGone&) {
    throw;
  } catch (const std::exception& error) {
    failure_ = std::string("the scan failed (") + error.what() + ')';
  }
  in_findings_.clear();
  for (const model::Finding& finding : findings_)
    in_findings_.insert(finding.thread_ids.begin(), finding.thread_ids.end());
  return findings_;
}

std::string Scanner::unchecked() const {
  for (const std::string* problem : {&sweep_problem_, &failure_, &examination_problem_, &runtime_problem_}) {
    if (!problem->empty()) return *problem;
  }
  return has_looked_ || !findings_.empty() ? "" : Process::not_looked_at;
}

void Scanner::update_findings(std::span<const model::Pool> pools, base::Clock::time_point now) {
  has_swept_ = false;
  if (now >= next_sweep_) {
    sweep(pools, now);
  } else {
    poll_again(now);
  }
  process_.threads().set_activities(tracker_.activities(now));

  Suspects suspects = find_suspects(pools, now);
  const bool new_cycle = std::ranges::any_of(suspects, [&](const auto& one) {
    const auto before = examined_.find(one.first);
    return one.second.in_cycle && !in_findings_.contains(one.first) &&
           (before == examined_.end() || before->second != one.second);
  });
  const bool due = (new_cycle && now >= next_for_cycle_) ||
                   ((suspects != examined_ || doubts_ > 0) && now >= next_for_change_) || now >= next_anyway_;
  std::erase_if(findings_, [&](const model::Finding& finding) {
    return std::ranges::none_of(finding.thread_ids, [&](int id) { return suspects.contains(id); });
  });
  if (suspects.empty()) {
    examined_.clear();
    examination_problem_.clear();
    doubts_ = 0;
  } else if (due) {
    const base::CpuStopwatch stopwatch;
    findings_ = examine(suspects, now);
    examined_ = std::move(suspects);
    const Duration cost = stopwatch.elapsed();
    next_for_cycle_ = now + std::min<Duration>(cost * 200, 2900ms);
    next_for_change_ = now + std::min<Duration>(cost * 200, 15s);
    // Another process may have changed, or the look have failed for a passing reason.
    next_anyway_ = now + std::max<Duration>(10s, cost * 2000);
  }
  // Last, so that it never holds up the news of a deadlock.
  if (findings_.empty() || !due) classify(now);
}

}  // namespace threadvitals::watch
