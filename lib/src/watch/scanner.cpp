#include "watch/scanner.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>

#include <algorithm>
#include <set>

#include "diagnose/findings.hpp"
#include "proc/file.hpp"

namespace threadvitals::watch {
namespace {

using namespace std::chrono_literals;

/// A wait for a lock that is shorter than this is ordinary contention.
constexpr Clock::duration long_wait = 500ms;

/// Half a percent of a core. Up to a whole one may go to finding a deadlock within five seconds.
Clock::duration pause_after(Clock::duration cost) {
  return std::max(std::min<Clock::duration>(cost * 200, 2900ms), cost * 100);
}

bool same_finding(const model::Finding& a, const model::Finding& b) {
  return a.kind == b.kind && a.thread_ids == b.thread_ids;
}

}  // namespace

// Only a sieve, by glibc's futex calls: it may let too much through, since the stacks decide.
Scanner::Seen Scanner::updated(const Seen& before, const ThreadTable::Sighting& sighting) const {
  if (before.settled && before.sighting.schedstat == sighting.schedstat) {
    return {sighting, true, before.on_a_lock, before.joins};
  }
  const auto text =
      proc::read_record(proc::path_of(process_.pid(), "task/" + std::to_string(sighting.id) + "/syscall"));
  const auto call = proc::parse_system_call(text.value_or(""));
  Seen seen{.sighting = sighting, .settled = call ? !call->running : errno == EACCES || errno == EPERM};
  if (!call || call->running || call->number != SYS_futex) return seen;

  const auto operation = static_cast<int>(call->arguments[1]);
  const int command = operation & FUTEX_CMD_MASK;
  const auto value = static_cast<std::uint32_t>(call->arguments[2]);
  const bool timed = call->arguments[3] != 0;
  if (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET) {
    const bool robust_mutex = (value & FUTEX_WAITERS) != 0 && (value & FUTEX_TID_MASK) != 0;
    const bool mutex = value == 2 && (command == FUTEX_WAIT || timed);
    const bool rwlock = value == 3 && command == FUTEX_WAIT_BITSET;
    seen.on_a_lock = mutex || robust_mutex || rwlock;
    if (!timed && (operation & FUTEX_PRIVATE_FLAG) == 0)
      seen.joins = static_cast<int>(value & FUTEX_TID_MASK);
  } else {
    constexpr int lock_pi2 = 13;
    seen.on_a_lock = command == FUTEX_LOCK_PI || command == lock_pi2;
  }
  return seen;
}

void Scanner::sweep(std::span<const model::Pool> pools, Clock::time_point now) {
  const CpuStopwatch stopwatch;
  std::map<int, Seen> seen;
  std::size_t known = 0;
  for (const ThreadTable::Sighting& sighting : process_.threads().glance(pools, now)) {
    const auto before = seen_.find(sighting.id);
    known += before != seen_.end() ? 1 : 0;
    seen.emplace_hint(seen.end(), sighting.id,
                      updated(before != seen_.end() ? before->second : Seen(), sighting));
  }
  thread_exited_ = thread_exited_ || known < seen_.size();
  // The first sweep reads four files for each thread, and says little about the next.
  next_sweep_ = now + pause_after(stopwatch.elapsed() / (seen_.empty() ? 4 : 1));
  seen_ = std::move(seen);
}

/// Between sweeps: has a new wait lasted, and does a finding still hold?
void Scanner::look_again(Clock::time_point now) {
  std::vector<int> ids;
  for (const auto& [id, seen] : seen_) {
    const bool new_wait = (seen.on_a_lock || seen.joins != 0) && seen.sighting.quiet < long_wait;
    if (new_wait || is_accused(id)) ids.push_back(id);
  }
  for (const ThreadTable::Sighting& sighting : process_.threads().glance_at(ids, now)) {
    seen_[sighting.id] = updated(seen_[sighting.id], sighting);
  }
}

bool Scanner::is_accused(int id) const {
  return std::any_of(findings_.begin(), findings_.end(), [id](const model::Finding& finding) {
    return std::find(finding.thread_ids.begin(), finding.thread_ids.end(), id) != finding.thread_ids.end();
  });
}

void Scanner::add_lock_suspects(Suspects& suspects) const {
  std::vector<const Seen*> waiters;
  std::set<int> waiter_namespace_ids;
  for (const auto& [id, seen] : seen_) {
    // A signal handler that runs in a deadlocked thread does not end the deadlock.
    if ((!seen.on_a_lock && seen.joins == 0) || (seen.sighting.quiet < long_wait && !is_accused(id)))
      continue;
    waiters.push_back(&seen);
    waiter_namespace_ids.insert(seen.sighting.namespace_id);
  }
  for (const Seen* seen : waiters) {
    // Many a main thread joins another for good, which matters only if that one waits too.
    if (seen->on_a_lock || waiter_namespace_ids.contains(seen->joins)) {
      suspects.emplace(seen->sighting.id, seen->sighting.schedstat.run_count);
    }
  }
}

void Scanner::add_starving_workers(Suspects& suspects, std::span<const model::Pool> pools) const {
  std::map<int, const ThreadTable::Sighting*> by_namespace_id;
  for (const model::Pool& pool : pools) {
    if (!diagnose::may_starve(pool)) continue;
    if (by_namespace_id.empty()) {
      for (const auto& [id, seen] : seen_) by_namespace_id[seen.sighting.namespace_id] = &seen.sighting;
    }
    Suspects quiet;
    for (const model::Worker& worker : pool.workers) {
      const ThreadTable::Sighting* sighting = by_namespace_id[worker.namespace_thread_id];
      if (sighting == nullptr || sighting->quiet <= std::chrono::duration<double>(pool.stuck_after_seconds))
        break;
      quiet.emplace(sighting->id, sighting->schedstat.run_count);
    }
    if (quiet.size() == pool.workers.size()) suspects.merge(quiet);
  }
}

std::vector<model::Finding> Scanner::examine(const Suspects& suspects) {
  snapshot::Request request{.running_threads = false};
  for (const auto& [id, run_count] : suspects) request.only_threads.push_back(id);
  const auto look = [&] {
    std::vector<model::Finding> findings = diagnose::findings(process_.take_snapshot(request));
    std::erase_if(findings, [](const model::Finding& finding) {
      return finding.kind == model::Kind::stuck_task || finding.kind == model::Kind::exhaustion;
    });
    return findings;
  };
  const std::vector<model::Finding> first = look();
  if (first.empty()) return {};
  // These fail a health check and get a process restarted, so they are seen twice before they count.
  std::vector<model::Finding> second = look();
  std::erase_if(second, [&](const model::Finding& finding) {
    return std::none_of(first.begin(), first.end(),
                        [&](const auto& other) { return same_finding(finding, other); });
  });
  return second;
}

const std::vector<model::Finding>& Scanner::scan(std::span<const model::Pool> pools, Clock::time_point now) {
  if (now >= next_sweep_) {
    sweep(pools, now);
  } else {
    look_again(now);
  }
  Suspects suspects;
  add_lock_suspects(suspects);
  add_starving_workers(suspects, pools);
  if (suspects.empty()) {
    examined_.clear();
    findings_.clear();
  } else if (now >= earliest_look_ && (suspects != examined_ || thread_exited_ || now >= latest_look_)) {
    const CpuStopwatch stopwatch;
    findings_ = examine(suspects);
    examined_ = std::move(suspects);
    thread_exited_ = false;
    earliest_look_ = now + std::min<Clock::duration>(pause_after(stopwatch.elapsed()), 2900ms);
    // A lock can change hands, and its new owner exit, between two sweeps.
    latest_look_ = now + std::max<Clock::duration>(30s, stopwatch.elapsed() * 1000);
  }
  return findings_;
}

}  // namespace threadvitals::watch
