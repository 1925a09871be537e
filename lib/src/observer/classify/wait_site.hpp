// Where a thread waits, by address, so that it needs no symbols and is the same in sibling processes.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "observer/model/snapshot.hpp"

namespace threadvitals::classify {

struct WaitSite {
  enum class Kind : std::uint8_t {
    /// The wait itself shows that it is for new work, as one on a listener does.
    for_work,
    /// It shows that the thread is in the middle of some work.
    at_work,
    /// A condition, a pipe or the like. Only watching can tell whether the wait is for new work.
    on_futex,
    on_descriptor,
    for_child,
    /// A sleep, a join, or a wait for a signal or for one client.
    other
  };

  /// A frame, as offsets in its module.
  struct Step {
    std::uint32_t function = 0;
    std::uint32_t address = 0;
  };

  Kind kind = Kind::other;
  bool timed = false;
  /// False if the stack ends early, as it does in code from a JIT compiler.
  bool is_whole = false;
  /// A hash of all the frames that are known.
  std::uint64_t stack = 0;
  /// The outermost few of those, outermost first.
  std::vector<Step> entry;
  /// The futex that it waits on; 0 if none.
  std::uint64_t futex = 0;
  /// The inodes of the listeners that it waits on.
  std::vector<std::uint64_t> listeners;
  std::string group;
  /// The application's innermost function, and its outermost that has a name. Either may be empty.
  std::string function;
  std::string entry_function;
};

/// The thread must have a wait, and have been marked as idle or not.
WaitSite wait_site_of(const model::Snapshot& snapshot, const model::Thread& thread);

/// Whether two threads may run the same loop. Their stacks then part within a function that both are in.
/// Threads that a wrapper starts for different jobs part at one call of different functions.
bool may_share_loop(const WaitSite& a, const WaitSite& b);

}  // namespace threadvitals::classify
