// The guard of a function's static variable. Its holder is the thread that is further on in the same
// function, in the variable's initialiser.

#include "observer/waits/futex_wait.hpp"
#include "observer/waits/holder_search.hpp"

namespace threadvitals::waits {

std::optional<LockWait> read_static_guard(const FutexWait& wait) {
  const model::Frame* guard =
      wait.operation == FUTEX_WAIT ? wait.frame_named("__cxa_guard_acquire") : nullptr;
  if (guard == nullptr) return std::nullopt;
  LockWait lock{.kind = model::WaitKind::lock, .address = wait.word, .evidence = LockWait::Evidence::layout};
  constexpr std::string_view prefix = "guard variable for ";
  const std::string name = variable_at(*wait.scene, wait.word);
  lock.name =
      "the initialiser of " + (name.starts_with(prefix) ? name.substr(prefix.size()) : "a static variable");

  const model::Frame* const end = wait.frames.data() + wait.frames.size();
  const model::Frame* caller = guard + 1;
  while (caller != end && (caller->inlined || caller->address == guard->address)) ++caller;
  if (caller == end || caller->function_address == 0) return lock;

  // The compiler puts the initialiser's calls right after the call that takes the guard.
  constexpr std::uint64_t longest_initialiser = 1024;
  lock.inferred = true;
  lock.owner = sole_holder(wait, *caller, [&](std::span<const model::Frame> frames, std::size_t i) {
    return frames[i].function_address == caller->function_address && frames[i].address > caller->address &&
           frames[i].address - caller->address <= longest_initialiser;
  });
  return lock;
}

}  // namespace threadvitals::waits
