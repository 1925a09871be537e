#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "core/group/group_state.hpp"

namespace threadvitals::pool {

struct BatchOutcome {
  /// What to do about the handler's exception. Nothing if the handler returned.
  std::optional<Recovery> recovery;
  std::uint64_t weight = 0;
  /// The exception as text, if the key is to halt.
  std::string failure;
};

/// Gives the lane's current batch to the application's handler, times it, and asks `on_failure` about an
/// exception.
///
/// The lane's thread calls it without the lock. pthread_exit and cancellation unwind through it.
BatchOutcome call_handler(const GroupState& state, Lane& lane, std::uint64_t started_at);

}  // namespace threadvitals::pool
