import { DashboardLinkBuilder } from "@grafana/grafana-foundation-sdk/dashboard";

import { board, urlOf } from "./board.js";
import { PER_SECOND, checkedStat, graph, stat } from "./panels.js";
import { BY_POOL, BY_PROCESS, PROCESS, TARGET, within, worstTen } from "./queries.js";
import { table } from "./table.js";

const { metric, rate, peak, overRange, rangeTotal, limit, unchecked, uncheckedCount } = within(PROCESS);

const POOL_LEGEND = "{{pool}} in {{process}} on {{instance}}";
const busyShare = `${rate("pool_busy_seconds_total")} / (${limit} > 0)`;
const rejectionRate = `sum by (${BY_POOL}) (${rate("pool_tasks_rejected_total")})`;

/** @param {string} kind */
const found = (kind) => `${metric("findings", `kind="${kind}"`)} > 0`;
const clientsWait = `${metric("findings", 'kind="exhaustion", pool=""')} > 0`;
const poolIsExhausted = `${metric("findings", 'kind="exhaustion", pool!=""')} > 0 or ${rate("pool_tasks_rejected_total", 'reason="exhausted"')} > 0`;

/** @typedef {[name: string, colour: string, condition: string][]} States The least grave come first. */

/** The services of a server that Prometheus cannot scrape would otherwise drop out of sight. */
const unanswered = `last_over_time(${metric("up")}[$__range]) and on (job, instance) up{${TARGET}} == 0`;

/** @type {States} */
const troubles = [
  ["Pool exhausted", "red", poolIsExhausted],
  ["Clients wait", "red", clientsWait],
  ["Stuck task", "orange", found("stuck_task")],
  ["Halted key", "red", found("halted_key")],
  ["Stall", "orange", found("stall")],
  ["Starved pool", "dark-red", found("starvation")],
  ["Abandoned lock", "red", found("abandoned_lock")],
  ["Deadlock", "dark-red", found("deadlock")],
  [
    "Stopped",
    "red",
    `${metric("threads", 'state="stopped"')} > 0 unless on (${BY_PROCESS}) ${metric("threads", 'state!="stopped"')} > 0`,
  ],
  ["Gone", "red", `${metric("up")} == 0`],
  ["No answer", "red", unanswered],
];
const inTrouble = `(${troubles.map(([, , condition]) => `group by (${BY_PROCESS}) (${condition})`).join(" or ")})`;

/**
 * A column with the last state whose condition holds; as a number, it sorts the worst first.
 * @param {string} by
 * @param {States} states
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
    "lack of room. Clients wait: it is full while its service's clients wait. An inferred pool has only the " +
    "columns that can be measured from outside. Saturated: it has had no worker to spare for 90% of the time. Click a pool or a process.",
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
      ["Exhausted", "red", poolIsExhausted],
      [
        "Clients wait",
        "red",
        `${metric("pool_active_threads")} >= ${metric("pool_threads")} and on (${BY_PROCESS}) ${clientsWait}`,
      ],
      ["Starved", "dark-red", found("starvation")],
    ]),
    {
      name: "Source",
      expr: `${metric("pool_info", 'source="inferred"')} or 0 * ${metric("pool_info", 'source="declared"')}`,
      states: { Declared: "transparent", Inferred: "transparent" },
    },
    { name: "Busy", expr: busyShare, unit: "percentunit", bar: true, levels: { orange: 0.8, red: 0.95 } },
    { name: "Active", expr: metric("pool_active_threads") },
    { name: "Threads", expr: metric("pool_threads") },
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

const services = table({
  title: "Services, worst first",
  description:
    "The gravest finding of each. Clients wait: nobody is free to take their requests. Stall: threads have long " +
    "waited on a lock, a file or another process. Gone: it is not running. No answer: Prometheus cannot scrape its " +
    "server. Not checked: a hang would be missed. Uncounted: more pools or workers than the shared counters hold. " +
    "Incidents and failures are over the whole range. The live page on its instance names the cause.",
  labels: ["process", "instance", "job"],
  links: { process: toThreads },
  sortBy: ["State", "Client wait", "Incidents"],
  columns: [
    stateColumn(BY_PROCESS, [
      ["No findings", "green", metric("up")],
      ["Uncounted", "yellow", `${metric("ledger_overflow")} > 0`],
      ["Not checked", "yellow", unchecked],
      ...troubles,
    ]),
    { name: "Waiting clients", expr: `sum by (${BY_PROCESS}) (${metric("listener_waiting_connections")})` },
    {
      name: "Client wait",
      expr: metric("listener_oldest_wait_seconds"),
      unit: "s",
      levels: { orange: 1, red: 10 },
    },
    {
      name: "Fullest pool",
      expr: `${metric("pool_active_threads")} / (${limit} > 0)`,
      unit: "percentunit",
      bar: true,
      levels: { orange: 0.8, red: 0.95 },
    },
    {
      name: "Lock wait",
      expr: metric("thread_longest_lock_wait_seconds"),
      unit: "s",
      levels: { orange: 1, red: 10 },
    },
    { name: "Threads", expr: `sum by (${BY_PROCESS}) (${metric("threads")})` },
    { name: "CPU cores", expr: `sum by (${BY_PROCESS}) (${rate("thread_cpu_seconds_total")})`, decimals: 2 },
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
  ],
}).height(8);

/** @param {string} expr */
const ofTroubled = (expr) => `(${expr} > 0) and on (${BY_PROCESS}) ${inTrouble}`;

const causes = table({
  title: "What holds them up",
  description:
    "The threads of the services in trouble that are not known to be idle: by what they wait for, or on a CPU. " +
    "It is empty while no service is in trouble.",
  width: 12,
  labels: ["process", "group", "kind", "instance", "job"],
  links: { process: toThreads },
  sortBy: ["Threads"],
  columns: [
    {
      name: "Threads",
      expr: `${ofTroubled(metric("threads_waiting"))} or label_replace(${ofTroubled(metric("threads", 'state="running"'))}, "kind", "cpu", "", "")`,
    },
  ],
}).height(8);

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
  description: "Every service and pool that threadvitals watches, with the worst first.",
  rows: {
    "What is wrong": [
      checkedStat({
        title: "Services in trouble",
        description: "Those with a finding, and those that are stopped, gone or out of reach.",
        unit: "short",
        expr: `(count(${inTrouble}) or 0 * count(${metric("up")}))`,
        unchecked,
      }),
      stat({
        title: "Services not checked",
        description: "The observer cannot read all their stacks, so it would miss a hang.",
        unit: "short",
        expr: uncheckedCount,
        levels: { orange: 1 },
      }),
      stat({
        title: "Longest wait",
        description:
          "Of the clients whose request nobody has read, of queued tasks, and of threads for a lock.",
        unit: "s",
        width: 8,
        expr: {
          client: `max(${metric("listener_oldest_wait_seconds")})`,
          task: `max(${metric("pool_oldest_queued_task_age_seconds")})`,
          lock: `max(${metric("thread_longest_lock_wait_seconds")})`,
        },
        levels: { orange: 1, red: 10 },
      }),
      checkedStat({
        title: "Deadlocked threads",
        description: "Threads that wait for each other in a cycle. Only a restart frees them.",
        unit: "short",
        expr: `sum(${metric("deadlocked_threads")})`,
        unchecked,
      }),
      stat({
        title: "Incidents",
        description: "Dumps taken unasked, over the whole range. Each is at /incidents on its instance.",
        unit: "short",
        expr: rangeTotal("incidents_total"),
        levels: { orange: 1 },
      }),
      services,
      causes,
      graph({
        title: "Findings",
        description: "How many held, in all the chosen services. None is too short to show.",
        unit: "short",
        queries: { "{{kind}}": `sum by (kind) (${peak("findings")})` },
        colours: { deadlock: "dark-red", exhaustion: "red", stall: "orange" },
        stacked: true,
      })
        .axisSoftMax(2)
        .decimals(0),
    ],
    "Pools and listeners": [
      pools,
      worstPools({
        title: "Busy",
        description: "The ten busiest pools' time at work, as a share of what their most workers could give.",
        unit: "percentunit",
        expr: busyShare,
        rank: `${overRange("pool_busy_seconds_total")} / (max_over_time(${metric("pool_largest_threads")}[$__range]) > 0)`,
      }).axisSoftMax(1),
      graph({
        title: "Longest wait of a client",
        description: "At the ten worst listeners in this range. Input may also be left unread on purpose.",
        unit: "s",
        queries: {
          "{{listener}} of {{process}} on {{instance}}": worstTen(
            peak("listener_oldest_wait_seconds"),
            `max_over_time(${metric("listener_oldest_wait_seconds")}[$__range])`,
          ),
        },
        ranked: true,
      }),
    ],
  },
  declaredRows: {
    "The ten worst queues in this range": [
      worstPools({
        title: "Queue age",
        description: "How long the task at the head of the queue has waited.",
        unit: "s",
        width: 8,
        expr: peak("pool_oldest_queued_task_age_seconds"),
        rank: `max_over_time(${metric("pool_oldest_queued_task_age_seconds")}[$__range])`,
      }),
      worstPools({
        title: "Rejections",
        description: "Tasks refused, for any reason.",
        unit: PER_SECOND,
        width: 8,
        expr: rejectionRate,
        rank: `sum by (${BY_POOL}) (${overRange("pool_tasks_rejected_total")})`,
      }),
      worstPools({
        title: "Oldest running task",
        description: "A line that climbs steadily is one task that does not end.",
        unit: "s",
        width: 8,
        expr: peak("pool_oldest_running_task_age_seconds"),
        rank: `max_over_time(${metric("pool_oldest_running_task_age_seconds")}[$__range])`,
      }),
    ],
  },
});
