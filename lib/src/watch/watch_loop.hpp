#pragma once

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "proc/cgroup.hpp"
#include "watch/ledger_finder.hpp"
#include "watch/observer.hpp"
#include "watch/reporter.hpp"
#include "watch/scanner.hpp"

namespace threadvitals::watch {

/// The thread that watches one process. It sleeps on the ledger's events, and looks around once a second.
class WatchLoop {
 public:
  /// Looks for the ledger, unless the process has been given one. Throws std::system_error if it cannot
  /// start its thread.
  WatchLoop(std::shared_ptr<Process> process, Recorder& recorder, Log& log);
  ~WatchLoop() { finish({.died = false}); }

  /// Stops, and reports the last events. Later calls do nothing.
  void finish(Ending ending) noexcept;

 private:
  void run();
  /// False once it is time to stop.
  bool sleep_until(Clock::time_point time);
  void take_events();
  void tick(Clock::time_point now);
  bool may_read_stacks();
  double throttled_share(const std::vector<model::Pool>& pools);

  const std::shared_ptr<Process> process_;
  Log& log_;
  Reporter reporter_;
  Scanner scanner_;
  LedgerFinder finder_;
  /// The last few seconds' readings, oldest first.
  std::deque<proc::Throttling> throttling_;
  bool stacks_readable_ = true;

  std::mutex mutex_;
  std::condition_variable stop_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace threadvitals::watch
