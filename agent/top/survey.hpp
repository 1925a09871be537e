// What `top` reads of its targets, again and again, without ever interrupting one of their threads.
#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "observer/model/dump.hpp"
#include "targets/selection.hpp"

namespace threadvitals::agent {

/// Rates over less time than this would be noise.
inline constexpr std::chrono::milliseconds shortest_survey_interval(250);

struct PoolRates {
  double completions = 0;
  double rejections = 0;
};

/// A dump, with the rates a second since the one before.
struct ProcessSurvey {
  model::Dump dump;
  /// In CPUs. The process's also counts the threads that have ended meanwhile.
  double cpu = 0;
  std::map<int, double> cpu_by_thread;
  std::map<std::uint64_t, PoolRates> rates_by_pool;
};

struct Survey {
  std::vector<ProcessSurvey> processes;
  /// What has ended, and what could not be read: a sentence each.
  std::vector<std::string> notices;
};

struct SurveyOptions {
  Selection selection;
  std::vector<std::string> debug_directories;
  std::chrono::milliseconds stall_after = std::chrono::seconds(10);
};

/// Follows the selected processes as they start and end. For one thread at a time.
class Surveyor {
 public:
  /// Throws std::runtime_error if any part of the selection matches nothing.
  explicit Surveyor(SurveyOptions options);
  ~Surveyor();

  /// It takes a moment longer for a process that is new, to measure its rates.
  Survey take();

 private:
  class Surveyed;

  void follow(std::vector<Target> targets);

  const SurveyOptions options_;
  TargetFinder finder_;
  /// Oldest first.
  std::vector<std::unique_ptr<Surveyed>> surveyed_;
  bool overflowed_ = false;
  /// The latest exit is told for a minute, or for as long as there is no other process.
  std::string last_exit_;
  std::chrono::steady_clock::time_point last_exit_time_;
};

}  // namespace threadvitals::agent
