// Under `Rejection::block`, a submitter waits for room on a semaphore on its own stack, behind a tag that
// names the pool.

#include "observer/waits/futex_wait.hpp"
#include "observer/waits/tagged_pool.hpp"

namespace threadvitals::waits {

std::optional<LockWait> read_blocked_submit(const FutexWait& wait) {
  if (wait.scene == nullptr || wait.scene->pools.empty() || wait.value != 0 || wait.shared)
    return std::nullopt;
  // Idle threads wait on words elsewhere, so they cost no read.
  constexpr std::uint64_t farthest_up_the_stack = 4096;
  if (wait.word - wait.sample->call->stack_pointer > farthest_up_the_stack) return std::nullopt;

  const auto tag = read_tag<ledger::SubmitterTag>(wait.memory, wait.word - sizeof(ledger::SubmitterTag));
  const TaggedPool awaited = tag ? read_tagged_pool(*wait.scene, tag->pool.bits) : TaggedPool();
  if (awaited.pool == nullptr) return std::nullopt;
  // Submitters wake each other in turn, so one may still be asleep in a pool that has room or is shut down.
  const model::Pool& pool = *awaited.pool;
  const bool full =
      pool.state == model::PoolState::running && pool.queue_capacity && pool.queued >= *pool.queue_capacity;
  return LockWait{
      .kind = model::WaitKind::condition,
      .address = wait.word,
      .evidence = full && awaited.unchanged ? LockWait::Evidence::layout : LockWait::Evidence::none,
      .pool = pool.name};
}

}  // namespace threadvitals::waits
