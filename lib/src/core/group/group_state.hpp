#pragma once

#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include <threadvitals/detail/untyped_group.hpp>

#include "core/group/backlog.hpp"
#include "core/group/group_lock.hpp"
#include "core/group/key_scheduler.hpp"
#include "core/group/lane.hpp"
#include "ledger/account.hpp"

namespace threadvitals::pool {

/// The data that all the parts of an executor group work on.
///
/// One lock guards it and the parts' own members. So a message gets its number and its place in one step, and
/// the ledger is right whenever the lock is free. A producer takes the lock for each message, and a lane once
/// for each batch.
struct GroupState {
  GroupState(GroupOptions chosen, std::unique_ptr<detail::GroupClient> typed_client)
      : options(std::move(chosen)),
        client(std::move(typed_client)),
        account({.name = options.name,
                 .kind = ledger::PoolKind::group,
                 .core_threads = options.lanes,
                 .max_threads = options.lanes,
                 .queue_capacity = options.total_capacity,
                 .stuck_after = options.stuck_after,
                 .exhausted_after = options.exhausted_after,
                 .key_capacity = options.queue_capacity}),
        lock(account.clock()),
        backlog(account, *client),
        lanes(options.lanes),
        scheduler(lanes, options.assignment, lock) {}

  const GroupOptions options;
  const std::unique_ptr<detail::GroupClient> client;
  ledger::Account account;

  /// Guards what follows, and the account.
  GroupLock lock;
  /// True once new messages are refused.
  bool closed = false;
  Backlog backlog;
  std::vector<Lane> lanes;
  KeyScheduler scheduler;
  std::size_t busy_lanes = 0;

  /// True once no further batch may start.
  bool stopping = false;
  /// True once no batch is running either, which ends the threads.
  bool finished = false;
  GroupLock::Sleeper supervisor_sleeper;
};

}  // namespace threadvitals::pool
