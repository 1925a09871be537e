#include "observer/watch/thread_table.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <utility>

#include "observer/classify/role.hpp"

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

/// Only a thread that is known to be idle is left out, and a wait for a lock never is.
void count_wait(model::ThreadGroup& group, const WaitState& wait, base::Clock::time_point now) {
  if (!wait.call || wait.lacks_stack()) return;
  const WaitState::StackFacts* facts = wait.facts();
  const model::WaitKind kind = wait.at_gate       ? model::WaitKind::condition
                               : facts != nullptr ? facts->kind
                                                  : wait.kind;
  const bool at_lock = model::is_lock(kind) || kind == model::WaitKind::file_lock;
  const bool idle = facts != nullptr && facts->idle;
  if (at_lock || !idle) ++group.waiting[kind];
  // A worker that waits for its turn to accept would hide every other wait from this figure.
  if (at_lock && !idle) {
    group.longest_lock_wait_seconds =
        std::max(group.longest_lock_wait_seconds, base::seconds_from(wait.stuck_since, now));
  }
}

}  // namespace

/// False if the thread could not be read, and is left as it was.
bool ThreadTable::read_one(std::shared_ptr<ThreadRecord>& record, const source::ProcessSource& source,
                           base::Clock::time_point now, bool with_state, bool is_quiet) {
  const int id = record->id;
  const ThreadUsage& old = record->usage;
  const auto counts = is_quiet ? old.counts : source.run_counts(id);
  if (!counts) return false;
  // Most threads of a large process sleep from one scrape to the next. Another thread may yet rename them.
  const bool as_before =
      old.info.state == 'S' && *counts == old.counts_at_info &&
      (now - old.info_time < std::chrono::minutes(1) || (is_quiet && old.info_time > cpu_time_since_));
  // A count that has fallen belongs to a new thread with the same id.
  if ((with_state && !as_before) || old.readings < 2 || counts->run_count < old.counts.run_count) {
    auto info = source.thread_info(id);
    if (!info) return false;
    if (old.readings > 0 && info->start_ticks != old.info.start_ticks) {
      auto successor = std::make_shared<ThreadRecord>(ThreadRecord{id});
      retire(record->usage, now);
      record = std::move(successor);
    }
    ThreadUsage& usage = record->usage;
    usage.name_or_pool_changed = usage.name_or_pool_changed || info->name != usage.info.name;
    usage.info = std::move(*info);
    usage.info_time = now;
    usage.counts_at_info = *counts;
  }
  ThreadUsage& usage = record->usage;
  if (usage.namespace_id == 0) usage.namespace_id = source.namespace_id(id);
  if (usage.readings == 0) usage.first_seen = now;
  if (*counts != usage.counts || usage.readings == 0) usage.last_ran = now;
  usage.counts = *counts;
  usage.readings = std::min(usage.readings + 1, 2U);
  return true;
}

void ThreadTable::book(ThreadUsage& usage, base::Clock::time_point now) {
  if (std::exchange(usage.name_or_pool_changed, false) || usage.group == nullptr) {
    model::ThreadGroup& group = groups_.join(namer_(usage.info.name, usage.pool));
    if (usage.group == nullptr) {
      ++group.started;
    } else {
      groups_.leave(*usage.group, now);
    }
    usage.group = &group;
  }
  const source::RunCounts before = std::exchange(usage.booked, usage.counts);
  const source::RunCounts& after = usage.counts;
  usage.group->cpu_seconds += seconds_of_nanoseconds(growth(before.cpu_nanoseconds, after.cpu_nanoseconds));
  usage.group->runqueue_wait_seconds +=
      seconds_of_nanoseconds(growth(before.runqueue_wait_nanoseconds, after.runqueue_wait_nanoseconds));
  usage.group->context_switches += growth(before.run_count, after.run_count);
}

void ThreadTable::retire(ThreadUsage& usage, base::Clock::time_point now) {
  book(usage, now);
  ++usage.group->exited;
  groups_.leave(*usage.group, now);
}

void ThreadTable::note_end(const ThreadRecord& thread, base::Clock::time_point now) {
  constexpr std::size_t most_ended = 4;
  // Threads that serve one request each end all the time.
  constexpr std::chrono::seconds shortest_life{3};
  const ThreadUsage& usage = thread.usage;
  if (now - usage.first_seen < shortest_life || !usage.pool.empty() || usage.info.name.starts_with("tv-"))
    return;
  if (ended_.size() == most_ended) ended_.erase(ended_.begin());
  ended_.emplace_back(model::EndedThread{thread.id, usage.info.name}, now);
}

std::vector<model::EndedThread> ThreadTable::ended_threads(base::Clock::time_point now) const {
  const std::lock_guard lock(mutex_);
  std::vector<model::EndedThread> all;
  all.reserve(ended_.size());
  for (const auto& [thread, time] : ended_)
    all.push_back({thread.id, thread.name, base::seconds_from(time, now)});
  return all;
}

bool ThreadTable::read_all(const source::ProcessSource& source, std::span<const model::Pool> pools,
                           base::Clock::time_point now, bool with_states,
                           std::optional<std::chrono::nanoseconds> cpu_time) {
  groups_.start_count(now);
  if (!cpu_time) cpu_time = source.cpu_time();
  if (!cpu_time || std::exchange(cpu_time_, cpu_time) != cpu_time) {
    cpu_time_since_ = now;
    is_quiet_ = false;
  }
  if (!is_quiet_) {
    const auto ids = source.list_threads();
    // Out of descriptors, say: that is no reason to count every thread as exited.
    if (!ids) return false;
    std::erase_if(records_, [&](const auto& entry) {
      // A listing can skip a thread while others exit.
      if (std::ranges::binary_search(*ids, entry.first) || source.run_counts(entry.first)) return false;
      note_end(*entry.second, now);
      retire(entry.second->usage, now);
      return true;
    });
    for (const int id : *ids) {
      // Made first, so that a lack of memory leaves no empty entry.
      if (!records_.contains(id)) records_.emplace(id, std::make_shared<ThreadRecord>(ThreadRecord{id}));
    }
  }

  std::unordered_map<int, std::string_view> pool_of;
  for (const model::Pool& pool : pools) {
    for (const model::Worker& worker : pool.workers) pool_of.emplace(worker.namespace_thread_id, pool.name);
  }
  bool has_read_all = true;
  for (auto& [id, record] : records_) {
    has_read_all = read_one(record, source, now, with_states, is_quiet_) && has_read_all;
    ThreadUsage& usage = record->usage;
    const auto found = pool_of.find(usage.namespace_id);
    if (const std::string_view pool = found != pool_of.end() ? found->second : ""; usage.pool != pool) {
      usage.pool = pool;
      usage.name_or_pool_changed = true;
    }
  }
  std::erase_if(records_, [](const auto& entry) { return entry.second->usage.readings == 0; });
  // The clock does not count a thread's last moments, so the reading that saw it stop is not enough.
  is_quiet_ = has_read_all && now - cpu_time_since_ >= lasting_wait;
  return true;
}

bool ThreadTable::sweep(std::span<const model::Pool> pools, base::Clock::time_point now,
                        std::optional<std::chrono::nanoseconds> cpu_time) {
  const auto source = open_();
  std::unique_lock lock(mutex_);
  if (!read_all(*source, pools, now, false, cpu_time)) return false;
  swept_.clear();
  for (const auto& [id, record] : records_) {
    auto& [earlier, later] = record->usage.at_sweeps;
    earlier = std::exchange(later, record->usage.counts);
    swept_.push_back(record);
  }
  const bool is_quiet = is_quiet_ && std::exchange(last_sweep_, now) > cpu_time_since_;
  lock.unlock();
  has_news_for_pools_ = has_news_for_pools_ || !is_quiet;
  track_waits(swept_, {*source, swept_, gates_, now, is_quiet});
  return true;
}

void ThreadTable::poll(const Records& threads, base::Clock::time_point now) {
  if (threads.empty()) return;
  const auto source = open_();
  Records read;
  for (const auto& thread : threads) {
    const std::lock_guard lock(mutex_);
    const auto entry = records_.find(thread->id);
    if (entry != records_.end() && read_one(entry->second, *source, now, false, false) &&
        entry->second == thread)
      read.push_back(thread);
  }
  track_waits(read, {*source, swept_, gates_, now});
}

void ThreadTable::track_waits(const Records& threads, const WaitTracker::Scan& scan) {
  WaitTracker tracker(scan);
  for (const auto& thread : threads) {
    WaitState wait = thread->wait;
    std::unique_lock lock(mutex_);
    wait.namespace_id = thread->usage.namespace_id;
    wait.counts = thread->usage.counts;
    wait.last_ran = thread->usage.last_ran;
    wait.polled = scan.now;
    lock.unlock();
    wait = tracker.next_wait(*thread, std::move(wait));
    lock.lock();
    thread->wait = std::move(wait);
  }
}

void ThreadTable::learn(const model::Snapshot& snapshot, base::Clock::time_point now) {
  const std::lock_guard lock(mutex_);
  for (const model::Thread& thread : snapshot.threads) {
    ThreadRecord* record = find(thread.id);
    if (record == nullptr || !is_in_same_wait(thread, record->wait)) continue;
    learn_from_stack(record->wait, snapshot, thread, now);
    const SharedSite known = record->sites.find(record->wait);
    if (thread.frames.empty() || (known && known->kind == classify::WaitSite::Kind::on_futex)) continue;
    record->sites.add(record->wait, classify::wait_site_of(snapshot, thread), now);
    has_news_for_pools_ = true;
  }
}

std::optional<InferredPools::Look> ThreadTable::look_for_pools(pid_t pid) {
  if (!std::exchange(has_news_for_pools_, false)) return std::nullopt;
  InferredPools::Look look{.pid = pid};
  look.threads.reserve(swept_.size());
  const std::lock_guard lock(mutex_);
  for (const auto& thread : swept_) {
    const WaitState& wait = thread->wait;
    if (thread->id == pid) look.name = thread->usage.info.name;
    look.threads.push_back({.id = thread->id,
                            .namespace_id = wait.namespace_id,
                            .site = thread->sites.find(wait),
                            .is_running = wait.running,
                            .is_declared = !thread->usage.pool.empty(),
                            .run_count = wait.counts.run_count,
                            .stack_pointer = wait.call ? wait.call->stack_pointer : 0,
                            .since = wait.stuck_since});
  }
  look.group = namer_(look.name, "");
  return look;
}

ThreadRecord* ThreadTable::find(int id) const {
  const auto found = std::ranges::lower_bound(swept_, id, {}, &ThreadRecord::id);
  return found != swept_.end() && (*found)->id == id ? found->get() : nullptr;
}

std::vector<model::ThreadGroup> ThreadTable::groups(std::span<const model::Pool> pools,
                                                    base::Clock::time_point now) {
  const std::lock_guard lock(mutex_);
  read_all(*open_(), pools, now, true);
  for (const auto& [id, record] : records_) {
    book(record->usage, now);
    count_state(*record->usage.group, record->usage.info.state);
    count_wait(*record->usage.group, record->wait, now);
  }
  return groups_.totals();
}

void ThreadTable::annotate(model::Thread& thread, base::Clock::time_point now, bool will_linger) const {
  const std::lock_guard lock(mutex_);
  thread.quiet_seconds = thread.quiet_seconds.value_or(0);
  if (std::string group = namer_(thread.name, thread.pool); group != classify::group_of(thread))
    thread.group = std::move(group);
  const auto entry = records_.find(thread.id);
  if (entry == records_.end()) return;
  const ThreadUsage& usage = entry->second->usage;
  if (has_not_run(thread, usage.counts))
    thread.quiet_seconds = std::max(*thread.quiet_seconds, base::seconds_from(usage.last_ran, now));
  const source::RunCounts& earlier = usage.at_sweeps.front();
  const double ran = thread.cpu_seconds - seconds_of_nanoseconds(earlier.cpu_nanoseconds);
  const double waited =
      thread.runqueue_wait_seconds - seconds_of_nanoseconds(earlier.runqueue_wait_nanoseconds);
  if (ran >= 0 && waited >= 0 && ran + waited > 0.01) thread.runqueue_share = waited / (ran + waited);
  // The scheduler's own average leaves out the time in which the CPU quota had run out.
  if (thread.cpu_share && thread.runqueue_share && earlier.run_count != 0)
    thread.cpu_share = std::min(*thread.cpu_share, std::round((1 - *thread.runqueue_share) * 1e3) / 1e3);

  const WaitState& state = entry->second->wait;
  const double stuck = base::seconds_from(state.stuck_since, now);
  if (state.running && state.progress_stood_still && thread.kernel_state == model::KernelState::running)
    thread.awake_seconds = std::max(thread.awake_seconds.value_or(0), stuck);
  if (!thread.wait || !state.call) return;
  model::Wait& wait = *thread.wait;
  if (!wait.reader_pids.empty() && state.are_readers_unknown() && !will_linger)
    wait.seconds_since_progress = 0;
  if (state.passed_over && !wait.seconds_since_progress)
    wait.seconds_since_progress = base::seconds_from(*state.passed_over, now);
  const model::WaitKind kind = state.facts() != nullptr ? state.facts()->kind : state.kind;
  if (wait.restless ? kind == wait.kind : state.wakeups && is_in_same_wait(thread, state))
    wait.unchanged_seconds = stuck;
  if (state.at_gate && wait.owner_id == thread.id) wait.signals_events = true;
}

}  // namespace threadvitals::watch
