// Any text as each file of /proc. A process chooses its name and the paths that it maps.

#include "fuzz/harness.hpp"
#include "observer/source/live/proc/file_locks.hpp"
#include "observer/source/live/proc/maps.hpp"
#include "observer/source/live/proc/socket_table.hpp"
#include "observer/source/live/proc/task.hpp"

namespace threadvitals::fuzz {

void proc_text(std::string_view input) {
  proc::parse_stat(input);
  proc::parse_schedstat(input);
  proc::parse_system_call(input);
  if (const auto status = proc::parse_status(input)) require(status->process != 0, "a status has a process");
  proc::parse_sched(input);
  proc::parse_file_locks(input);
  for (const char* table : {"tcp", "udp6", "unix"})
    proc::parse_socket_table(table, input, [](const proc::SocketReport& socket) { socket.name(); });

  const auto mappings = proc::parse_maps(input);
  std::uint64_t previous_end = 0;
  for (const source::Mapping& mapping : mappings) {
    require(previous_end <= mapping.start && mapping.start < mapping.end, "mappings are in order");
    require(source::mapping_at(mappings, mapping.end - 1) == &mapping, "a mapping is found by its address");
    previous_end = mapping.end;
  }

  const std::string name(input.substr(0, 15));
  const auto stat = proc::parse_stat("7 (" + name + ") S 1 7 7 0 -1 0 0 0 0 0 11 12 0 0 20 0 3 0 99");
  require(stat && stat->name == name && stat->state == 'S' && stat->start_ticks == 99,
          "no name shifts the fields after it");
}

}  // namespace threadvitals::fuzz
