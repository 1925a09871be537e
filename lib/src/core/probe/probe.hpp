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
  /// It lives at least until `close`.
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

  /// A stripe for the calling thread alone; null if all are held.
  ledger::Stripe* hold_stripe() noexcept;
  void release_stripe(const ledger::Stripe& stripe) noexcept;
  /// Returns `now`. `held` may be null.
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

  /// For the calling thread.
  ledger::Seat join();
  void leave(ledger::Seat seat) noexcept;
  /// Counts the death and the tasks that it cut short, and frees the seat for a replacement.
  void bury(ledger::Seat seat, ledger::DeathCause cause) noexcept;

 private:
  void mark_wrapped(std::uint64_t now) noexcept;
  void count_on_shared_stripe() noexcept;
  std::uint64_t started(bool directly_too) noexcept;
  void bury_under_lock(ledger::Seat seat, ledger::DeathCause cause) noexcept;
  void bury_vanished() noexcept;

  /// Guards the account's seats and what follows it.
  std::mutex mutex_;
  ledger::Account account_;
  std::uint64_t replacements_due_ = 0;
  std::uint64_t next_roll_call_ = 0;

  /// Where a reported queue ended when it was last marked; 0 if it has been empty since.
  std::atomic<std::uint64_t> reported_tail_{0};
  /// A bit for each.
  std::atomic<std::uint32_t> held_stripes_{0};
};

}  // namespace threadvitals::pool
