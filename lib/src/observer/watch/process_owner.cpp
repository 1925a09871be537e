#include "observer/watch/process_owner.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <string>
#include <vector>

#include "observer/base/fields.hpp"
#include "observer/base/file.hpp"
#include "observer/source/live/proc/task.hpp"

namespace threadvitals::watch {
namespace {

/// What follows "KEY:" on its line of a `status` file.
std::string_view status_line(std::string_view status, std::string_view key) {
  while (!status.empty()) {
    std::string_view line = base::take_until(status, '\n');
    if (base::take_until(line, ':') == key) return line;
  }
  return {};
}

struct TaskOwner {
  /// False once it has begun to exit. Its files then belong to root, whoever it ran as.
  bool alive = false;
  std::optional<uid_t> owner;
};

TaskOwner read_task_owner(const std::string& status_path, std::optional<uid_t> last) {
  // The file belongs to the effective user only while the process is dumpable.
  struct stat file {};
  const bool is_there = ::stat(status_path.c_str(), &file) == 0;
  const auto status = is_there ? base::read_file(status_path) : std::nullopt;
  // For lack of a descriptor, say. Whatever would end the last owner's right also gives the file to another.
  if (!status && is_there && base::ran_short() && file.st_uid == last) return {.alive = true, .owner = last};
  if (!status) return {.alive = errno != ENOENT && errno != ESRCH};
  if (status_line(*status, "VmSize").empty()) return {};
  // Other capabilities come with a change of user or a privileged file, which leave it not dumpable.
  if (status_line(*status, "CapAmb").find_first_not_of("\t0") != std::string_view::npos)
    return {.alive = true};
  std::string_view ids = status_line(*status, "Uid");
  for (int count = 0; count < 3; ++count) {
    if (base::to_number<uid_t>(base::take_word(ids)) != file.st_uid) return {.alive = true};
  }
  return {.alive = true, .owner = file.st_uid};
}

/// The main thread may exit before the others.
TaskOwner read_any_live_task_owner(pid_t pid, std::optional<uid_t> last) {
  TaskOwner task = read_task_owner(base::path_of(pid, "status"), last);
  if (task.alive) return task;
  for (const int id : base::list_numbers(base::path_of(pid, "task")).value_or(std::vector<int>())) {
    task = read_task_owner(base::path_of(pid, "task/" + std::to_string(id) + "/status"), last);
    if (task.alive) break;
  }
  return task;
}

/// Of the main thread alone: the process's own `stat` adds up every thread's times.
std::optional<std::uint64_t> read_start_ticks(pid_t pid) {
  const auto text = base::read_record(base::path_of(pid, "task/" + std::to_string(pid) + "/stat"));
  const auto parsed = text ? proc::parse_stat(*text) : std::nullopt;
  if (!parsed) return std::nullopt;
  return parsed->start_ticks;
}

}  // namespace

ProcessOwner::ProcessOwner(pid_t pid) : pid_(pid) {
  if (pid != ::getpid()) start_ticks_ = read_start_ticks(pid);
  read();
}

std::optional<uid_t> ProcessOwner::read() const {
  if (!start_ticks_) return std::nullopt;
  const std::lock_guard lock(mutex_);
  const TaskOwner task = read_any_live_task_owner(pid_, last_);
  if (!task.alive) return last_;
  // A reading may withdraw the owner in any case, but names one only if it was of this very process.
  if (task.owner != last_) last_ = read_start_ticks(pid_) == start_ticks_ ? task.owner : std::nullopt;
  return last_;
}

std::optional<uid_t> ProcessOwner::read_if_changed(std::optional<std::chrono::nanoseconds> cpu_time) const {
  std::unique_lock lock(mutex_);
  if (cpu_time && cpu_time == cpu_time_) return last_;
  lock.unlock();
  const std::optional<uid_t> owner = read();
  lock.lock();
  cpu_time_ = cpu_time;
  return owner;
}

}  // namespace threadvitals::watch
