#pragma once

#include <memory>
#include <vector>

#include "observer/model/snapshot.hpp"
#include "observer/snapshot/request.hpp"
#include "observer/waits/waits.hpp"

namespace threadvitals::snapshot {

/// One process's way through a dump: capture, unwind, name, waits, and an interpreter's frames.
///
/// It is in two steps, since the waits of all the processes in a dump are confirmed together between them.
class ProcessReading {
 public:
  /// Reads the stacks and the waits. `modules` and `request` must outlive it. Throws as `describe` does.
  ProcessReading(std::unique_ptr<source::ProcessSource> source, unwind::ModuleMap& modules,
                 const Request& request, std::vector<model::Pool> pools);
  ProcessReading(const ProcessReading&) = delete;
  ProcessReading& operator=(const ProcessReading&) = delete;

  const source::ProcessSource& source() const { return *source_; }
  const waits::Scene& scene() const { return *scene_; }
  const std::vector<waits::Claim>& claims() const { return claims_; }
  /// The processes that its lasting waits lead to, those of waits for locks first.
  std::vector<pid_t> awaited_processes() const;
  /// Ahead of the classification of the finished dump, since it decides which undated waits are worth timing.
  void mark_waits_that_hold_up_others();

  /// Throws source::ProcessGone if the process ended before any thread was read.
  model::Snapshot finish();

 private:
  void choose_threads(const source::ProcessInfo& info);
  source::CaptureOptions capture_options() const;
  void name_frames(std::span<source::Sample* const> samples);
  void complete_stacks();

  const std::unique_ptr<source::ProcessSource> source_;
  unwind::ModuleMap& modules_;
  const Request& request_;
  model::Snapshot snapshot_;
  source::ThreadIds ids_;
  std::vector<source::Sample> samples_;
  /// Those of them that are read, in that order.
  std::vector<source::Sample*> order_;
  /// Null if it has none.
  std::unique_ptr<runtimes::Interpreter> interpreter_;
  std::optional<waits::Scene> scene_;
  std::vector<waits::Claim> claims_;
};

}  // namespace threadvitals::snapshot
