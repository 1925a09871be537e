#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>

#include <threadvitals/pool_probe.hpp>

#include "ledger/account.hpp"

namespace threadvitals::pool {

/// A probed pool's account, shared by its `PoolProbe` and by the threads that have worked for it.
///
/// Any thread may call any member, but in a forked child only `inherited`.
class Probe : public std::enable_shared_from_this<Probe> {
 public:
  /// Makes a probe, which lives at least until `close`.
  static Probe* open(const ProbeOptions& options);
  void close() noexcept;
  /// Null once it is closed, or if it is an ancestor process's.
  static std::shared_ptr<Probe> find(std::uint64_t id) noexcept;

  /// Replaces an inherited probe with one of this process, once however many threads try.
  static Probe* reopen(std::atomic<Probe*>& inherited, const ProbeOptions& options);

  explicit Probe(const ProbeOptions& options);

  const ledger::Account& account() const { return account_; }
  bool inherited() const noexcept { return account_.inherited(); }
  bool closed() const noexcept { return account_.record().id.get() == 0; }

  /// Reserves a stripe of the queued-task counter for the calling thread. Returns null if all are reserved.
  ledger::Stripe* hold_stripe() noexcept;
  void release_stripe(const ledger::Stripe& stripe) noexcept;
  /// Counts a queued task, and returns `now`. `held` is the thread's own stripe, or null.
  [[gnu::always_inline]] std::uint64_t count_queued(ledger::Stripe* held, std::uint64_t now) noexcept {
    if (account_.mark_due(now)) [[unlikely]]
      mark_wrapped(now);
    if (held != nullptr) [[likely]] {
      held->held.bump();
    } else {
      count_on_shared_stripe();
    }
    return now;
  }
  void rejected() noexcept;
  void set_queued(std::size_t tasks) noexcept;
  ledger::Counts counts();

  /// Gives the calling thread a worker slot.
  ledger::WorkerSlot join();
  void leave(ledger::WorkerSlot slot) noexcept;
  /// Counts the death and the tasks that it cut short, and frees the slot for a replacement.
  void record_death(ledger::WorkerSlot slot, ledger::DeathCause cause) noexcept;

 private:
  void mark_wrapped(std::uint64_t now) noexcept;
  void count_on_shared_stripe() noexcept;
  std::uint64_t started(bool directly_too) noexcept;
  void record_death_under_lock(ledger::WorkerSlot slot, ledger::DeathCause cause) noexcept;
  void find_vanished_workers() noexcept;

  /// Guards the account's slots and what follows it.
  std::mutex mutex_;
  ledger::Account account_;
  std::uint64_t replacements_due_ = 0;
  std::uint64_t next_vanished_check_ = 0;

  /// Where a reported queue ended when it was last marked; 0 if it has been empty since.
  std::atomic<std::uint64_t> reported_tail_{0};
  /// One bit for each reserved stripe.
  std::atomic<std::uint32_t> held_stripes_{0};
};

}  // namespace threadvitals::pool
