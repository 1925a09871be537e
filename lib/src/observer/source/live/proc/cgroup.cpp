#include "observer/source/live/proc/cgroup.hpp"

#include <array>

#include "observer/base/fields.hpp"
#include "observer/base/file.hpp"

namespace threadvitals::proc {
namespace {

std::string control_file(const std::string& path) {
  const base::Descriptor file = base::open_regular(path);
  std::array<char, 1024> buffer{};
  const ssize_t size = file ? ::read(file.get(), buffer.data(), buffer.size()) : -1;
  return {buffer.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))};
}

/// A process's cgroup for a v1 controller, or with no controller in the unified hierarchy. Empty if none.
std::string_view cgroup_path(std::string_view memberships, const std::string& controller) {
  while (!memberships.empty()) {
    std::string_view line = base::take_until(memberships, '\n');
    base::take_until(line, ':');
    const std::string controllers = ',' + std::string(base::take_until(line, ':')) + ',';
    if (controllers.find(',' + controller + ',') != std::string::npos && line.starts_with('/')) return line;
  }
  return {};
}

/// A process outside this cgroup namespace, as a pod's other container is, has its own cgroup mounted.
bool is_outside(std::string_view path) { return path.starts_with("/.."); }

std::optional<Throttling> throttling_in(const std::string& folder) {
  const std::string counts = control_file(folder + "/cpu.stat");
  Throttling throttling;
  for (std::string_view text = counts; !text.empty();) {
    const std::string_view key = base::take_word(text);
    const std::uint64_t value = base::to_number<std::uint64_t>(base::take_word(text)).value_or(0);
    if (key == "nr_periods") throttling.periods = value;
    if (key == "nr_throttled") throttling.throttled_periods = value;
  }
  return throttling.periods > 0 ? std::optional(throttling) : std::nullopt;
}

/// The first answer that `read` gives for the folder of a process's cgroup, or of one around that.
template <class Read>
auto nearest_in(const std::string& process, const std::string& hierarchy, const std::string& controller,
                Read read) -> decltype(read("")) {
  const std::string memberships = base::read_file(process + "/cgroup").value_or("");
  // A controller that is mounted as v1 is absent from the unified hierarchy.
  std::string_view path = cgroup_path(memberships, controller);
  const std::string mount = path.empty() ? hierarchy : hierarchy + '/' + controller;
  if (path.empty()) path = cgroup_path(memberships, "");
  if (path.empty()) return std::nullopt;
  if (is_outside(path)) return read(process + "/root" + mount);
  for (;; path = path.substr(0, path.rfind('/'))) {
    if (const auto answer = read(mount + std::string(path))) return answer;
    if (path.size() <= 1) return std::nullopt;
  }
}

}  // namespace

std::optional<Throttling> read_throttling(const std::string& process, const std::string& hierarchy) {
  return nearest_in(process, hierarchy, "cpu", throttling_in);
}

double throttled_share(const Throttling& before, const Throttling& after) {
  if (after.periods <= before.periods || after.throttled_periods < before.throttled_periods) return 0;
  return static_cast<double>(after.throttled_periods - before.throttled_periods) /
         static_cast<double>(after.periods - before.periods);
}

std::optional<std::uint64_t> reached_task_limit(const std::string& process, const std::string& hierarchy) {
  return nearest_in(process, hierarchy, "pids", [](const std::string& folder) {
    const auto number_in = [&](const char* file) {
      const std::string content = control_file(folder + file);
      std::string_view text = content;
      return base::to_number<std::uint64_t>(base::take_word(text));
    };
    const auto limit = number_in("/pids.max");
    return limit && number_in("/pids.current") >= limit ? limit : std::nullopt;
  });
}

bool is_frozen(const std::string& process, const std::string& hierarchy) {
  const std::string memberships = base::read_file(process + "/cgroup").value_or("");
  const auto says = [&](const std::string& controller, const std::string& mount, const char* file,
                        const char* text) {
    const std::string_view path = cgroup_path(memberships, controller);
    const std::string folder = is_outside(path) ? process + "/root" + mount : mount + std::string(path);
    return !path.empty() && control_file(folder + file).find(text) != std::string::npos;
  };
  return says("", hierarchy, "/cgroup.events", "frozen 1") ||
         says("", hierarchy + "/unified", "/cgroup.events", "frozen 1") ||
         says("freezer", hierarchy + "/freezer", "/freezer.state", "FROZEN");
}

}  // namespace threadvitals::proc
