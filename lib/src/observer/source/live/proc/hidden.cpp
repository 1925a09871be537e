#include "observer/source/live/proc/hidden.hpp"

#include <unistd.h>

#include <string_view>

#include "observer/base/fields.hpp"
#include "observer/base/file.hpp"

namespace threadvitals::proc {

std::string hiding_of_processes() {
  const std::string mounts = base::read_file("/proc/self/mounts").value_or("");
  // The last mount on a folder covers the earlier ones.
  std::string_view options;
  for (std::string_view rest = mounts; !rest.empty();) {
    std::string_view line = base::take_until(rest, '\n');
    base::take_word(line);
    if (base::take_word(line) == "/proc" && base::take_word(line) == "proc") options = base::take_word(line);
  }
  while (!options.empty()) {
    std::string option(base::take_until(options, ','));
    if (!option.starts_with("hidepid=")) continue;
    // Since Linux 5.8 the kernel shows a word for the number that most people write.
    if (option == "hidepid=noaccess") option = "hidepid=1 (noaccess)";
    if (option == "hidepid=invisible") option = "hidepid=2 (invisible)";
    return "/proc is mounted with " + option +
           ", which hides other users' processes. Run as the process's user or as root, or add "
           "CAP_SYS_PTRACE";
  }
  return {};
}

std::string why_hidden(pid_t pid) {
  // getpgid answers for any process that exists, whoever asks.
  if (pid <= 0 || ::getpgid(pid) < 0) return {};
  const std::string hiding = hiding_of_processes();
  return hiding.empty() ? "" : "process " + std::to_string(pid) + " exists, but " + hiding;
}

}  // namespace threadvitals::proc
