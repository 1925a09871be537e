// One pool: its gauges with their history, its totals, and what its workers run.

import { badge, contextChip, table } from "./controls.js";
import { h } from "./dom.js";
import { historySeconds, longestGapSeconds, poolKey, total } from "./feed.js";
import { kindBadge } from "./findings.js";
import { taskKinds } from "./kinds.js";
import { count, duration, number, rate, spaced, taskLabel } from "./words.js";

/** @import { Finding, Key, Pool, Worker } from "./api.js" */
/** @import { Unfolding } from "./controls.js" */
/** @import { Sample } from "./feed.js" */
/** @typedef {"active" | "queued" | "completions" | "rejections"} Measure */

/**
 * @param {Sample[]} samples
 * @param {Measure} measure
 * @param {number} ceiling The least value of the top edge.
 */
function sparkline(samples, measure, ceiling) {
  const end = samples.at(-1)?.seconds ?? 0;
  const peak = Math.max(0, ...samples.map((sample) => sample[measure] ?? 0));
  const top = Math.max(peak, ceiling) || 1;
  let line = "";
  let area = "";
  let previous = -Infinity;
  for (const { seconds, [measure]: value } of samples) {
    if (value === undefined || end - seconds > historySeconds) continue;
    const x = (100 - ((end - seconds) * 100) / historySeconds).toFixed(1);
    const y = (31 - (value / top) * 29).toFixed(1);
    const joined = seconds - previous <= longestGapSeconds;
    line += joined ? `L${x} ${y}` : `M${x} ${y}h0`;
    area += joined ? `L${x} ${y}` : `${area && "V32Z"}M${x} 32V${y}`;
    previous = seconds;
  }
  const label = `At most ${rate(peak)} in the last minute`;
  const paths = [h("path.area", { d: area && `${area}V32Z` }), h("path.line", { d: line })];
  return h(
    "div.spark",
    { role: "img", "aria-label": label, title: label },
    h("svg", { viewBox: "0 0 100 32", preserveAspectRatio: "none" }, paths),
  );
}

/** @param {Pool} pool */
function roomOf({ keys, queueCapacity }) {
  if (keys !== undefined) return `in ${count(keys, "key")}`;
  if (queueCapacity === undefined) return "";
  if (queueCapacity === null) return "unbounded";
  return queueCapacity === 0 ? "hand-off" : `of ${number(queueCapacity)}`;
}

/** @param {Pool} pool @param {Sample[]} samples */
function gauges(pool, samples) {
  const { active, maxThreads = 0, queued, queueCapacity } = pool;
  const isInferred = pool.source === "inferred";
  const limit = maxThreads || pool.threads;
  /**
   * @param {Measure} measure
   * @param {string} label
   * @param {string} value
   * @param {string} unit
   * @param {string} tone
   */
  const gauge = (measure, label, value, unit, tone) =>
    h(
      "div.gauge",
      { class: tone, role: "group", "aria-label": label },
      h("div.reading", null, h("span", null, label), h("span", null, h("strong", null, value), " ", unit)),
      samples.length > 0 &&
        (measure !== "active" || active !== undefined) &&
        sparkline(samples, measure, measure === "active" ? limit : 0),
    );
  const queueIsFull = pool.kind !== "group" && (queued || -1) >= (queueCapacity ?? Infinity);
  const { rejections, atLeast } = samples.at(-1) ?? {};
  const completions = samples.slice(-2).findLast((each) => each.completions !== undefined)?.completions;
  const rateText = (/** @type {number | undefined} */ value) => (value === undefined ? "–" : rate(value));
  return h(
    "div.gauges",
    null,
    gauge(
      "active",
      "Busy",
      active === undefined ? "unknown" : number(active),
      `of ${number(limit)}`,
      (maxThreads > 0 || isInferred) && (active || -1) >= limit ? "warn" : "",
    ),
    queued !== undefined && gauge("queued", "Queued", number(queued), roomOf(pool), queueIsFull ? "bad" : ""),
    samples.length > 0 &&
      !isInferred && [
        gauge("completions", "Completed", rateText(completions), "/s", ""),
        gauge(
          "rejections",
          "Rejected",
          (atLeast ? "≥ " : "") + rateText(rejections),
          "/s",
          samples.some((each) => each.rejections) ? "bad" : "",
        ),
      ],
  );
}

/** @param {Pool} pool */
function totals(pool) {
  /** @param {string} label @param {string} value @param {boolean} [alarming] */
  const fact = (label, value, alarming) =>
    h("div", null, h("dt", null, label), h("dd", { class: alarming ? "bad" : undefined }, value));
  const mishaps = {
    Failed: pool.failed ?? 0,
    Dropped: pool.dropped ?? 0,
    Expired: pool.expired ?? 0,
    Rejected: total(pool.rejected),
    Deaths: total(pool.workerDeaths),
    "Halted keys": pool.haltedKeys ?? 0,
    "Stalled producers": pool.stalledProducers ?? 0,
  };
  return h(
    "dl.facts",
    null,
    fact("Threads", number(pool.threads)),
    fact("Largest", number(pool.largest)),
    pool.completed !== undefined && fact("Completed", number(pool.completed)),
    Object.entries(mishaps).map(([label, value]) => value > 0 && fact(label, number(value), true)),
    !!pool.queued && fact("Oldest queued", duration(pool.oldestQueuedSeconds ?? 0)),
  );
}

/** @param {Pool} pool @param {Worker} worker */
function workerRow(pool, { namespaceThreadId, task, context, taskSeconds = 0, exempt }) {
  const id = h("span.mono", null, namespaceThreadId || "starting");
  if (task === undefined) return { key: namespaceThreadId, cells: [id, h("span.faint", null, "idle"), ""] };
  const stuck = !exempt && taskSeconds >= (pool.stuckAfterSeconds || Infinity);
  const what = [
    h("span", { class: task ? "" : "faint" }, taskLabel(task)),
    contextChip(context),
    stuck && badge("warn", "Stuck"),
    exempt && badge("plain", "Long-lived"),
  ];
  return { key: namespaceThreadId, cells: [id, what, duration(taskSeconds)] };
}

/** @param {Pool} pool @param {Key} key */
function keyRow({ keyCapacity }, { key, queued, oldestQueuedSeconds, haltedSeconds, failure }) {
  const halt = haltedSeconds !== undefined && [
    badge("bad", `Halted for ${duration(haltedSeconds)}`),
    h("div.faint", null, failure),
  ];
  const depth = keyCapacity ? `${number(queued)} of ${number(keyCapacity)}` : number(queued);
  return { key, cells: [[key, halt], depth, queued > 0 && duration(oldestQueuedSeconds)] };
}

/**
 * An executor group's halted and deepest keys.
 * @param {Pool} pool
 * @param {boolean} openAtFirst
 * @param {Unfolding} unfolding
 */
function keys(pool, openAtFirst, unfolding) {
  const isHalted = (/** @type {Key} */ each) => Number(each.haltedSeconds !== undefined);
  const haltedFirst = (pool.deepestKeys ?? []).toSorted((a, b) => isHalted(b) - isHalted(a));
  const deepest = pool.deepestKeys?.[0];
  if (!deepest) return false;
  const key = `keys ${poolKey(pool)}`;
  const { shown, more } = unfolding.part(key, haltedFirst, 5);
  return [
    h(
      "button.disclosure",
      { key, ...unfolding.toggle(key, openAtFirst) },
      h("span", null, "Keys"),
      h("span.faint.clipped", null, `deepest: ${deepest.key}, ${number(deepest.queued)} queued`),
    ),
    unfolding.isOpen(key, openAtFirst) &&
      h(
        "div.keys",
        { key },
        table(
          "Keys",
          ["Key", ">Queued", ">Oldest"],
          shown.map((each) => keyRow(pool, each)),
        ),
        more,
      ),
  ];
}

/** @param {Pool} pool @param {boolean} openAtFirst @param {Unfolding} unfolding */
function workers(pool, openAtFirst, unfolding) {
  // Where nobody knows which workers are free, none may be called idle.
  if (pool.workers.length === 0 || pool.active === undefined) return false;
  const key = `workers ${poolKey(pool)}`;
  const longestFirst = pool.workers.toSorted((a, b) => (b.taskSeconds ?? -1) - (a.taskSeconds ?? -1));
  const { task, taskSeconds = 0 } = longestFirst[0] ?? {};
  const gist = task === undefined ? "all idle" : `longest: ${taskLabel(task)}, ${duration(taskSeconds)}`;
  const { shown, more } = unfolding.part(key, longestFirst, 5);
  return [
    h(
      "button.disclosure",
      { key, ...unfolding.toggle(key, openAtFirst) },
      h("span", null, count(pool.workers.length, "worker")),
      h("span.faint.clipped", null, gist),
    ),
    unfolding.isOpen(key, openAtFirst) && [
      table(
        "Workers",
        ["Thread", "Task", ">Running for"],
        shown.map((worker) => workerRow(pool, worker)),
      ),
      more,
    ],
  ];
}

/**
 * @param {Pool} pool
 * @param {Sample[]} samples
 * @param {Finding[]} findings Of its process.
 * @param {Unfolding} unfolding
 * @param {{withWorkers?: boolean, queueAsOf?: string}} options
 */
export function poolCard(pool, samples, findings, unfolding, { withWorkers = false, queueAsOf }) {
  const kinds = new Set(
    findings.filter((finding) => finding.pool === pool.name).map((finding) => finding.kind),
  );
  const header = h(
    "header",
    null,
    h("h3.clipped", { title: pool.name }, pool.name),
    h("span.faint.kind", null, pool.kind ? spaced(pool.kind) : "Inferred from where its threads wait"),
    pool.state !== "running" && badge("plain", spaced(pool.state)),
    [...kinds].map(kindBadge),
  );
  return h(
    "article.card.pool",
    { key: poolKey(pool), "aria-label": `Pool ${pool.name}` },
    h("div.vitals", null, h("div.identity", null, header, totals(pool)), gauges(pool, samples)),
    pool.queuedTasks &&
      h(
        "p.next",
        null,
        h("span.faint", null, "Next in the queue", queueAsOf && `, ${queueAsOf}`),
        pool.queuedTasks.map((label) => h("span.context", null, label)),
      ),
    taskKinds(pool, unfolding),
    keys(pool, kinds.size > 0, unfolding),
    workers(pool, withWorkers || [...kinds].some((kind) => kind !== "halted_key"), unfolding),
  );
}
