#include "targets/process.hpp"

#include <stdexcept>
#include <string_view>

#include "observer/base/fields.hpp"
#include "observer/base/file.hpp"
#include "observer/source/live/proc/hidden.hpp"
#include "observer/symbols/hidden_child.hpp"

namespace threadvitals::agent {
namespace {

std::string file_name(const std::string& path) { return path.substr(path.rfind('/') + 1); }

std::string started_as(pid_t pid) {
  const std::string words = base::read_record(base::path_of(pid, "cmdline")).value_or("");
  return words.substr(0, words.find('\0'));
}

}  // namespace

std::optional<proc::Stat> stat_of(pid_t pid) {
  return proc::parse_stat(base::read_record(base::path_of(pid, "stat")).value_or(""));
}

std::string executable_of(pid_t pid) {
  constexpr std::string_view deleted = " (deleted)";
  std::string path = base::read_link(base::path_of(pid, "exe")).value_or("");
  if (path.ends_with(deleted)) path.resize(path.size() - deleted.size());
  return path;
}

std::string program_name(pid_t pid, const proc::Stat& stat) {
  std::string executable = file_name(executable_of(pid));
  // The kernel's name is that of the link or script that was started, cut at 15 bytes. But a program may
  // rename its main thread at any time, so that name counts only if the command line bears it out.
  const auto is_kernel_name = [&](const std::string& name) {
    return stat.name.size() == 15 ? name.starts_with(stat.name) : name == stat.name;
  };
  if (is_kernel_name(executable)) return executable;
  const std::string command_line = base::read_record(base::path_of(pid, "cmdline")).value_or("");
  std::string_view rest = command_line;
  // A script's name follows its interpreter's, and perhaps one option.
  for (int count = 0; count < 3 && !rest.empty(); ++count) {
    const std::string word(base::take_until(rest, '\0'));
    if (is_kernel_name(file_name(word))) return file_name(word);
    // A server may have made its title of its name and more: "redis-server *:6379", "nginx: worker process".
    std::string titled = file_name(word.substr(0, word.find_first_of(" :")));
    if (is_kernel_name(titled)) return titled;
  }
  return executable.empty() ? stat.name : executable;
}

bool goes_by(pid_t pid, const proc::Stat& stat, const std::string& name) {
  const auto is_name = [&](const std::string& path) { return path == name || file_name(path) == name; };
  return stat.name == name || is_name(executable_of(pid)) || is_name(started_as(pid));
}

bool supervises_helper(const proc::Stat& stat) {
  // Until that child has taken its name, it is known by having no exit signal.
  return stat.name == symbols::supervisor_name || stat.exit_signal == 0;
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
  if (const std::string why = proc::why_hidden(pid); !why.empty()) throw std::runtime_error(why + '.');
  throw std::runtime_error("no such process: " + std::to_string(pid) +
                           ". A process in a container has another id outside it; try --name.");
}

}  // namespace threadvitals::agent
