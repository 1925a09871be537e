// Threads and their places in words. What is said of several threads is true of each.
#pragma once

#include <functional>
#include <span>
#include <string>

#include "observer/classify/place.hpp"

namespace threadvitals::wording {

using Threads = std::span<const model::Thread* const>;

/// " in getaddrinfo under Db::connect", " under fetch_prices (via curl_multi_poll)", or nothing.
std::string location_text(const classify::Location& location);
/// The same for the first few locations of these threads: " under add or under remove".
std::string location_text(const model::Snapshot& snapshot, Threads threads);
std::string location_text(const model::Snapshot& snapshot, const model::Thread& thread);

/// "in recv under Db::query", "on a CPU in Parser::run".
std::string place_text(const classify::Place& place);

inline std::string place_text(const model::Snapshot& snapshot, const model::Thread& thread) {
  return place_text(classify::place_of(snapshot, thread));
}

/// ", called from a < b < c": where in the program a deep stack is, which its innermost frame seldom tells.
/// It goes as far as the threads agree.
std::string callers_text(const model::Snapshot& snapshot, Threads threads);

/// " (pipe:[81], /var/log/a)", or nothing.
std::string resources_text(Threads threads);

/// ", in an uninterruptible sleep in rpc_wait_bit_killable".
std::string uninterruptible_text(Threads threads);

/// Their groups: "worker, main", or with counts "worker (12), main (1)".
std::string names_text(Threads threads, bool with_counts);

/// "main (4100) waits", or "12 threads (worker) wait", given the verb's two forms.
std::string subject_text(Threads threads, const char* one, const char* many);

/// "41 s", "up to 41 s" or "at least 12 s", given how long each has waited. Empty if none has waited a
/// second.
std::string time_waited_text(Threads threads, const std::function<double(const model::Thread&)>& seconds_of);

}  // namespace threadvitals::wording
