#include "observer/watch/briefing.hpp"

#include <algorithm>

namespace threadvitals::watch {
namespace {

constexpr std::chrono::seconds briefing_lifetime{5};

/// A deadlock is told without times. What is said of any other finding grows old.
bool grows_old(const model::Finding& finding) { return finding.kind != model::Kind::deadlock; }

}  // namespace

void Briefing::want(base::Clock::time_point now) {
  const std::lock_guard lock(mutex_);
  wanted_until_ = now + briefing_lifetime;
}

bool Briefing::is_wanted(base::Clock::time_point now) const {
  const std::lock_guard lock(mutex_);
  return now < wanted_until_;
}

bool Briefing::follow(std::span<const model::Finding> findings, base::Clock::time_point now) {
  const std::lock_guard lock(mutex_);
  std::set<model::FindingId> held;
  for (const model::Finding& finding : findings) held.insert(model::id_of(finding));
  const bool changed = held != held_;
  held_ = std::move(held);
  if (changed) stale_at_ = now;

  const bool wanted = now < wanted_until_;
  std::erase_if(causes_, [&](const auto& cause) { return !wanted || !held_.contains(cause.first); });
  if (!wanted) {
    summary_.clear();
    next_tasks_.clear();
    summary_time_.reset();
    stale_at_ = now;
  }
  // A new finding's incident takes its stacks first.
  return wanted && !changed && now >= affordable_at_ &&
         (now >= stale_at_ || std::ranges::any_of(findings, grows_old));
}

void Briefing::refresh(std::span<const model::Finding> findings, base::Clock::time_point now,
                       const TakeDump& take_dump) {
  if (!follow(findings, now)) return;
  const base::CpuStopwatch stopwatch;
  // This stands if the dump fails, which it may do every time.
  affordable_at_ = now + briefing_lifetime;
  std::optional<model::Dump> taken = take_dump();
  affordable_at_ = now + stopwatch.elapsed() * 100;
  if (!taken) return;
  model::Dump& dump = *taken;

  const std::lock_guard lock(mutex_);
  stale_at_ = now + briefing_lifetime;
  causes_.clear();
  for (model::Finding& finding : dump.findings) causes_.emplace(model::id_of(finding), std::move(finding));
  next_tasks_.clear();
  for (model::Pool& pool : dump.snapshot.pools) next_tasks_.emplace(pool.name, std::move(pool.queued_labels));
  summary_.clear();
  // A line alone that tells of no thread only says that the findings have them all.
  if (dump.highlights.size() == 1 && dump.highlights.front().thread_ids.empty()) dump.highlights.clear();
  for (model::Highlight& highlight : dump.highlights) summary_.push_back(std::move(highlight.summary));
  summary_time_ = dump.snapshot.time;
  owner_ = dump.snapshot.owner;
}

void Briefing::add_to(model::ProcessStatus& status) const {
  const std::lock_guard lock(mutex_);
  // Whoever may see the process now must not see what it did as another user.
  if (status.owner != owner_) return;
  status.summary = summary_;
  status.summary_time = summary_time_;
  for (model::Finding& finding : status.findings) {
    const auto cause = causes_.find(model::id_of(finding));
    if (cause == causes_.end() || cause->second.time < finding.time) continue;
    // Whether it is proven, which can fail a health check, stays the scanner's to say.
    const bool proven = finding.proven;
    finding = cause->second;
    finding.proven = proven;
  }
  for (model::Pool& pool : status.pools) {
    const auto next = next_tasks_.find(pool.name);
    if (pool.queued > 0 && next != next_tasks_.end()) pool.queued_labels = next->second;
  }
}

}  // namespace threadvitals::watch
