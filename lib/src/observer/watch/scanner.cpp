#include "observer/watch/scanner.hpp"

#include <algorithm>
#include <functional>
#include <unordered_map>

#include "observer/diagnose/findings.hpp"
#include "observer/model/cycles.hpp"
#include "observer/source/process_gone.hpp"
#include "observer/waits/confirmation.hpp"

namespace threadvitals::watch {
namespace {

using namespace std::chrono_literals;
using Duration = base::Clock::duration;

constexpr std::chrono::duration<double> settling(waits::settling_seconds);

/// 0.5% of a core. It goes up to 1% to find a deadlock within five seconds, and higher among many thousand
/// threads to find one within fifteen.
Duration pause_after(Duration cost) {
  return std::max(std::min<Duration>(cost * 200, 2900ms), std::min<Duration>(cost * 100, 7900ms));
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

/// For each thread: whether, by the locks' owners alone, it is in a cycle or behind one, or waits for a
/// thread that has gone. It need not have slept all the while, since a signal handler does not end a
/// deadlock.
std::vector<bool> threads_in_cycles(const ThreadTable::Records& threads, int pid,
                                    base::Clock::time_point now) {
  const auto has_owner = [&](const auto& thread) {
    return thread->wait.owner != 0 && now - thread->wait.in_place_since >= lasting_wait;
  };
  std::vector<bool> in_cycle(threads.size());
  if (std::ranges::none_of(threads, has_owner)) return in_cycle;
  std::unordered_map<int, std::size_t> living;
  for (std::size_t i = 0; i < threads.size(); ++i) {
    if (threads[i]->id != pid || !threads[i]->wait.lacks_stack()) living[threads[i]->wait.namespace_id] = i;
  }
  model::Releasers owners(threads.size());
  for (std::size_t i = 0; i < threads.size(); ++i) {
    if (!has_owner(threads[i])) continue;
    const auto owner = living.find(threads[i]->wait.owner);
    owners[i] = {owner != living.end() ? owner->second : i};
  }
  for (const model::Cycle& cycle : model::find_cycles(owners)) {
    for (const std::size_t i : cycle.members) in_cycle[i] = true;
    for (const std::size_t i : cycle.behind) in_cycle[i] = true;
  }
  return in_cycle;
}

}  // namespace

void Scanner::sweep(std::span<const model::Pool> pools, base::Clock::time_point now) {
  const base::CpuStopwatch stopwatch;
  has_swept_ = table_.sweep(pools, now, process_.cpu_time());
  sweep_problem_ = has_swept_ ? "" : "its threads could not be listed";
  if (!has_swept_) return;
  next_sweep_ = now + pause_after(stopwatch.elapsed());

  const std::size_t count = table_.threads().size();
  // A process that has long kept its count has stopped growing.
  if (count < growth_.latest || growth_.latest == 0 || now - growth_.last_rise > 10min) {
    growth_ = {.lowest = count, .latest = count, .since = now, .last_rise = now};
  } else if (count > growth_.latest) {
    growth_.latest = count;
    growth_.last_rise = now;
    ++growth_.rises;
  }
}

/// Between sweeps: has a new wait for a lock lasted, and does a finding still hold?
void Scanner::poll_again(base::Clock::time_point now) {
  ThreadTable::Records some;
  // A few of a finding's threads tell whether it holds. The rest wait for the sweep.
  std::size_t of_findings = 0;
  constexpr std::size_t most_of_findings = 64;
  for (const auto& thread : table_.threads()) {
    const bool is_new = thread->wait.owner != 0 && thread->wait.quiet() < lasting_wait;
    if (is_new || thread->wait.waits_for_itself() || (thread->in_finding && of_findings++ < most_of_findings))
      some.push_back(thread);
  }
  table_.poll(some, now);
}

model::Dump Scanner::look_at(const snapshot::Request& request, base::Clock::time_point now) {
  model::Dump dump = process_.take_dump(request, now);
  table_.learn(dump.snapshot, now);
  runtime_problem_ = dump.snapshot.locks_readable ? "" : dump.snapshot.unchecked;
  return dump;
}

/// One scan cannot tell a hang from a wait that has just begun. So the first look lasts until every wait is
/// known to be harmless, or has had the time to become a finding.
bool Scanner::first_look_is_over(base::Clock::time_point now) const {
  const Duration age = now - *first_scan_;
  return std::ranges::none_of(table_.threads(), [&](const auto& thread) {
    const WaitState& wait = thread->wait;
    const WaitState::StackFacts* facts = wait.facts();
    if (facts != nullptr && wait.are_readers_unknown() && !facts->reader_pids.empty())
      return age < 3 * settling;
    return age <= settling + 500ms && wait.call && !wait.lacks_stack() &&
           (wait.owner != 0 || wait.is_at_lock() || facts == nullptr || facts->may_matter);
  });
}

void Scanner::classify(base::Clock::time_point now) {
  if (now < next_classification_) return;
  // A busy pool's workers may never be seen to rest for long.
  const bool explores = has_swept_ && now >= next_exploration_;
  std::vector<int> ids;
  bool has_settled = false;
  for (const auto& thread : table_.threads()) {
    const WaitState& wait = thread->wait;
    if (wait.call && !wait.lacks_stack() && wait.facts() == nullptr &&
        now - wait.in_place_since >= lasting_wait) {
      has_settled = true;
      ids.push_back(thread->id);
    } else if (explores && wait.last_ran > *first_scan_ && thread->sites.wants_stack(wait, now)) {
      thread->sites.note_try();
      ids.push_back(thread->id);
    }
  }
  if (ids.empty()) return;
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
  if (has_settled) next_classification_ = now + std::min<Duration>(stopwatch.elapsed() * 500, 10s);
  if (explores) next_exploration_ = now + std::min<Duration>(stopwatch.elapsed() * 1000, 60s);
}

std::optional<model::ThreadGrowth> Scanner::thread_growth(base::Clock::time_point now) const {
  constexpr int least_rises = 10;
  if (growth_.rises < least_rises) return std::nullopt;
  return model::ThreadGrowth{growth_.lowest, std::chrono::duration<double>(now - growth_.since).count()};
}

void Scanner::mark_suspects(base::Clock::time_point now) const {
  const ThreadTable::Records& threads = table_.threads();
  const std::vector<bool> in_cycle = threads_in_cycles(threads, process_.pid(), now);
  const Duration stall_after = process_.stall_after();
  for (std::size_t i = 0; i < threads.size(); ++i) {
    ThreadRecord& thread = *threads[i];
    thread.suspicion.reset();
    const WaitState& wait = thread.wait;
    const WaitState::StackFacts* facts = wait.facts();
    if (wait.at_gate || (!in_cycle[i] && !wait.is_at_lock() && (facts == nullptr || !facts->may_matter)))
      continue;
    // A waiter that signals keep waking may be held up for as long as it comes back to the same wait.
    const bool for_process = facts != nullptr && facts->for_process;
    const bool for_another = for_process || (wait.owner != 0 && !wait.waits_for_itself());
    const Duration waited =
        now - (for_another ? std::min(wait.in_place_since, wait.stuck_since) : wait.stuck_since);
    const bool may_be_stalled = stall_after > 0s && waited >= stall_after &&
                                wait.polled >= wait.readers_known_from &&
                                (!wait.passed_over || now - *wait.passed_over >= stall_after);
    const int age = (waited >= settling ? 1 : 0) + (may_be_stalled ? 1 : 0);
    if (age == 0 && !in_cycle[i]) continue;
    const bool may_wake = for_process || (facts != nullptr && facts->progress_address != 0) ||
                          (wait.owner != 0 && thread.in_finding);
    thread.suspicion = {may_wake ? 0 : wait.counts.run_count, wait.owner, age, in_cycle[i]};
  }
}

void Scanner::mark_starving_workers(const model::Pool& pool) const {
  std::set<int> ids;
  for (const model::Worker& worker : pool.workers) ids.insert(worker.namespace_thread_id);
  std::vector<ThreadRecord*> quiet;
  for (const auto& thread : table_.threads()) {
    if (ids.contains(thread->wait.namespace_id) &&
        thread->wait.quiet() > std::chrono::duration<double>(pool.stuck_after_seconds))
      quiet.push_back(thread.get());
  }
  if (quiet.size() != ids.size()) return;
  for (ThreadRecord* worker : quiet) {
    Suspicion suspicion = worker->suspicion.value_or(Suspicion());
    suspicion.run_count = worker->wait.counts.run_count;
    ++suspicion.age;
    worker->suspicion = suspicion;
  }
}

bool Scanner::is_examination_due(std::size_t suspects, base::Clock::time_point now) const {
  constexpr int most_retries = 6;
  bool changed = suspects != examined_suspects_ || doubts_ > 0 || (misses_ > 0 && misses_ <= most_retries);
  bool new_cycle = false;
  // The look may have failed for a passing reason, and a finding's times grow old.
  bool may_differ = !findings_.empty() || !examination_problem_.empty();
  for (const auto& thread : table_.threads()) {
    // Until then, mere time could turn its sleep into a stall.
    may_differ = may_differ || thread->wait.last_ran + process_.stall_after() + settling >= examined_at_;
    if (!thread->suspicion) continue;
    const WaitState::StackFacts* facts = thread->wait.facts();
    may_differ = may_differ || facts == nullptr || facts->for_process || thread->suspicion->in_cycle;
    if (thread->suspicion == thread->examined) continue;
    changed = true;
    new_cycle = new_cycle || (thread->suspicion->in_cycle && !thread->in_finding);
  }
  const Duration since = now - examined_at_;
  return (new_cycle && since >= std::min<Duration>(examination_cost_ * 200, 2900ms)) ||
         (changed && since >= std::min<Duration>(examination_cost_ * 200, 15s)) ||
         (may_differ && since >= std::max<Duration>(examination_cost_ * 2000, 10s));
}

std::vector<model::Finding> Scanner::examine(base::Clock::time_point now) {
  // A cycle of locks needs only its own threads. Anything else may lead to any thread.
  snapshot::Request request{.running_threads = false};
  constexpr std::size_t few_threads = 64;
  const ThreadTable::Records& threads = table_.threads();
  if (threads.size() > few_threads && std::ranges::all_of(threads, [](const auto& thread) {
        return !thread->suspicion || thread->suspicion->in_cycle;
      })) {
    for (const auto& thread : threads) {
      if (thread->suspicion) request.only_threads.push_back(thread->id);
    }
  }
  std::set<int> awake, owners;
  const auto look = [&] {
    model::Dump dump = look_at(request, now);
    examination_problem_ = dump.snapshot.unchecked;
    const auto source = process_.open_source();
    for (const model::Thread& thread : dump.snapshot.threads) {
      if (thread.wait) owners.insert(thread.wait->owner_id);
      if (was_caught_awake(thread)) {
        awake.insert(thread.id);
      } else if (ThreadRecord* record = table_.find(thread.id)) {
        record->examined_lock.reset();
        if (const std::uint64_t address = thread.wait->progress_address; address != 0)
          record->examined_lock = {address, source->read_value<std::uint64_t>(address)};
      }
    }
    std::erase_if(dump.findings, std::not_fn(needs_stacks));
    return std::move(dump.findings);
  };

  // All but a stall can fail a health check and get a process restarted, so they are seen twice before they
  // count.
  std::vector<model::Finding> seen = findings_;
  const auto is_unproven = [&](const model::Finding& finding) {
    return !is_stall(finding) && std::ranges::none_of(seen, [&](const auto& other) {
      return model::id_of(finding) == model::id_of(other);
    });
  };
  std::vector<model::Finding> found = look();
  if (std::ranges::any_of(found, is_unproven)) {
    std::ranges::move(found, std::back_inserter(seen));
    found = look();
    std::erase_if(found, is_unproven);
  }
  misses_ = std::ranges::any_of(owners, [&](int id) { return awake.contains(id); }) ? misses_ + 1 : 0;
  keep_findings_in_doubt(found, awake);
  return found;
}

/// Whether some of its threads want locks that count their changes of hands, those counts are as they were,
/// and the other waiters still wait.
bool Scanner::has_not_moved(const model::Finding& finding) const {
  const auto source = process_.open_source();
  bool has_count = false;
  for (const int id : finding.thread_ids) {
    const ThreadRecord* thread = table_.find(id);
    if (thread == nullptr) return false;
    if (const auto& lock = thread->examined_lock; lock && lock->count) {
      if (source->read_value<std::uint64_t>(lock->address) != lock->count) return false;
      has_count = true;
    } else if (!thread->suspicion && !(is_stall(finding) && id == finding.root_thread_id)) {
      return false;
    }
  }
  return has_count;
}

/// A waiter that keeps waking, as one for the GIL does, is now and then caught awake. That does not show that
/// it has got through, so its finding stands unless the next few examinations miss it too. On a busy machine
/// they well may, so it also stands for as long as its locks show that nothing has moved.
void Scanner::keep_findings_in_doubt(std::vector<model::Finding>& found, const std::set<int>& awake) {
  constexpr int most_doubts = 4;
  std::vector<model::Finding> in_doubt;
  for (const model::Finding& finding : findings_) {
    const auto replaces = [&](const model::Finding& other) {
      return share_a_thread(finding, other) && (is_stall(finding) || !is_stall(other));
    };
    if (std::ranges::none_of(found, replaces) &&
        std::ranges::any_of(finding.thread_ids, [&](int id) { return awake.contains(id); }) &&
        (doubts_ < most_doubts || has_not_moved(finding))) {
      in_doubt.push_back(finding);
    }
  }
  doubts_ = in_doubt.empty() ? 0 : std::min(doubts_ + 1, most_doubts);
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
  for (const auto& thread : table_.threads()) thread->in_finding = thread->deadlocked = false;
  for (const model::Finding& finding : findings_) {
    for (const int id : finding.thread_ids) {
      ThreadRecord* thread = table_.find(id);
      if (thread == nullptr) continue;
      thread->in_finding = true;
      thread->deadlocked = thread->deadlocked || finding.kind == model::Kind::deadlock;
    }
  }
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
  mark_suspects(now);
  for (const model::Pool& pool : pools) {
    if (diagnose::may_starve(pool)) mark_starving_workers(pool);
  }
  std::erase_if(findings_, [&](const model::Finding& finding) {
    return std::ranges::none_of(finding.thread_ids, [&](int id) {
      const ThreadRecord* thread = table_.find(id);
      return thread != nullptr && thread->suspicion;
    });
  });

  const auto suspects = static_cast<std::size_t>(std::ranges::count_if(
      table_.threads(), [](const auto& thread) { return thread->suspicion.has_value(); }));
  const bool due = suspects > 0 && is_examination_due(suspects, now);
  if (suspects == 0) {
    examination_problem_.clear();
    doubts_ = misses_ = 0;
  } else if (due) {
    const base::CpuStopwatch stopwatch;
    findings_ = examine(now);
    examined_at_ = now;
    examination_cost_ = stopwatch.elapsed();
  }
  if (suspects == 0 || due) {
    examined_suspects_ = suspects;
    for (const auto& thread : table_.threads()) thread->examined = thread->suspicion;
  }
  // Last, so that it never holds up the news of a deadlock.
  if (findings_.empty() || !due) classify(now);
}

}  // namespace threadvitals::watch
