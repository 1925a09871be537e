#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "observer/base/log.hpp"
#include "observer/history/store.hpp"
#include "observer/model/incident.hpp"
#include "observer/model/process_status.hpp"
#include "observer/watch/observer_options.hpp"

namespace threadvitals::watch {

/// How a watched process went.
struct Ending {
  /// False if it lives on and is merely no longer watched.
  bool died = true;
  /// The signal that killed it, where known.
  std::optional<int> signal;
};

/// Watches services: reads their pools, looks for findings, and records incidents. A service is a target
/// process and its descendants, under one name. A `Monitor` attaches its own process; the agent finds others,
/// and tells the observer when they come and go.
///
/// Any thread may call any member. Only the dumps and `incident` may be slow: no other waits for a
/// capture or the watched process, and `incidents` waits for the disk for at most a second.
class Observer {
 public:
  /// The log must outlive the observer.
  Observer(ObserverOptions options, base::Log& log);
  ~Observer();

  /// Where the observer is served, for the links in its alerts.
  void set_url(const std::string& url);

  /// Lists a process that is not there yet: `up` is 0, and its stored incidents are served.
  void expect(std::string_view name);

  /// Starts to watch a process, and returns the name it goes by: the first of `name`, `name-2`, ... that no
  /// live process has. It carries on the counters, intervals and incidents of an absent one of that name.
  /// The observer itself notices a ledger that appears later, and an exec. This waits at most a second for a
  /// process whose memory does not answer.
  /// Throws std::system_error if it cannot start a thread.
  std::string attach(std::string_view name, pid_t pid);

  /// Says where a listed service runs.
  void set_identity(std::string_view name, model::Identity identity);
  /// How many processes a limit leaves out. From the first call on, the metrics count what is left out.
  void set_unwatched(std::size_t processes);
  std::uint64_t unwatched() const;

  /// Adds a process to a service whose target has run. Throws as `attach` does.
  void attach_descendant(std::string_view name, pid_t pid);
  void detach_descendant(std::string_view name, pid_t pid, Ending ending = {});

  /// Takes the last events of a target, by the name that `attach` returned, and records an unclean exit
  /// if it was one. The name stays listed, with `up` 0.
  void detach(std::string_view name, Ending ending = {});

  /// Drops the series of a service that has no process left.
  void forget(std::string_view name);

  /// The names of the services that have a live process, in order.
  std::vector<std::string> processes() const;

  /// Every listed service, with its pools as of now and the findings that hold: for /pools and /health
  /// (see `render::pools_json`, `render::findings_json`). It leaves out the thread groups.
  std::vector<model::ProcessStatus> status();

  /// For the next few seconds, `status` also has that process's summary and the cause of each finding.
  void want_briefing(std::string_view name);

  /// The same with the thread groups, which cost a pass over /proc.
  std::vector<model::ProcessStatus> scrape();

  /// The answer of /metrics, in Prometheus's text format 0.0.4.
  std::string metrics();

  struct Dumps {
    std::vector<std::shared_ptr<const model::Dump>> taken;
    /// Why each of the others could not be.
    std::vector<std::string> failures;
  };
  /// A fresh dump of each process of the service, the target first; requests that arrive together share one
  /// capture. Throws std::invalid_argument if no live process has that name, but not if a capture fails.
  Dumps dumps(std::string_view name, bool lines = false);

  struct NamedHistory {
    std::string process;
    bool lives = false;
    /// As in `model::Snapshot`.
    std::optional<std::uint32_t> owner;
    std::shared_ptr<const history::Store> store;
  };

  /// In order of name. A service's goes on over restarts, until it is forgotten or has another owner.
  std::vector<NamedHistory> histories() const;
  std::chrono::milliseconds history_length() const;

  /// Newest first.
  std::vector<model::IncidentEntry> incidents() const;

  /// Nothing if there is no such incident, or its file has gone. Throws std::runtime_error if the file is
  /// damaged, or the disk does not answer.
  std::shared_ptr<const model::Incident> incident(std::string_view id) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace threadvitals::watch
