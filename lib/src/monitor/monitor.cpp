#include <prometheus/metric_family.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <mutex>
#include <threadvitals/detail/observation.hpp>
#include <threadvitals/monitor.hpp>

#include "ledger/uncancellable.hpp"
#include "monitor/dump_content.hpp"
#include "monitor/host_requests.hpp"
#include "monitor/last_thread.hpp"
#include "monitor/pools_file.hpp"
#include "monitor/settings.hpp"
#include "monitor/table_thread.hpp"
#include "observer/base/clock.hpp"
#include "observer/base/descriptor.hpp"
#include "observer/base/race_checks.hpp"
#include "observer/http/alertmanager.hpp"
#include "observer/http/routes.hpp"
#include "observer/http/routing.hpp"
#include "observer/http/server.hpp"
#include "observer/http/users.hpp"
#include "observer/notify/alert.hpp"
#include "observer/render/metrics.hpp"
#include "observer/watch/observer.hpp"

namespace threadvitals {
namespace {

static_assert(static_cast<int>(LogLevel::error) == static_cast<int>(base::LogLevel::error));

/// How many forks lie between the first Monitor and this process. A process id would not do: a child in a
/// new PID namespace can have its parent's.
unsigned fork_depth() {
  static std::atomic<unsigned> depth{0};
  [[maybe_unused]] static const int registered = ::pthread_atfork(nullptr, nullptr, [] { ++depth; });
  return depth;
}

using monitor::TableThread;

/// How long `exit` waits for the last incidents to be stored and posted.
constexpr std::chrono::seconds patience_at_exit{10};
constexpr std::chrono::seconds patience_with_callbacks{2};

detail::MetricFamily plain_family(prometheus::MetricFamily from) {
  using Type = detail::MetricFamily::Type;
  detail::MetricFamily to{.name = std::move(from.name), .help = std::move(from.help)};
  if (from.type == prometheus::MetricType::Counter) to.type = Type::counter;
  if (from.type == prometheus::MetricType::Histogram) to.type = Type::histogram;
  for (prometheus::ClientMetric& metric : from.metric) {
    detail::MetricFamily::Series& series = to.series.emplace_back();
    for (auto& label : metric.label)
      series.labels.emplace_back(std::move(label.name), std::move(label.value));
    series.value = to.type == Type::counter ? metric.counter.value : metric.gauge.value;
    if (to.type == Type::histogram) series.value = metric.histogram.sample_sum;
    for (const auto& bucket : metric.histogram.bucket) {
      series.buckets.emplace_back(bucket.upper_bound, bucket.cumulative_count);
    }
  }
  return to;
}

}  // namespace

class RunningMonitor;

namespace {

/// The Monitors that `exit` must stop.
struct RunningMonitors {
  const unsigned depth = fork_depth();
  std::mutex mutex;
  std::vector<std::weak_ptr<RunningMonitor>> all;
};

/// Never destroyed. A forked child, which may inherit it with the mutex held, makes its own.
std::atomic<RunningMonitors*> running_monitors{nullptr};

void stop_monitors_at_exit();

}  // namespace

/// The constructor and `start` run on the host's thread, which may hold the loader's lock. So whatever may
/// load a library, such as looking up a user, is done there, and only the rest in our table.
class RunningMonitor {
 public:
  explicit RunningMonitor(MonitorOptions& options) : log_level_(options.log_level) {
    callbacks_->log_sink.swap(options.log_sink);
    callbacks_->on_incident.swap(options.on_incident);
  }

  void start(const monitor::Settings& settings) {
    const MonitorOptions& options = settings.options;
    const base::StandardNumbersHeld held;
    const std::string no_threads = start_threads();
    log_.emplace(log_options());
    for (const std::string& problem : settings.problems) fail(problem);
    if (!no_threads.empty()) return fail("cannot start the monitor: " + no_threads);
    start_watching(options);
    if (observer_ && !options.listen.empty()) start_serving(settings);
    if (!options.pools_file.empty()) follow_pools_file(watch::anchored(options.pools_file));
  }

  /// Records what has happened up to now. Any thread may call it, and more than once.
  void stop(bool is_exiting) noexcept {
    if (is_exiting) callbacks_->are_muted = true;
    port_ = 0;
    if (!own_) close();
    if (own_) own_->finish(is_exiting ? std::optional(patience_at_exit) : std::nullopt);
    if (host_) host_->finish(patience_with_callbacks);
  }

  std::vector<model::ProcessStatus> scrape() {
    std::vector<model::ProcessStatus> statuses;
    try {
      if (own_) own_->call([&] { statuses = observer_ ? observer_->scrape() : statuses; });
    } catch (const TableThread::Finished&) {
      // There is nothing to show any more.
    }
    return statuses;
  }

  http::Response answer(std::string_view target) {
    if (!own_ || !is_watching_) return http::plain_response(503, "The monitor has not started: " + error_);
    return host_requests_.answer(*own_, target);
  }

  bool is_inherited() const { return depth_ != fork_depth(); }
  int port() const { return port_; }
  const std::string& error() const { return error_; }
  /// False if `exit` gave up waiting, and a thread may still use this.
  bool is_closed() const { return is_closed_; }

 private:
  /// The host's functions. Only threads in the host's table may own them, since what they have captured may
  /// close a descriptor as it is destroyed.
  struct Callbacks {
    std::function<void(LogLevel, std::string_view)> log_sink;
    std::function<void(const Incident&)> on_incident;
    /// By the time that `exit` reaches us, it may have destroyed what they use.
    std::atomic<bool> are_muted = false;
  };

  /// Returns why it could not.
  std::string start_threads() try {
    host_ = std::make_shared<TableThread>(TableThread::Options{.name = "tv-host"});
    own_.emplace(TableThread::Options{.name = "tv-monitor",
                                      .table = TableThread::Table::own,
                                      .each_second = [this] { exit_after_last_thread(); },
                                      .last = [this] { close(); }});
    return {};
  } catch (const std::system_error& failure) {
    return failure.what();
  }

  void exit_after_last_thread() const {
    if (!monitor::only_own_threads_are_left()) return;
    // The host's exit handlers need its descriptors.
    host_->start("tv-exit", [] {
      static std::atomic<bool> exiting{false};
      const base::RaceChecks checks(true);
      if (!exiting.exchange(true)) std::exit(0);
    });
  }

  void close() {
    pools_file_.reset();
    core_log_.reset();
    server_.reset();
    host_requests_.close();
    observer_.reset();
    log_.reset();
    is_closed_ = true;
  }

  void fail(const std::string& what) {
    log_->error(what);
    error_ += (error_.empty() ? "" : "; ") + what;
  }

  base::LogOptions log_options() const {
    base::LogOptions made{.level = static_cast<base::LogLevel>(log_level_)};
    if (host_)
      made.starter = [host = host_](const auto& name, auto body) { host->start(name, std::move(body)); };
    if (!callbacks_->log_sink) return made;
    made.sink = [weak = std::weak_ptr(callbacks_)](base::LogLevel level, std::string_view message) {
      const auto callbacks = weak.lock();
      const base::RaceChecks checks(true);
      if (callbacks && !callbacks->are_muted) callbacks->log_sink(static_cast<LogLevel>(level), message);
    };
    return made;
  }

  watch::ObserverOptions observer_options(const MonitorOptions& options) {
    watch::ObserverOptions made{.dump_directory = options.dump_directory.empty()
                                                      ? watch::default_dump_directory()
                                                      : watch::anchored(options.dump_directory),
                                .dump_interval = options.dump_interval,
                                .max_dumps = options.max_dumps,
                                .dump_signal = options.dump_signal,
                                .own_ledger = detail::ledger_memory(),
                                .stall_after = options.stall_after,
                                .history = options.history,
                                .alertmanager = notifier_options(options),
                                .exhausted_after = options.exhausted_after};
    if (!callbacks_->on_incident) return made;
    made.on_incident = [host = host_, weak = std::weak_ptr(callbacks_)](
                           const std::shared_ptr<const model::Incident>& incident,
                           const std::filesystem::path& path) {
      host->call_aside("tv-callback", [&] {
        const auto callbacks = weak.lock();
        if (!callbacks || callbacks->are_muted) return;
        const model::IncidentEntry& entry = incident->entry;
        const Incident shown{entry.id,      std::string(model::name_of(entry.kind)),
                             entry.process, entry.pool,
                             entry.time,    entry.summary,
                             path,          monitor::public_dump({incident, &incident->dump})};
        const base::RaceChecks checks(true);
        callbacks->on_incident(shown);
      });
    };
    return made;
  }

  notify::NotifierOptions notifier_options(const MonitorOptions& options) {
    notify::NotifierOptions made{.labels = notify::parse_labels(options.alertmanager_labels)};
    if (options.alertmanager_url.empty()) return made;
    try {
      auto alertmanagers = http::alertmanagers_at(options.alertmanager_url);
      for (http::Destination& each : alertmanagers) each.before_exit = stop_monitors_at_exit;
      http::post_to(alertmanagers, made);
    } catch (const std::runtime_error& failure) {
      fail(std::string("alertmanager_url: ") + failure.what());
    }
    return made;
  }

  void start_watching(const MonitorOptions& options) {
    try {
      watch::ObserverOptions watching = observer_options(options);
      own_->call([&] {
        auto observer = std::make_unique<watch::Observer>(std::move(watching), *log_);
        observer->attach(options.process, ::getpid());
        core_log_.emplace([this](std::string_view line) { log_->warning(line); },
                          [this](std::string_view line) { log_->info(line); });
        host_requests_.open(http::routes_of(*observer));
        observer_ = std::move(observer);
      });
      is_watching_ = true;
    } catch (const std::exception& failure) {
      fail(std::string("cannot start the monitor: ") + failure.what());
    }
  }

  void follow_pools_file(const std::filesystem::path& path) {
    try {
      own_->call([&] { pools_file_.emplace(path, *log_, host_); });
      if (!pools_file_->first_problem().empty()) fail(pools_file_->first_problem());
    } catch (const std::exception& failure) {
      fail(std::string("cannot follow pools_file: ") + failure.what());
    }
  }

  /// An account that this machine lacks must not end the program, or shut the other users out.
  std::vector<uid_t> allowed_user_ids(const MonitorOptions& options) {
    std::vector<uid_t> ids;
    for (const std::string& name : options.allowed_users) {
      try {
        ids.push_back(http::user_id_of(name));
      } catch (const std::invalid_argument& failure) {
        fail(std::string("allowed_users: ") + failure.what());
      }
    }
    return ids;
  }

  void start_serving(const monitor::Settings& settings) {
    const MonitorOptions& options = settings.options;
    try {
      const http::ServerOptions serving{.listen = options.listen,
                                        .web_config_file = options.web_config_file,
                                        .remote_diagnostics = options.remote_diagnostics,
                                        .allowed_users = allowed_user_ids(options),
                                        .warn = [this](const std::string& what) { log_->warning(what); },
                                        .run_opening = [this](const auto& step) { own_->call(step); }};
      server_ = std::make_unique<http::Server>(serving, http::routes_of(*observer_));
      port_ = server_->port();
      observer_->set_url(http::url_for_links(*server_, serving));
      log_->info("Watching " + options.process + " on " + server_->url());
    } catch (const std::invalid_argument& failure) {
      if (!settings.listen_is_from_environment)
        throw std::invalid_argument(std::string("listen: ") + failure.what());
      fail(std::string("THREADVITALS_LISTEN: ") + failure.what());
    } catch (const std::exception& failure) {
      fail(failure.what());
    }
  }

  const unsigned depth_ = fork_depth();
  const std::shared_ptr<Callbacks> callbacks_ = std::make_shared<Callbacks>();
  const LogLevel log_level_;
  std::string error_;
  bool is_watching_ = false;
  monitor::HostRequests host_requests_;
  std::atomic<int> port_ = 0;
  std::atomic<bool> is_closed_ = false;
  /// Shared with the threads that a hung callback leaves behind.
  std::shared_ptr<TableThread> host_;
  std::optional<TableThread> own_;

  // Once `start` has returned, only `own_` touches these.
  std::optional<base::Log> log_;
  std::unique_ptr<watch::Observer> observer_;
  std::unique_ptr<http::Server> server_;
  std::optional<detail::LogReceiver> core_log_;
  std::optional<monitor::PoolsFile> pools_file_;
};

namespace {

/// A signal handler may have called `exit`, in the middle of `malloc`, so this allocates nothing.
void stop_monitors_at_exit() {
  RunningMonitors* running = running_monitors;
  const ledger::Uncancellable uncancellable;
  for (std::size_t next = 0; running != nullptr && running->depth == fork_depth(); ++next) {
    std::unique_lock lock(running->mutex);
    if (next >= running->all.size()) return;
    const auto monitor = running->all[next].lock();
    lock.unlock();
    if (monitor) monitor->stop(true);
  }
}

void stop_at_exit(const std::shared_ptr<RunningMonitor>& monitor) {
  RunningMonitors* running = running_monitors;
  if (running == nullptr || running->depth != fork_depth()) {
    auto made = std::make_unique<RunningMonitors>();
    if (running_monitors.compare_exchange_strong(running, made.get())) running = made.release();
  }
  const std::lock_guard lock(running->mutex);
  // A place is used again but never moved, since `exit` may be going through them.
  const auto free = std::ranges::find_if(running->all, [](const auto& place) { return place.expired(); });
  (free != running->all.end() ? *free : running->all.emplace_back()) = monitor;
  // Each time: it then runs before the libraries that this Monitor has loaded are torn down.
  std::atexit(stop_monitors_at_exit);
  std::at_quick_exit(stop_monitors_at_exit);
}

}  // namespace

struct Monitor::State {
  explicit State(MonitorOptions& options) : running(std::make_shared<RunningMonitor>(options)) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() { running->stop(false); }

  std::shared_ptr<RunningMonitor> running;
};

Monitor::Monitor(MonitorOptions options) {
  const ledger::Uncancellable uncancellable;
  monitor::Settings settings = monitor::settle(std::move(options));
  if (settings.disabled) return;
  state_ = std::make_unique<State>(settings.options);
  state_->running->start(settings);
  stop_at_exit(state_->running);
}

Monitor::~Monitor() {
  if (!state_) return;
  const ledger::Uncancellable uncancellable;
  if (!state_->running->is_inherited()) state_->running->stop(false);
  // A forked child has none of the threads, and their locks may be held for good. It keeps the memory, as
  // does a process whose `exit` has left a thread behind.
  if (state_->running->is_inherited() || !state_->running->is_closed()) static_cast<void>(state_.release());
  state_.reset();
}

int Monitor::port() const { return state_ && !state_->running->is_inherited() ? state_->running->port() : 0; }

std::string Monitor::error() const { return state_ ? state_->running->error() : std::string(); }

Response Monitor::handle(std::string_view target) const {
  const ledger::Uncancellable uncancellable;
  http::Response answer =
      http::plain_response(503, state_ ? "The monitor does not run in a forked child."
                                       : "THREADVITALS_DISABLE has turned the monitor off.");
  try {
    // A share, since `exit` may destroy a static Monitor meanwhile.
    if (state_ && !state_->running->is_inherited()) answer = std::shared_ptr(state_->running)->answer(target);
  } catch (const TableThread::Finished&) {
    answer = http::plain_response(503, "The monitor has stopped, because the process is exiting.");
  }
  Response response{answer.status, std::move(answer.content_type), std::move(answer.body)};
  http::add_headers(response.headers, answer);
  return response;
}

detail::MetricSource detail::metric_source(const Monitor& monitor) {
  return [weak = std::weak_ptr(monitor.state_ ? monitor.state_->running : nullptr)] {
    std::vector<MetricFamily> families;
    const ledger::Uncancellable uncancellable;
    const auto running = weak.lock();
    if (!running || running->is_inherited()) return families;
    const auto start = base::Clock::now();
    const auto statuses = running->scrape();
    if (statuses.empty()) return families;
    const std::chrono::duration<double> taken = base::Clock::now() - start;
    for (auto& family : render::metric_families(statuses, taken.count())) {
      families.push_back(plain_family(std::move(family)));
    }
    return families;
  };
}

}  // namespace threadvitals
