// pthread_once, and so std::call_once. The function that waits for the flag is also the one that calls the
// routine, so the holder has it further out on its stack, with the flag's address in that frame.

#include <algorithm>
#include <vector>

#include "observer/waits/futex_wait.hpp"
#include "observer/waits/holder_search.hpp"

namespace threadvitals::waits {
namespace {

bool stack_has(const source::Memory& memory, std::uint64_t begin, std::uint64_t end, std::uint64_t word) {
  constexpr std::uint64_t largest_frame = 512;
  if (end <= begin || end - begin > largest_frame) return false;
  std::vector<std::uint64_t> words((end - begin) / 8);
  memory.read(begin, std::as_writable_bytes(std::span(words)));
  return std::ranges::count(words, word) > 0;
}

}  // namespace

std::optional<LockWait> read_once_flag(const FutexWait& wait) {
  // The bits above these two count forks.
  constexpr std::uint32_t state_bits = 3, in_progress = 1;
  if (wait.operation != FUTEX_WAIT || wait.timed || (wait.value & state_bits) != in_progress)
    return std::nullopt;
  const std::uint64_t function = wait.frames.front().function_address;
  if (function == 0 || wait.under("syscall")) return std::nullopt;

  const pid_t holder = sole_holder(*wait.scene, [&](std::span<const model::Frame> frames, std::size_t i) {
    if (frames[i].function_address != function || frames[i].address == frames.front().address) return false;
    return i + 1 < frames.size() &&
           stack_has(wait.memory, frames[i].stack_pointer, frames[i + 1].stack_pointer, wait.word);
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
