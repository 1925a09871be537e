#include "observer/snapshot/pools/vanished_workers.hpp"

#include <unistd.h>

#include <algorithm>
#include <climits>
#include <csignal>

#include "observer/base/file.hpp"
#include "observer/source/live/live_process.hpp"

namespace threadvitals::snapshot {
namespace {

/// A thread that left in good order just after its slot was copied is absent once. So is every thread
/// of a process that is just being killed.
constexpr std::chrono::milliseconds absent_before_vanished{200};
/// Long enough for the probe's own report to arrive, once it has freed the slot.
constexpr std::chrono::seconds absence_remembered{10};

void count_as_dead(ledger::PoolReading& pool, const ledger::WorkerReading& worker,
                   const ledger::WorkerReading& then) {
  ledger::Counts& counts = pool.counts;
  ++counts.deaths[static_cast<std::size_t>(ledger::DeathCause::vanished)];
  counts.threads -= std::min<std::uint64_t>(counts.threads, 1);
  if (!worker.task) return;
  counts.active -= std::min<std::uint64_t>(counts.active, 1);
  ++counts.completed;
  ++counts.failed;
  if (then.task)
    pool.busy_ticks -= static_cast<double>(ledger::ticks_between(then.task->ticks, worker.task->ticks));
}

}  // namespace

VanishedWorkers::VanishedWorkers(pid_t pid)
    : pid_(pid), in_other_namespace_(pid != ::getpid() && live::opener(pid)()->in_other_namespace()) {}

bool VanishedWorkers::process_lives() const {
  if (pid_ == ::getpid()) return true;
  // A thread shows no memory once it has begun to exit, and the main thread may exit before the others.
  const auto has_memory = [this](pid_t id) {
    const auto statm = base::read_record(base::path_of(pid_, "task/" + std::to_string(id) + "/statm"));
    return statm && !statm->empty() && !statm->starts_with("0 ");
  };
  return std::ranges::any_of(base::list_numbers(base::path_of(pid_, "task")).value_or(std::vector<int>()),
                             has_memory);
}

bool VanishedWorkers::is_present(std::uint64_t namespace_id) {
  if (namespace_id == 0 || namespace_id > INT_MAX) return true;
  const auto own_id = static_cast<pid_t>(namespace_id);
  // Signal 0 is never delivered: it only asks whether the thread exists, at less cost than a read of /proc.
  const pid_t id = in_other_namespace_ ? ids_.remembered_id(own_id) : own_id;
  if (id != 0 && (::tgkill(pid_, id, 0) == 0 || errno != ESRCH)) return true;
  // A thread that cannot be looked up just now counts as present.
  return in_other_namespace_ && ids_.live_thread_with(*live::opener(pid_)(), own_id) != 0;
}

std::vector<ledger::DeathEvent> VanishedWorkers::find(const std::vector<ledger::PoolReading>& pools,
                                                      Clock::time_point now) {
  std::vector<ledger::DeathEvent> deaths;
  for (const ledger::PoolReading& pool : pools) {
    if (pool.counts.kind != ledger::PoolKind::probe) continue;
    for (const ledger::WorkerReading& worker : pool.workers) {
      if (is_present(worker.thread_id)) continue;
      Absence& absence =
          absences_.try_emplace({pool.counts.id, worker.thread_id}, Absence{.first = now, .worker = worker})
              .first->second;
      absence.last = now;
      if (absence.reported || now - absence.first < absent_before_vanished || !process_lives()) continue;
      absence.reported = true;
      deaths.push_back({.unix_ns = ledger::nanoseconds_on(CLOCK_REALTIME),
                        .cause = ledger::DeathCause::vanished,
                        .pool_id = pool.counts.id,
                        .pool = pool.name,
                        .worker = absence.worker});
    }
  }
  std::erase_if(absences_, [&](const auto& entry) {
    return now - entry.second.last > (entry.second.reported ? absence_remembered : std::chrono::seconds(0));
  });
  return deaths;
}

void VanishedWorkers::remove_from(std::vector<ledger::PoolReading>& pools) const {
  if (absences_.empty()) return;
  for (ledger::PoolReading& pool : pools) {
    std::erase_if(pool.workers, [&](const ledger::WorkerReading& worker) {
      const auto absence = absences_.find({pool.counts.id, worker.thread_id});
      if (absence == absences_.end() || !absence->second.reported) return false;
      count_as_dead(pool, worker, absence->second.worker);
      return true;
    });
  }
}

bool VanishedWorkers::has_reported(const ledger::DeathEvent& death) const {
  const auto absence = absences_.find({death.pool_id, death.worker.thread_id});
  return death.cause == ledger::DeathCause::vanished && absence != absences_.end() &&
         absence->second.reported;
}

}  // namespace threadvitals::snapshot
