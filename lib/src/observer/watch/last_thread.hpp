#pragma once

namespace threadvitals::watch {

/// The Monitor sees to this itself: see monitor/last_thread.hpp.
inline void exit_if_only_own_threads_are_left() {}

}  // namespace threadvitals::watch
