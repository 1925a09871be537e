// Finding things in a snapshot. Each returns null if there is no such thing.
#pragma once

#include <algorithm>
#include <string_view>

#include "model/snapshot.hpp"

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

inline bool is_lock(WaitKind kind) { return kind == WaitKind::mutex || kind == WaitKind::rwlock; }

}  // namespace threadvitals::model
