// pthread_once and std::call_once. The function that waits for the flag is also the one that calls the
// routine, so the holder has it further out on its stack, and has the flag's address at hand there.

#include <algorithm>

#include "observer/waits/futex_wait.hpp"
#include "observer/waits/holder_search.hpp"

namespace threadvitals::waits {
namespace {

bool is_in_same_function(const model::Frame& a, const model::Frame& b) {
  // Where musl's functions begin is not known, but this one is short.
  constexpr std::uint64_t longest = 256;
  return a.function_address == b.function_address &&
         (a.function_address != 0 ||
          std::max(a.address, b.address) - std::min(a.address, b.address) < longest);
}

/// `saved_inside` is for a function that keeps the address in a register, which its callees may have saved.
pid_t holder_of_flag(const FutexWait& wait, const model::Frame& waiting, std::uint64_t flag,
                     bool saved_inside) {
  return sole_holder(wait, flag, [&](std::span<const model::Frame> frames, std::size_t i) {
    if (!is_in_same_function(frames[i], waiting) || frames[i].address == waiting.address ||
        i + 1 == frames.size())
      return false;
    const std::uint64_t end = frames[i + 1].stack_pointer, searched = saved_inside ? 8192 : 0;
    const std::uint64_t begin = std::max(frames.front().stack_pointer, frames[i].stack_pointer - searched);
    return std::ranges::count(stack_words(wait.memory, saved_inside ? begin : frames[i].stack_pointer, end),
                              flag) > 0;
  });
}

LockWait once_flag_at(const FutexWait& wait, std::uint64_t flag, pid_t holder) {
  const std::string name = variable_at(*wait.scene, flag);
  return {.kind = model::WaitKind::lock,
          .address = flag,
          .owner = holder,
          .evidence = LockWait::Evidence::layout,
          .name = name.empty() ? "a once flag" : "the once flag " + name};
}

/// All of libc++'s flags share one condition variable. A flag is a word that is 1 while its routine runs.
LockWait libcxx_once_flag(const FutexWait& wait, const model::Frame& waiting) {
  for (const std::uint64_t flag : words_up_to(wait, waiting)) {
    if (flag % 8 != 0 || (flag >= wait.stack_pointer && flag <= waiting.stack_pointer) ||
        wait.memory.read_value<std::uint64_t>(flag) != 1) {
      continue;
    }
    LockWait lock = once_flag_at(wait, flag, holder_of_flag(wait, waiting, flag, true));
    lock.inferred = true;
    if (lock.owner != 0) return lock;
  }
  return {.kind = model::WaitKind::lock, .address = wait.word, .name = "a once flag"};
}

}  // namespace

std::optional<LockWait> read_once_flag(const FutexWait& wait) {
  if (const model::Frame* frame = wait.libcxx_frame("__call_once(")) return libcxx_once_flag(wait, *frame);
  if (wait.operation != FUTEX_WAIT || wait.timed || !wait.scene->runtime.library->may_be_once(wait))
    return std::nullopt;
  // musl waits in a function of its own.
  const std::size_t depth = wait.scene->runtime.library == &musl_library ? 1 : 0;
  if (wait.frames.size() <= depth || (depth == 0 && wait.under("syscall"))) return std::nullopt;
  if (depth == 0 ? wait.frames.front().function_address == 0 : wait.library_frames < 2) return std::nullopt;
  const pid_t holder = holder_of_flag(wait, wait.frames[depth], wait.word, false);
  if (holder == 0 && !wait.under("pthread_once")) return std::nullopt;
  return once_flag_at(wait, wait.word, holder);
}

}  // namespace threadvitals::waits
