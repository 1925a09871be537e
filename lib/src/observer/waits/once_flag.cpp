// pthread_once, and so std::call_once. The function that waits for the flag is also the one that calls the
// routine, so the holder has it further out on its stack, with the flag's address in that frame.

#include <algorithm>

#include "observer/waits/futex_wait.hpp"
#include "observer/waits/holder_search.hpp"

namespace threadvitals::waits {

std::optional<LockWait> read_once_flag(const FutexWait& wait) {
  // The bits above these two count forks.
  constexpr std::uint32_t state_bits = 3, in_progress = 1;
  if (wait.operation != FUTEX_WAIT || wait.timed || (wait.value & state_bits) != in_progress)
    return std::nullopt;
  const std::uint64_t function = wait.frames.front().function_address;
  if (function == 0 || wait.under("syscall")) return std::nullopt;

  const pid_t holder =
      sole_holder(wait, wait.frames.front(), [&](std::span<const model::Frame> frames, std::size_t i) {
        if (frames[i].function_address != function || frames[i].address == frames.front().address)
          return false;
        return i + 1 < frames.size() && std::ranges::count(stack_words(wait.memory, frames[i].stack_pointer,
                                                                       frames[i + 1].stack_pointer),
                                                           wait.word) > 0;
      });
  if (holder == 0 && !wait.under("pthread_once")) return std::nullopt;
  const std::string name = variable_at(*wait.scene, wait.word);
  return LockWait{.kind = model::WaitKind::lock,
                  .address = wait.word,
                  .owner = holder,
                  .evidence = LockWait::Evidence::layout,
                  .name = name.empty() ? "a once flag" : "the once flag " + name};
}

}  // namespace threadvitals::waits
