#include "process.hpp"

#include <ctime>
#include <stdexcept>
#include <string_view>

#include "observer/base/file.hpp"

namespace threadvitals::agent {
namespace {

std::string file_name(const std::string& path) { return path.substr(path.rfind('/') + 1); }

/// Empty if this user may not know.
std::string executable_of(pid_t pid) {
  constexpr std::string_view deleted = " (deleted)";
  std::string path = base::read_link(base::path_of(pid, "exe")).value_or("");
  if (path.ends_with(deleted)) path.resize(path.size() - deleted.size());
  return path;
}

std::string started_as(pid_t pid) {
  const std::string words = base::read_record(base::path_of(pid, "cmdline")).value_or("");
  return words.substr(0, words.find('\0'));
}

}  // namespace

std::optional<proc::Stat> stat_of(pid_t pid) {
  return proc::parse_stat(base::read_record(base::path_of(pid, "stat")).value_or(""));
}

double age_in_seconds(const proc::Stat& stat) {
  timespec now{};
  ::clock_gettime(CLOCK_BOOTTIME, &now);
  return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) / 1e9 -
         proc::seconds_of_ticks(stat.start_ticks);
}

std::string program_name(pid_t pid, const proc::Stat& stat) {
  if (const std::string path = executable_of(pid); !path.empty()) return file_name(path);
  // The kernel cuts its name at 15 bytes, and the command line may have the rest.
  const std::string typed = file_name(started_as(pid));
  return stat.name.size() == 15 && typed.starts_with(stat.name) ? typed : stat.name;
}

bool goes_by(pid_t pid, const proc::Stat& stat, const std::string& name) {
  const auto is_name = [&](const std::string& path) { return path == name || file_name(path) == name; };
  return stat.name == name || is_name(executable_of(pid)) || is_name(started_as(pid));
}

bool links_threadvitals(pid_t pid) {
  const std::string maps = base::read_file(base::path_of(pid, "maps")).value_or("");
  return maps.find("/libthreadvitals") != std::string::npos;
}

Target target_of(pid_t pid) {
  if (const auto status = proc::parse_status(base::read_file(base::path_of(pid, "status")).value_or(""))) {
    if (const auto stat = stat_of(status->process)) {
      return {status->process, stat->start_ticks, program_name(status->process, *stat)};
    }
  }
  throw std::runtime_error("no such process: " + std::to_string(pid) +
                           ". A process in a container has another id outside it; try --name.");
}

}  // namespace threadvitals::agent
