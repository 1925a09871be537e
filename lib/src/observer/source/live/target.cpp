#include "observer/source/live/target.hpp"

#include <elf.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <iterator>
#include <stdexcept>
#include <system_error>

#include "observer/base/fields.hpp"
#include "observer/base/file.hpp"
#include "observer/source/live/denial.hpp"
#include "observer/source/live/proc/hidden.hpp"
#include "observer/source/live/proc/memory.hpp"
#include "observer/source/monitor_threads.hpp"
#include "observer/source/process_gone.hpp"
#include "observer/source/stack_copy.hpp"

namespace threadvitals::live {
namespace {

[[noreturn]] void fail_to_open(pid_t id) {
  const std::string process = "process " + std::to_string(id);
  const int error = errno;
  if (const std::string why = base::ran_short() ? "" : proc::why_hidden(id); !why.empty())
    throw std::runtime_error(why);
  if (error != ENOENT && error != ESRCH && error != EBADF) {
    throw std::runtime_error("cannot read " + process +
                             " in /proc: " + std::generic_category().message(error));
  }
  throw source::ProcessGone("no such " + process +
                            ". If it runs in a container, use its id as this PID namespace sees it");
}

std::string user_name(uid_t user) {
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> buffer;
  ::getpwuid_r(user, &entry, buffer.data(), buffer.size(), &found);
  return found != nullptr ? found->pw_name : "user " + std::to_string(user);
}

Denial denial_of(const Target& target, const proc::Status& status, const std::string& process) {
  Denial denial{.process = process, .memory_readable = target.memory_readable};
  // Looking up a user may load a module, which takes the host's loader lock.
  denial.is_self = target.is_self && target.memory_readable;
  if (target.is_self) return denial;
  denial.owner = user_name(status.uid);
  denial.observer = user_name(::geteuid());
  denial.same_user = status.uid == ::geteuid();
  denial.same_group = status.gid == ::getegid();
  // The kernel gives root the files of a process that may not be dumped.
  struct stat file {};
  denial.dumpable =
      ::stat(base::path_of(target.live_thread, "stat").c_str(), &file) != 0 || file.st_uid == status.uid;
  const std::string yama = base::read_record("/proc/sys/kernel/yama/ptrace_scope").value_or("0");
  denial.yama_scope = base::to_number<int>(yama.substr(0, 1)).value_or(0);
  return denial;
}

/// The program's own file may be on a mount that hangs. The kernel's auxiliary vector is pairs of words, a
/// small type and its value, so in a 32-bit one a 64-bit word has a value in its upper half.
bool is_32_bit(pid_t thread) {
  const std::string vector = base::read_record(base::path_of(thread, "auxv")).value_or("");
  for (std::size_t at = 0; at + sizeof(Elf64_auxv_t) <= vector.size(); at += sizeof(Elf64_auxv_t)) {
    Elf64_auxv_t entry{};
    std::memcpy(&entry, vector.data() + at, sizeof entry);
    if (entry.a_type > UINT32_MAX) return true;
  }
  return false;
}

void rule_out_stacks(Target& target, std::string problem, std::string note) {
  target.memory_readable = target.system_calls_readable = false;
  target.stack_problem = std::move(problem);
  target.notes.push_back(std::move(note));
}

void check_access(Target& target, const proc::TaskFolder& tasks, const proc::Status& status,
                  const std::string& process) {
  // Nothing is mapped at address 0: EFAULT there means that the kernel let us look.
  const auto refused = [] { return errno == EPERM || errno == EACCES || errno == ENOSYS; };
  target.memory_readable = proc::read_value<char>(target.live_thread, 0) || !refused();
  errno = 0;
  const bool has_calls = tasks.system_call(target.live_thread).has_value();
  const bool lacks_file = !has_calls && errno == ENOENT;
  if (!target.memory_readable || (!has_calls && refused())) {
    target.system_calls_readable = false;
    target.stack_problem = "permission denied";
    target.notes.push_back(explain(denial_of(target, status, process)));
  } else if (const auto stat = lacks_file ? tasks.stat(target.live_thread) : std::nullopt;
             stat && stat->state != 'Z') {
    target.system_calls_readable = false;
    target.stack_problem = lacks_system_call_files;
    target.notes.push_back(
        "Cannot tell what the threads of " + process + " wait for: " + target.stack_problem +
        ", as under gVisor. `threadvitals dump --thorough` gets their stacks by interrupting "
        "them.");
  }
}

void check_readable(Target& target, const proc::TaskFolder& tasks, const proc::Stat& stat,
                    const proc::Status& status) {
  const std::string process = stat.name + " (pid " + std::to_string(target.pid) + ")";
  if (stat.kernel_thread) {
    rule_out_stacks(target, "it is a kernel thread",
                    process + " is a kernel thread. Root can read its stack in " +
                        base::path_of(target.pid, "stack") + ".");
  } else if (!target.is_self && is_32_bit(target.live_thread)) {
    rule_out_stacks(
        target, "it is a 32-bit process",
        process + " is a 32-bit process, and only 64-bit stacks can be read. Try gdb or eu-stack.");
  } else {
    check_access(target, tasks, status, process);
  }
  if (!source::architecture_supported) {
    target.notes.emplace_back(
        "Stacks are unwound only on x86-64 and aarch64, so the threads are listed without frames.");
  }
  if (status.tracer != 0 && !target.is_self) {
    target.notes.push_back(
        process + " is traced by a debugger (pid " + std::to_string(status.tracer) +
        "), so its threads cannot be interrupted for their stacks. Detach the debugger if one is missing.");
  }
  if (stat.state == 'T') {
    target.notes.push_back(
        process +
        " is stopped, as by SIGSTOP or Ctrl-Z, and does nothing until it is continued: kill -CONT " +
        std::to_string(target.pid));
  }
}

/// The kernel resumes a listing by position, so it skips a thread if the one that it stands on exits just
/// then.
std::optional<std::vector<int>> list_threads(pid_t pid) {
  const std::string folder = base::path_of(pid, "task");
  const auto first = base::list_numbers(folder);
  const auto second = base::list_numbers(folder);
  if (!first || !second) return std::nullopt;
  std::vector<int> both;
  std::ranges::set_union(*first, *second, std::back_inserter(both));
  return both;
}

}  // namespace

pid_t first_live_thread(pid_t pid, const proc::TaskFolder& tasks) {
  const auto lives = [&](pid_t id) {
    const auto stat = tasks.stat(id);
    return stat && stat->state != 'Z' && stat->state != 'X';
  };
  if (lives(pid)) return pid;
  // After `main` has called pthread_exit, the leader is a zombie while the process lives on.
  const auto threads = base::list_numbers(base::path_of(pid, "task")).value_or(std::vector<int>());
  // The process's descriptors are read by way of this thread.
  auto found = std::ranges::find_if(threads, [&](pid_t id) {
    return lives(id) && !source::has_own_descriptors(tasks.stat(id).value_or(proc::Stat()).name);
  });
  if (found == threads.end()) found = std::ranges::find_if(threads, lives);
  return found != threads.end() ? *found : 0;
}

Target open_target(pid_t id, const proc::TaskFolder& tasks) {
  const auto asked = proc::parse_status(base::read_record(base::path_of(id, "status")).value_or(""));
  if (!asked) fail_to_open(id);
  const pid_t pid = asked->process;
  Target target{.pid = pid, .is_self = pid == ::getpid()};
  if (base::read_link("/proc/self") != std::to_string(::getpid())) {
    throw std::runtime_error("/proc belongs to another PID namespace. Mount a new one: unshare --mount-proc");
  }
  auto threads = list_threads(pid);
  const auto leader = threads ? tasks.stat(pid) : std::nullopt;
  if (!leader) fail_to_open(id);
  target.threads = std::move(*threads);

  target.name = leader->name;
  target.live_thread = first_live_thread(pid, tasks);
  if (target.live_thread == 0) {
    throw source::ProcessGone(leader->name + " (pid " + std::to_string(pid) +
                              ") is a zombie: it has exited and has no stacks. Its parent, pid " +
                              std::to_string(leader->parent) + ", has not collected its status");
  }
  check_readable(target, tasks, *leader, *asked);
  return target;
}

}  // namespace threadvitals::live
