#include "observer/source/live/ptrace_interrupter.hpp"

#include <elf.h>
#include <sched.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <future>
#include <system_error>
#include <thread>
#include <utility>

#include "observer/source/live/proc/memory.hpp"
#include "observer/source/live/proc/task_folder.hpp"
#include "observer/source/live/seccomp.hpp"

namespace threadvitals::live {
namespace {

using namespace std::chrono_literals;

/// Shared by all who hold a tracee.
std::shared_mutex tracing_mutex;

/// Nothing until the thread has stopped.
std::optional<source::Registers> registers_of_tracee(pid_t thread) {
  source::RegisterSet set{};
  iovec place{set.data(), sizeof set};
  if (::ptrace(PTRACE_GETREGSET, thread, NT_PRSTATUS, &place) != 0) return std::nullopt;
  return source::registers_of(set);
}

/// A thread may have stopped for a signal of its own, which it must then be given. One whose
/// process was stopped stops again by itself.
void release_tracee(pid_t thread) {
  siginfo_t stop{};
  const bool for_signal =
      ::ptrace(PTRACE_GETSIGINFO, thread, nullptr, &stop) == 0 && stop.si_code >> 8 != PTRACE_EVENT_STOP;
  ::ptrace(PTRACE_DETACH, thread, nullptr, static_cast<long>(for_signal ? stop.si_signo : 0));
}

/// Only peeks: to consume the report of a stop would drop its signal, were this process killed next.
bool tracee_has_ended(pid_t thread) {
  siginfo_t report{};
  if (::waitid(P_PID, thread, &report, WEXITED | WNOHANG | WNOWAIT | __WALL) != 0) return true;
  return report.si_pid != 0 && report.si_code != CLD_TRAPPED && report.si_code != CLD_STOPPED;
}

/// On the tracee's own CPU the two would take turns, and each turn would lengthen the pause. With as many
/// running threads as CPUs there is nowhere better to go.
void leave_cpu_of(pid_t thread, const Interrupter::Order& order) {
  cpu_set_t allowed;
  if (::sched_getaffinity(0, sizeof allowed, &allowed) != 0 ||
      CPU_COUNT(&allowed) <= std::ssize(order.threads)) {
    return;
  }
  const auto stat = proc::TaskFolder(order.process).stat(thread);
  if (!stat || stat->processor < 0 || stat->processor != ::sched_getcpu()) return;
  if (!may_try_system_call(SYS_sched_setaffinity, false)) return;
  cpu_set_t others = allowed;
  CPU_CLR(stat->processor, &others);
  ::sched_setaffinity(0, sizeof others, &others);
  ::sched_setaffinity(0, sizeof allowed, &allowed);
}

/// The work of the tracing thread.
class Tracer {
 public:
  explicit Tracer(const Interrupter::Order& order) : order_(order), outcomes_(order.threads.size()) {}

  std::vector<Interruption> run() {
    for (std::size_t i = 0; i < outcomes_.size(); ++i) {
      if (!seize(i)) continue;
      // A thread on a CPU stops within microseconds. One that waits for a CPU must not hold up the rest.
      const auto move_on = std::chrono::steady_clock::now() + 200us;
      do {
        serve_stopped();
      } while (!stopping_.empty() && stopping_.back() == i && std::chrono::steady_clock::now() < move_on);
    }
    while (!stopping_.empty() && std::chrono::steady_clock::now() < order_.deadline) {
      std::this_thread::sleep_for(50us);
      serve_stopped();
    }
    for (const std::size_t i : stopping_) outcomes_[i].problem = "it did not stop in time";
    return std::move(outcomes_);
  }

 private:
  bool seize(std::size_t i) {
    const pid_t thread = order_.threads[i];
    if (stopping_.empty()) leave_cpu_of(thread, order_);
    room_.resize(source::usual_stack_bytes);
    if (!order_.still_wanted(thread)) return false;
    if (::ptrace(PTRACE_SEIZE, thread, nullptr, nullptr) != 0) {
      if (errno != ESRCH) outcomes_[i].problem = "ptrace failed: " + std::generic_category().message(errno);
      return false;
    }
    ::ptrace(PTRACE_INTERRUPT, thread, nullptr, nullptr);
    stopping_.push_back(i);
    return true;
  }

  void serve_stopped() {
    std::erase_if(stopping_, [&](std::size_t i) {
      const pid_t thread = order_.threads[i];
      const auto registers = registers_of_tracee(thread);
      if (!registers) return tracee_has_ended(thread);
      outcomes_[i].copy = source::copy_stack(proc::TaskMemory(thread), *registers, order_.mappings,
                                             source::max_stack_bytes, std::exchange(room_, {}));
      release_tracee(thread);
      return true;
    });
  }

  const Interrupter::Order& order_;
  std::vector<Interruption> outcomes_;
  std::vector<std::size_t> stopping_;
  std::vector<std::byte> room_;
};

/// An exec in the target waits for its dead threads to be reaped by their tracer, while holding the lock
/// that the tracer's next PTRACE_SEIZE waits for. The leader's exit status belongs to its parent.
void reap_ended_tracees(const Interrupter::Order& order) {
  for (const pid_t thread : order.threads) {
    siginfo_t report{};
    if (thread != order.process && tracee_has_ended(thread)) {
      ::waitid(P_PID, thread, &report, WEXITED | WNOHANG | __WALL);
    }
  }
}

}  // namespace

std::string PtraceInterrupter::obstacle(const proc::Status& status) {
  return status.tracer == 0 ? "" : "a debugger is attached to it (pid " + std::to_string(status.tracer) + ")";
}

std::unique_lock<std::shared_mutex> PtraceInterrupter::suspend_all() {
  return std::unique_lock(tracing_mutex);
}

std::vector<Interruption> PtraceInterrupter::interrupt(const Order& order) {
  const StopsDeferred deferred;
  const std::shared_lock tracing_turn(tracing_mutex);
  // A thread of its own, because a tracee that never stops can be let go only by its tracer's exit.
  try {
    auto tracing = std::async(std::launch::async, [&] {
      sigset_t all;
      ::sigfillset(&all);
      ::pthread_sigmask(SIG_SETMASK, &all, nullptr);
      return Tracer(order).run();
    });
    while (tracing.wait_for(10ms) != std::future_status::ready) reap_ended_tracees(order);
    return tracing.get();
  } catch (const std::system_error& error) {
    const std::string problem = "no thread could be started to trace it: " + error.code().message();
    return std::vector(order.threads.size(), Interruption{.problem = problem});
  }
}

}  // namespace threadvitals::live
