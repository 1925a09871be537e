#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "observer/snapshot/pools/pool_source.hpp"
#include "observer/watch/scheduler.hpp"

namespace threadvitals::watch {

/// Wakes a job as soon as its ledger has an event. One thread sleeps on the futexes of up to 127 ledgers.
/// Any thread may call any member.
class LedgerListener {
 public:
  /// The scheduler must outlive it.
  explicit LedgerListener(Scheduler& scheduler) : scheduler_(scheduler) {}
  ~LedgerListener();

  /// Take the ledger's events after this. False if the job must wait for them itself: the ledger is not
  /// mapped, no thread can be started, or there is no `futex_waitv`, as before Linux 5.16.
  bool add(const Scheduler::Job& job, std::shared_ptr<snapshot::PoolSource> ledger);
  void remove(const Scheduler::Job& job) noexcept;

 private:
  struct Ledger {
    const Scheduler::Job* job = nullptr;
    /// Keeps the futex mapped.
    std::shared_ptr<snapshot::PoolSource> source;
    std::uint32_t seen = 0;
  };
  struct Sleeper {
    std::vector<Ledger> ledgers;
    /// A futex, which rises when `ledgers` or `stopping_` changes.
    std::uint32_t changes = 0;
    std::thread thread;
  };

  void listen(Sleeper& sleeper);
  static void notify(Sleeper& sleeper);

  Scheduler& scheduler_;
  /// Guards what follows. It is taken before the scheduler's.
  std::mutex mutex_;
  std::list<Sleeper> sleepers_;
  bool stopping_ = false;
};

}  // namespace threadvitals::watch
