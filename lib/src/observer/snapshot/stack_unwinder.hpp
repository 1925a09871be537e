#pragma once

#include <atomic>
#include <chrono>
#include <mutex>
#include <vector>

#include "observer/runtimes/interpreter.hpp"
#include "observer/source/process_source.hpp"
#include "observer/unwind/module_map.hpp"

namespace threadvitals::snapshot {

/// Turns the stacks that a source copies into frames without names, within a dump's bounds on time and
/// memory.
class StackUnwinder final : public source::StackSink {
 public:
  /// `source`, `modules` and `interpreter`, which may be null, must outlive it.
  StackUnwinder(const source::ProcessSource& source, unwind::ModuleMap& modules,
                runtimes::Interpreter* interpreter, std::chrono::steady_clock::time_point deadline)
      : source_(source), modules_(modules), interpreter_(interpreter), deadline_(deadline) {}

  std::size_t bytes_wanted(const source::SystemCall& call) override;
  void extend(const source::Sample& sample, source::StackCopy& copy) override;
  void add(source::Sample& sample, source::StackCopy copy) override;

  /// Unwinds what is left. Call it when the source has returned from capturing `samples`.
  void finish(std::span<source::Sample* const> samples);

  /// Nothing if no stack was copied.
  std::optional<model::Time> first_copy_time() const { return first_copy_time_; }

 private:
  struct Copied {
    source::Sample* sample = nullptr;
    source::StackCopy copy;
  };

  bool is_over_budget() const;
  std::size_t most_frames() const;
  source::InterpretedStack interpreted_stack(const source::Sample& sample, bool stands_still);
  void unwind_batch(std::span<Copied> batch);

  const source::ProcessSource& source_;
  unwind::ModuleMap& modules_;
  runtimes::Interpreter* const interpreter_;
  const std::chrono::steady_clock::time_point deadline_;
  std::atomic<std::size_t> frames_{0};
  /// Held while `modules_` is used.
  std::mutex unwinding_;
  /// Held while `interpreter_` is.
  std::mutex interpreting_;
  /// Guards what follows.
  std::mutex mutex_;
  std::vector<Copied> batch_;
  std::size_t batch_bytes_ = 0;
  std::optional<model::Time> first_copy_time_;
};

}  // namespace threadvitals::snapshot
