// The C library's inner locks, as in malloc, localtime and syslog. They record no owner. But a thread that
// waits for one in a signal handler, having been interrupted in the same part of the library, holds it
// itself.

#include <algorithm>
#include <array>

#include "observer/waits/futex_wait.hpp"

namespace threadvitals::waits {
namespace {

bool is_allocator(const model::Frame& frame) {
  constexpr std::array names{"malloc",        "calloc",    "realloc", "memalign",
                             "aligned_alloc", "_int_free", "cfree"};
  return frame.function == "free" || frame.function == "__libc_free" ||
         std::ranges::any_of(
             names, [&](const char* name) { return frame.function.find(name) != std::string::npos; });
}

}  // namespace

std::optional<LockWait> read_library_lock(const FutexWait& wait) {
  if (wait.operation != FUTEX_WAIT || wait.value != 2 || wait.under("syscall")) return std::nullopt;
  if (!wait.under("lll_lock_wait_private")) {
    // A mutex that is between two owners. Other waits may be for 2 as well: a barrier's, and musl's
    // conditions.
    const bool nameless_in_glibc = wait.library_is_separate && wait.frames.front().function.empty();
    if (!wait.frames.empty() && !nameless_in_glibc && !wait.under("lll_lock_wait")) return std::nullopt;
    return LockWait{.address = wait.word};
  }

  const std::span<const model::Frame> waiting = wait.frames.first(wait.library_frames);
  const bool allocates = std::ranges::any_of(waiting, is_allocator);
  LockWait lock{
      .kind = model::WaitKind::lock, .address = wait.word, .name = allocates ? "malloc's lock" : ""};

  const auto same_part = [&](const model::Frame& frame) {
    if (allocates) return is_allocator(frame);
    return frame.function_address != 0 &&
           std::ranges::count(waiting, frame.function_address, &model::Frame::function_address) > 0;
  };
  bool interrupted_in_library = false;
  for (const model::Frame& frame : wait.frames.subspan(wait.library_frames)) {
    if (frame.interrupted) interrupted_in_library = true;
    if (frame.module != wait.frames.front().module) interrupted_in_library = false;
    if (!interrupted_in_library || !same_part(frame)) continue;
    lock.owner = wait.sample->thread.namespace_id;
    lock.evidence = LockWait::Evidence::layout;
    lock.inferred = true;
  }
  return lock;
}

}  // namespace threadvitals::waits
