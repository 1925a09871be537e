#pragma once

#include <ucontext.h>

#include <chrono>
#include <span>
#include <vector>

#include "observer/source/live/interrupter.hpp"
#include "observer/source/live/perf_sample.hpp"
#include "observer/source/live/running_watch.hpp"
#include "observer/source/live/target.hpp"
#include "observer/source/live/thread_timings.hpp"
#include "observer/source/process_source.hpp"

namespace threadvitals::live {

/// A thread of this process that waits while another takes a dump for it.
struct Caller {
  pid_t id = 0;
  /// Of a frame that stays as it is meanwhile.
  ucontext_t context{};
};

/// From now on the calling thread's dumps leave it out, and show `caller` as if that took them itself.
void take_dumps_for(const Caller* caller);

/// Copies each thread's stack in the way that disturbs it least. One object serves one dump.
///
///   a blocked thread    is read from /proc, and not touched
///   a running thread    is sampled by perf, or read as a blocked one if it goes to sleep first
///   without perf        it is interrupted if it is plainly computing, and otherwise marked
class StackCapture {
 public:
  /// The arguments must outlive it.
  StackCapture(const Target& target, const proc::TaskFolder& tasks, std::span<const source::Mapping> mappings,
               const source::CaptureOptions& options, Interrupter& interrupter, source::StackSink& sink);

  void capture(std::span<source::Sample* const> samples);

  /// Interrupts those of these threads that will answer, blocked or not.
  void interrupt_all(std::span<source::Sample* const> samples);

 private:
  using Clock = std::chrono::steady_clock;
  enum class Look { settled, running };
  enum class Plan { settled, watch, interrupt };

  struct Running {
    source::Sample* sample = nullptr;
    RunningWatch watch;
    std::optional<PerfSample> perf;
    /// What perf gave, if that was not the whole stack.
    std::optional<source::StackCopy> partial;
    /// Its CPU time when it was first seen to be out of the interrupter's reach.
    std::optional<std::chrono::nanoseconds> unreachable_since;
  };

  /// How a look at a thread begins: its counts, and only then what they are to vouch for.
  struct Start {
    base::Descriptor counts_file;
    std::optional<source::RunCounts> counts;
    /// Only at the first look.
    std::optional<proc::Stat> stat;
  };

  std::vector<Look> look_at_all(std::span<source::Sample* const> samples);
  Look first_look(source::Sample& sample);
  Look look_again(source::Sample& sample);
  Look copy_if_blocked(source::Sample& sample, Start& start);
  bool is_running(pid_t thread) const;

  void follow(std::vector<Running> running);
  void sample_by_perf(std::vector<Running> running);
  void request_perf_samples(std::span<Running> running);
  Plan plan_for(Running& running, bool out_of_patience);
  bool take_perf_sample(Running& running);
  Plan give_up(Running& running, std::string problem);
  std::vector<Interruption> interrupt(std::span<const pid_t> threads, bool even_if_blocked);

  const Target& target_;
  const proc::TaskFolder& tasks_;
  const std::span<const source::Mapping> mappings_;
  const source::CaptureOptions& options_;
  Interrupter& interrupter_;
  source::StackSink& sink_;
  /// The thread that takes the dump, if it is one of the target's; else 0.
  const pid_t own_thread_;
  const Caller* const caller_;
  bool perf_allowed_ = false;
  ThreadTimings timings_;
};

}  // namespace threadvitals::live
