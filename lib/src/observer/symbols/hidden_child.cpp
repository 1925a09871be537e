// A child with no exit signal is hidden from `wait`, but `execve` gives it SIGCHLD again. So there are two:
//
//   calling thread --clone--> supervisor --vfork, execve--> program
//
// The supervisor is the hidden child. It shares the host's memory and descriptor table, so it copies nothing
// and keeps nothing open. It also shares the calling thread's thread-local storage. So the code that runs in
// it, and in the program before `execve`, may only make raw system calls.

#include "observer/symbols/hidden_child.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <ctime>

/// glibc's other name for `clone`. ThreadSanitizer intercepts the usual one, and takes it for `fork`.
extern "C" int __clone(int (*body)(void*), void* stack, int flags, void* argument, ...);

#if __has_attribute(disable_sanitizer_instrumentation)
#define THREADVITALS_UNINSTRUMENTED __attribute__((disable_sanitizer_instrumentation, no_sanitize("address")))
#else
#define THREADVITALS_UNINSTRUMENTED __attribute__((no_sanitize("address", "thread", "undefined")))
#endif

namespace threadvitals::symbols {
namespace {

/// The kernel's form of a set of signals. Unlike glibc's, it can hold glibc's own two signals.
using KernelSignals = std::uint64_t;

constexpr long passed_descriptors = 4;

/// What the three share. The calling thread reads it again only once the supervisor has ended.
struct Launch {
  char* const* arguments = nullptr;
  char* const* environment = nullptr;
  const int* descriptors = nullptr;
  timespec time_limit{};
  void* program_stack = nullptr;
  long host = 0;
  long supervisor = 0;
  /// The status stays so if the supervisor itself is killed.
  ChildEnd end{.status = SIGKILL};
};

/// False if the parent has died already.
THREADVITALS_UNINSTRUMENTED bool die_with_parent(long parent) {
  ::syscall(SYS_prctl, long{PR_SET_PDEATHSIG}, long{SIGKILL}, 0L, 0L, 0L);
  return ::syscall(SYS_getppid) == parent;
}

THREADVITALS_UNINSTRUMENTED int execute_program(void* argument) {
  Launch& launch = *static_cast<Launch*>(argument);
  if (!die_with_parent(launch.supervisor)) return 1;
  // By way of higher numbers, because a host that has closed its standard streams hands out the low ones.
  long copies[passed_descriptors];
  bool good = true;
  for (long i = 0; good && i < passed_descriptors; ++i) {
    copies[i] = ::syscall(SYS_fcntl, long{launch.descriptors[i]}, long{F_DUPFD_CLOEXEC}, passed_descriptors);
    good = copies[i] >= 0;
  }
  for (long i = 0; good && i < passed_descriptors; ++i) good = ::syscall(SYS_dup3, copies[i], i, 0L) >= 0;
  if (good) ::syscall(SYS_execve, launch.arguments[0], launch.arguments, launch.environment);
  launch.end.start_error = errno;
  return 127;
}

/// False if the time passed first.
THREADVITALS_UNINSTRUMENTED bool reap_within(long program, const timespec& limit, int& status) {
  const KernelSignals child_ended = KernelSignals{1} << (SIGCHLD - 1);
  while (::syscall(SYS_wait4, program, &status, long{WNOHANG}, nullptr) == 0) {
    if (::syscall(SYS_rt_sigtimedwait, &child_ended, nullptr, &limit, sizeof child_ended) < 0 &&
        errno != EINTR) {
      return false;
    }
  }
  return true;
}

THREADVITALS_UNINSTRUMENTED int supervise_program(void* argument) {
  Launch& launch = *static_cast<Launch*>(argument);
  if (!die_with_parent(launch.host)) return 1;
  ::syscall(SYS_prctl, long{PR_SET_NAME}, supervisor_name, 0L, 0L, 0L);
  // If the host ignores SIGCHLD, the program's status would be lost. This is the kernel's `sigaction`.
  const unsigned long default_action[4] = {0, SA_NOCLDSTOP, 0, 0};
  ::syscall(SYS_rt_sigaction, long{SIGCHLD}, default_action, nullptr, sizeof(KernelSignals));

  launch.supervisor = ::syscall(SYS_getpid);
  const long program =
      __clone(execute_program, launch.program_stack, CLONE_VM | CLONE_VFORK | SIGCHLD, &launch);
  if (program < 0) {
    launch.end.start_error = errno;
  } else if (!reap_within(program, launch.time_limit, launch.end.status)) {
    launch.end.timed_out = true;
    ::syscall(SYS_kill, program, long{SIGKILL});
    // A program that a dead disk holds in the kernel is left behind.
    const timespec time_to_die{5, 0};
    reap_within(program, time_to_die, launch.end.status);
  }
  return 0;
}

std::vector<char*> pointers_to(const std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

/// Returns 0, or the reason for failure. It is no cancellation point, since the children use our memory.
int wait_for_hidden(long child) {
  return ::syscall(SYS_wait4, child, nullptr, static_cast<long>(__WCLONE), nullptr) < 0 ? errno : 0;
}

}  // namespace

ChildEnd run_hidden_child(const ChildCommand& command) {
  constexpr std::size_t stack_words = 32768 / sizeof(std::max_align_t);
  std::vector<std::max_align_t> stacks(2 * stack_words);
  const std::vector<char*> arguments = pointers_to(command.arguments);
  const std::vector<char*> environment = pointers_to(command.environment);
  const std::int64_t limit = command.time_limit.count();
  Launch launch{.arguments = arguments.data(),
                .environment = environment.data(),
                .descriptors = command.descriptors.data(),
                .time_limit = {limit / 1'000'000'000, limit % 1'000'000'000},
                .program_stack = stacks.data() + stack_words,
                .host = ::syscall(SYS_getpid)};

  // This shows that waiting is allowed. It also binds `syscall` and `errno`, so that the children never
  // enter the dynamic loader.
  if (const int error = wait_for_hidden(launch.host); error != ECHILD) return {.start_error = error};

  // The children inherit the mask, so no handler of the host's can run in them.
  const KernelSignals all = ~KernelSignals{0};
  KernelSignals before = 0;
  ::syscall(SYS_rt_sigprocmask, long{SIG_SETMASK}, &all, &before, sizeof all);
  const long supervisor =
      __clone(supervise_program, stacks.data() + stacks.size(), CLONE_VM | CLONE_FS | CLONE_FILES, &launch);
  const int clone_error = errno;
  ::syscall(SYS_rt_sigprocmask, long{SIG_SETMASK}, &before, nullptr, sizeof all);
  if (supervisor < 0) return {.start_error = clone_error};

  // The children may overwrite `errno`, but never with ECHILD.
  for (int error = EINTR; error != 0 && error != ECHILD;) error = wait_for_hidden(supervisor);
  return launch.end;
}

}  // namespace threadvitals::symbols
