#include "observer/source/live/proc/cgroup.hpp"

#include <array>

#include "observer/base/fields.hpp"
#include "observer/base/file.hpp"

namespace threadvitals::proc {
namespace {

std::optional<Throttling> throttling_in(const std::string& folder) {
  const base::Descriptor file = base::open_regular(folder + "/cpu.stat");
  std::array<char, 1024> buffer{};
  const ssize_t size = file ? ::read(file.get(), buffer.data(), buffer.size()) : -1;
  Throttling throttling;
  for (std::string_view text(buffer.data(), std::max<ssize_t>(size, 0)); !text.empty();) {
    const std::string_view key = base::take_word(text);
    const std::uint64_t value = base::to_number<std::uint64_t>(base::take_word(text)).value_or(0);
    if (key == "nr_periods") throttling.periods = value;
    if (key == "nr_throttled") throttling.throttled_periods = value;
  }
  return throttling.periods > 0 ? std::optional(throttling) : std::nullopt;
}

}  // namespace

std::optional<Throttling> read_throttling(const std::string& process, const std::string& hierarchy) {
  const std::string memberships = base::read_file(process + "/cgroup").value_or("");
  std::string mount;
  std::string_view path;
  for (std::string_view text = memberships; !text.empty();) {
    std::string_view line = base::take_until(text, '\n');
    base::take_until(line, ':');
    const std::string controllers = ',' + std::string(base::take_until(line, ':')) + ',';
    // A controller that is mounted as v1 is absent from the unified hierarchy.
    if (controllers.find(",cpu,") != std::string::npos) {
      mount = hierarchy + "/cpu";
      path = line;
      break;
    }
    if (controllers == ",,") {
      mount = hierarchy;
      path = line;
    }
  }
  if (!path.starts_with('/')) return std::nullopt;
  // Outside this cgroup namespace, as a pod's other container is: it has its own cgroup mounted.
  if (path.starts_with("/..")) return throttling_in(process + "/root" + mount);
  for (;; path = path.substr(0, path.rfind('/'))) {
    if (const auto throttling = throttling_in(mount + std::string(path))) return throttling;
    if (path.size() <= 1) return std::nullopt;
  }
}

}  // namespace threadvitals::proc
