// Watches this process: serves metrics and dumps over HTTP, and records an incident, with every stack,
// when a pool is exhausted, a worker dies, a task is stuck or threads deadlock.
//
//   int main() {
//     threadvitals::Monitor monitor;  // http://127.0.0.1:10074
//     ...
//   }
//
// It takes no lock of any pool, so it answers while the program hangs. When idle it has four threads,
// which take none of the program's signals, and keep their descriptors apart from the program's. It cannot
// answer while the process is stopped or malloc is wedged; the agent can.
#pragma once

#include <threadvitals/detail/export.h>

#include <chrono>
#include <cstddef>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <threadvitals/detail/metric_source.hpp>
#include <threadvitals/dump.hpp>
#include <utility>
#include <vector>

namespace threadvitals {

enum class LogLevel { debug, info, warning, error };

struct Incident {
  /// As in /incidents/ID.
  std::string id;
  /// "exhaustion", "worker_death", "stuck_task", "starvation", "stall", "halted_key", "deadlock" or
  /// "abandoned_lock".
  std::string kind;
  std::string process;
  /// Empty if it concerns no single pool.
  std::string pool;
  std::chrono::system_clock::time_point time;
  std::string summary;
  /// The readable file; empty if it could not be written.
  std::filesystem::path path;
  Dump dump;
};

/// Every field but the two functions has an environment variable, THREADVITALS_<FIELD>, which wins.
struct MonitorOptions {
  /// Port 0 picks a free one; empty serves nothing.
  std::string listen = "127.0.0.1:10074";
  /// The `process` label. Empty is the executable's file name.
  std::string process;
  /// Empty is $XDG_STATE_HOME/threadvitals, else ~/.local/state/threadvitals.
  std::filesystem::path dump_directory;
  /// Between two incidents of one pool and kind.
  std::chrono::milliseconds dump_interval = std::chrono::minutes(10);
  /// Incidents kept; 0 records none, and only logs.
  std::size_t max_dumps = 50;
  /// Interrupts a computing thread for its stack, where perf is not allowed. If unset, an unused real-time
  /// signal is chosen. 0 disables the signal.
  std::optional<int> dump_signal;
  /// The Prometheus exporter toolkit's YAML, for TLS and passwords.
  std::filesystem::path web_config_file;
  /// Gives dumps, pools and incidents to any peer, also without authentication.
  bool remote_diagnostics = false;
  LogLevel log_level = LogLevel::info;

  // Each of these is called on a thread of its own, one call at a time. If it hangs, calls are dropped and
  // nothing else stops. The Monitor's destructor waits two seconds for it, and then leaves it running.
  // That thread blocks your signals: use `kill(getpid(), ...)`, not `raise`, and unblock them in a child.

  /// Takes each message, with no time or line break, in place of standard error.
  std::function<void(LogLevel, std::string_view)> log_sink;
  /// Called once an incident has been stored.
  std::function<void(const Incident&)> on_incident;

  /// Local users who may fetch dumps, pools and incidents, besides root and this process's own user: names
  /// or numeric ids, which the variable separates by commas. An unknown name goes to `Monitor::error`.
  std::vector<std::string> allowed_users;

  /// How long threads must have waited for a lock, or for another process, to be a `stall`. 0 turns stalls
  /// off.
  std::chrono::milliseconds stall_after = std::chrono::seconds(10);

  /// How far back the samples of threads go, for /history and for incidents. 0 takes none.
  std::chrono::milliseconds history = std::chrono::minutes(15);

  /// A file of lines as `reconfigure` takes them. It is applied at the start, whenever it changes, and to
  /// pools that are made later. It need not exist yet. A bad file changes nothing, and is logged.
  std::filesystem::path pools_file;

  /// Alertmanager's address, such as "http://alertmanager:9093", or several with commas between. Each
  /// incident is posted to each as an alert. It may hold a user and password, which are never logged.
  std::string alertmanager_url;
  /// Labels for those alerts, as "job=shop,instance=web-7:10074". Give the ones that Prometheus gives this
  /// target.
  std::string alertmanager_labels;

  /// How long a client of one of this process's listeners must have waited, with nobody free to serve it, to
  /// be an `exhaustion`. 0 turns those off. A pool has its own `exhausted_after`.
  std::chrono::milliseconds exhausted_after = std::chrono::seconds(5);

  /// Takes Dubbo's `dump.directory` and `dump.enable` from any text that `PoolOptions::parse` reads, and
  /// passes over other keys. Throws std::invalid_argument that names the line.
  THREADVITALS_EXPORT static MonitorOptions parse(std::string_view parameters);
};

/// What to send for a request.
struct Response {
  int status = 200;
  std::string content_type;
  /// Any bytes.
  std::string body;
  /// Names and values that keep a browser from caching an answer, or running what is not the live page.
  std::vector<std::pair<std::string, std::string>> headers;
};

/// Any thread may call its members. In a forked child an inherited one is inert, and a new one works.
class THREADVITALS_EXPORT Monitor {
 public:
  /// Throws std::invalid_argument, naming the field, for an invalid option. Trouble that is not the
  /// program's doing, such as a port that is taken or a bad environment variable, goes to `error`.
  /// With THREADVITALS_DISABLE=1 it does nothing at all.
  explicit Monitor(MonitorOptions options = {});
  Monitor(const Monitor&) = delete;
  Monitor& operator=(const Monitor&) = delete;

  /// Records what has happened up to now before it returns. So does `exit`, for up to ten seconds, but it
  /// calls no callback.
  ~Monitor();

  /// 0 if it serves nothing.
  int port() const;

  /// What went wrong as it started, which is also logged; empty if nothing did.
  std::string error() const;

  /// Answers a GET for your own server, also if `listen` is empty. `target` is the path after your prefix,
  /// and the query, as they were sent: "/threaddump?format=json". Trouble is a status, and its body says why.
  ///
  /// It shows everything, so you must check who asks. It waits for a dump, and for a profile's `seconds`.
  Response handle(std::string_view target) const;

 private:
  friend detail::MetricSource detail::metric_source(const Monitor& monitor);

  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace threadvitals
