#include <prometheus/metric_family.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <mutex>
#include <threadvitals/detail/observation.hpp>
#include <threadvitals/monitor.hpp>

#include "ledger/uncancellable.hpp"
#include "monitor/dump_content.hpp"
#include "monitor/pools_file.hpp"
#include "monitor/settings.hpp"
#include "observer/base/clock.hpp"
#include "observer/http/alertmanager.hpp"
#include "observer/http/routes.hpp"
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

base::LogOptions log_options(const MonitorOptions& options) {
  base::LogOptions made{.level = static_cast<base::LogLevel>(options.log_level)};
  if (options.log_sink) {
    made.sink = [sink = options.log_sink](base::LogLevel level, std::string_view message) {
      sink(static_cast<LogLevel>(level), message);
    };
  }
  return made;
}

watch::ObserverOptions observer_options(const MonitorOptions& options) {
  watch::ObserverOptions made{.dump_directory = options.dump_directory.empty()
                                                    ? watch::default_dump_directory()
                                                    : options.dump_directory,
                              .dump_interval = options.dump_interval,
                              .max_dumps = options.max_dumps,
                              .dump_signal = options.dump_signal,
                              .own_ledger = detail::ledger_memory(),
                              .stall_after = options.stall_after,
                              .history = options.history};
  if (options.on_incident) {
    made.on_incident = [callback = options.on_incident](
                           const std::shared_ptr<const model::Incident>& incident,
                           const std::filesystem::path& path) {
      const model::IncidentEntry& entry = incident->entry;
      callback({entry.id, std::string(model::name_of(entry.kind)), entry.process, entry.pool, entry.time,
                entry.summary, path, monitor::public_dump({incident, &incident->dump})});
    };
  }
  return made;
}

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

/// Lets another library's exposer reach the observer for as long as there is one.
struct ObserverLink {
  const unsigned depth = fork_depth();
  std::mutex mutex;
  watch::Observer* observer = nullptr;
};

struct Monitor::State {
  explicit State(const MonitorOptions& options) : log(log_options(options)) {}

  ~State() {
    const std::lock_guard lock(link->mutex);
    link->observer = nullptr;
  }

  bool is_inherited() const { return link->depth != fork_depth(); }

  void fail(const std::string& what) {
    log.error(what);
    error += (error.empty() ? "" : "; ") + what;
  }

  notify::NotifierOptions notifier_options(const MonitorOptions& options) {
    notify::NotifierOptions made{.labels = notify::parse_labels(options.alertmanager_labels)};
    try {
      if (!options.alertmanager_url.empty())
        http::post_to(http::alertmanager_at(options.alertmanager_url), made);
    } catch (const std::runtime_error& failure) {
      fail(std::string("alertmanager_url: ") + failure.what());
    }
    return made;
  }

  void start_watching(const MonitorOptions& options) {
    try {
      watch::ObserverOptions watching = observer_options(options);
      watching.alertmanager = notifier_options(options);
      observer.emplace(std::move(watching), log);
      observer->attach(options.process, ::getpid());
      core_log.emplace([this](std::string_view line) { log.warning(line); },
                       [this](std::string_view line) { log.info(line); });
      link->observer = &*observer;
    } catch (const std::exception& failure) {
      observer.reset();
      fail(std::string("cannot start the monitor: ") + failure.what());
    }
  }

  void follow_pools_file(const std::filesystem::path& path) {
    try {
      pools_file.emplace(path, log);
      if (!pools_file->first_problem().empty()) fail(pools_file->first_problem());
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
                                        .warn = [this](const std::string& what) { log.warning(what); }};
      server.emplace(serving, http::routes_of(*observer));
      observer->set_url(http::url_for_links(*server, serving));
      log.info("Watching " + options.process + " on " + server->url());
    } catch (const std::invalid_argument& failure) {
      if (!settings.listen_is_from_environment)
        throw std::invalid_argument(std::string("listen: ") + failure.what());
      fail(std::string("THREADVITALS_LISTEN: ") + failure.what());
    } catch (const std::exception& failure) {
      fail(failure.what());
    }
  }

  const std::shared_ptr<ObserverLink> link = std::make_shared<ObserverLink>();
  std::string error;
  base::Log log;
  std::optional<watch::Observer> observer;
  std::optional<http::Server> server;
  std::optional<detail::LogReceiver> core_log;
  std::optional<monitor::PoolsFile> pools_file;
};

Monitor::Monitor(MonitorOptions options) {
  const ledger::Uncancellable uncancellable;
  const monitor::Settings settings = monitor::settle(std::move(options));
  if (settings.disabled) return;
  state_ = std::make_unique<State>(settings.options);
  for (const std::string& problem : settings.problems) state_->fail(problem);
  state_->start_watching(settings.options);
  if (state_->observer && !settings.options.listen.empty()) state_->start_serving(settings);
  if (!settings.options.pools_file.empty()) state_->follow_pools_file(settings.options.pools_file);
}

Monitor::~Monitor() {
  // A forked child has none of the threads, and their locks may be held for good. It keeps the memory.
  if (state_ && state_->is_inherited()) static_cast<void>(state_.release());
  const ledger::Uncancellable uncancellable;
  state_.reset();
}

int Monitor::port() const {
  return state_ && state_->server && !state_->is_inherited() ? state_->server->port() : 0;
}

std::string Monitor::error() const { return state_ ? state_->error : std::string(); }

detail::MetricSource detail::metric_source(const Monitor& monitor) {
  return [link = monitor.state_ ? monitor.state_->link : nullptr] {
    std::vector<MetricFamily> families;
    if (!link || link->depth != fork_depth()) return families;
    const ledger::Uncancellable uncancellable;
    const std::lock_guard lock(link->mutex);
    if (link->observer == nullptr) return families;
    const auto start = base::Clock::now();
    const auto statuses = link->observer->scrape();
    const std::chrono::duration<double> taken = base::Clock::now() - start;
    for (auto& family : render::metric_families(statuses, taken.count())) {
      families.push_back(plain_family(std::move(family)));
    }
    return families;
  };
}

}  // namespace threadvitals
