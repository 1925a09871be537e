#pragma once

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "observer/source/live/proc/cgroup.hpp"
#include "observer/watch/ledger_finder.hpp"
#include "observer/watch/observer.hpp"
#include "observer/watch/sampler.hpp"
#include "observer/watch/scanner.hpp"
#include "observer/watch/service_findings.hpp"

namespace threadvitals::watch {

/// The thread that watches one process. It sleeps on the ledger's events, and looks around once a second.
class WatchLoop {
 public:
  /// Looks for the ledger, unless the process has been given one. Throws std::system_error if it cannot
  /// start its thread.
  WatchLoop(std::shared_ptr<Process> process, std::shared_ptr<ServiceFindings> findings, Incidents& incidents,
            base::Log& log);
  ~WatchLoop() { finish({.died = false}); }

  /// Stops, and reports the last events. Later calls do nothing.
  void finish(Ending ending) noexcept;

 private:
  void run();
  /// False once it is time to stop.
  bool sleep_until(base::Clock::time_point time);
  void take_events();
  void tick(base::Clock::time_point now);
  bool first_look_is_over(base::Clock::time_point now);
  Process::ScanResult what_is_readable() const;
  double throttled_share(const std::vector<model::Pool>& pools);

  const std::shared_ptr<Process> process_;
  base::Log& log_;
  Incidents& incidents_;
  const std::shared_ptr<ServiceFindings> findings_;
  const ServiceFindings::Subject subject_;
  Scanner scanner_;
  Sampler sampler_;
  LedgerFinder finder_;
  /// The last few seconds' readings, oldest first.
  std::deque<proc::Throttling> throttling_;
  bool stacks_readable_ = true;
  std::optional<base::Clock::time_point> first_scan_;
  bool has_looked_ = false;

  std::mutex mutex_;
  std::condition_variable stop_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace threadvitals::watch
