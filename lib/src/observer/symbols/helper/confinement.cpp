#include "observer/symbols/helper/confinement.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <optional>
#include <string>
#include <system_error>
#include <vector>

#include "observer/base/fields.hpp"
#include "observer/base/file.hpp"
#include "observer/symbols/helper/limits.hpp"

namespace threadvitals::symbols::helper {
namespace {

/// The rest of the line that starts with `key`.
std::string rest_of_line(std::string_view text, std::string_view key) {
  const std::string lines = '\n' + std::string(text);
  const std::size_t found = lines.find('\n' + std::string(key));
  if (found == std::string::npos) return {};
  const std::size_t start = found + 1 + key.size();
  return lines.substr(start, lines.find('\n', start) - start);
}

std::optional<std::size_t> number_in(const std::filesystem::path& file, std::string_view key = "") {
  return base::to_number<std::size_t>(rest_of_line(base::read_file(file).value_or(""), key));
}

/// Never raises a limit.
void lower_limit(int resource, rlim_t most) {
  rlimit limit{};
  if (::getrlimit(resource, &limit) == 0) {
    limit.rlim_cur = limit.rlim_max = std::min(limit.rlim_cur, most);
    if (::setrlimit(resource, &limit) == 0) return;
  }
  throw std::system_error(errno, std::generic_category(), "the helper program cannot limit its resources");
}

void volunteer_for_oom_killer() {
  const base::Descriptor score(::open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC));
  [[maybe_unused]] const auto written = ::write(score.get(), "1000", 4);
}

}  // namespace

std::size_t memory_allowance(const std::filesystem::path& cgroup_root, std::string_view membership) {
  std::vector<std::filesystem::path> groups{cgroup_root};
  for (const auto& name : std::filesystem::path(rest_of_line(membership, "0::/"))) {
    groups.push_back(groups.back() / name);
  }
  std::size_t allowance = max_memory_bytes;
  for (const std::filesystem::path& group : groups) {
    const auto limit = number_in(group / "memory.max");
    if (!limit) continue;
    // The kernel takes cached files back before it kills.
    const std::size_t room = *limit + number_in(group / "memory.stat", "active_file ").value_or(0) +
                             number_in(group / "memory.stat", "inactive_file ").value_or(0);
    const std::size_t used = number_in(group / "memory.current").value_or(0);
    allowance = std::min(allowance, (room - std::min(room, used)) / 2);
  }
  return allowance;
}

void confine_this_process() {
  constexpr int last_own_descriptor = 3;
  for (const int descriptor : base::list_numbers("/proc/self/fd").value_or(std::vector<int>())) {
    if (descriptor > last_own_descriptor) ::close(descriptor);
  }
  // The kernel clears this in `execve` if the host is a set-user-ID program.
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  volunteer_for_oom_killer();
  const std::size_t allowance =
      memory_allowance("/sys/fs/cgroup", base::read_file("/proc/self/cgroup").value_or(""));
  // A crash on a damaged file is expected, and must leave no core file, whatever `core_pattern` says.
  ::prctl(PR_SET_DUMPABLE, 0);

  lower_limit(RLIMIT_FSIZE, max_output_bytes);
  lower_limit(RLIMIT_STACK, rlim_t{8} << 20);
  // Left to itself, libdw would open whatever path a file names, a FIFO or a device included.
  lower_limit(RLIMIT_NOFILE, 0);
  // This counts the heap and not the mapped files, whose pages the kernel can drop. To it, 0 means no limit.
  lower_limit(RLIMIT_DATA, std::max<std::size_t>(allowance, 1));
}

}  // namespace threadvitals::symbols::helper
