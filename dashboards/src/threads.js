import { anyOf, board } from "./board.js";
import { PER_SECOND, checkedStat, graph, stat } from "./panels.js";
import { BY_PROCESS, PROCESS, within, worstTen } from "./queries.js";
import { table } from "./table.js";

const { metric, rate, peak, overRange } = within(`${PROCESS}, group=~"$group"`);
const whole = within(PROCESS);

const GROUP_LEGEND = "{{group}} in {{process}}";

/** @param {string} expr */
const byGroup = (expr) => `sum by (process, group) (${expr})`;

/** @param {import("./panels.js").Heading & {counter: string}} options */
const topGroups = (options) =>
  graph({
    ...options,
    queries: {
      [GROUP_LEGEND]: worstTen(byGroup(rate(options.counter)), byGroup(overRange(options.counter))),
    },
    ranked: true,
  });

/** @param {(expr: string) => string} sum */
function waitingShare(sum) {
  const waiting = sum(rate("thread_runqueue_wait_seconds_total"));
  // Threads that hardly run would otherwise show a large share of next to nothing.
  return `${waiting} / clamp_min(${waiting} + ${sum(rate("thread_cpu_seconds_total"))}, 0.1)`;
}
const waitingLevels = { orange: 0.25, red: 0.5 };

const waitingThreads = metric("threads_waiting");
const lockWait = metric("thread_longest_lock_wait_seconds");

/** @param {string} expr */
const byKind = (expr) => `sum by (process, group, kind) (${expr})`;

export default board({
  uid: "threadvitals-threads",
  title: "Threads",
  description: "Threads as the kernel sees them, by pool or by name. It works for unmodified programs too.",
  variables: [anyOf("group", whole.metric("threads"))],
  rows: {
    Overview: [
      stat({
        title: "Threads",
        description: "In the chosen groups.",
        unit: "short",
        expr: `sum(${metric("threads")})`,
      }),
      stat({
        title: "CPU cores",
        description: "Seconds on a CPU in each second.",
        unit: "short",
        expr: `sum(${rate("thread_cpu_seconds_total")})`,
      }).decimals(2),
      stat({
        title: "Kept waiting",
        description:
          "The share of runnable time spent waiting for a CPU: too many busy threads, or a CPU limit. " +
          "Threads that want less than a tenth of a core count as wanting that much.",
        unit: "percentunit",
        expr: waitingShare((expr) => `sum(${expr})`),
        levels: waitingLevels,
      }).decimals(0),
      stat({
        title: "Uninterruptible",
        description:
          "Threads in the kernel's D state, which usually wait for a disk or a network file system.",
        unit: "short",
        expr: `sum(${metric("threads", 'state="uninterruptible"')})`,
        levels: { orange: 1 },
      }),
      checkedStat({
        title: "Deadlocked threads",
        description: "Threads that wait for each other in a cycle, in any group. Only a restart frees them.",
        unit: "short",
        expr: `sum(${whole.metric("deadlocked_threads")})`,
        unchecked: whole.unchecked,
      }),
      stat({
        title: "Processes not checked",
        description: "The observer cannot read all their stacks, so it would miss a deadlock or a stall.",
        unit: "short",
        expr: whole.uncheckedCount,
        levels: { orange: 1 },
      }),
      table({
        title: "Groups, busiest first",
        description: "A group is a pool, or the threads whose names differ only in their number.",
        labels: ["group", "process"],
        sortBy: ["CPU cores"],
        columns: [
          { name: "Threads", expr: byGroup(metric("threads")) },
          { name: "Running", expr: byGroup(metric("threads", 'state="running"')) },
          { name: "CPU cores", expr: byGroup(rate("thread_cpu_seconds_total")), decimals: 2 },
          {
            name: "Kept waiting",
            expr: waitingShare(byGroup),
            unit: "percentunit",
            bar: true,
            levels: waitingLevels,
          },
          { name: "Switches", expr: byGroup(rate("thread_context_switches_total")), unit: PER_SECOND },
          { name: "Started", expr: byGroup(rate("threads_started_total")), unit: PER_SECOND },
        ],
      }),
    ],
    States: [
      graph({
        title: "Threads by state",
        description: "At the moment of each scrape. Running includes those that wait for a CPU.",
        unit: "short",
        queries: { "{{state}}": `sum by (state) (${metric("threads")})` },
        colours: { running: "green", sleeping: "blue", uninterruptible: "orange", stopped: "red" },
        stacked: true,
      }).height(10),
      graph({
        title: "Threads by group",
        description: "The ten largest groups in this range. One that only ever grows is a leak.",
        unit: "short",
        queries: {
          [GROUP_LEGEND]: worstTen(
            byGroup(metric("threads")),
            byGroup(`max_over_time(${metric("threads")}[$__range])`),
          ),
        },
        ranked: true,
      }),
    ],
    CPU: [
      topGroups({
        title: "CPU",
        description:
          "Cores used by the ten busiest groups. A flat line at a whole number is threads that spin.",
        unit: "suffix:cores",
        counter: "thread_cpu_seconds_total",
      }),
      topGroups({
        title: "Run-queue wait",
        description:
          "The mean number of threads that were ready to run and had no CPU, in the ten worst groups.",
        unit: "suffix:threads",
        counter: "thread_runqueue_wait_seconds_total",
      }),
    ],
    Churn: [
      topGroups({
        title: "Context switches",
        description:
          "Times that a thread was put on a CPU. Many, with little CPU used, suggest a contended lock.",
        unit: PER_SECOND,
        counter: "thread_context_switches_total",
      }),
      graph({
        title: "Threads started and exited",
        description: "Lower bounds: a thread that lives between two readings is missed.",
        unit: "suffix:/min",
        queries: {
          started: `60 * sum(${rate("threads_started_total")})`,
          exited: `60 * sum(${rate("threads_exited_total")})`,
        },
        colours: { started: "green", exited: "orange" },
      }).height(10),
    ],
    "Waits and locks": [
      graph({
        title: "Waiting threads",
        description:
          "Threads that wait in the middle of some work, by what they wait for. The idle are left out.",
        unit: "short",
        queries: {
          [`${GROUP_LEGEND}: {{kind}}`]: worstTen(
            byKind(peak("threads_waiting")),
            byKind(`max_over_time(${waitingThreads}[$__range])`),
          ),
        },
        ranked: true,
      }).decimals(0),
      graph({
        title: "Longest wait for a lock",
        description:
          "In the ten worst groups. A line that climbs steadily is a stall, and /threaddump names the holder.",
        unit: "s",
        queries: {
          [GROUP_LEGEND]: worstTen(
            `max by (process, group) (${peak("thread_longest_lock_wait_seconds")})`,
            `max by (process, group) (max_over_time(${lockWait}[$__range]))`,
          ),
        },
        ranked: true,
      }),
      graph({
        title: "Deadlocks, abandoned locks and stalls",
        description:
          "Threads in a cycle of waits, locks whose owner has exited, and stalls, in any group. " +
          "/threaddump on the instance names the locks and their holders.",
        unit: "short",
        queries: {
          "deadlocked threads": `sum(${whole.peak("deadlocked_threads")})`,
          "abandoned locks": `sum(${whole.peak("findings", 'kind="abandoned_lock"')})`,
          stalls: `sum(${whole.peak("findings", 'kind="stall"')})`,
          "processes not checked": `max_over_time((${whole.uncheckedCount})[$__rate_interval:15s]) or ${whole.uncheckedCount}`,
        },
        colours: {
          "deadlocked threads": "red",
          "abandoned locks": "orange",
          stalls: "purple",
          "processes not checked": "yellow",
        },
      })
        .axisSoftMax(2)
        .decimals(0),
      table({
        title: "Where",
        description: "The processes that were checked, with any that have hung first.",
        width: 12,
        labels: BY_PROCESS.split(", ").reverse(),
        sortBy: ["Deadlocked threads", "Abandoned locks", "Stalls"],
        columns: [
          { name: "Deadlocked threads", expr: whole.metric("deadlocked_threads"), levels: { red: 1 } },
          {
            name: "Abandoned locks",
            expr: whole.metric("findings", 'kind="abandoned_lock"'),
            levels: { red: 1 },
          },
          { name: "Stalls", expr: whole.metric("findings", 'kind="stall"'), levels: { orange: 1 } },
        ],
      }).height(8),
    ],
  },
});
