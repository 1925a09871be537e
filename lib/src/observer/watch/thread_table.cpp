#include "observer/watch/thread_table.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "observer/base/file.hpp"

namespace threadvitals::watch {
namespace {

double seconds_of_nanoseconds(std::uint64_t nanoseconds) { return static_cast<double>(nanoseconds) / 1e9; }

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

bool has_not_run(const model::Thread& thread, const proc::Schedstat& schedstat) {
  return thread.kernel_state != 'R' && thread.run_count != 0 && thread.run_count == schedstat.run_count &&
         std::abs(thread.cpu_seconds - seconds_of_nanoseconds(schedstat.cpu_nanoseconds)) < 1e-6;
}

/// False if the thread could not be read, and is left as it was.
bool ThreadTable::update(int id, Record& record, const proc::TaskFolder& tasks, base::Clock::time_point now,
                         bool with_state) {
  const auto schedstat = tasks.schedstat(id);
  if (!schedstat) return false;
  // Most threads of a large process sleep from one scrape to the next. Another thread may yet rename them.
  const bool as_before = record.stat.state == 'S' && *schedstat == record.at_stat &&
                         now - record.stat_time < std::chrono::minutes(1);
  // A count that has fallen belongs to a new thread with the same id.
  if ((with_state && !as_before) || record.passes < 2 || schedstat->run_count < record.latest.run_count) {
    auto stat = tasks.stat(id);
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
  if (record.namespace_id == 0) record.namespace_id = tasks.status(id).value_or(proc::Status()).namespace_id;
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
  const proc::Schedstat& before = record.booked;
  const proc::Schedstat& after = record.latest;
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

void ThreadTable::pass(std::span<const model::Pool> pools, base::Clock::time_point now, bool with_states) {
  groups_.start_count(now);
  const auto ids = base::list_numbers(base::path_of(pid_, "task"));
  const proc::TaskFolder tasks(pid_);
  // Out of descriptors, say: that is no reason to count every thread as exited.
  if (!ids) return;

  for (auto entry = records_.begin(); entry != records_.end();) {
    // A listing can skip a thread while others exit.
    const bool lives =
        std::binary_search(ids->begin(), ids->end(), entry->first) || tasks.schedstat(entry->first);
    if (!lives) retire(entry->second, now);
    entry = lives ? std::next(entry) : records_.erase(entry);
  }

  std::unordered_map<int, const std::string*> pool_of;
  for (const model::Pool& pool : pools) {
    for (const model::Worker& worker : pool.workers) pool_of.emplace(worker.namespace_thread_id, &pool.name);
  }
  for (const int id : *ids) {
    Record& record = records_[id];
    if (!update(id, record, tasks, now, with_states) && record.passes == 0) {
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
}

std::vector<ThreadTable::Sample> ThreadTable::poll(std::span<const model::Pool> pools,
                                                   base::Clock::time_point now) {
  const std::lock_guard lock(mutex_);
  pass(pools, now, false);
  std::vector<Sample> samples;
  samples.reserve(records_.size());
  for (auto& [id, record] : records_) {
    record.earlier = std::exchange(record.last_poll, record.latest);
    samples.push_back({id, record.namespace_id, record.latest, now - record.moved});
  }
  return samples;
}

std::vector<ThreadTable::Sample> ThreadTable::poll_only(std::span<const int> ids,
                                                        base::Clock::time_point now) {
  std::vector<Sample> samples;
  if (ids.empty()) return samples;
  const std::lock_guard lock(mutex_);
  const proc::TaskFolder tasks(pid_);
  for (const int id : ids) {
    const auto entry = records_.find(id);
    if (entry == records_.end() || !update(id, entry->second, tasks, now, false)) continue;
    samples.push_back({id, entry->second.namespace_id, entry->second.latest, now - entry->second.moved});
  }
  return samples;
}

std::vector<model::ThreadGroup> ThreadTable::groups(std::span<const model::Pool> pools,
                                                    base::Clock::time_point now) {
  const std::lock_guard lock(mutex_);
  pass(pools, now, true);
  for (auto& [id, record] : records_) {
    book(record, now);
    count_state(*record.group, record.stat.state);
  }
  return groups_.totals();
}

void ThreadTable::annotate(model::Snapshot& snapshot, base::Clock::time_point now) const {
  const std::lock_guard lock(mutex_);
  for (model::Thread& thread : snapshot.threads) {
    thread.quiet_seconds = 0;
    const auto entry = records_.find(thread.id);
    if (entry == records_.end()) continue;
    const Record& record = entry->second;
    if (has_not_run(thread, record.latest)) {
      thread.quiet_seconds = std::max(0.0, std::chrono::duration<double>(now - record.moved).count());
    }
    const double ran = thread.cpu_seconds - seconds_of_nanoseconds(record.earlier.cpu_nanoseconds);
    const double waited =
        thread.runqueue_wait_seconds - seconds_of_nanoseconds(record.earlier.runqueue_wait_nanoseconds);
    if (ran >= 0 && waited >= 0 && ran + waited > 0.01) thread.runqueue_share = waited / (ran + waited);
  }
}

}  // namespace threadvitals::watch
