#include "observer/waits/glibc/locks.hpp"

#include "observer/waits/glibc/layout.hpp"

namespace threadvitals::waits {
namespace {

std::optional<LockWait> read_glibc_lock(const FutexWait& wait) {
  for (const auto read : {read_join, read_stream_lock, read_rwlock, read_mutex}) {
    if (auto lock = read(wait)) return lock;
  }
  for (const auto read : {read_refused_mutex, read_condition_destruction}) {
    if (auto lock = wait.frames.empty() ? std::nullopt : read(wait)) return lock;
  }
  return read_library_lock(wait);
}

/// The bits above the lowest two count forks.
bool may_be_glibc_once(const FutexWait& wait) { return (wait.value & 3) == 1; }

}  // namespace

const CLibrary glibc_library{read_glibc_lock, may_be_glibc_once, glibc::thread_id_of, true};

}  // namespace threadvitals::waits
