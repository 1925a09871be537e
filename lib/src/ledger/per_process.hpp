#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "ledger/region.hpp"

namespace threadvitals::ledger {

/// The process's one `State`, made on first use and never destroyed. A forked child, which may have inherited
/// it with a lock held, makes its own. Any thread may call these.
template <class State>
class PerProcess {
 public:
  /// Null if this process has made none yet.
  static State* existing() noexcept {
    Entry* entry = latest_.load();
    return entry != nullptr && entry->generation == Region::generation() ? &entry->state : nullptr;
  }

  static State& get() {
    Entry* stale = latest_.load();
    if (State* state = existing()) return *state;
    auto made = std::make_unique<Entry>();
    return (latest_.compare_exchange_strong(stale, made.get()) ? made.release() : stale)->state;
  }

 private:
  struct Entry {
    const std::uint64_t generation = Region::generation();
    State state;
  };

  static inline std::atomic<Entry*> latest_{nullptr};
};

}  // namespace threadvitals::ledger
