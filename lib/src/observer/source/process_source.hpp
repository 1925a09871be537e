#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "observer/model/pool.hpp"
#include "observer/source/sample.hpp"
#include "observer/source/stack_copy.hpp"

namespace threadvitals::source {

class KernelView;

/// A process at the start of a dump.
struct ProcessInfo {
  /// In order of id.
  std::vector<pid_t> threads;
  std::string host;
  /// The kernel's name for it, and its command line.
  std::string name;
  std::string title;
  /// The moment that a recording shows. Nothing for a process that runs on.
  std::optional<model::Time> recorded_at;
  /// Why its threads' waits cannot be read, as a phrase; empty if they can.
  std::string unreadable;
  /// What stands in the way, and how to clear it.
  std::vector<std::string> notes;
};

/// Where the file behind a mapping may be found. A file there is used only if it proves to be the one.
struct FilePlaces {
  /// The process's root folder as the observer reaches it; empty for the observer's own.
  std::string root;
  /// Further paths to try.
  std::vector<std::string> links;
};

/// Where a JIT compiler in a process would list its code, and what such a file must be like to be believed.
struct PerfMapPlace {
  /// As the process names it, and the process's root folder as the observer reaches it.
  std::string path;
  std::string root;
  uid_t user = 0;
  /// A file that was last written before this is of an earlier process with the same id.
  model::Time process_start;
};

/// Takes the stacks that a source copies. Several threads may call it at once.
class StackSink {
 public:
  virtual ~StackSink() = default;

  /// How much of a blocked thread's stack to copy; 0 for none. `call` is what the thread is blocked in.
  virtual std::size_t bytes_wanted(const SystemCall& call) = 0;
  /// Lets the sink add to `copy` while the thread stands still. If it proves to have run, the copy is
  /// dropped.
  virtual void extend(const Sample& /*sample*/, StackCopy& /*copy*/) {}
  /// The sink may write to `sample` in this or any later call, so the source is done with it until all have
  /// returned.
  virtual void add(Sample& sample, StackCopy copy) = 0;
};

/// How far a live source may go for a stack. A recording has them all, and ignores this.
struct CaptureOptions {
  /// Whether to take the stack of a running thread at all.
  std::function<bool(const model::Thread&)> wants_running;
  /// Interrupts running threads at once, though that may cut a system call short.
  bool thorough = false;
  bool use_perf = true;
  /// Also reads for how long each thread has waited, and its share of a CPU.
  bool timings = true;
  std::chrono::steady_clock::time_point deadline;
  /// If false, a running thread is sampled by perf or not at all.
  bool may_interrupt = true;
};

/// Everything that a dump or a scan needs to know of a process, be it live or in a core file.
///
/// One object serves one dump or one scan, and may hold descriptors for that long. Thread ids are the
/// observer's. A member that returns nothing leaves the reason in `errno`: ENOENT or ESRCH if the thread is
/// gone. Any thread may call the const members.
class ProcessSource : public Memory {
 public:
  virtual pid_t pid() const = 0;

  /// Throws ProcessGone if there is no such process, and std::runtime_error if nothing of it can be read.
  virtual ProcessInfo describe() = 0;
  /// Whether it has ended since `describe`.
  virtual bool has_exited() const { return false; }

  /// In order. Nothing if they cannot be listed just now.
  virtual std::optional<std::vector<pid_t>> list_threads() const = 0;
  virtual std::optional<ThreadInfo> thread_info(pid_t thread) const = 0;
  virtual std::optional<RunCounts> run_counts(pid_t thread) const = 0;
  virtual std::optional<SystemCall> system_call(pid_t thread) const = 0;

  /// How often a thread has gone to sleep, which costs more to read than its run counts.
  virtual std::optional<std::uint64_t> sleep_count(pid_t /*thread*/) const { return std::nullopt; }

  /// The CPU time of all its threads, past and present, which is far cheaper to read than each one's. It
  /// stays the same only while none runs.
  virtual std::optional<std::chrono::nanoseconds> cpu_time() const { return std::nullopt; }
  /// Whether its cgroup is frozen.
  virtual bool is_frozen() const { return false; }

  /// Whether the process sees other thread ids than the observer does.
  virtual bool in_other_namespace() const { return false; }
  /// A thread's id as the process sees it, which is what its locks and pools record; 0 if it is gone.
  virtual pid_t namespace_id(pid_t thread) const { return thread; }

  /// In order of address.
  virtual std::vector<Mapping> mappings() const = 0;
  /// `header` is the mapping that holds the file's ELF header.
  virtual FilePlaces places_of(const Mapping& header) const = 0;
  /// Nothing for a recording, since no file could be shown to be of that process at that moment.
  virtual std::optional<PerfMapPlace> perf_map_place() const { return std::nullopt; }

  /// Fills in each sample, which has only its ids, and gives its stack to `sink`. Goes in the order given.
  virtual void capture(std::span<Sample* const> samples, std::span<const Mapping> mappings,
                       const CaptureOptions& options, StackSink& sink) = 0;
  /// Interrupts blocked threads, to copy their stacks again with all their registers.
  virtual void capture_again(std::span<Sample* const> /*samples*/, std::span<const Mapping> /*mappings*/,
                             const CaptureOptions& /*options*/, StackSink& /*sink*/) {}

  /// Null if there is no kernel to ask, as for a core file.
  virtual KernelView* kernel() { return nullptr; }

  /// Whether it was forked and has not called exec, so that its locks may name its parent's threads. This is
  /// asked only where there is no kernel.
  virtual bool was_forked() const { return false; }

  /// Opens another process that a wait leads to. Null if that cannot be done.
  virtual std::unique_ptr<ProcessSource> open_other(pid_t /*pid*/) const { return nullptr; }

  /// Whether a thread has been blocked in `sample.call` ever since it was found there.
  bool is_still_waiting(const Sample& sample) const {
    // A thread that was woken keeps its count until it gets a CPU, so the call is looked at too.
    if (!sample.call || system_call(sample.thread.id) != sample.call) return false;
    const auto counts = run_counts(sample.thread.id);
    return counts && counts->run_count == sample.thread.run_count;
  }
};

/// Opens a source for one dump or one scan. Any thread may call it.
using SourceOpener = std::function<std::unique_ptr<ProcessSource>()>;

}  // namespace threadvitals::source
