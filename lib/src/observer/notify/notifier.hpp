#pragma once

#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "observer/base/log.hpp"
#include "observer/model/incident.hpp"
#include "observer/model/process_status.hpp"
#include "observer/notify/notifier_options.hpp"

namespace threadvitals::notify {

/// Posts incidents to Alertmanager, keeps them firing while their findings hold, and resolves them.
///
/// It has a thread of its own, and no member but the destructor waits for Alertmanager. Any thread may call
/// any member.
class Notifier {
 public:
  using Statuses = std::function<std::vector<model::ProcessStatus>()>;

  /// `statuses` is called once a second while an alert is open, and for `incident_interval` after an
  /// incident. Throws std::system_error if it cannot start a thread.
  Notifier(NotifierOptions options, std::chrono::milliseconds incident_interval, Statuses statuses,
           base::Log& log);
  Notifier(const Notifier&) = delete;
  Notifier& operator=(const Notifier&) = delete;
  /// Spends up to five seconds on what has not been posted. Alerts that are firing then end by themselves.
  ~Notifier();

  void add(const model::IncidentEntry& incident, std::string file);

  /// The address of the HTTP server, for links.
  void set_url(std::string url);

  /// Looks at the statuses once more, and never again.
  void stop_reviewing() noexcept;

  model::Notifications counts(const std::string& process) const;
  void forget(const std::string& process);

 private:
  struct State;
  const std::shared_ptr<State> state_;
  std::thread thread_;
};

}  // namespace threadvitals::notify
