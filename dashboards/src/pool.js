import { board, oneOf } from "./board.js";
import { PER_SECOND, graph, heatmap, stat, timeline } from "./panels.js";
import { BY_PROCESS, PROCESS, within, worstTen } from "./queries.js";

const { metric, rate, peak, overRange, rangeTotal, limit } = within(`${PROCESS}, pool="$pool"`);
const service = within(PROCESS);

/** Only of the services that have the pool. @param {string} expr */
const beside = (expr) => `${expr} and on (${BY_PROCESS}) ${peak("pool_threads")}`;

const busyShare = `sum(${rate("pool_busy_seconds_total")}) / (sum${limit} > 0)`;

/** @param {string} histogram */
const percentiles = (histogram) => ({
  ...Object.fromEntries(
    [50, 90, 99].map((p) => [
      `p${p}`,
      `histogram_quantile(${p / 100}, sum by (le) (${rate(`${histogram}_bucket`)}))`,
    ]),
  ),
  mean: `sum(${rate(`${histogram}_sum`)}) / sum(${rate(`${histogram}_count`)})`,
});
const percentileColours = { p50: "green", p90: "yellow", p99: "red", mean: "blue" };

/**
 * The 99th percentile for each of the ten kinds of task that took the most time.
 * @param {string} title
 * @param {string} histogram
 */
const slowestKinds = (title, histogram) =>
  graph({
    title,
    description:
      "The 99th percentile, for the ten kinds that took the most time. Only tasks that were given a kind count.",
    unit: "s",
    width: 8,
    queries: {
      "{{kind}}": worstTen(
        `histogram_quantile(0.99, sum by (kind, le) (${rate(`${histogram}_bucket`)}))`,
        `sum by (kind) (${overRange(`${histogram}_sum`)})`,
      ),
    },
    ranked: true,
  });

export default board({
  uid: "threadvitals-pool",
  title: "Pool",
  description:
    "One pool, declared or inferred. Over several instances, counts are added up and ages are the greatest.",
  variables: [oneOf("pool", within(PROCESS).metric("pool_threads"))],
  rows: {
    Overview: [
      stat({
        title: "Busy",
        description: "Time at work, as a share of what the pool's most workers could give.",
        unit: "percentunit",
        expr: busyShare,
        levels: { orange: 0.8, red: 0.95 },
      }).decimals(0),
      stat({
        title: "Workers",
        description: "Those that are at work, and all that there are.",
        unit: "short",
        expr: { active: `sum(${metric("pool_active_threads")})`, threads: `sum(${metric("pool_threads")})` },
      }),
      stat({
        title: "Waiting",
        description: "Clients of the pool's service whose request nobody has read, and tasks in its queue.",
        unit: "short",
        expr: {
          clients: `sum(${beside(service.metric("listener_waiting_connections"))})`,
          tasks: `sum(${metric("pool_queued_tasks")})`,
        },
      }),
      stat({
        title: "Longest wait",
        description: "Of those clients, and of the task at the head of the queue.",
        unit: "s",
        expr: {
          client: `max(${beside(service.metric("listener_oldest_wait_seconds"))})`,
          task: `max(${metric("pool_oldest_queued_task_age_seconds")})`,
        },
        levels: { orange: 1, red: 30 },
      }),
      stat({
        title: "Mishaps",
        description:
          "Tasks that are stuck now. The rest are over the whole range, as Prometheus estimates them, and the " +
          "incidents are those of the pool's service.",
        unit: "short",
        width: 8,
        expr: {
          incidents: `round(sum(${beside(service.overRange("incidents_total"))}))`,
          "stuck tasks": `sum(${metric("pool_stuck_tasks")})`,
          "rejected tasks": rangeTotal("pool_tasks_rejected_total"),
          "worker deaths": rangeTotal("pool_worker_deaths_total"),
        },
        levels: { orange: 1 },
      }),
      timeline({
        title: "Findings",
        description:
          "Red where a finding of the pool or of its whole service held, on any chosen instance. A gap was not " +
          "checked. The live page and /incidents have the cause.",
        expr: `max by (kind) (${peak("findings")} or ${beside(service.peak("findings", 'pool=""'))}) > bool 0`,
        legend: "{{kind}}",
      }).height(6),
    ],
    Workers: [
      graph({
        title: "Workers in use",
        description:
          "Active workers against the limit. Largest is the most threads that the pool has ever had.",
        unit: "short",
        queries: {
          active: `sum(${peak("pool_active_threads")})`,
          threads: `sum(${peak("pool_threads")})`,
          core: `sum(${metric("pool_core_threads")})`,
          largest: `sum(${metric("pool_largest_threads")})`,
          max: `sum(${metric("pool_max_threads")} > 0)`,
        },
        colours: { active: "green", threads: "blue", core: "text", largest: "orange", max: "red" },
        limits: ["core", "largest", "max"],
      }),
      graph({
        title: "Busy and saturated",
        description:
          "Unlike the gauges, these miss nothing between scrapes. Saturated is the share of time with every " +
          "worker busy and no room to grow, on the worst instance.",
        unit: "percentunit",
        queries: { busy: busyShare, saturated: `max(${rate("pool_saturated_seconds_total")})` },
        colours: { busy: "green", saturated: "red" },
        levels: { orange: 0.9 },
      }).axisSoftMax(1),
    ],
    "Work that waits": [
      graph({
        title: "Waiting clients and tasks",
        description:
          "Clients whose request nobody has read, at each listener of the pool's service, and tasks in its queue. " +
          "An unbounded queue has no capacity line.",
        unit: "short",
        queries: {
          "clients of {{listener}}": `sum by (listener) (${beside(service.peak("listener_waiting_connections"))})`,
          queued: `sum(${peak("pool_queued_tasks")})`,
          capacity: `sum(${metric("pool_queue_capacity_tasks")}) < +Inf`,
        },
        colours: { queued: "blue", capacity: "red" },
        limits: ["capacity"],
      }),
      graph({
        title: "Oldest clients and tasks",
        description: "These climb while a pool hangs, when no task ends to be counted in a histogram.",
        unit: "s",
        queries: {
          "client of {{listener}}": `max by (listener) (${beside(service.peak("listener_oldest_wait_seconds"))})`,
          queued: `max(${peak("pool_oldest_queued_task_age_seconds")})`,
          running: `max(${peak("pool_oldest_running_task_age_seconds")})`,
        },
        colours: { queued: "blue", running: "orange" },
      }),
    ],
  },
  declaredRows: {
    Tasks: [
      graph({
        title: "Throughput",
        description:
          "Failed tasks are among the completed. Dropped tasks were accepted, and never ran. Expired tasks are " +
          "those of the dropped whose deadline passed, or whose caller gave up.",
        unit: PER_SECOND,
        width: 8,
        queries: Object.fromEntries(
          ["submitted", "completed", "failed", "dropped", "expired"].map((end) => [
            end,
            `sum(${rate(`pool_tasks_${end}_total`)})`,
          ]),
        ),
        colours: {
          submitted: "blue",
          completed: "green",
          failed: "red",
          dropped: "orange",
          expired: "purple",
        },
      }),
      graph({
        title: "Rejections",
        description:
          "Tasks refused: for lack of room, after shutdown, or because no thread could be started.",
        unit: PER_SECOND,
        width: 8,
        queries: { "{{reason}}": `sum by (reason) (${rate("pool_tasks_rejected_total")})` },
        colours: { exhausted: "red", shutdown: "blue", spawn_failed: "purple" },
        stacked: true,
      }),
      graph({
        title: "Deaths and replacements",
        description: "Workers that ended abruptly, by cause, and the threads that took their places.",
        unit: "suffix:/min",
        width: 8,
        queries: {
          "{{cause}}": `60 * sum by (cause) (${rate("pool_worker_deaths_total")})`,
          replaced: `60 * sum(${rate("pool_worker_replacements_total")})`,
        },
        colours: { exception: "red", thread_exit: "orange", vanished: "purple", replaced: "green" },
        limits: ["replaced"],
      }),
    ],
    Latency: [
      heatmap({
        title: "Time in the queue",
        description: "From a task's submission to its start.",
        bucketRates: rate("pool_task_wait_seconds_bucket"),
      }),
      heatmap({
        title: "Time running",
        description: "From a task's start to its end. Two bands are two kinds of task, or a timeout.",
        bucketRates: rate("pool_task_run_seconds_bucket"),
      }),
      graph({
        title: "Time in the queue, percentiles",
        description: "Estimated from the histogram, whose last bound is 100 s.",
        unit: "s",
        queries: percentiles("pool_task_wait_seconds"),
        colours: percentileColours,
      }),
      graph({
        title: "Time running, percentiles",
        description: "Estimated from the histogram, whose last bound is 100 s.",
        unit: "s",
        queries: percentiles("pool_task_run_seconds"),
        colours: percentileColours,
      }),
    ],
    "Kinds of task": [
      slowestKinds("Time in the queue, by kind", "pool_kind_wait_seconds"),
      slowestKinds("Time running, by kind", "pool_kind_run_seconds"),
      graph({
        title: "Workers taken, by kind",
        description: "The mean number of workers in each kind of task. A task counts when it ends.",
        unit: "suffix:workers",
        width: 8,
        queries: { "{{kind}}": `sum by (kind) (${rate("pool_kind_run_seconds_sum")})` },
        stacked: true,
      }).height(10),
    ],
  },
});
