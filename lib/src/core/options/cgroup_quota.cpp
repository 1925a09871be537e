#include "core/options/cgroup_quota.hpp"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <fstream>
#include <locale>
#include <sstream>
#include <string_view>

namespace threadvitals::pool {
namespace {

std::ifstream kernel_file(const std::string& path) {
  std::ifstream file(path);
  file.imbue(std::locale::classic());
  return file;
}

bool lists_cpu(const std::string& controllers) {
  return (',' + controllers + ',').find(",cpu,") != std::string::npos;
}

/// The process's cgroup in the version 2 hierarchy, and in the version 1 hierarchy of the cpu controller.
struct OwnCgroups {
  std::string version_1;
  std::string version_2;
};

OwnCgroups own_cgroups(const std::string& root) {
  OwnCgroups own;
  std::ifstream file = kernel_file(root + "/proc/self/cgroup");
  for (std::string id, controllers, path;
       std::getline(file, id, ':') && std::getline(file, controllers, ':') && std::getline(file, path);) {
    if (controllers.empty()) own.version_2 = path;
    if (lists_cpu(controllers)) own.version_1 = path;
  }
  return own;
}

/// A path in mountinfo has its blanks and backslashes as a backslash and three octal digits.
std::string mount_path(std::string_view field) {
  std::string path;
  for (std::size_t i = 0; i < field.size(); ++i) {
    unsigned char byte = field[i];
    if (byte == '\\' && i + 3 < field.size()) {
      std::from_chars(&field[i + 1], &field[i + 3] + 1, byte, 8);
      i += 3;
    }
    path += static_cast<char>(byte);
  }
  return path;
}

/// No limit is "max" in version 2, which reads as 0, and -1 in version 1.
std::optional<std::size_t> quota_of(const std::string& folder, bool version_2) {
  std::int64_t quota = 0;
  std::int64_t period = 0;
  if (version_2) {
    kernel_file(folder + "/cpu.max") >> quota >> period;
  } else {
    kernel_file(folder + "/cpu.cfs_quota_us") >> quota;
    kernel_file(folder + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return (quota - 1) / period + 1;
}

}  // namespace

std::optional<std::size_t> cgroup_cpu_quota(const std::string& root) {
  const OwnCgroups own = own_cgroups(root);
  std::optional<std::size_t> least;
  std::ifstream mounts = kernel_file(root + "/proc/self/mountinfo");
  for (std::string line; std::getline(mounts, line);) {
    const std::size_t separator = line.find(" - cgroup");
    if (separator == std::string::npos) continue;
    std::string skipped, mounted_cgroup, mount_point, type, options;
    std::istringstream(line) >> skipped >> skipped >> skipped >> mounted_cgroup >> mount_point;
    std::istringstream(line.substr(separator + 3)) >> type >> skipped >> options;
    const bool version_2 = type == "cgroup2";
    if (!version_2 && !lists_cpu(options)) continue;

    // A container's mount shows only the part of the hierarchy below its own cgroup.
    const std::string top = mounted_cgroup == "/" ? "" : mount_path(mounted_cgroup);
    const std::string& cgroup = version_2 ? own.version_2 : own.version_1;
    if (!cgroup.starts_with('/') || !(cgroup + '/').starts_with(top + '/')) continue;
    const std::string folder = root + mount_path(mount_point);
    for (std::string below = cgroup.substr(top.size());; below.resize(below.rfind('/'))) {
      if (const auto cpus = quota_of(folder + below, version_2))
        least = std::min(*cpus, least.value_or(*cpus));
      if (below.empty()) break;
    }
  }
  return least;
}

}  // namespace threadvitals::pool
