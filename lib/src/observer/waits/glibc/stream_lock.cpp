// The lock of a stdio stream, which printf, fwrite and flockfile take. It records its holder's `pthread_t`.

#include "observer/waits/glibc/layout.hpp"
#include "observer/waits/glibc/locks.hpp"

namespace threadvitals::waits {
namespace {

/// Empty for glibc's other locks of this shape.
std::string stream_lock_name(const FutexWait& wait) {
  const auto is_its_stream = [&](std::uint64_t stream) {
    return stream != 0 &&
           wait.memory.read_value<std::uint64_t>(stream + glibc::stream_lock_offset) == wait.word;
  };
  // fopen allocates a stream and its lock together.
  if (const std::uint64_t stream = wait.word - glibc::stream_bytes; is_its_stream(stream)) {
    return stream_name(wait,
                       wait.memory.read_value<int>(stream + glibc::stream_descriptor_offset).value_or(-1));
  }
  for (const std::string name : {"stdout", "stderr", "stdin"}) {
    if (is_its_stream(variable_beside(*wait.scene, wait.word, "_IO_2_1_" + name + '_')))
      return "the lock of " + name;
  }
  return {};
}

}  // namespace

std::optional<LockWait> read_stream_lock(const FutexWait& wait) {
  if (wait.operation != FUTEX_WAIT || wait.shared || wait.value != 2 || wait.word % 8 != 0)
    return std::nullopt;
  const auto lock = wait.memory.read_value<glibc::StreamLock>(wait.word).value_or(glibc::StreamLock{});
  const pid_t owner = lock.lock == 2 && lock.count >= 0 ? glibc::thread_id_of(wait.memory, lock.owner) : 0;
  if (owner == 0) return std::nullopt;
  return LockWait{.kind = model::WaitKind::lock,
                  .address = wait.word,
                  .owner = owner,
                  .evidence = LockWait::Evidence::layout,
                  .name = wait.scene != nullptr ? stream_lock_name(wait) : ""};
}

}  // namespace threadvitals::waits
