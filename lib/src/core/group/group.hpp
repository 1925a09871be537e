#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/group/admission.hpp"
#include "core/group/dispatcher.hpp"
#include "core/group/group_state.hpp"
#include "core/group/lane_threads.hpp"
#include "core/group/progress.hpp"
#include "core/group/supervisor.hpp"
#include "core/reporting/open_work.hpp"

namespace threadvitals::pool {

/// An executor group: its parts, and its life cycle. The `ExecutorGroup`, the supervisor and callers that
/// wait share it. The supervisor joins the lanes, so they need no share of their own.
///
///     producer --> Admission --> GroupState --> Dispatcher --> LaneThreads --> call_handler
///                                    |                              ^
///                  flush <-- Progress                           Supervisor
///
/// Any thread may call any member, but in a forked child only `account` and `options`.
class Group : public std::enable_shared_from_this<Group> {
 public:
  Group(GroupOptions options, std::unique_ptr<detail::GroupClient> client);
  /// Throws std::system_error, with no thread left running, if one cannot be started.
  void start();

  const GroupOptions& options() const noexcept { return state_.options; }
  const ledger::Account& account() const noexcept { return state_.account; }
  /// Whether the calling thread is one of its lanes.
  bool is_current() const noexcept { return lane_threads_.is_current(); }
  Admission& admission() noexcept { return admission_; }

  void pin(std::string_view key, std::size_t lane);
  bool flush(std::optional<std::string_view> key, GroupLock::Deadline deadline);
  std::uint64_t completed_through();
  std::vector<std::string> halted_keys();
  bool resume(std::string_view key);
  PoolStats stats();
  OpenWork drain_step();

  void shutdown();
  void shutdown_now(void* lists, GroupClock::time_point deadline);
  bool await_termination(GroupClock::time_point deadline);
  /// For the destructor of the `ExecutorGroup`.
  void drain_and_join() noexcept;

 private:
  /// The caller holds the lock.
  void close() noexcept;

  GroupState state_;
  Admission admission_{state_};
  Progress progress_{state_};
  Dispatcher dispatcher_{state_, admission_, progress_};
  LaneThreads lane_threads_{state_, dispatcher_, progress_};
  Supervisor supervisor_{state_, lane_threads_, progress_};
};

}  // namespace threadvitals::pool
