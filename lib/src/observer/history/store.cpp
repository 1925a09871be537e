#include "observer/history/store.hpp"

#include <algorithm>
#include <utility>

#include "observer/history/unusual.hpp"
#include "observer/model/spelling.hpp"

namespace threadvitals::history {
namespace {

using namespace std::chrono_literals;

/// The writer comes by every second. If it stays away for longer than this, nothing is known of that time.
constexpr base::Clock::duration longest_absence = 5s;

/// Processes are looked at on one beat, but one after another.
constexpr base::Clock::duration same_sample_within = 500ms;
/// A repeat is taken to be evenly spaced from the others.
constexpr base::Clock::duration most_jitter = 100ms;

constexpr std::size_t least_memory_share = std::size_t{512} << 10;

int id_of(const Entry& entry) { return entry.thread->id; }

const Entry* entry_with_id(const std::vector<Entry>& threads, int id) {
  const auto found = std::ranges::lower_bound(threads, id, {}, id_of);
  return found != threads.end() && id_of(*found) == id ? &*found : nullptr;
}

std::vector<Entry> changes_between(const std::vector<Entry>& before, const std::vector<Entry>& after) {
  std::vector<Entry> changes;
  auto old = before.begin();
  for (const Entry& entry : after) {
    for (; old != before.end() && id_of(*old) < id_of(entry); ++old) changes.push_back({old->thread});
    const bool was_there = old != before.end() && id_of(*old) == id_of(entry);
    if (!was_there || *old != entry) changes.push_back(entry);
    if (was_there) ++old;
  }
  for (; old != before.end(); ++old) changes.push_back({old->thread});
  changes.shrink_to_fit();
  return changes;
}

std::size_t bytes_of(const Sample& sample) {
  constexpr std::size_t overhead = 64;
  return overhead + sizeof sample + sample.changes.capacity() * sizeof(Entry);
}

/// Counts a reader for as long as it holds a copy of the samples.
class Reader {
 public:
  explicit Reader(std::atomic<int>& readers) : readers_(readers) { ++readers_; }
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  ~Reader() { --readers_; }

 private:
  std::atomic<int>& readers_;
};

}  // namespace

std::size_t memory_share(std::size_t processes) {
  constexpr std::size_t most_for_one = std::size_t{12} << 20;
  constexpr std::size_t most_for_all = 256 * least_memory_share;
  return std::min(most_for_one, most_for_all / std::max<std::size_t>(processes, 1));
}

Store::Store(model::Snapshot process, std::chrono::milliseconds length)
    : length_(length), writers_{{process.pid, {}}}, shared_{.process = std::move(process)} {}

void Store::join(int pid) {
  const std::scoped_lock locks(write_mutex_, mutex_);
  writers_[pid];
  was_ever_joined_ = true;
  reopen();
}

bool Store::succeed(int pid, std::optional<std::uint32_t> owner, base::Clock::time_point now) {
  const std::scoped_lock locks(write_mutex_, mutex_);
  // Only root may see what has no owner.
  if (writers_.empty() && owner.value_or(0) != shared_.process.owner.value_or(0)) return false;
  reopen();
  note_owner(owner, now);
  writers_[pid];
  shared_.process.pid = pid;
  return true;
}

void Store::reopen() {
  const auto closed = std::exchange(shared_.closed, std::nullopt);
  if (!closed) return;
  shared_.problems.clear();
  if (!last_threads_.empty()) append(changes_between(std::exchange(last_threads_, {}), {}), *closed);
}

void Store::leave(int pid, base::Clock::time_point now) {
  const std::scoped_lock locks(write_mutex_, mutex_);
  const auto writer = writers_.extract(pid);
  if (!writer) return;
  current_threads_ -= writer.mapped().threads.size();
  if (writers_.empty()) {
    shared_.closed = now;
    last_threads_ = std::move(writer.mapped().threads);
    return;
  }
  shared_.problems.erase(pid);
  if (!writer.mapped().threads.empty()) append(changes_between(writer.mapped().threads, {}), now);
}

void Store::note_visit(base::Clock::time_point now) {
  if (!shared_.samples.empty() && !gap_start_ && now - shared_.latest > longest_absence)
    gap_start_ = shared_.latest + 1s;
  if (!gap_start_) shared_.latest = std::max(shared_.latest, now);
}

void Store::skip(base::Clock::time_point now) {
  const std::scoped_lock locks(write_mutex_, mutex_);
  note_visit(now);
}

void Store::forget_all(base::Clock::time_point now) {
  shared_.before.clear();
  shared_.samples.clear();
  for (auto& [pid, writer] : writers_) writer.threads.clear();
  costs_.clear();
  costs_since_ = now;
  sample_bytes_ = holder_bytes_ = current_threads_ = 0;
}

/// Whoever may see a process now must not see what it did as another user, nor another user's processes.
void Store::note_owner(std::optional<std::uint32_t> owner, base::Clock::time_point now) {
  if (shared_.samples.empty() || (owner != shared_.process.owner && !was_ever_joined_)) {
    forget_all(now);
    shared_.process.owner = owner;
  } else if (owner != shared_.process.owner) {
    shared_.mixed_owners = true;
    shared_.process.owner.reset();
  }
}

void Store::add(std::vector<Entry> threads, Facts facts, base::Clock::time_point now) {
  const std::scoped_lock locks(write_mutex_, mutex_);
  const auto found = writers_.find(facts.pid != 0 ? facts.pid : shared_.process.pid);
  if (found == writers_.end()) return;
  auto& [pid, writer] = *found;
  note_owner(facts.owner, now);
  if (!facts.host.empty()) shared_.process.host = std::move(facts.host);
  shared_.problems.erase(pid);
  if (!facts.problem.empty()) shared_.problems[pid] = std::move(facts.problem);

  append(changes_between(writer.threads, threads), now);
  charge_waits(writer, now);
  count_new_waits(writer.threads, threads);
  current_threads_ = current_threads_ - writer.threads.size() + threads.size();
  writer.threads = std::move(threads);
}

void Store::repeat(int pid, base::Clock::time_point now) {
  const std::scoped_lock locks(write_mutex_, mutex_);
  const auto writer = writers_.find(pid);
  if (writer == writers_.end() || shared_.samples.empty()) return;
  append({}, now);
  charge_waits(writer->second, now);
}

void Store::push(Sample sample) {
  shared_.samples.push_back(std::make_shared<const Sample>(std::move(sample)));
  sample_bytes_ += bytes_of(*shared_.samples.back());
}

Sample Store::pop() {
  Sample last = *shared_.samples.back();
  sample_bytes_ -= bytes_of(*shared_.samples.back());
  shared_.samples.pop_back();
  return last;
}

void Store::append(std::vector<Entry> changes, base::Clock::time_point now) {
  note_visit(now);
  const Sample* last = shared_.samples.empty() || gap_start_ ? nullptr : shared_.samples.back().get();
  if (last != nullptr && was_ever_joined_ && now - last->last_repeat < same_sample_within) {
    if (changes.empty()) return;
    Sample amended = pop();
    if (amended.repeats > 0) {
      push({amended.time,
            amended.previous_end,
            {},
            amended.repeats - 1,
            amended.time_of_repeat(amended.repeats - 1)});
      amended = {amended.last_repeat, amended.last_repeat};
    }
    amended.changes.insert(amended.changes.end(), changes.begin(), changes.end());
    push(std::move(amended));
  } else if (last != nullptr && changes.empty() && last->changes.empty() &&
             std::chrono::abs(now - last->last_repeat - 1s) < most_jitter) {
    Sample repeated = pop();
    ++repeated.repeats;
    repeated.last_repeat = now;
    push(std::move(repeated));
  } else {
    push({now, gap_start_.value_or(now), std::move(changes)});
  }
  if (!gap_start_) return;
  for (auto& [pid, writer] : writers_) writer.time += now - *gap_start_;
  shared_.latest = now;
  gap_start_.reset();
}

/// The waits of its last sample have lasted until now.
void Store::charge_waits(Writer& writer, base::Clock::time_point now) {
  const std::chrono::duration<double> held = now - std::min(std::exchange(writer.time, now), now);
  for (const Entry& waiter : writer.threads) {
    if (waiter.state->contends()) cost_of_holder(writer.threads, *waiter.state).delay_seconds += held.count();
  }
}

void Store::count_new_waits(const std::vector<Entry>& before, const std::vector<Entry>& threads) {
  for (const Entry& waiter : threads) {
    if (!waiter.state->contends()) continue;
    const Entry* earlier = entry_with_id(before, id_of(waiter));
    const bool goes_on = waiter.lasting && earlier != nullptr && earlier->state->cause == waiter.state->cause;
    if (!goes_on) ++cost_of_holder(threads, *waiter.state).contentions;
  }
}

Store::Cost& Store::cost_of_holder(const std::vector<Entry>& threads, const State& waiter) {
  const Entry* holder = entry_with_id(threads, waiter.activity.owner_id);
  if (holder == nullptr || holder->state->stack->frames.empty()) return costs_[nullptr];
  const std::shared_ptr<const StoredStack>& stack = holder->state->stack;
  if (const auto known = costs_.find(stack); known != costs_.end()) return known->second;
  // The totals never fall, so these stacks are never freed. They must leave room for the samples.
  std::size_t bytes = 0;
  for (const auto& frame : stack->frames) bytes += sizeof *frame + frame->bytes();
  if (holder_bytes_ + bytes > most_bytes_ / 4) return costs_[nullptr];
  holder_bytes_ += bytes;
  return costs_[stack];
}

void Store::add_pools(std::span<const model::Pool> pools, model::Time now, std::size_t most_bytes) {
  const auto seconds = static_cast<std::size_t>(std::chrono::ceil<std::chrono::seconds>(length_).count());
  const std::size_t room =
      most_bytes / 4 / sizeof(model::PoolSample) / std::max<std::size_t>(pools.size(), 1);
  pools_.add(pools, now, std::min(seconds, room));
}

std::size_t Store::bytes() const {
  const std::lock_guard lock(write_mutex_);
  return bytes_held();
}

std::size_t Store::bytes_held() const {
  constexpr std::size_t map_node = 56;
  return states_.bytes() + sample_bytes_ + current_threads_ * sizeof(Entry) +
         shared_.before.size() * (map_node + sizeof(Entry));
}

void Store::drop_oldest() {
  const std::lock_guard lock(mutex_);
  const Sample& oldest = *shared_.samples.front();
  if (oldest.repeats > 0) {
    const base::Clock::time_point next = oldest.time_of_repeat(1);
    shared_.samples.front() =
        std::make_shared<const Sample>(Sample{next, next, {}, oldest.repeats - 1, oldest.last_repeat});
    return;
  }
  for (const Entry& change : oldest.changes) {
    if (change.state) {
      shared_.before.insert_or_assign(id_of(change), change);
    } else {
      shared_.before.erase(id_of(change));
    }
  }
  sample_bytes_ -= bytes_of(oldest);
  shared_.samples.pop_front();
}

void Store::trim(std::size_t most_bytes, base::Clock::time_point now) {
  const std::lock_guard lock(write_mutex_);
  if (!writers_.empty()) trim_to(most_bytes * writers_.size(), now);
}

void Store::trim_to(std::size_t most_bytes, base::Clock::time_point now) {
  // So many are kept whatever they take, for a crash's last moments.
  constexpr std::size_t fewest_samples = 5;
  constexpr unsigned trims_per_collection = 30;
  most_bytes_ = most_bytes;
  const auto& samples = shared_.samples;
  const auto second_time = [&] {
    if (!samples.empty() && samples[0]->repeats > 0) return samples[0]->time_of_repeat(1);
    return samples.size() > 1 ? samples[1]->time : now;
  };
  while (second_time() < now && now - second_time() >= length_) drop_oldest();

  const std::size_t room = most_bytes - std::min(pools_.bytes(), most_bytes / 4);
  if (bytes_held() > room ||
      ++trims_ % (trims_per_collection * std::max<std::size_t>(writers_.size(), 1)) == 0)
    states_.collect();
  if (bytes_held() <= room) return;
  // A collection is a pass over everything, so each makes room for a while.
  while (bytes_held() > room - room / 16 && samples.size() > fewest_samples) {
    for (std::size_t count = samples.size() / 16 + 1; count > 0; --count) drop_oldest();
    const bool is_read = readers_ > 0;
    states_.collect();
    const std::lock_guard lock(mutex_);
    shared_.cut_short = now;
    // A reader's copy keeps what was dropped alive, so it is not known yet how much that has freed.
    if (is_read) break;
  }
}

void Store::shrink() noexcept try {
  const std::lock_guard lock(write_mutex_);
  if (!writers_.empty()) return;
  trim_to(least_memory_share, shared_.latest);
  pools_.keep_last_minute();
} catch (const std::bad_alloc&) {
  // It stays as large as it was.
}

Store::Shared Store::copy() const {
  const std::lock_guard lock(mutex_);
  return shared_;
}

std::optional<std::uint32_t> Store::owner() const {
  const std::lock_guard lock(mutex_);
  return shared_.process.owner;
}

bool Store::has_mixed_owners() const {
  const std::lock_guard lock(mutex_);
  return shared_.mixed_owners;
}

Timeline Store::timeline_of(const Shared& shared, const Now& now) {
  std::vector<Entry> before;
  before.reserve(shared.before.size());
  for (const auto& [id, entry] : shared.before) before.push_back(entry);
  // The next visit is due a second after the last, and may be a little late.
  auto end = now.steady - shared.latest > longest_absence ? shared.latest + 1s : now.steady;
  end = std::min(end, shared.closed.value_or(end));
  return {std::move(before), {shared.samples.begin(), shared.samples.end()}, end, now};
}

model::History Store::read(const Query& query, const Now& now) const {
  const Reader reader(readers_);
  const Shared shared = copy();
  const Timeline timeline = timeline_of(shared, now);
  model::History history = read_range(timeline, shared.process, pools_.all(), query);
  std::vector<std::string>& notes = history.process.notes;
  if (!shared.problems.empty())
    notes.push_back("Episodes may be missing, because " + shared.problems.begin()->second + '.');
  if (shared.cut_short && now.steady - *shared.cut_short < length_ && !timeline.periods().empty() &&
      query.since < timeline.periods().front().start) {
    notes.push_back("To stay within its memory, the history goes back only " +
                    model::duration_text(model::seconds_between(timeline.periods().front().start, now.wall)) +
                    '.');
  }
  return history;
}

model::Contention Store::contention(const Now& now) const {
  std::unique_lock lock(mutex_);
  const auto costs = costs_;
  model::Contention contention{.process = shared_.process,
                               .since = shared_.samples.empty() ? now.wall : now.wall_of(costs_since_),
                               .until = now.wall};
  lock.unlock();
  contention.process.time = now.wall;
  Expander expander(contention.process);
  for (const auto& [stack, cost] : costs)
    contention.holders.push_back(
        {stack ? expander.stack(*stack) : model::Stack(), cost.contentions, cost.delay_seconds});
  return contention;
}

model::Contention Store::recent_contention(std::chrono::seconds length, const Now& now) const {
  const Reader reader(readers_);
  const Shared shared = copy();
  return contention_in_range(timeline_of(shared, now), shared.process, now.wall - length, now.wall);
}

void Store::add_unusual(model::Dump& dump, const Now& now) const {
  const Crowds crowds = crowds_by_function(dump.snapshot);
  if (crowds.empty()) return;
  const Reader reader(readers_);
  const Shared shared = copy();
  if (shared.process.owner == dump.snapshot.owner) tell_unusual(crowds, timeline_of(shared, now), dump);
}

}  // namespace threadvitals::history
