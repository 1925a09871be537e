#include "run.hpp"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <filesystem>
#include <optional>
#include <system_error>

#include "exit_status.hpp"
#include "job_control.hpp"
#include "signal_queue.hpp"
#include "targets/process_handle.hpp"
#include "timeout.hpp"

namespace threadvitals::agent {
namespace {

/// Returns once the command has been executed, so that what is watched is never a copy of the agent.
pid_t start_command(std::vector<std::string> command, const sigset_t& mask) {
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);
  const auto failure = [&](int error) {
    return std::system_error(error, std::generic_category(), "cannot run " + command.front());
  };

  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw failure(errno);
  const base::Descriptor report(ends[0]);
  base::Descriptor reporter(ends[1]);
  // While SIGCHLD is ignored, the kernel discards exit statuses.
  const auto inherited_action = std::signal(SIGCHLD, SIG_DFL);
  const pid_t pid = ::fork();
  if (pid < 0) throw failure(errno);
  if (pid == 0) {
    std::signal(SIGCHLD, inherited_action);
    ::sigprocmask(SIG_SETMASK, &mask, nullptr);
    ::execvp(words.front(), words.data());
    const int error = errno;
    [[maybe_unused]] const auto written = ::write(reporter.get(), &error, sizeof error);
    ::_exit(exit_failure);
  }
  reporter.reset();
  if (int error = 0; ::read(report.get(), &error, sizeof error) == sizeof error) {
    ::waitpid(pid, nullptr, 0);
    throw failure(error);
  }
  return pid;
}

/// The kernel signals a terminal's whole foreground group, except that a hang-up goes to the session's
/// leader.
bool command_got_it_too(const signalfd_siginfo& signal, pid_t command) {
  if (signal.ssi_code != SI_KERNEL || ::getpgid(command) != ::getpgrp()) return false;
  const int number = static_cast<int>(signal.ssi_signo);
  if (number == SIGHUP) return ::getsid(0) != ::getpid();
  return number == SIGINT || number == SIGQUIT || number == SIGWINCH || is_stop_signal(number);
}

void pass_on(const signalfd_siginfo& signal, pid_t command) {
  const int number = static_cast<int>(signal.ssi_signo);
  const auto sender = static_cast<pid_t>(signal.ssi_pid);
  if (number == SIGCHLD || sender == ::getpid()) return;
  if (sender != command && !command_got_it_too(signal, command)) ::kill(command, number);
  // The shell waits for the agent, not for the command, to stop.
  if (is_stop_signal(number)) stop_with(number);
}

/// A container's first process inherits every orphan. It looks before it collects, because a dump's
/// ptrace stops are reported here too, and belong to the thread that takes the dump.
void reap_orphans(pid_t command) {
  for (;;) {
    siginfo_t child{};
    ::waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT | __WNOTHREAD);
    if (child.si_pid == 0 || child.si_pid == command || child.si_code == CLD_TRAPPED) return;
    if (::waitpid(child.si_pid, nullptr, WNOHANG) <= 0) return;
  }
}

int collect(pid_t command) {
  int status = 0;
  if (::waitpid(command, &status, 0) < 0) throw std::system_error(errno, std::generic_category(), "waitpid");
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

}  // namespace

int run(const SidecarOptions& options, const std::vector<std::string>& command,
        std::chrono::milliseconds timeout) {
  sigset_t all{};
  ::sigfillset(&all);
  const SignalQueue signals(all);

  Sidecar sidecar(options);
  std::optional<Timeout> limit;
  if (timeout.count() > 0) limit.emplace(timeout);
  Target target = target_of(start_command(command, signals.inherited_mask()));
  target.name = std::filesystem::path(command.front()).filename();
  const ProcessHandle handle(target);
  try {
    sidecar.follower().add(target);
  } catch (const std::exception& error) {
    // The command is running, and still needs its signals and someone to take its status.
    sidecar.log().error("cannot watch " + target.name + ", which runs on: " + error.what());
  }
  sidecar.start();

  // The follower sees an end before it is collected, while the zombie still shows the signal.
  for (bool ended = false; !ended;) {
    sidecar.follower().wait(signals.descriptor());
    while (const auto signal = signals.take()) pass_on(*signal, target.pid);
    ended = handle.ended();
    sidecar.follower().update();
    reap_orphans(target.pid);
    if (ended || !limit || !limit->has_passed()) continue;
    limit->dump_and_end(target, options.observer);
    reap_orphans(0);
    return exit_timed_out;
  }
  return collect(target.pid);
}

}  // namespace threadvitals::agent
