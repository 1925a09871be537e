#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <memory>

#include "observer/model/incident.hpp"

namespace threadvitals::incident {

struct RecorderOptions {
  using Callback =
      std::function<void(const std::shared_ptr<const model::Incident>&, const std::filesystem::path&)>;

  /// If false, what happens is only logged.
  bool records_incidents = true;
  /// Between two incidents of one pool and kind.
  std::chrono::milliseconds dump_interval = std::chrono::minutes(10);
  /// Called on a thread of its own, one incident at a time, with its readable file if that was written.
  Callback on_incident;
  /// How long an exhaustion's capture waits for the pool's new threads to begin their tasks.
  std::chrono::milliseconds worker_start_patience = std::chrono::seconds(1);
  /// The least time from a capture to the look at which of its threads have moved.
  std::chrono::milliseconds second_look_after{100};
  /// As `on_incident`, but called by the thread that writes incidents, so it must not wait.
  Callback on_stored;
};

}  // namespace threadvitals::incident
