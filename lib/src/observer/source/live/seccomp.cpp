#include "observer/source/live/seccomp.hpp"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>

#include "observer/base/file.hpp"
#include "observer/source/live/proc/task.hpp"

namespace threadvitals::live {
namespace {

bool child_survives(long number) {
  // With no flags the child sends no SIGCHLD, and runs no fork handler.
  const auto child = static_cast<pid_t>(::syscall(SYS_clone, 0, 0, 0, 0, 0));
  if (child == 0) {
    ::prctl(PR_SET_DUMPABLE, 0);
    ::syscall(number, 0, 0, 0, 0, 0, 0);
    ::syscall(SYS_exit_group, 0);
  }
  int status = -1;
  return child > 0 && TEMP_FAILURE_RETRY(::waitpid(child, &status, __WALL)) == child && status == 0;
}

/// The calling thread's seccomp mode and number of filters, as text.
std::optional<std::string> seccomp_state() {
  const auto status = base::read_file("/proc/thread-self/status");
  if (!status) return std::nullopt;
  std::string state;
  for (std::size_t at = 0; (at = status->find("\nSeccomp", at)) != std::string::npos; ++at) {
    state += status->substr(at, status->find('\n', at + 1) - at);
  }
  return state;
}

/// Never destroyed, since a dump may be in progress while the host exits.
const std::optional<std::string>& seccomp_state_at_load = *new std::optional<std::string>(seccomp_state());

}  // namespace

bool has_sandboxed_itself() { return seccomp_state_at_load && seccomp_state() != seccomp_state_at_load; }

bool may_try_system_call(long number, bool in_host) {
  const auto status = proc::parse_status(base::read_record("/proc/thread-self/status").value_or(""));
  if (status && !status->filtered) return true;
  if (!status || in_host) return false;

  enum class Answer : char { unknown, yes, no };
  static std::array<std::atomic<Answer>, 512> answers{};
  std::atomic<Answer>& answer = answers.at(number);
  if (answer == Answer::unknown) answer = child_survives(number) ? Answer::yes : Answer::no;
  return answer == Answer::yes;
}

}  // namespace threadvitals::live
