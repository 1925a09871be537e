// The C library's inner locks, as in malloc, localtime and syslog. They record no owner. But a thread that
// waits for one in a signal handler, having been interrupted in the same part of the library, holds it
// itself.

#include <algorithm>
#include <array>
#include <iterator>

#include "observer/unwind/processor.hpp"
#include "observer/waits/glibc/locks.hpp"

namespace threadvitals::waits {
namespace {

/// Where the exported function of that name, in the module of `frame`, may go on with a jump. It then leaves
/// no frame, and in a stripped library the function that it jumps to has no name.
void add_jump_targets(const Scene& scene, const model::Frame& frame, std::string_view name,
                      std::vector<std::uint64_t>& targets) {
  const std::uint64_t start = variable_beside(scene, frame.address, name);
  std::array<std::byte, 512> code{};
  if (start == 0 || scene.source.read(start, code) != code.size()) return;
  std::ranges::copy(unwind::possible_jump_targets(code, start), std::back_inserter(targets));
}

/// Tells the frames of `malloc` and its kin.
class AllocatorFrames {
 public:
  explicit AllocatorFrames(const FutexWait& wait) {
    if (!wait.library_is_separate) return;
    for (const char* name : {"malloc", "free"})
      add_jump_targets(*wait.scene, wait.frames.front(), name, inner_functions_);
  }

  bool operator()(const model::Frame& frame) const {
    if (frame.function.empty()) return std::ranges::count(inner_functions_, frame.function_address) > 0;
    constexpr std::array names{"malloc",        "calloc",    "realloc", "memalign",
                               "aligned_alloc", "_int_free", "cfree"};
    return frame.function == "free" || frame.function == "__libc_free" ||
           std::ranges::any_of(
               names, [&](const char* name) { return frame.function.find(name) != std::string::npos; });
  }

 private:
  std::vector<std::uint64_t> inner_functions_;
};

bool is_inner_lock(const FutexWait& wait) {
  if (wait.under("lll_lock_wait_private")) return true;
  // Before glibc 2.34 that function was not exported, but then `libc` had no other locks.
  return wait.library_is_separate && wait.frames.front().function.empty() &&
         variable_beside(*wait.scene, wait.frames.front().address, "pthread_create") == 0;
}

}  // namespace

std::optional<LockWait> read_library_lock(const FutexWait& wait) {
  if (wait.operation != FUTEX_WAIT || wait.value != 2 || wait.under("syscall")) return std::nullopt;
  if (!is_inner_lock(wait)) {
    // A mutex that is between two owners. Other waits may be for 2 as well, such as a barrier's.
    const bool nameless_in_glibc = wait.library_is_separate && wait.frames.front().function.empty();
    if (!wait.frames.empty() && !nameless_in_glibc && !wait.under("lll_lock_wait")) return std::nullopt;
    return LockWait{.address = wait.word};
  }

  const AllocatorFrames is_allocator(wait);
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
