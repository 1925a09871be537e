#pragma once

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include <threadvitals/detail/untyped_group.hpp>

#include "core/group/backlog.hpp"
#include "core/group/key_scheduler.hpp"
#include "ledger/account.hpp"

namespace threadvitals::pool {

/// An executor group's state, shared by the `ExecutorGroup`, its supervisor and callers that wait.
///
/// One lock guards all of it, so a message gets its number and its place in one step, and the ledger is
/// right whenever the lock is free. A producer takes it for each message, and a lane once for each batch.
/// The supervisor joins the lanes, so they need no share of their own.
///
/// Any thread may call any public member, but in a forked child only `account` and `options`.
class Group : public std::enable_shared_from_this<Group> {
 public:
  using Deadline = GroupLock::Deadline;
  using Clock = std::chrono::steady_clock;

  struct Offer {
    HashedKey key;
    void* message = nullptr;
    std::uint64_t weight = 0;
  };

  struct Admission {
    /// 0 if it was refused.
    std::uint64_t number = 0;
    ledger::RejectReason reason = ledger::RejectReason::exhausted;
  };

  Group(GroupOptions options, std::unique_ptr<detail::GroupClient> client);
  /// Throws std::system_error, with no thread left running, if one cannot be started.
  void start();

  const GroupOptions& options() const noexcept { return options_; }
  const ledger::Account& account() const noexcept { return account_; }
  /// Whether the calling thread is one of its lanes.
  bool is_current() const noexcept;

  // group_admission.cpp

  /// Returns 0, and counts nothing, unless there is room now.
  std::uint64_t accept_at_once(const Offer& offer);
  Admission accept_by(const Offer& offer, Deadline deadline);

  // group.cpp

  void pin(std::string_view key, std::size_t lane);
  bool flush(std::optional<std::string_view> key, Deadline deadline);
  std::uint64_t completed_through();
  std::vector<std::string> halted_keys();
  bool resume(std::string_view key);
  void shutdown();
  void shutdown_now(void* lists, Clock::time_point deadline);
  bool await_termination(Clock::time_point deadline);
  /// For the destructor of the `ExecutorGroup`.
  void drain_and_join() noexcept;
  PoolStats stats();

 private:
  /// A caller that waits, for as long as it is in a line.
  struct Waiter {
    explicit Waiter(IntrusiveList<Waiter>& chain) noexcept : line(chain) { line.push_back(*this); }
    Waiter(const Waiter&) = delete;
    Waiter& operator=(const Waiter&) = delete;
    ~Waiter() { line.remove(*this); }

    IntrusiveList<Waiter>& line;
    Waiter* next = nullptr;
    Waiter* previous = nullptr;
    GroupLock::Sleeper sleeper;
    /// A producer's full mailbox. It is only compared, since it may have been deleted.
    const Mailbox* full = nullptr;
    /// What a flush waits for.
    std::uint64_t number = 0;
    std::optional<HashedKey> key;
  };
  class RoomClaim;
  class Stall;

  /// What came of a batch.
  struct Outcome {
    /// Nothing if the handler returned.
    std::optional<Recovery> recovery;
    std::uint64_t weight = 0;
    std::string failure;
  };

  // group_admission.cpp

  std::uint64_t weight_of(const Offer& offer) const noexcept;
  std::uint64_t accept(Mailbox* box, const Offer& offer, std::uint64_t now);
  Admission wait_for_room(const Offer& offer, Deadline deadline);
  void report_exhaustion(ledger::ExhaustionTrigger trigger) noexcept;
  void announce_key_room(Mailbox& box) noexcept;
  void announce_total_room() noexcept;

  // group_lanes.cpp

  int start_lane(Lane& lane) noexcept;
  static void* lane_main(void* lane);
  void serve(Lane& lane);
  bool take_batch(Lane& lane);
  Outcome handle_batch(Lane& lane, std::uint64_t started_at);
  Outcome consult(Lane& lane, const detail::UntypedBatch& batch, const std::exception_ptr& error);
  void settle(Lane& lane, Outcome outcome) noexcept;
  void recover(Mailbox& box, std::size_t count, Outcome outcome) noexcept;
  void retry_after(Mailbox& box, std::chrono::duration<double> delay) noexcept;
  Mailbox& release_batch(Lane& lane) noexcept;
  /// Takes the lock.
  void record_death(Lane& lane, ledger::DeathCause cause) noexcept;

  // group_supervisor.cpp

  int start_supervisor() noexcept;
  void supervise() noexcept;
  void check_lanes() noexcept;
  Clock::time_point revive_lanes(Clock::time_point now) noexcept;
  void join_lanes() noexcept;

  // group.cpp

  std::uint64_t first_in_hand() const noexcept;
  std::uint64_t first_unfinished() const noexcept;
  /// Nothing while it has yet to wait.
  std::optional<bool> flush_result(const Waiter& flush) const noexcept;
  void wake_all(const IntrusiveList<Waiter>& waiters) noexcept;
  void close() noexcept;
  /// After anything that a flush or a shutdown may be waiting for.
  void note_progress() noexcept;
  void report_leftovers() noexcept;

  const GroupOptions options_;
  const std::unique_ptr<detail::GroupClient> client_;
  ledger::Account account_;
  /// The mask of the thread that made the group, which lanes get whoever starts them.
  sigset_t signal_mask_{};
  pthread_t supervisor_{};

  /// Guards what follows, and the account.
  GroupLock lock_;
  bool closed_ = false;
  /// The weight of the producers in `awaiting_total_room_`, which newcomers must leave room for.
  std::uint64_t claimed_weight_ = 0;
  Backlog backlog_;
  std::vector<Lane> lanes_;
  KeyScheduler scheduler_;
  std::size_t busy_lanes_ = 0;

  /// No further batch starts.
  bool stopping_ = false;
  /// None runs either, so the threads end.
  bool finished_ = false;
  /// The `ExecutorGroup` is being destroyed; and that on a lane, so that nobody waits for the end.
  bool abandoned_ = false;
  bool detached_ = false;

  GroupLock::Sleeper supervisor_sleeper_;
  IntrusiveList<Waiter> awaiting_key_room_;
  IntrusiveList<Waiter> awaiting_total_room_;
  IntrusiveList<Waiter> awaiting_resume_;
  IntrusiveList<Waiter> flushing_;
  IntrusiveList<Waiter> awaiting_end_;
};

}  // namespace threadvitals::pool
