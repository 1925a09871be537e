#pragma once

#include <utility>

// Null unless the program has ThreadSanitizer. They cover reads too.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" [[gnu::weak, gnu::visibility("default")]] void AnnotateIgnoreWritesBegin(const char* file,
                                                                                    int line);
extern "C" [[gnu::weak, gnu::visibility("default")]] void AnnotateIgnoreWritesEnd(const char* file, int line);
// NOLINTEND(readability-identifier-naming)

namespace threadvitals::base {

inline bool has_thread_sanitizer() noexcept { return &AnnotateIgnoreWritesBegin != nullptr; }

/// Turns ThreadSanitizer's checks of this thread on or off for a scope, in a host that is built with it
/// although we are not. It sees our allocations and copies but not our atomic operations, and would report
/// races between our threads that those rule out. The host's own code must run with the checks on.
class RaceChecks {
 public:
  explicit RaceChecks(bool on) noexcept : were_on_(set(on)) {}
  RaceChecks(const RaceChecks&) = delete;
  RaceChecks& operator=(const RaceChecks&) = delete;
  ~RaceChecks() { set(were_on_); }

 private:
  /// Returns whether they were on.
  static bool set([[maybe_unused]] bool on) noexcept {
#if !defined(__SANITIZE_THREAD__)
    if (!has_thread_sanitizer()) return on;
    // A module's `thread_local` is allocated on first use. glibc frees it later from whichever thread is
    // ending, under a lock that ThreadSanitizer cannot see.
    AnnotateIgnoreWritesBegin(__FILE__, __LINE__);
    const bool were_on = exchange_state(on);
    AnnotateIgnoreWritesEnd(__FILE__, __LINE__);
    if (on == were_on) return on;
    (on ? AnnotateIgnoreWritesEnd : AnnotateIgnoreWritesBegin)(__FILE__, __LINE__);
#endif
    return !on;
  }

  /// Out of line, or the compiler might find the variable's address earlier.
  [[gnu::noinline]] static bool exchange_state(bool on) noexcept {
    static thread_local bool are_on = true;
    return std::exchange(are_on, on);
  }

  const bool were_on_;
};

}  // namespace threadvitals::base
