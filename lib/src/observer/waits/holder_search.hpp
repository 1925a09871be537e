#pragma once

#include <functional>

#include "observer/waits/futex_wait.hpp"

namespace threadvitals::waits {

/// For a lock that records no owner, but whose holder must have a certain frame on its stack.
///
/// Returns the id, as its process sees it, of the one thread that has a frame which `holds` accepts. It is
/// given the thread's frames and an index. Returns 0 if there is no such thread, or several. All who wait
/// on one futex with the same `key` share one search.
inline pid_t sole_holder(const FutexWait& wait, std::uint64_t key,
                         const std::function<bool(std::span<const model::Frame>, std::size_t)>& holds) {
  const auto [entry, is_new] = wait.scene->holders.try_emplace({wait.word, key});
  pid_t& holder = entry->second;
  if (!is_new || !wait.scene->has_all_threads) return holder;
  for (const source::Sample* sample : wait.scene->samples) {
    const std::vector<model::Frame>& frames = sample->thread.frames;
    for (std::size_t i = 1; i < frames.size(); ++i) {
      if (frames[i].inlined || !holds(frames, i)) continue;
      if (holder != 0) return holder = 0;
      holder = sample->thread.namespace_id;
      break;
    }
  }
  return holder;
}

}  // namespace threadvitals::waits
