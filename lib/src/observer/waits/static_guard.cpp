// The guard of a function's static variable. Its holder is the thread that is further on in the same
// function, in the variable's initialiser. libstdc++ waits on the guard itself. libc++ has one condition
// variable for all guards, and records the holder.

#include "observer/waits/futex_wait.hpp"
#include "observer/waits/holder_search.hpp"

namespace threadvitals::waits {

namespace {

/// Sets the address and the owner, if the waiter's frames have saved the guard's address.
void find_libcxx_guard(const FutexWait& wait, const model::Frame& waiting, LockWait& lock) {
  struct Guard {
    std::uint32_t state;
    pid_t owner;
  };
  constexpr std::uint32_t pending_with_waiters = 0x600;
  for (const std::uint64_t word : words_up_to(wait, waiting)) {
    const auto guard = wait.memory.read_value<Guard>(word / 8 * 8);
    if (!guard || guard->state != pending_with_waiters) continue;
    lock.address = word / 8 * 8;
    lock.owner = is_thread_id(guard->owner) ? guard->owner : 0;
    return;
  }
}

}  // namespace

std::optional<LockWait> read_static_guard(const FutexWait& wait) {
  const model::Frame* guard = wait.frame_named("__cxa_guard_acquire");
  if (guard == nullptr) return std::nullopt;
  LockWait lock{.kind = model::WaitKind::lock, .address = wait.word, .evidence = LockWait::Evidence::layout};
  constexpr std::uint32_t awaited_in_libstdcxx = 0x1'0100;
  if (wait.value != awaited_in_libstdcxx) find_libcxx_guard(wait, *guard, lock);
  constexpr std::string_view prefix = "guard variable for ";
  const std::string name = variable_at(*wait.scene, lock.address);
  lock.name =
      "the initialiser of " + (name.starts_with(prefix) ? name.substr(prefix.size()) : "a static variable");

  if (lock.owner != 0) return lock;

  const model::Frame* const end = wait.frames.data() + wait.frames.size();
  const model::Frame* caller = guard + 1;
  while (caller != end && (caller->inlined || caller->address == guard->address)) ++caller;
  if (caller == end || caller->function_address == 0) return lock;

  // The compiler puts the initialiser's calls right after the call that takes the guard.
  constexpr std::uint64_t longest_initialiser = 1024;
  lock.inferred = true;
  lock.owner = sole_holder(wait, caller->address, [&](std::span<const model::Frame> frames, std::size_t i) {
    return frames[i].function_address == caller->function_address && frames[i].address > caller->address &&
           frames[i].address - caller->address <= longest_initialiser;
  });
  return lock;
}

}  // namespace threadvitals::waits
