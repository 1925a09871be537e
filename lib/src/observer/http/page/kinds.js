// Which kind of task is slow: a pool's histograms by kind, as a table.

import { table } from "./controls.js";
import { h } from "./dom.js";
import { poolKey } from "./feed.js";
import { count, duration, number } from "./words.js";

/** @import { Pool, Times } from "./api.js" */
/** @import { Unfolding } from "./controls.js" */

/** @param {Times} times */
const tasksIn = ({ buckets }) => buckets.reduce((sum, each) => sum + each, 0);

/** @param {Times} times */
const meanOf = (times) => times.sumSeconds / (tasksIn(times) || 1);

/** @param {Times} times */
const mean = (times) => (tasksIn(times) > 0 ? duration(meanOf(times)) : "–");

/** The buckets' bounds are 1, 2.5 and 5 in each decade from 10 µs. @param {number} bucket */
const boundOf = (bucket) => 1e-5 * 10 ** Math.floor(bucket / 3) * ([1, 2.5, 5][bucket % 3] ?? 1);

/** The bound of the bucket that holds the 99th percentile. @param {Times} times */
function slowest(times) {
  let left = Math.ceil(tasksIn(times) * 0.99);
  if (left === 0) return "–";
  const bucket = times.buckets.findIndex((tasks) => (left -= tasks) <= 0);
  if (bucket === times.buckets.length - 1) return `over ${duration(boundOf(bucket - 1))}`;
  return `≤ ${duration(Math.max(boundOf(bucket), 1e-4))}`;
}

/** @param {Pool} pool @param {Unfolding} unfolding */
export function taskKinds(pool, unfolding) {
  const slowestFirst = (pool.kinds ?? []).toSorted((a, b) => meanOf(b.run) - meanOf(a.run));
  const [first] = slowestFirst;
  if (!first) return false;
  const key = `kinds ${poolKey(pool)}`;
  const rows = slowestFirst.map(({ name, wait, run }) => ({
    key: name,
    cells: [name, number(tasksIn(run)), mean(wait), slowest(wait), mean(run), slowest(run)],
  }));
  const headings = ["Kind", ">Tasks so far", ">Mean wait", ">99% wait", ">Mean run", ">99% run"];
  return [
    h(
      "button.disclosure",
      { key, ...unfolding.toggle(key, false) },
      h("span", null, `${count(rows.length, "kind")} of task`),
      tasksIn(first.run) > 0 &&
        h("span.faint.clipped", null, `slowest: ${first.name}, ${mean(first.run)} on average`),
    ),
    unfolding.isOpen(key, false) && h("div.kinds", { key }, table("Kinds of task", headings, rows)),
  ];
}
