#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace threadvitals::source {

/// Whether a thread of this name is one of those of a Monitor that have their own table of descriptors, so
/// that its numbers are not the process's. See monitor/table_thread.hpp.
inline bool has_own_descriptors(std::string_view thread_name) {
  constexpr std::array in_hosts_table{"tv-host", "tv-log",   "tv-callback",
                                      "tv-exit", "tv-timer", "tv-supervisor"};
  return thread_name.starts_with("tv-") &&
         std::ranges::find(in_hosts_table, thread_name) == in_hosts_table.end();
}

}  // namespace threadvitals::source
