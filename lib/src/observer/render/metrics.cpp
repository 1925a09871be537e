#include "observer/render/metrics.hpp"

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <limits>
#include <map>
#include <unordered_map>

#include "observer/model/spelling.hpp"
#include "observer/render/printable.hpp"

namespace threadvitals::render {
namespace {

using Labels = std::vector<prometheus::ClientMetric::Label>;

/// prometheus-cpp checks nothing, and one label that is not UTF-8 makes Prometheus refuse a whole scrape.
/// A control character would reach the terminal of whoever reads one.
Labels with_label(Labels labels, const char* name, std::string_view value) {
  labels.push_back({name, printable(value)});
  return labels;
}

/// Families in the order of their first series.
class Families {
 public:
  template <class Number>
  void gauge(const char* name, const Labels& labels, Number value, const char* help) {
    series(name, help, prometheus::MetricType::Gauge, labels).gauge.value = static_cast<double>(value);
  }

  template <class Number>
  void counter(const char* name, const Labels& labels, Number value, const char* help) {
    series(name, help, prometheus::MetricType::Counter, labels).counter.value = static_cast<double>(value);
  }

  /// There is one count more than there are bounds.
  void histogram(const char* name, const Labels& labels, std::span<const double> bounds,
                 std::span<const std::uint64_t> counts, double sum, const char* help) {
    auto& histogram = series(name, help, prometheus::MetricType::Histogram, labels).histogram;
    histogram.sample_sum = sum;
    histogram.bucket.reserve(counts.size());
    for (std::size_t i = 0; i < counts.size(); ++i) {
      histogram.sample_count += counts[i];
      histogram.bucket.push_back({histogram.sample_count, i == bounds.size() ? infinity : bounds[i]});
    }
  }

  void histogram(const char* name, const Labels& labels, const model::DurationHistogram& values,
                 const char* help) {
    histogram(name, labels, model::duration_bounds, values.counts, values.sum_seconds, help);
  }

  std::vector<prometheus::MetricFamily> take() { return std::move(families_); }

  static constexpr double infinity = std::numeric_limits<double>::infinity();

 private:
  prometheus::ClientMetric& series(const char* name, const char* help, prometheus::MetricType type,
                                   const Labels& labels) {
    const auto [entry, added] = index_.try_emplace(name, families_.size());
    if (added) families_.push_back({std::string("threadvitals_") + name, help, type, {}});
    prometheus::ClientMetric& metric = families_[entry->second].metric.emplace_back();
    metric.label = labels;
    return metric;
  }

  std::vector<prometheus::MetricFamily> families_;
  std::unordered_map<std::string_view, std::size_t> index_;
};

/// Those that an inferred pool can have too.
void add_pool(Families& out, const Labels& labels, const model::Pool& pool) {
  out.gauge("pool_info", with_label(labels, "source", model::spelled(pool.origin, model::pool_origin_names)),
            1, "Always 1; the label says whether the pool was declared or inferred.");
  out.gauge("pool_threads", labels, pool.threads, "Worker threads.");
  out.gauge("pool_largest_threads", labels, pool.largest, "The most workers there have been at once.");
  if (!pool.unknown.active) {
    out.gauge("pool_active_threads", labels, pool.active, "Workers that are running a task.");
    out.gauge("pool_oldest_running_task_age_seconds", labels, pool.oldest_running_seconds,
              "How long the oldest running task has run.");
    out.counter("pool_busy_seconds_total", labels, pool.busy_seconds,
                "Time that workers spent in tasks, those still running included.");
    out.counter("pool_saturated_seconds_total", labels, pool.saturated_seconds,
                "Time for which every worker was busy and the pool could not grow.");
  }
  if (!pool.unknown.queue) {
    out.gauge("pool_queued_tasks", labels, pool.queued, "Tasks that wait for a worker.");
    out.gauge("pool_oldest_queued_task_age_seconds", labels, pool.oldest_queued_seconds,
              "How long the head of the queue has waited.");
  }
  if (pool.unknown.deaths) return;
  const auto add_deaths = [&](const char* cause, std::uint64_t count) {
    out.counter("pool_worker_deaths_total", with_label(labels, "cause", cause), count,
                "Abrupt ends of workers.");
  };
  if (pool.is_declared()) {
    add_deaths("exception", pool.deaths.exception);
    add_deaths("thread_exit", pool.deaths.thread_exit);
    add_deaths("vanished", pool.deaths.vanished);
  } else {
    add_deaths("signal", pool.deaths.signal);
  }
  out.counter("pool_worker_replacements_total", labels, pool.replacements,
              "Threads that took the place of a dead worker.");
}

void add_declared_pool(Families& out, const Labels& labels, const model::Pool& pool) {
  out.gauge("pool_core_threads", labels, pool.core_threads, "Workers that are kept when idle.");
  out.gauge("pool_max_threads", labels, pool.max_threads, "The limit on workers; 0 if it is not known.");
  out.gauge("pool_queue_capacity_tasks", labels,
            pool.queue_capacity ? static_cast<double>(*pool.queue_capacity) : Families::infinity,
            "The limit on queued tasks; +Inf if there is none.");
  out.gauge("pool_stuck_tasks", labels, pool.stuck_tasks, "Running tasks that are past stuck_after.");
  out.counter("pool_tasks_submitted_total", labels, pool.submitted, "Tasks accepted.");
  out.counter("pool_tasks_completed_total", labels, pool.completed, "Tasks that ended on a worker.");
  out.counter("pool_tasks_failed_total", labels, pool.failed,
              "Completed tasks that threw or ended their thread.");
  out.counter("pool_tasks_dropped_total", labels, pool.dropped, "Accepted tasks that never ran.");
  out.counter("pool_tasks_expired_total", labels, pool.expired,
              "Dropped tasks whose deadline had passed or whose token had fired.");
  for (const auto& [reason, count] : {std::pair("exhausted", pool.rejected.exhausted),
                                      {"shutdown", pool.rejected.shutdown},
                                      {"spawn_failed", pool.rejected.spawn_failed}}) {
    out.counter("pool_tasks_rejected_total", with_label(labels, "reason", reason), count, "Tasks refused.");
  }
  out.histogram("pool_task_wait_seconds", labels, pool.wait, "Time from a task's submission to its start.");
  out.histogram("pool_task_run_seconds", labels, pool.run, "Time from a task's start to its end.");
  for (const model::TaskKind& kind : pool.kinds) {
    const Labels of_kind = with_label(labels, "kind", kind.name);
    out.histogram("pool_kind_wait_seconds", of_kind, kind.wait,
                  "Time from a task's submission to its start, by its kind.");
    out.histogram("pool_kind_run_seconds", of_kind, kind.run,
                  "Time from a task's start to its end, by its kind.");
  }
}

void add_executor_group(Families& out, const Labels& labels, const model::Group& group) {
  out.gauge("pool_halted_keys", labels, group.halted_keys,
            "Keys that a failure has stopped until they are resumed.");
  out.counter("pool_batch_failures_total", labels, group.failed_batches,
              "Calls of a group's handler that threw or ended their thread.");
  out.histogram("pool_batch_messages", labels, model::batch_bounds, group.batch_counts,
                static_cast<double>(group.batch_sum), "Messages in each call of a group's handler.");
}

void add_thread_group(Families& out, const Labels& labels, const model::ThreadGroup& group, bool checked) {
  for (const auto& [state, count] : {std::pair("running", group.running),
                                     {"sleeping", group.sleeping},
                                     {"uninterruptible", group.uninterruptible},
                                     {"stopped", group.stopped}}) {
    out.gauge("threads", with_label(labels, "state", state), count, "Threads, by the kernel's state.");
  }
  for (const auto& [kind, count] : group.waiting) {
    out.gauge("threads_waiting", with_label(labels, "kind", model::spelled(kind, model::wait_kind_names)),
              count, "Waiting threads that are not known to be idle, by what they wait for.");
  }
  if (checked) {
    out.gauge("thread_longest_lock_wait_seconds", labels, group.longest_lock_wait_seconds,
              "The longest of the waits for a lock that are going on.");
  }
  out.counter("thread_cpu_seconds_total", labels, group.cpu_seconds, "Time that threads spent on a CPU.");
  out.counter("thread_runqueue_wait_seconds_total", labels, group.runqueue_wait_seconds,
              "Time that runnable threads waited for a CPU.");
  out.counter("thread_context_switches_total", labels, group.context_switches,
              "Times that a thread was put on a CPU.");
  out.counter("threads_started_total", labels, group.started, "Threads seen to start; a lower bound.");
  out.counter("threads_exited_total", labels, group.exited, "Threads seen to exit; a lower bound.");
}

void add_findings(Families& out, const Labels& labels, const model::ProcessStatus& status) {
  using model::Kind;
  // A count of 0 says that there is none, so what could not be checked has no series.
  const bool checked = status.unchecked.empty();
  std::map<std::pair<Kind, std::string>, std::size_t> counts;
  for (const Kind kind : {Kind::deadlock, Kind::abandoned_lock, Kind::stall}) {
    if (checked) counts[{kind, ""}] = 0;
  }
  // Waiting clients show whatever locks the runtime has.
  if ((checked || (!status.locks_readable && status.stacks_readable)) && !status.listeners.empty())
    counts[{Kind::exhaustion, ""}] = 0;
  for (const model::Pool& pool : status.pools) {
    if (!pool.is_declared()) continue;
    for (const Kind kind : {Kind::exhaustion, Kind::stuck_task}) counts[{kind, pool.name}] = 0;
    if (checked) counts[{Kind::starvation, pool.name}] = 0;
    if (pool.group) counts[{Kind::halted_key, pool.name}] = 0;
  }
  std::size_t deadlocked = 0;
  for (const model::Finding& finding : status.findings) {
    ++counts[{finding.kind, finding.pool}];
    if (finding.kind == Kind::deadlock) deadlocked += finding.thread_ids.size();
  }
  if (checked || deadlocked > 0)
    out.gauge("deadlocked_threads", labels, deadlocked, "Threads in a cycle of waits.");
  for (const auto& [key, count] : counts) {
    out.gauge("findings",
              with_label(with_label(labels, "kind", model::name_of(key.first)), "pool", key.second), count,
              "Findings that hold now.");
  }
}

void add_identity(Families& out, Labels labels, const model::Identity& identity) {
  for (const auto& [name, value] : {std::pair("unit", &identity.unit),
                                    {"container", &identity.container},
                                    {"pod", &identity.pod},
                                    {"namespace", &identity.pod_namespace}}) {
    if (!value->empty()) labels = with_label(std::move(labels), name, *value);
  }
  out.gauge("process_info", labels, 1, "Always 1; the labels say where the service runs.");
}

void add_process(Families& out, const model::ProcessStatus& status) {
  const Labels labels = with_label({}, "process", status.process);
  out.gauge("up", labels, status.pid != 0, "Whether the process is there.");
  if (status.identity) add_identity(out, labels, *status.identity);
  for (const model::Kind kind : model::all_kinds) {
    out.counter("incidents_total", with_label(labels, "kind", model::name_of(kind)),
                status.incidents.at(static_cast<std::size_t>(kind)), "Incidents recorded.");
  }
  for (const auto& [trigger, count] :
       {std::pair("request", status.requested_dumps), {"incident", status.incident_dumps}}) {
    out.counter("dumps_total", with_label(labels, "trigger", trigger), count, "Dumps taken.");
  }
  out.counter("dump_failures_total", labels, status.dump_failures,
              "Dumps that could not be taken or stored.");
  for (const auto& [outcome, count] : {std::pair("sent", status.notifications.sent),
                                       {"failed", status.notifications.failed},
                                       {"dropped", status.notifications.dropped}}) {
    out.counter("notifications_total", with_label(labels, "outcome", outcome), count,
                "Alerts that Alertmanager took, attempts that failed, and alerts that were given up.");
  }
  if (!status.is_running()) return;

  out.gauge("stacks_readable", labels, status.stacks_readable, "Whether the observer may read its stacks.");
  out.gauge("locks_readable", labels, status.locks_readable,
            "0 if its runtime has locks of its own that cannot be read.");
  out.gauge("ledger_overflow", labels, status.ledger_overflow,
            "Pools and workers that are missing from these metrics, for lack of room.");
  add_findings(out, labels, status);
  for (const model::Listener& listener : status.listeners) {
    const Labels listener_labels = with_label(labels, "listener", listener.name);
    out.gauge("listener_waiting_connections", listener_labels, listener.waiting(),
              "Connections whose request nobody has read, accepted or not.");
    out.gauge("listener_oldest_wait_seconds", listener_labels, listener.oldest_seconds(),
              "The longest that one of those is known to have waited.");
  }
  for (const model::Pool& pool : status.pools) {
    const Labels pool_labels = with_label(labels, "pool", pool.name);
    add_pool(out, pool_labels, pool);
    if (pool.is_declared()) add_declared_pool(out, pool_labels, pool);
    if (pool.group) add_executor_group(out, pool_labels, *pool.group);
  }
  for (const model::ThreadGroup& group : status.groups) {
    add_thread_group(out, with_label(labels, "group", group.name), group,
                     status.unchecked.empty() || group.longest_lock_wait_seconds > 0);
  }
}

}  // namespace

std::vector<prometheus::MetricFamily> metric_families(std::span<const model::ProcessStatus> processes,
                                                      double scrape_seconds,
                                                      std::optional<model::Omissions> omissions) {
  Families out;
  out.gauge("build_info", {{"version", THREADVITALS_VERSION}}, 1, "Always 1; the label has the version.");
  out.gauge("scrape_duration_seconds", {}, scrape_seconds, "How long it took to gather these metrics.");
  if (omissions) {
    out.gauge("unwatched_processes", {}, omissions->unwatched_processes,
              "Processes that a limit leaves out.");
    out.counter("evicted_incidents_total", {}, omissions->evicted_incidents,
                "Incidents removed to keep the dump directory within its total size.");
  }
  for (const model::ProcessStatus& status : processes) add_process(out, status);
  return out.take();
}

std::string metrics(std::span<const model::ProcessStatus> processes, double scrape_seconds,
                    std::optional<model::Omissions> omissions) {
  return prometheus::TextSerializer().Serialize(metric_families(processes, scrape_seconds, omissions));
}

}  // namespace threadvitals::render
