#pragma once

#include <memory>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "observer/base/log.hpp"
#include "observer/notify/notifier_options.hpp"
#include "observer/notify/open_alerts.hpp"

namespace threadvitals::notify {

/// Posts incidents to each Alertmanager, keeps them firing while their findings hold, and resolves them.
///
/// Each Alertmanager has a thread, so one that hangs delays no other. No member but the destructor waits for
/// them. Any thread may call any member.
class Notifier {
 public:
  /// Throws std::system_error if it cannot start a thread.
  Notifier(const NotifierOptions& options, std::chrono::milliseconds incident_interval, base::Log& log);
  Notifier(const Notifier&) = delete;
  Notifier& operator=(const Notifier&) = delete;
  /// Spends up to five seconds on what has not been posted. Alerts that are firing then end by themselves.
  ~Notifier();

  // As in `OpenAlerts`.
  void add(const model::IncidentEntry& incident, const std::string& file);
  void follow(const std::string& process, std::span<const model::HeldFinding> holding, Change change);
  void follow(const std::string& process, const model::PoolEvents& events);

  /// The address of the HTTP server, for links.
  void set_url(const std::string& url);

  /// Summed over the Alertmanagers. They carry on until the service is forgotten.
  model::Notifications counts(const std::string& process) const;
  void forget(const std::string& process);

 private:
  struct Channel;

  Notifier() = default;
  /// Calls it for each channel, with its mutex held.
  template <class Use>
  void each(const Use& use) const;

  std::vector<std::shared_ptr<Channel>> channels_;
};

}  // namespace threadvitals::notify
