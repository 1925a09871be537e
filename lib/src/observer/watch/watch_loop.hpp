#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "observer/source/live/proc/cgroup.hpp"
#include "observer/watch/client_watch.hpp"
#include "observer/watch/ledger_finder.hpp"
#include "observer/watch/ledger_listener.hpp"
#include "observer/watch/observer.hpp"
#include "observer/watch/sampler.hpp"
#include "observer/watch/scanner.hpp"
#include "observer/watch/scheduler.hpp"
#include "observer/watch/service.hpp"

namespace threadvitals::watch {

/// The job that watches one process. It takes the ledger's events as they come, and looks around once a
/// second. While none of the process's threads runs, a look reads only its CPU clock and its ledger.
///
/// A look can block for ever, and so outlive the observer. Nobody waits for one.
class WatchLoop final : public Scheduler::Job {
 public:
  /// What it may use only until `finish`.
  struct Surroundings {
    Service& service;
    Incidents& incidents;
    LedgerListener& listener;
    base::Log& log;
  };

  WatchLoop(std::shared_ptr<Process> process, Surroundings surroundings);

  /// Looks for the ledger, unless the process has been given one. It reads the process's memory, and so may
  /// block. Any thread may call it; the first run waits for it, or does it.
  void prepare();

  /// Reports the last events. Call it once, from any thread, and remove the job from the scheduler.
  void finish(Ending ending) noexcept;

  base::Clock::time_point run(base::Clock::time_point now) noexcept override;
  bool sleeps_itself() const noexcept override { return ledger_ && !is_listened_to_; }
  void sleep_until(base::Clock::time_point due) noexcept override;

 private:
  template <class Step>
  void unless_finished(Step step);
  void follow_ledger(base::Clock::time_point now);
  bool skip_tick(base::Clock::time_point now);
  void tick(base::Clock::time_point now);
  std::vector<model::Finding> scan(bool has_run, base::Clock::time_point now);
  void sample(base::Clock::time_point now);
  double throttled_share(bool is_wanted);

  const std::shared_ptr<Process> process_;
  const ServiceFindings::Subject subject_;

  // Only the worker that runs the job uses these.
  Scanner scanner_;
  ClientWatch clients_{*process_};
  Sampler sampler_;
  LedgerFinder finder_;
  std::shared_ptr<snapshot::PoolSource> ledger_;
  bool is_listened_to_ = false;
  base::Clock::time_point next_tick_;
  base::Clock::time_point next_sample_;
  /// As of the last tick.
  std::optional<std::chrono::nanoseconds> cpu_time_;
  /// Since a thread last ran: the ticks, and the samples that saw every thread.
  unsigned quiet_ticks_ = 0;
  unsigned quiet_samples_ = 0;
  /// The last scan left nothing that can change unless a thread runs.
  bool is_settled_ = false;
  /// Why its stacks cannot be read, as a phrase; empty if they can.
  std::string unreadable_;
  bool has_noted_unreadable_ = false;
  /// The last few seconds' readings, oldest first.
  std::vector<proc::Throttling> throttling_;

  std::mutex prepare_mutex_;
  std::atomic<bool> is_prepared_ = false;

  /// Guards `surroundings_`. Nothing that is done under it waits for the process's files.
  std::mutex mutex_;
  std::optional<Surroundings> surroundings_;
};

}  // namespace threadvitals::watch
