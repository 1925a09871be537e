#include "core/group/lane_threads.hpp"

#include <pthread.h>
#include <unistd.h>

#include <cerrno>
#include <mutex>
#include <new>
#include <utility>

#include "core/reporting/death_report.hpp"
#include "core/reporting/label.hpp"
#include "core/threading/spinner.hpp"
#include "core/threading/thread_start.hpp"

namespace threadvitals::pool {
namespace {

/// The id of the group that this thread is a lane of. It stays set while thread-local objects are destroyed.
thread_local std::uint64_t current_group_id = 0;

/// Each visit to the lock takes a producer's cache lines away. A lane with a very quick handler would come
/// back for every few messages, and slow down the very producer that it waits for.
void throttle_lane(const ledger::Clock& clock, std::uint64_t since) noexcept {
  for (const std::uint64_t least = clock.ticks(spin_seconds); clock.now() - since < least;) relax_cpu();
}

}  // namespace

LaneThreads::LaneThreads(GroupState& state, Dispatcher& dispatcher, Progress& progress)
    : state_(state), dispatcher_(dispatcher), progress_(progress) {
  ::pthread_sigmask(SIG_SETMASK, nullptr, &signal_mask_);
  for (std::size_t number = 0; number < state.lanes.size(); ++number) {
    Lane& lane = state.lanes[number];
    lane.owner = this;
    lane.number = number;
    lane.thread_name = thread_name(state.account.name(), number + 1);
  }
}

bool LaneThreads::is_current() const noexcept { return current_group_id == state_.account.id(); }

int LaneThreads::start(Lane& lane) noexcept {
  try {
    lane.slot = state_.account.reserve_slot();
  } catch (const std::bad_alloc&) {
    return ENOMEM;
  }
  pthread_t thread{};
  if (const int error = start_masked_thread(thread, state_.options.stack_size, &thread_main, &lane)) {
    state_.account.vacate(lane.slot);
    return error;
  }
  state_.account.occupy(lane.slot);
  lane.thread = thread;
  lane.down_since.reset();
  return 0;
}

void* LaneThreads::thread_main(void* lane) {
  struct ExitGuard {
    Lane& lane;
    bool served = false;
    ~ExitGuard() {
      ::pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, nullptr);
      if (!served && !lane.owner->state_.account.inherited())
        lane.owner->record_death(lane, ledger::DeathCause::thread_exit);
    }
  } guard{*static_cast<Lane*>(lane)};

  guard.lane.owner->serve(guard.lane);
  guard.served = true;
  return nullptr;
}

void LaneThreads::serve(Lane& lane) {
  current_group_id = state_.account.id();
  lane.slot.record().thread_id.set(::gettid());
  ::pthread_setname_np(::pthread_self(), lane.thread_name.c_str());
  ::pthread_sigmask(SIG_SETMASK, &signal_mask_, nullptr);

  std::unique_lock lock(state_.lock);
  while (dispatcher_.take_batch(lane)) {
    lock.unlock();
    const std::uint64_t started_at = state_.account.clock().now();
    BatchOutcome outcome = call_handler(state_, lane, started_at);
    // The handler forked, and this is the child: the lock and the records are the parent's.
    if (state_.account.inherited()) return;
    if (lane.run.count < state_.options.max_batch && state_.lock.was_contended())
      throttle_lane(state_.account.clock(), started_at);
    lock.lock();
    dispatcher_.finish_batch(lane, std::move(outcome));
  }
  state_.account.vacate(lane.slot);
}

void LaneThreads::record_death(Lane& lane, ledger::DeathCause cause) noexcept {
  const DeathReport report(state_.account, lane.slot, cause);
  if (ledger::is_busy(lane.slot.record())) lane.slot.end(state_.account.clock().now());
  {
    const std::lock_guard lock(state_.lock);
    state_.account.record().deaths[static_cast<std::size_t>(cause)].add();
    state_.account.vacate(lane.slot);
    lane.down_since = GroupClock::now();
    state_.lock.wake(state_.supervisor_sleeper);
    if (lane.box != nullptr) dispatcher_.requeue_batch(lane);
    // The dead thread may have been woken for a key, which another lane must now take.
    state_.scheduler.wake_idle_lane();
    progress_.update();
  }
  report.send(lane.thread_name, false);
}

void LaneThreads::join() noexcept {
  for (const Lane& lane : state_.lanes) {
    if (lane.thread) ::pthread_join(*lane.thread, nullptr);
  }
}

}  // namespace threadvitals::pool
