#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string_view>

#include <threadvitals/pool_probe.hpp>

#include "core/reporting/open_work.hpp"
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
  /// Undoes `count_queued`, and perhaps the count of that task as dropped.
  void take_back_queued(bool was_dropped) noexcept;
  void rejected() noexcept;
  void set_queued(std::size_t tasks) noexcept;
  void set_threads(std::size_t threads) noexcept;
  void report_death(std::string_view label) noexcept;
  ledger::Counts counts();
  OpenWork drain_step();

  /// Gives the calling thread a worker slot. It is `declared` unless it has only begun a task.
  ledger::WorkerSlot join(bool declared);
  void leave(ledger::WorkerSlot slot) noexcept;
  /// Counts the death and the tasks that it cut short, and frees the slot for a replacement.
  void record_death(ledger::WorkerSlot slot, ledger::DeathCause cause) noexcept;

 private:
  void mark_wrapped(std::uint64_t now) noexcept;
  void count_on_shared_stripe() noexcept;
  std::uint64_t started(bool directly_too) noexcept;
  void record_death_under_lock(ledger::WorkerSlot slot, ledger::DeathCause cause) noexcept;
  void find_vanished_workers() noexcept;
  /// These need the mutex.
  void vacate(ledger::WorkerSlot slot) noexcept;
  void count_replacements(std::uint64_t new_threads) noexcept;

  /// Guards the account's slots and what follows it.
  std::mutex mutex_;
  ledger::Account account_;
  std::uint64_t replacements_due_ = 0;
  std::uint64_t next_vanished_check_ = 0;
  /// The threads that have a slot, and how many of them are taken to have left the pool unseen.
  std::uint64_t members_ = 0;
  std::uint64_t departed_ = 0;
  bool threads_are_reported_ = false;
  std::atomic<bool> has_had_workers_{false};

  /// Where a reported queue ended when it was last marked; 0 if it has been empty since.
  std::atomic<std::uint64_t> reported_tail_{0};
  /// One bit for each reserved stripe.
  std::atomic<std::uint32_t> held_stripes_{0};
};

}  // namespace threadvitals::pool
