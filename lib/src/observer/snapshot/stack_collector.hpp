#pragma once

#include <chrono>
#include <span>
#include <vector>

#include "observer/snapshot/snapshotter.hpp"
#include "observer/source/live/interrupter.hpp"
#include "observer/source/live/running_watch.hpp"
#include "observer/source/live/target.hpp"
#include "observer/source/sample.hpp"
#include "observer/unwind/module_map.hpp"

namespace threadvitals::snapshot {

/// Gets each thread's frames, without names, in the way that disturbs it least. One serves one dump.
class StackCollector {
 public:
  StackCollector(const live::Target& target, const Request& request, unwind::ModuleMap& modules,
                 live::Interrupter& interrupter);

  /// Reads the threads in this order. Blocked ones are not touched.
  void collect(std::span<source::Sample* const> samples);

  /// Interrupts the blocked threads whose stacks that might complete. Returns those that it improved.
  std::vector<model::Thread*> complete(std::span<source::Sample* const> samples);

  /// Nothing if no stack could be copied.
  std::optional<model::Time> first_copy_time() const { return first_copy_time_; }

 private:
  using Clock = std::chrono::steady_clock;

  enum class Look { settled, running };
  enum class Plan { settled, watch, interrupt };

  struct Running {
    source::Sample* sample = nullptr;
    live::RunningWatch watch;
    /// Its CPU time when it was first seen to be out of the interrupter's reach.
    std::optional<std::uint64_t> unreachable_since;
  };

  struct Copied {
    source::Sample* sample = nullptr;
    source::StackCopy copy;
    bool asleep = false;
  };

  Look first_look(source::Sample& sample);
  Look copy_if_blocked(source::Sample& sample);
  bool is_running(pid_t thread) const;
  void follow(std::vector<Running> running);
  Plan plan_for(Running& running, bool out_of_patience);
  std::vector<live::Interruption> interrupt(std::span<const pid_t> threads, bool even_if_blocked);
  void keep(Copied copied);
  void unwind_kept();

  const live::Target& target_;
  const Request& request_;
  unwind::ModuleMap& modules_;
  live::Interrupter& interrupter_;
  Clock::time_point deadline_;
  double uptime_seconds_ = 0;
  std::optional<model::Time> first_copy_time_;
  std::vector<Copied> kept_;
  std::size_t kept_bytes_ = 0;
};

}  // namespace threadvitals::snapshot
