#pragma once

#include <functional>
#include <string>
#include <thread>

namespace threadvitals::base {

/// Starts a thread that is a good guest: it has a name (at most 15 bytes; ours start with "tv-"), takes none
/// of the host's signals, and lets no exception out. Throws std::system_error if it cannot be started.
std::thread start_own_thread(std::string name, std::function<void()> body);

}  // namespace threadvitals::base
