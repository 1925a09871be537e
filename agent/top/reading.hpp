// What `top` shows of its targets: an observer's dumps, with the rates between one and the next.
#pragma once

#include <chrono>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "observer/watch/observer.hpp"
#include "targets/follower.hpp"

namespace threadvitals::agent {

/// Rates over less time than this would be noise.
inline constexpr std::chrono::milliseconds shortest_reading_interval(250);

struct PoolRates {
  double completions = 0;
  double rejections = 0;
};

/// A dump, with the rates a second since the one before.
struct ProcessReading {
  std::shared_ptr<const model::Dump> dump;
  /// The process's CPU time, which also counts the threads that have ended, and when that was read.
  std::chrono::nanoseconds cpu_time{};
  base::Clock::time_point time;
  /// In CPUs.
  double cpu = 0;
  std::map<int, double> cpu_by_thread;
  std::map<std::uint64_t, PoolRates> rates_by_pool;
};

struct Reading {
  std::vector<ProcessReading> processes;
  /// What has ended, and what could not be read: a sentence each.
  std::vector<std::string> notices;
};

/// Follows the selected processes with an observer that records nothing. For one thread at a time.
class TargetReader {
 public:
  /// Throws std::runtime_error if any part of the selection matches nothing.
  TargetReader(const Selection& selection, watch::ObserverOptions options);

  /// The first takes a moment longer, to measure its rates.
  Reading take();

 private:
  Reading take_dumps();

  /// The follower's last warning, which comes on the log's thread.
  std::mutex mutex_;
  std::string warning_;
  base::Log follower_log_;
  /// What the observer would log is on the screen.
  base::Log silent_log_{{.sink = [](base::LogLevel, std::string_view) {}}};
  watch::Observer observer_;
  Follower follower_;
  /// By pid.
  std::map<int, ProcessReading> previous_;
};

}  // namespace threadvitals::agent
