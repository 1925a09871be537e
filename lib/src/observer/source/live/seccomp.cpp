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

}  // namespace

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
