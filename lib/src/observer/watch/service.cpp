#include "observer/watch/service.hpp"

#include <algorithm>
#include <iterator>

namespace threadvitals::watch {
namespace {

/// Adds all but the pools and the groups.
void add_descendant_status(model::ProcessStatus& sum, model::ProcessStatus status, bool is_newborn) {
  constexpr std::size_t most_summary_lines = 12;
  const std::string where = "in pid " + std::to_string(status.pid) + ", ";
  const bool is_first = !sum.is_running();
  sum.descendants.push_back(status.pid);
  sum.owner = is_first || sum.owner == status.owner ? status.owner : std::nullopt;
  sum.stacks_readable = (is_first || sum.stacks_readable) && status.stacks_readable;
  sum.locks_readable = sum.locks_readable && status.locks_readable;
  sum.ledger_overflow += status.ledger_overflow;
  if (sum.unchecked.empty() && !status.unchecked.empty() &&
      !(is_newborn && status.unchecked == Process::not_looked_at)) {
    sum.unchecked = where + status.unchecked;
  }
  for (model::Listener& listener : status.listeners) {
    const auto same = std::ranges::find(sum.listeners, listener.name, &model::Listener::name);
    if (same == sum.listeners.end()) {
      sum.listeners.push_back(std::move(listener));
    } else if (listener.waiting() > same->waiting()) {
      *same = std::move(listener);
    }
  }
  std::ranges::move(status.findings, std::back_inserter(sum.findings));
  for (const std::string& line : status.summary) {
    if (sum.summary.size() < most_summary_lines)
      sum.summary.push_back("pid " + std::to_string(status.pid) + ": " + line);
  }
  if (!sum.summary_time) sum.summary_time = status.summary_time;
}

}  // namespace

void Service::set_identity(model::Identity identity) {
  const std::lock_guard lock(mutex_);
  identity_ = std::move(identity);
}

void Service::set_target(std::shared_ptr<Process> process) {
  const std::lock_guard lock(mutex_);
  history_ = process->shared_history();
  target_ = std::move(process);
}

void Service::add_descendant(std::shared_ptr<Process> process) {
  const pid_t pid = process->pid();
  const std::lock_guard lock(mutex_);
  descendants_[pid] = {std::move(process), !target_ || target_->has_been_looked_at()};
  is_summed_ = true;
}

void Service::remove(pid_t pid, std::optional<model::Exit> exit) {
  inferred_pools_->remove(pid, exit ? exit->signal : std::nullopt, base::Clock::now());
  const std::lock_guard totals(totals_mutex_);
  std::unique_lock lock(mutex_);
  std::shared_ptr<Process> process;
  if (const auto descendant = descendants_.extract(pid)) {
    process = descendant.mapped().process;
  } else {
    process.swap(target_);
    if (exit) exit_ = exit;
  }
  is_summed_ = is_summed_ && (target_ || !descendants_.empty());
  if (!is_summed_) {
    pools_ = {};
    groups_ = {};
    return;
  }
  lock.unlock();
  // What it has counted since the last scrape, if there was any.
  const base::Clock::time_point now = base::Clock::now();
  model::ProcessStatus last = process->status(true, now);
  if (!last.pools.empty()) pools_.update(pid, std::move(last.pools), now);
  groups_.update(pid, std::move(last.groups), now);
  pools_.remove(pid, now);
  groups_.remove(pid, now);
}

std::shared_ptr<Process> Service::target() const {
  const std::lock_guard lock(mutex_);
  return target_;
}

std::vector<std::shared_ptr<Process>> Service::processes() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::shared_ptr<Process>> all;
  if (target_) all.push_back(target_);
  for (const auto& [pid, descendant] : descendants_) all.push_back(descendant.process);
  return all;
}

std::shared_ptr<history::Store> Service::history() const {
  const std::lock_guard lock(mutex_);
  return history_;
}

model::ProcessStatus Service::status(bool with_groups) {
  std::unique_lock lock(mutex_);
  const bool is_summed = is_summed_;
  const std::shared_ptr<Process> target = target_;
  const std::optional<model::Exit> exit = exit_;
  std::optional<model::Identity> identity = identity_;
  lock.unlock();
  model::ProcessStatus status;
  if (is_summed) {
    status = summed_status(with_groups);
  } else if (target) {
    status = target->status(with_groups);
  }
  inferred_pools_->add_to(status.pools, base::Clock::now());
  if (status.pid == 0) status.exit = exit;
  status.identity = std::move(identity);
  findings_.add_to(status);
  return status;
}

model::ProcessStatus Service::summed_status(bool with_groups) {
  const std::lock_guard totals(totals_mutex_);
  std::unique_lock lock(mutex_);
  const std::shared_ptr<Process> target = target_;
  const std::map<pid_t, Descendant> descendants = descendants_;
  lock.unlock();

  const base::Clock::time_point now = base::Clock::now();
  const auto read = [&](Process& process) {
    model::ProcessStatus status = process.status(with_groups, now);
    pools_.update(process.pid(), std::move(status.pools), now);
    if (with_groups) groups_.update(process.pid(), std::move(status.groups), now);
    return status;
  };
  model::ProcessStatus sum = target ? read(*target) : model::ProcessStatus();
  for (const auto& [pid, descendant] : descendants)
    add_descendant_status(sum, read(*descendant.process), descendant.is_newborn);
  sum.pools = pools_.sum(now);
  if (with_groups) sum.groups = groups_.sum(now);
  return sum;
}

void Service::add_pools_to_history(Process& process, std::vector<model::Pool> pools) {
  std::unique_lock lock(mutex_);
  if (&process != target_.get()) return;
  const bool is_summed = is_summed_;
  lock.unlock();
  const base::Clock::time_point now = base::Clock::now();
  if (is_summed) {
    const std::lock_guard totals(totals_mutex_);
    for (const auto& member : processes()) pools_.update(member->pid(), member->read_pools().pools, now);
    pools = pools_.sum(now);
    // So the history of each name goes on, whichever processes have a pool of that name.
    for (model::Pool& pool : pools) pool.id = 0;
  }
  inferred_pools_->add_to(pools, now);
  process.history().add_pools(pools, std::chrono::system_clock::now(), process.history_bytes());
}

}  // namespace threadvitals::watch
