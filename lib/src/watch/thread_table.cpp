#include "watch/thread_table.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "proc/file.hpp"

namespace threadvitals::watch {
namespace {

double seconds_of_nanoseconds(std::uint64_t nanoseconds) { return static_cast<double>(nanoseconds) / 1e9; }

std::uint64_t growth(std::uint64_t before, std::uint64_t after) { return after - std::min(before, after); }

template <class Parse>
auto read_task_file(int folder, int id, const char* file, Parse parse) {
  const auto text = proc::read_record(std::to_string(id) + file, folder);
  return text ? parse(*text) : std::nullopt;
}

proc::Descriptor open_task_folder(pid_t pid) {
  return proc::Descriptor(::open(proc::path_of(pid, "task").c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
}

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
bool ThreadTable::update(int id, Record& record, int folder, Clock::time_point now, bool with_state) {
  auto schedstat = read_task_file(folder, id, "/schedstat", proc::parse_schedstat);
  const bool fell = schedstat && schedstat->run_count < record.latest.run_count;
  if (with_state || record.passes < 2 || fell || !schedstat) {
    auto stat = read_task_file(folder, id, "/stat", proc::parse_stat);
    if (!stat) return false;
    if (record.passes > 0 && stat->start_ticks != record.stat.start_ticks) {
      retire(record, now);
      record = {};
    }
    record.regroup = record.regroup || stat->name != record.stat.name;
    record.stat = std::move(*stat);
  }
  if (record.namespace_id == 0) {
    const auto status = read_task_file(folder, id, "/status", proc::parse_status);
    if (status) record.namespace_id = status->namespace_id;
  }
  // A kernel without scheduler statistics still has CPU time, but cannot show that a thread has not run.
  if (!schedstat || *schedstat != record.latest || record.passes == 0) record.moved = now;
  if (schedstat) {
    record.latest = *schedstat;
  } else if (record.latest.run_count == 0) {
    const double seconds = proc::seconds_of_ticks(record.stat.user_ticks + record.stat.system_ticks);
    record.latest.cpu_nanoseconds = static_cast<std::uint64_t>(seconds * 1e9);
  }
  record.passes = std::min(record.passes + 1, 2U);
  return true;
}

void ThreadTable::book(Record& record, Clock::time_point now) {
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

void ThreadTable::retire(Record& record, Clock::time_point now) {
  book(record, now);
  ++record.group->exited;
  groups_.leave(*record.group, now);
}

void ThreadTable::pass(std::span<const model::Pool> pools, Clock::time_point now, bool with_states) {
  groups_.start_count(now);
  const auto ids = proc::list_numbers(proc::path_of(pid_, "task"));
  const proc::Descriptor folder = open_task_folder(pid_);
  // Out of descriptors, say: that is no reason to count every thread as exited.
  if (!ids || !folder) return;

  for (auto entry = records_.begin(); entry != records_.end();) {
    // A listing can skip a thread while others exit.
    const bool lives = std::binary_search(ids->begin(), ids->end(), entry->first) ||
                       ::faccessat(folder.get(), std::to_string(entry->first).c_str(), F_OK, 0) == 0;
    if (!lives) retire(entry->second, now);
    entry = lives ? std::next(entry) : records_.erase(entry);
  }

  std::unordered_map<int, const std::string*> pool_of;
  for (const model::Pool& pool : pools) {
    for (const model::Worker& worker : pool.workers) pool_of.emplace(worker.namespace_thread_id, &pool.name);
  }
  for (const int id : *ids) {
    Record& record = records_[id];
    if (!update(id, record, folder.get(), now, with_states) && record.passes == 0) {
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

std::vector<ThreadTable::Sighting> ThreadTable::glance(std::span<const model::Pool> pools,
                                                       Clock::time_point now) {
  const std::lock_guard lock(mutex_);
  pass(pools, now, false);
  std::vector<Sighting> sightings;
  sightings.reserve(records_.size());
  for (auto& [id, record] : records_) {
    record.earlier = std::exchange(record.last_glance, record.latest);
    sightings.push_back({id, record.namespace_id, record.latest, now - record.moved});
  }
  return sightings;
}

std::vector<ThreadTable::Sighting> ThreadTable::glance_at(std::span<const int> ids, Clock::time_point now) {
  std::vector<Sighting> sightings;
  if (ids.empty()) return sightings;
  const std::lock_guard lock(mutex_);
  const proc::Descriptor folder = open_task_folder(pid_);
  for (const int id : ids) {
    const auto entry = records_.find(id);
    if (entry == records_.end() || !update(id, entry->second, folder.get(), now, false)) continue;
    sightings.push_back({id, entry->second.namespace_id, entry->second.latest, now - entry->second.moved});
  }
  return sightings;
}

std::vector<model::ThreadGroup> ThreadTable::groups(std::span<const model::Pool> pools,
                                                    Clock::time_point now) {
  const std::lock_guard lock(mutex_);
  pass(pools, now, true);
  for (auto& [id, record] : records_) {
    book(record, now);
    count_state(*record.group, record.stat.state);
  }
  return groups_.totals();
}

void ThreadTable::annotate(model::Snapshot& snapshot, Clock::time_point now) const {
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
