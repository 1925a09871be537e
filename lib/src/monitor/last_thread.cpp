#include "monitor/last_thread.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <vector>

#include "observer/base/file.hpp"
#include "observer/source/live/proc/task_folder.hpp"

namespace threadvitals::monitor {

bool only_own_threads_are_left() {
  const pid_t pid = ::getpid();
  const proc::TaskFolder tasks(pid);
  if (const auto main = tasks.stat(pid); !main || main->state != 'Z') return false;

  // A listing can miss a thread while others come and go. But if the kernel's count agrees with it, and each
  // listed thread is still there afterwards, then they were all the threads at the time of the count.
  const std::vector<int> listed = base::list_numbers(base::path_of(pid, "task")).value_or(std::vector<int>());
  const auto counted = tasks.stat(pid);
  if (!counted || static_cast<std::size_t>(counted->threads) != listed.size()) return false;
  // Our other threads, such as the one that writes an incident, end by themselves, and are waited for.
  return std::ranges::all_of(listed, [&](int id) {
    const auto stat = tasks.stat(id);
    constexpr std::array resident{"tv-watch", "tv-host",  "tv-monitor", "tv-log",
                                  "tv-http",  "tv-pools", "tv-notify"};
    return id == pid || (stat && std::ranges::find(resident, stat->name) != resident.end());
  });
}

}  // namespace threadvitals::monitor
