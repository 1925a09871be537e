import { DashboardLinkBuilder } from "@grafana/grafana-foundation-sdk/dashboard";

import { board, urlOf } from "./board.js";
import { PER_SECOND, checkedStat, graph, stat } from "./panels.js";
import { BY_POOL, BY_PROCESS, PROCESS, within, worstTen } from "./queries.js";
import { table } from "./table.js";

const { metric, rate, overRange, rangeTotal, limit, unchecked } = within(PROCESS);

const POOL_LEGEND = "{{pool}} in {{process}} on {{instance}}";
const busyShare = `${rate("pool_busy_seconds_total")} / (${limit} > 0)`;
const rejectionRate = `sum by (${BY_POOL}) (${rate("pool_tasks_rejected_total")})`;

/** @param {string} kind */
const found = (kind) => `${metric("findings", `kind="${kind}"`)} > 0`;

/**
 * A column with the last state whose condition holds; as a number, it sorts the worst first.
 * @param {string} by
 * @param {[name: string, colour: string, condition: string][]} states
 */
function stateColumn(by, states) {
  const cases = states.map(([, , condition], index) => `group by (${by}) (${condition}) * ${index}`);
  return {
    name: "State",
    expr: cases.reverse().join(" or "),
    states: Object.fromEntries(states.map(([name, colour]) => [name, colour])),
  };
}

const toThreads = { title: "Its threads", url: urlOf("threadvitals-threads", BY_PROCESS, "__data.fields") };

const pools = table({
  title: "Pools, worst first",
  description:
    "Sorted by state, then by how busy they are. Exhausted: the pool is full, or has just refused a task for " +
    "lack of room. Saturated: it has had no worker to spare for 90% of the time. Click a pool or a process.",
  labels: ["pool", "process", "instance", "job"],
  links: {
    pool: { title: "This pool", url: urlOf("threadvitals-pool", BY_POOL, "__data.fields") },
    process: toThreads,
  },
  sortBy: ["State", "Busy"],
  columns: [
    stateColumn(BY_POOL, [
      ["OK", "green", metric("pool_threads")],
      ["Not checked", "yellow", `${metric("pool_threads")} and on (${BY_PROCESS}) ${unchecked}`],
      ["Saturated", "yellow", `${rate("pool_saturated_seconds_total")} > 0.9`],
      ["Stuck task", "orange", `${metric("pool_stuck_tasks")} > 0`],
      [
        "Exhausted",
        "red",
        `${found("exhaustion")} or ${rate("pool_tasks_rejected_total", 'reason="exhausted"')} > 0`,
      ],
      ["Starved", "dark-red", found("starvation")],
    ]),
    { name: "Busy", expr: busyShare, unit: "percentunit", bar: true, levels: { orange: 0.8, red: 0.95 } },
    { name: "Active", expr: metric("pool_active_threads") },
    { name: "Max", expr: `${metric("pool_max_threads")} > 0` },
    { name: "Queued", expr: metric("pool_queued_tasks") },
    {
      name: "Queue age",
      expr: metric("pool_oldest_queued_task_age_seconds"),
      unit: "s",
      levels: { orange: 1, red: 30 },
    },
    { name: "Oldest task", expr: metric("pool_oldest_running_task_age_seconds"), unit: "s" },
    { name: "Completed", expr: rate("pool_tasks_completed_total"), unit: PER_SECOND },
    { name: "Rejected", expr: rejectionRate, unit: PER_SECOND, levels: { red: 1e-9 } },
    { name: "Expired", expr: rate("pool_tasks_expired_total"), unit: PER_SECOND, levels: { orange: 1e-9 } },
  ],
}).height(11);

const processes = table({
  title: "Processes, worst first",
  description:
    "Not checked: the observer cannot read all its stacks, so it would miss a hang. Uncounted: more pools or " +
    "workers than the shared counters hold. Gone: the agent's target is not running. Stall: threads have long " +
    "waited on a lock or another process. Incidents and failures are over the whole range. Failed alerts are " +
    "posts to Alertmanager. Lock wait is the longest that is going on.",
  labels: ["process", "instance", "job"],
  links: { process: toThreads },
  sortBy: ["State", "Incidents"],
  columns: [
    stateColumn(BY_PROCESS, [
      ["OK", "green", metric("up")],
      ["Uncounted", "yellow", `${metric("ledger_overflow")} > 0`],
      ["Not checked", "yellow", unchecked],
      ["Gone", "orange", `${metric("up")} == 0`],
      ["Stall", "orange", found("stall")],
      ["Abandoned lock", "red", found("abandoned_lock")],
      ["Deadlock", "dark-red", found("deadlock")],
    ]),
    {
      name: "Incidents",
      expr: `round(sum by (${BY_PROCESS}) (${overRange("incidents_total")}))`,
      levels: { orange: 1 },
    },
    { name: "Failed dumps", expr: `round(${overRange("dump_failures_total")})`, levels: { red: 1 } },
    {
      name: "Failed alerts",
      expr: `round(sum by (${BY_PROCESS}) (${overRange("notifications_total", 'outcome!="sent"')}))`,
      levels: { red: 1 },
    },
    {
      name: "Lock wait",
      expr: `max by (${BY_PROCESS}) (${metric("thread_longest_lock_wait_seconds")})`,
      unit: "s",
      levels: { orange: 1, red: 10 },
    },
    { name: "Threads", expr: `sum by (${BY_PROCESS}) (${metric("threads")})` },
    { name: "CPU cores", expr: `sum by (${BY_PROCESS}) (${rate("thread_cpu_seconds_total")})`, decimals: 2 },
  ],
});

/** @param {import("./panels.js").Heading & {expr: string, rank: string}} options */
const worstPools = (options) =>
  graph({
    ...options,
    queries: { [POOL_LEGEND]: worstTen(options.expr, options.rank) },
    ranked: true,
  }).dataLinks([
    new DashboardLinkBuilder("This pool").url(urlOf("threadvitals-pool", BY_POOL, "__field.labels")),
  ]);

export default board({
  uid: "threadvitals-fleet",
  title: "Fleet",
  description: "Every pool and process that threadvitals watches, with the worst first.",
  rows: {
    Overview: [
      checkedStat({
        title: "Deadlocked threads",
        description: "Threads that wait for each other in a cycle. Only a restart frees them.",
        unit: "short",
        expr: `sum(${metric("deadlocked_threads")})`,
        unchecked,
      }),
      checkedStat({
        title: "Starved pools",
        description: "Pools with work queued, whose every worker waits with no time limit.",
        unit: "short",
        expr: `sum(${metric("findings", 'kind="starvation"')})`,
        unchecked,
      }),
      stat({
        title: "Stuck tasks",
        description: "Tasks that have run for longer than their pool's stuck_after.",
        unit: "short",
        expr: `sum(${metric("pool_stuck_tasks")})`,
        levels: { orange: 1 },
      }),
      stat({
        title: "Rejected tasks",
        description: "Over the whole range, as Prometheus estimates it.",
        unit: "short",
        expr: rangeTotal("pool_tasks_rejected_total"),
        levels: { red: 1 },
      }),
      stat({
        title: "Incidents",
        description: "Dumps taken unasked, over the whole range. Each is at /incidents on its instance.",
        unit: "short",
        expr: rangeTotal("incidents_total"),
        levels: { orange: 1 },
      }),
      stat({
        title: "Processes gone",
        description:
          "Targets of an agent that are not running. A process with its own Monitor just drops out.",
        unit: "short",
        expr: `sum(1 - ${metric("up")})`,
        levels: { orange: 1 },
      }),
      pools,
    ],
    "The ten worst pools in this range": [
      worstPools({
        title: "Busy",
        description: "Time in tasks, as a share of what the pool's most workers could give.",
        unit: "percentunit",
        expr: busyShare,
        rank: `${overRange("pool_busy_seconds_total")} / (max_over_time(${metric("pool_largest_threads")}[$__range]) > 0)`,
      }).axisSoftMax(1),
      worstPools({
        title: "Queue age",
        description: "How long the task at the head of the queue has waited.",
        unit: "s",
        expr: metric("pool_oldest_queued_task_age_seconds"),
        rank: `max_over_time(${metric("pool_oldest_queued_task_age_seconds")}[$__range])`,
      }),
      worstPools({
        title: "Rejections",
        description: "Tasks refused, for any reason.",
        unit: PER_SECOND,
        expr: rejectionRate,
        rank: `sum by (${BY_POOL}) (${overRange("pool_tasks_rejected_total")})`,
      }),
      worstPools({
        title: "Oldest running task",
        description: "A line that climbs steadily is one task that does not end.",
        unit: "s",
        expr: metric("pool_oldest_running_task_age_seconds"),
        rank: `max_over_time(${metric("pool_oldest_running_task_age_seconds")}[$__range])`,
      }),
    ],
    Processes: [processes],
  },
});
