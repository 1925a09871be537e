#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <thread>

#include <threadvitals/task_context.hpp>

#include "core/pool/executor.hpp"
#include "core/threading/race_detector.hpp"

namespace threadvitals::pool {

/// The job behind a `Periodic`. Each run is a delayed task, and only its end, however that comes, schedules
/// the next. So runs never overlap or pile up.
class PeriodicJob : public std::enable_shared_from_this<PeriodicJob> {
 public:
  PeriodicJob(Executor& executor, std::chrono::nanoseconds period, const TaskOptions& options, Task function);
  ~PeriodicJob() { race_detector::acquire_stop_callback(on_users_stop_); }

  /// Schedules the run that is due next.
  std::optional<Refusal> schedule(Executor& executor);
  void cancel() noexcept;
  /// For `drain`, which ends the job. Its pool counts a run that is under way.
  OpenWork drain_step() noexcept {
    stop_.request_stop();
    return {};
  }
  /// True in a child that was forked after the job was made, which must leave it alone.
  bool inherited() const noexcept { return generation_ != ledger::Region::generation(); }

 private:
  class Run;
  struct Stop {
    void operator()() noexcept { source.request_stop(); }
    std::stop_source source;
  };

  void run(detail::Runner& runner);
  void end_run() noexcept;
  void schedule_next() noexcept;

  const std::uint64_t generation_ = ledger::Region::generation();
  const std::weak_ptr<Executor> executor_;
  const std::chrono::nanoseconds period_;
  const detail::ContextRef context_ = detail::ContextRef::current();
  std::stop_source stop_;
  const std::stop_callback<Stop> on_users_stop_;
  /// With the job's own stop token.
  TaskOptions options_;

  /// True while a pool has a run. Whoever clears it may change `due_`.
  std::atomic<bool> scheduled_{false};
  Instant due_;

  std::mutex mutex_;
  std::condition_variable run_ended_;
  std::thread::id running_on_;
  /// The running thread's, if there is one, and otherwise guarded by the mutex.
  Task function_;
};

}  // namespace threadvitals::pool
