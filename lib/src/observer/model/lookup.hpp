// Finding things in a snapshot. Each returns null if there is no such thing.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "observer/model/snapshot.hpp"

namespace threadvitals::model {

inline const Thread* thread_with_id(const Snapshot& snapshot, int id) {
  const auto found = std::lower_bound(snapshot.threads.begin(), snapshot.threads.end(), id,
                                      [](const Thread& thread, int wanted) { return thread.id < wanted; });
  return found != snapshot.threads.end() && found->id == id ? &*found : nullptr;
}

/// Who holds the lock that a thread waits for, or whom it joins.
inline const Thread* owner_of(const Snapshot& snapshot, const Thread& waiter) {
  return waiter.wait && waiter.wait->owner_id != 0 ? thread_with_id(snapshot, waiter.wait->owner_id)
                                                   : nullptr;
}

inline const Pool* pool_named(const Snapshot& snapshot, std::string_view name) {
  const auto found = std::find_if(snapshot.pools.begin(), snapshot.pools.end(),
                                  [name](const Pool& pool) { return pool.name == name; });
  return found != snapshot.pools.end() ? &*found : nullptr;
}

inline const Module* module_of(const Snapshot& snapshot, const Frame& frame) {
  return frame.module && *frame.module < snapshot.modules.size() ? &snapshot.modules[*frame.module] : nullptr;
}

/// Whether a frame lies in the C or C++ runtime, an interpreter, a sanitizer, or one of our own libraries.
inline bool is_in_runtime(const Snapshot& snapshot, const Frame& frame) {
  constexpr std::array<std::string_view, 22> prefixes{
      "libc.so",  "libc-",     "libpthread", "libstdc++", "libc++",   "libgcc_s",        "libm.so",
      "ld-linux", "[vdso]",    "linux-vdso", "libtsan",   "libasan",  "libthreadvitals", "threadvitals-http-",
      "libnss_",  "libresolv", "ld-2.",      "ld-musl",   "libdl.so", "libdl-2.",        "libm-2.",
      "librt-2."};
  if (frame.interpreter || frame.built_in_libc) return true;
  const Module* module = module_of(snapshot, frame);
  return module != nullptr &&
         std::any_of(prefixes.begin(), prefixes.end(),
                     [module](std::string_view prefix) { return module->name.starts_with(prefix); });
}

/// Whether a thread is a Monitor's own, in none of the host's code, and waits for no lock.
inline bool is_observer_at_rest(const Snapshot& snapshot, const Thread& thread) {
  return thread.name.starts_with("tv-") && thread.state != ThreadState::blocked &&
         std::all_of(thread.frames.begin(), thread.frames.end(),
                     [&](const Frame& frame) { return is_in_runtime(snapshot, frame); });
}

inline bool is_worker_of(const Pool& pool, const Thread& thread) {
  if (pool.is_declared()) return thread.pool == pool.name;
  return std::ranges::count(pool.workers, thread.namespace_id, &Worker::namespace_thread_id) > 0;
}

inline bool is_lock(WaitKind kind) {
  return kind == WaitKind::mutex || kind == WaitKind::rwlock || kind == WaitKind::lock;
}

inline bool waits_for_lock(const Thread& thread) {
  return thread.wait && (is_lock(thread.wait->kind) || thread.wait->kind == WaitKind::file_lock);
}

inline bool waits_in_open(const Thread& thread) {
  return thread.wait && (thread.wait->system_call == "open" || thread.wait->system_call == "openat");
}

/// A task that is declared long-lived, as an event loop is, may itself wait for work.
inline bool is_in_task(const Thread& thread) { return thread.task && !thread.task_long_lived; }

/// For how long a thread is known not to have run.
inline double seconds_asleep(const Thread& thread) {
  return std::max(thread.wait_seconds.value_or(0), thread.quiet_seconds.value_or(0));
}

}  // namespace threadvitals::model
