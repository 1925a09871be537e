#include "observer/watch/scanner.hpp"

#include <algorithm>

#include "observer/diagnose/findings.hpp"
#include "observer/source/live/proc/task_folder.hpp"
#include "observer/waits/lock_owner.hpp"

namespace threadvitals::watch {
namespace {

using namespace std::chrono_literals;

/// A wait for a lock that is shorter than this is ordinary contention.
constexpr base::Clock::duration long_wait = 500ms;

/// Half a percent of a core. Up to a whole one may go to finding a deadlock within five seconds.
base::Clock::duration pause_after(base::Clock::duration cost) {
  return std::max(std::min<base::Clock::duration>(cost * 200, 2900ms), cost * 100);
}

bool same_finding(const model::Finding& a, const model::Finding& b) {
  return a.kind == b.kind && a.thread_ids == b.thread_ids;
}

}  // namespace

void Scanner::update(std::span<const ThreadTable::Sample> samples) {
  if (samples.empty()) return;
  const proc::TaskFolder tasks(process_.pid());
  // A lock can change hands while its waiters sleep on, so it is read every time, but once for all of them.
  std::map<std::array<std::uint64_t, 4>, int> owners;
  for (const ThreadTable::Sample& sample : samples) {
    Seen& seen = seen_[sample.id];
    if (!seen.call || seen.sample.schedstat != sample.schedstat) seen.call = tasks.system_call(sample.id);
    if (seen.call && seen.call->running) seen.call.reset();
    seen.sample = sample;
    seen.owner = 0;
    if (!seen.call) continue;
    const auto& arguments = seen.call->arguments;
    const auto [owner, added] = owners.try_emplace(
        {static_cast<std::uint64_t>(seen.call->number), arguments[0], arguments[1], arguments[2]});
    if (added) owner->second = waits::apparent_owner(sample.id, *seen.call);
    seen.owner = owner->second;
  }
}

void Scanner::sweep(std::span<const model::Pool> pools, base::Clock::time_point now) {
  const base::CpuStopwatch stopwatch;
  const std::vector<ThreadTable::Sample> samples = process_.threads().poll(pools, now);
  auto live = samples.begin();
  std::erase_if(seen_, [&](const auto& entry) {
    live = std::find_if(live, samples.end(), [&](const auto& sample) { return sample.id >= entry.first; });
    return live == samples.end() || live->id != entry.first;
  });
  update(samples);
  next_sweep_ = now + pause_after(stopwatch.elapsed());
}

/// Between sweeps: has a new wait lasted, and does a finding still hold?
void Scanner::look_again(base::Clock::time_point now) {
  std::vector<int> ids;
  for (const auto& [id, seen] : seen_) {
    if ((seen.owner != 0 && seen.sample.quiet < long_wait) || is_in_finding(id)) ids.push_back(id);
  }
  update(process_.threads().poll_only(ids, now));
}

bool Scanner::is_in_finding(int id) const {
  return std::any_of(findings_.begin(), findings_.end(), [id](const model::Finding& finding) {
    return std::find(finding.thread_ids.begin(), finding.thread_ids.end(), id) != finding.thread_ids.end();
  });
}

Scanner::Suspects Scanner::lock_suspects() const {
  // Whoever can go on, and then whoever waits for one of those, is cleared.
  std::multimap<int, const Seen*> waiters_for;
  std::vector<int> cleared;
  for (const auto& [id, seen] : seen_) {
    // A signal handler that runs in a deadlocked thread does not end the deadlock.
    if (seen.owner != 0 && (seen.sample.quiet >= long_wait || is_in_finding(id))) {
      waiters_for.emplace(seen.owner, &seen);
    } else if (id != process_.pid() || !seen.call || seen.call->stack_pointer != 0) {
      // A main thread that has exited stays listed, with no stack.
      cleared.push_back(seen.sample.namespace_id);
    }
  }
  while (!cleared.empty()) {
    const auto [first, last] = waiters_for.equal_range(cleared.back());
    cleared.pop_back();
    for (auto waiter = first; waiter != last; ++waiter)
      cleared.push_back(waiter->second->sample.namespace_id);
    waiters_for.erase(first, last);
  }
  Suspects suspects;
  for (const auto& [owner, seen] : waiters_for) {
    suspects[seen->sample.id] = {seen->sample.schedstat.run_count, owner};
  }
  return suspects;
}

void Scanner::add_starving_workers(Suspects& suspects, std::span<const model::Pool> pools) const {
  std::map<int, const ThreadTable::Sample*> by_namespace_id;
  for (const model::Pool& pool : pools) {
    if (!diagnose::may_starve(pool)) continue;
    if (by_namespace_id.empty()) {
      for (const auto& [id, seen] : seen_) by_namespace_id[seen.sample.namespace_id] = &seen.sample;
    }
    Suspects quiet;
    for (const model::Worker& worker : pool.workers) {
      const ThreadTable::Sample* sample = by_namespace_id[worker.namespace_thread_id];
      if (sample == nullptr || sample->quiet <= std::chrono::duration<double>(pool.stuck_after_seconds))
        break;
      quiet[sample->id] = {sample->schedstat.run_count, 0};
    }
    if (quiet.size() == pool.workers.size()) suspects.merge(quiet);
  }
}

std::vector<model::Finding> Scanner::examine(const Suspects& suspects) {
  snapshot::Request request{.running_threads = false};
  for (const auto& [id, state] : suspects) request.only_threads.push_back(id);
  const auto look = [&] {
    std::vector<model::Finding> findings = diagnose::findings(process_.take_snapshot(request));
    std::erase_if(findings, [](const model::Finding& finding) {
      return finding.kind == model::Kind::stuck_task || finding.kind == model::Kind::exhaustion ||
             finding.kind == model::Kind::halted_key;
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

const std::vector<model::Finding>& Scanner::scan(std::span<const model::Pool> pools,
                                                 base::Clock::time_point now) {
  if (now >= next_sweep_) {
    sweep(pools, now);
  } else {
    look_again(now);
  }
  Suspects suspects = lock_suspects();
  add_starving_workers(suspects, pools);
  if (suspects.empty()) {
    examined_.clear();
    findings_.clear();
  } else if (now >= earliest_look_ && (suspects != examined_ || now >= latest_look_)) {
    const base::CpuStopwatch stopwatch;
    findings_ = examine(suspects);
    examined_ = std::move(suspects);
    earliest_look_ = now + std::min<base::Clock::duration>(pause_after(stopwatch.elapsed()), 2900ms);
    // A look can fail for passing reasons, such as a lack of descriptors.
    latest_look_ = now + std::max<base::Clock::duration>(30s, stopwatch.elapsed() * 1000);
  }
  return findings_;
}

}  // namespace threadvitals::watch
