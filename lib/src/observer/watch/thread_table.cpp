#include "observer/watch/thread_table.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <utility>

#include "observer/model/lookup.hpp"

namespace threadvitals::watch {
namespace {

double seconds_of_nanoseconds(std::uint64_t nanoseconds) { return static_cast<double>(nanoseconds) / 1e9; }

double seconds_from(base::Clock::time_point then, base::Clock::time_point now) {
  return std::max(0.0, std::chrono::duration<double>(now - then).count());
}

std::uint64_t growth(std::uint64_t before, std::uint64_t after) { return after - std::min(before, after); }

void count_state(model::ThreadGroup& group, char state) {
  if (state == 'R') {
    ++group.running;
  } else if (state == 'D') {
    ++group.uninterruptible;
  } else if (state == 'T' || state == 't') {
    ++group.stopped;
  } else if (state != 'Z' && state != 'X') {
    ++group.sleeping;
  }
}

}  // namespace

bool has_not_run(const model::Thread& thread, const source::RunCounts& schedstat) {
  return thread.kernel_state != model::KernelState::running && thread.run_count != 0 &&
         thread.run_count == schedstat.run_count &&
         std::abs(thread.cpu_seconds - seconds_of_nanoseconds(schedstat.cpu_nanoseconds)) < 1e-6;
}

/// False if the thread could not be read, and is left as it was.
bool ThreadTable::update(int id, Record& record, const source::ProcessSource& source,
                         base::Clock::time_point now, bool with_state) {
  const auto schedstat = source.run_counts(id);
  if (!schedstat) return false;
  // Most threads of a large process sleep from one scrape to the next. Another thread may yet rename them.
  const bool as_before = record.stat.state == 'S' && *schedstat == record.at_stat &&
                         now - record.stat_time < std::chrono::minutes(1);
  // A count that has fallen belongs to a new thread with the same id.
  if ((with_state && !as_before) || record.passes < 2 || schedstat->run_count < record.latest.run_count) {
    auto stat = source.thread_info(id);
    if (!stat) return false;
    if (record.passes > 0 && stat->start_ticks != record.stat.start_ticks) {
      retire(record, now);
      record = {};
    }
    record.regroup = record.regroup || stat->name != record.stat.name;
    record.stat = std::move(*stat);
    record.stat_time = now;
    record.at_stat = *schedstat;
  }
  if (record.namespace_id == 0) record.namespace_id = source.namespace_id(id);
  if (*schedstat != record.latest || record.passes == 0) record.moved = now;
  record.latest = *schedstat;
  record.passes = std::min(record.passes + 1, 2U);
  return true;
}

void ThreadTable::book(Record& record, base::Clock::time_point now) {
  if (record.group == nullptr || record.regroup) {
    model::ThreadGroup& group = groups_.join(namer_(record.stat.name, record.pool));
    if (record.group == nullptr) {
      ++group.started;
    } else {
      groups_.leave(*record.group, now);
    }
    record.group = &group;
    record.regroup = false;
  }
  const source::RunCounts& before = record.booked;
  const source::RunCounts& after = record.latest;
  record.group->cpu_seconds += seconds_of_nanoseconds(growth(before.cpu_nanoseconds, after.cpu_nanoseconds));
  record.group->runqueue_wait_seconds +=
      seconds_of_nanoseconds(growth(before.runqueue_wait_nanoseconds, after.runqueue_wait_nanoseconds));
  record.group->context_switches += growth(before.run_count, after.run_count);
  record.booked = after;
}

void ThreadTable::retire(Record& record, base::Clock::time_point now) {
  book(record, now);
  ++record.group->exited;
  groups_.leave(*record.group, now);
}

bool ThreadTable::pass(const source::ProcessSource& source, std::span<const model::Pool> pools,
                       base::Clock::time_point now, bool with_states) {
  groups_.start_count(now);
  const auto ids = source.list_threads();
  // Out of descriptors, say: that is no reason to count every thread as exited.
  if (!ids) return false;

  for (auto entry = records_.begin(); entry != records_.end();) {
    // A listing can skip a thread while others exit.
    const bool lives =
        std::binary_search(ids->begin(), ids->end(), entry->first) || source.run_counts(entry->first);
    if (!lives) retire(entry->second, now);
    entry = lives ? std::next(entry) : records_.erase(entry);
  }

  std::unordered_map<int, const std::string*> pool_of;
  for (const model::Pool& pool : pools) {
    for (const model::Worker& worker : pool.workers) pool_of.emplace(worker.namespace_thread_id, &pool.name);
  }
  for (const int id : *ids) {
    Record& record = records_[id];
    if (!update(id, record, source, now, with_states) && record.passes == 0) {
      records_.erase(id);
      continue;
    }
    const auto found = pool_of.find(record.namespace_id);
    const std::string_view pool = found != pool_of.end() ? *found->second : std::string_view();
    if (record.pool != pool) {
      record.pool = pool;
      record.regroup = true;
    }
  }
  return true;
}

std::optional<std::vector<ThreadTable::Sample>> ThreadTable::poll(const source::ProcessSource& source,
                                                                  std::span<const model::Pool> pools,
                                                                  base::Clock::time_point now) {
  const std::lock_guard lock(mutex_);
  if (!pass(source, pools, now, false)) return std::nullopt;
  std::vector<Sample> samples;
  samples.reserve(records_.size());
  for (auto& [id, record] : records_) {
    record.earlier = std::exchange(record.last_poll, record.latest);
    samples.push_back({id, record.namespace_id, record.latest, now - record.moved});
  }
  return samples;
}

std::vector<ThreadTable::Sample> ThreadTable::poll_only(const source::ProcessSource& source,
                                                        std::span<const int> ids,
                                                        base::Clock::time_point now) {
  std::vector<Sample> samples;
  if (ids.empty()) return samples;
  const std::lock_guard lock(mutex_);
  for (const int id : ids) {
    const auto entry = records_.find(id);
    if (entry == records_.end() || !update(id, entry->second, source, now, false)) continue;
    samples.push_back({id, entry->second.namespace_id, entry->second.latest, now - entry->second.moved});
  }
  return samples;
}

std::vector<model::ThreadGroup> ThreadTable::groups(std::span<const model::Pool> pools,
                                                    base::Clock::time_point now) {
  const std::lock_guard lock(mutex_);
  pass(*open_(), pools, now, true);
  for (auto& [id, record] : records_) {
    book(record, now);
    count_state(*record.group, record.stat.state);
  }
  for (const Activity& activity : activities_) {
    const auto record = records_.find(activity.id);
    if (!activity.kind || record == records_.end()) continue;
    model::ThreadGroup& group = *record->second.group;
    ++group.waiting[*activity.kind];
    if (!model::is_lock(*activity.kind) && activity.kind != model::WaitKind::file_lock) continue;
    group.longest_lock_wait_seconds =
        std::max(group.longest_lock_wait_seconds, seconds_from(activity.since, now));
  }
  return groups_.totals();
}

void ThreadTable::set_activities(std::vector<Activity> activities) {
  const std::lock_guard lock(mutex_);
  activities_ = std::move(activities);
}

void ThreadTable::annotate(model::Thread& thread, base::Clock::time_point now) const {
  const std::lock_guard lock(mutex_);
  thread.quiet_seconds = thread.quiet_seconds.value_or(0);
  const auto entry = records_.find(thread.id);
  if (entry == records_.end()) return;
  const Record& record = entry->second;
  if (has_not_run(thread, record.latest))
    thread.quiet_seconds = std::max(*thread.quiet_seconds, seconds_from(record.moved, now));
  const double ran = thread.cpu_seconds - seconds_of_nanoseconds(record.earlier.cpu_nanoseconds);
  const double waited =
      thread.runqueue_wait_seconds - seconds_of_nanoseconds(record.earlier.runqueue_wait_nanoseconds);
  if (ran >= 0 && waited >= 0 && ran + waited > 0.01) thread.runqueue_share = waited / (ran + waited);

  const auto activity = std::ranges::lower_bound(activities_, thread.id, {}, &Activity::id);
  if (activity == activities_.end() || activity->id != thread.id) return;
  const double seconds = seconds_from(activity->since, now);
  if (thread.wait && activity->passed_over)
    thread.wait->seconds_since_progress = seconds_from(*activity->passed_over, now);
  if (!thread.wait) {
    if (!activity->kind && thread.kernel_state == model::KernelState::running)
      thread.awake_seconds = std::max(thread.awake_seconds.value_or(0), seconds);
  } else if (thread.wait->restless) {
    if (activity->kind == thread.wait->kind) thread.wait->unchanged_seconds = seconds;
  } else if (activity->at_gate && thread.wait->owner_id == thread.id) {
    thread.wait->signals_events = true;
  }
}

}  // namespace threadvitals::watch
