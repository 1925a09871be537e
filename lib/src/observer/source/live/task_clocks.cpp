#include "observer/source/live/task_clocks.hpp"

#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>

#include <condition_variable>
#include <mutex>
#include <system_error>
#include <thread>

#include "observer/base/clock.hpp"
#include "observer/base/file.hpp"
#include "observer/base/own_thread.hpp"
#include "observer/source/live/proc/task.hpp"
#include "observer/source/live/seccomp.hpp"

namespace threadvitals::live {
namespace {

/// Adds the offsets of the CPU that the calling thread is on.
void read_own_clock(std::map<int, ClockOffsets>& offsets) {
  const int cpu = ::sched_getcpu();
  // Asking for its CPU time makes the scheduler bring its record of this thread up to date.
  [[maybe_unused]] const base::CpuStopwatch refresh;
  const auto sched = proc::parse_sched(base::read_record("/proc/thread-self/sched").value_or(""));
  if (sched && sched->last_ran_seconds > 0 && ::sched_getcpu() == cpu) {
    const double now = steady_seconds();
    offsets[cpu] = {sched->last_ran_seconds - now, sched->averaged_seconds - now};
  }
}

}  // namespace

std::map<int, ClockOffsets> task_clock_offsets(std::set<int> cpus, bool in_host) {
  std::map<int, ClockOffsets> offsets;
  read_own_clock(offsets);
  cpu_set_t allowed;
  if (offsets.empty() || ::sched_getaffinity(0, sizeof allowed, &allowed) != 0) return offsets;
  std::erase_if(cpus, [&](int cpu) {
    return offsets.contains(cpu) || cpu < 0 || cpu >= CPU_SETSIZE || !CPU_ISSET(cpu, &allowed);
  });
  if (cpus.empty() || !may_try_system_call(SYS_sched_setaffinity, in_host)) return offsets;

  std::mutex mutex;
  std::condition_variable finished;
  bool done = false;
  const auto visit_all = [&] {
    for (const int cpu : cpus) {
      if (const std::lock_guard lock(mutex); done) return;
      cpu_set_t only;
      CPU_ZERO(&only);
      CPU_SET(cpu, &only);
      if (::sched_setaffinity(0, sizeof only, &only) == 0) read_own_clock(offsets);
    }
  };
  // The visitor stays until it is dismissed, so that its id is still its own while its affinity is set.
  bool dismissed = false;
  std::thread visitor;
  try {
    visitor = base::start_own_thread("tv-clocks", [&] {
      try {
        visit_all();
      } catch (const std::bad_alloc&) {
        // The remaining CPUs stay unknown.
      }
      std::unique_lock lock(mutex);
      done = true;
      finished.notify_all();
      finished.wait(lock, [&] { return dismissed; });
    });
  } catch (const std::system_error&) {
    return offsets;
  }
  {
    // A real-time thread may never let the visitor have its CPU.
    std::unique_lock lock(mutex);
    finished.wait_for(lock, std::chrono::milliseconds(100), [&] { return done; });
    done = true;
    ::pthread_setaffinity_np(visitor.native_handle(), sizeof allowed, &allowed);
    dismissed = true;
    finished.notify_all();
  }
  visitor.join();
  return offsets;
}

}  // namespace threadvitals::live
