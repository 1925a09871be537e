// The first view: what is wrong now, then each process with its pools and threads.

import { badge, emptyState, table } from "./controls.js";
import { h } from "./dom.js";
import { poolKey } from "./feed.js";
import { findingCard, gravestFirst } from "./findings.js";
import { poolCard } from "./pool.js";
import { count, duration, number, percent, spaced } from "./words.js";

/** @import { Finding, Process, Status } from "./api.js" */
/** @import { Unfolding } from "./controls.js" */
/** @import { Feed, LoadedGroup } from "./feed.js" */

/**
 * @typedef {object} Scene
 * @property {Feed} feed
 * @property {Status} status
 * @property {Process[]} processes Those that the reader has chosen.
 * @property {Unfolding} unfolding
 * @property {(process: Process) => unknown} dumpButton
 */

/**
 * Why a running process could not be checked, if it could not.
 * @param {Status} status
 * @param {Process} process
 */
export function whyUnchecked({ unchecked = [] }, { name, pid, stacksReadable }) {
  if (pid === 0) return undefined;
  const reason = unchecked.find((each) => each.process === name)?.reason;
  return reason ?? (stacksReadable ? undefined : "the stacks could not be read");
}

/** @param {Scene} scene */
function allClear({ feed, status, processes }) {
  const running = processes.filter((process) => process.pid !== 0);
  const unchecked = running.filter((process) => whyUnchecked(status, process));
  const latest = feed.incidents.find((entry) => processes.some((process) => process.name === entry.process));
  let [tone, title, detail] = [
    "good",
    "No findings",
    "No deadlock, stall, stuck task, or exhausted or starved pool.",
  ];
  if (running.length === 0) {
    [tone, title, detail] = ["warn", "Not running", "No watched process is running."];
  } else if (unchecked.length > 0) {
    const others = unchecked.length > 1 ? ` and ${unchecked.length - 1} more` : "";
    const reason = whyUnchecked(status, unchecked[0]);
    [tone, title, detail] = [
      "warn",
      "Not checked",
      `A deadlock, a stall or a starved pool in ${unchecked[0].name}${others} would be missed: ${reason}.`,
    ];
  }
  const age = latest && duration(Math.max((Date.parse(status.time) - Date.parse(latest.time)) / 1000, 1));
  const link =
    latest &&
    h(
      "a.action",
      { href: `#incidents/${latest.id}` },
      `Last incident: ${spaced(latest.kind).toLowerCase()}, ${age} ago`,
    );
  return h(
    "div.card.finding",
    { class: tone },
    h("div.account", null, h("header", null, h("h3", null, title), h("span.faint", null, detail), link)),
  );
}

/** @param {Scene} scene @param {Finding[]} findings */
function findingsSection(scene, findings) {
  const { shown, more } = scene.unfolding.part("findings", gravestFirst(findings), 8);
  const cards = shown.map((finding) => {
    const incident = scene.feed.incidentOf(finding);
    const link = incident && h("a.action", { href: `#incidents/${incident.id}` }, "Open incident");
    return findingCard(finding, scene.feed.threadsOf(finding), link);
  });
  return h(
    "section.stack",
    { key: "findings", "aria-label": "Findings" },
    h("h2.unseen", null, "Findings"),
    cards.length > 0 ? cards : allClear(scene),
    more,
  );
}

/** @param {LoadedGroup} group */
const sizeOf = (group) => group.running + group.sleeping + group.uninterruptible + group.stopped;

/** @param {LoadedGroup[]} groups @param {string} process @param {Unfolding} unfolding */
function threadGroups(groups, process, unfolding) {
  const load = (/** @type {LoadedGroup} */ group) => Math.round((group.cpu ?? 0) * 20);
  const busiestFirst = groups.toSorted((a, b) => load(b) - load(a) || sizeOf(b) - sizeOf(a));
  const { shown, more } = unfolding.part(`groups ${process}`, busiestFirst, 8);
  const amount = (/** @type {number} */ value, tone = "") =>
    h("span", { class: value === 0 ? "faint" : tone }, number(value));
  const cores = (/** @type {number | undefined} */ share) =>
    h("span", { class: share ? "" : "faint" }, share === undefined ? "–" : percent(share));
  const rows = shown.map((group) => ({
    key: group.name,
    cells: [
      group.name,
      amount(sizeOf(group)),
      amount(group.running),
      amount(group.sleeping),
      amount(group.uninterruptible, "warn"),
      amount(group.stopped, "bad"),
      cores(group.cpu),
      cores(group.runqueue),
    ],
  }));
  const headings = [
    "Thread group",
    ">Threads",
    ">Running",
    ">Sleeping",
    ">Uninterruptible",
    ">Stopped",
    ">CPU",
    ">Waiting for CPU",
  ];
  return h("div.card", { key: "groups" }, table("Thread groups", headings, rows), more);
}

/** @param {Scene} scene @param {Process} process */
function processSection({ feed, status, unfolding, processes, dumpButton }, process) {
  const { name, pid } = process;
  const findings = status.findings.filter((finding) => finding.process === name);
  const troubled = new Set(findings.map((finding) => finding.pool));
  const pools = status.pools
    .filter((pool) => pool.process === name)
    .sort((a, b) => Number(troubled.has(b.name)) - Number(troubled.has(a.name)));
  const groups = (pid === 0 ? [] : (feed.groups.get(name) ?? [])).filter((group) => sizeOf(group) > 0);
  const threads = groups.reduce((sum, group) => sum + sizeOf(group), 0);
  const { shown, more } = unfolding.part(`pools ${name}`, pools, 12);
  const facts = [
    `pid ${pid}`,
    threads > 0 && count(threads, "thread"),
    pools.length > 0 ? count(pools.length, "pool") : "no pools",
  ];
  return h(
    "section.stack",
    { key: `process ${name}`, "aria-label": `Process ${name}` },
    h(
      "header.heading",
      null,
      h("h2.clipped", { title: name }, name),
      pid === 0 ? badge("bad", "Not running") : h("span.faint", null, facts.filter(Boolean).join(" · ")),
      whyUnchecked(status, process) &&
        badge("warn", process.stacksReadable ? "Not checked" : "Stacks not readable"),
      pid !== 0 && processes.length > 1 && dumpButton(process),
    ),
    pools.length > 0 &&
      h(
        "div.stack",
        { key: "pools" },
        shown.map((pool) =>
          poolCard(pool, feed.histories.get(poolKey(pool))?.samples ?? [], findings, unfolding),
        ),
      ),
    more,
    groups.length > 0 && threadGroups(groups, name, unfolding),
  );
}

/** @param {Scene} scene */
export function overview(scene) {
  if (scene.processes.length === 0)
    return emptyState("No process yet", "The agent is waiting for one that matches its targets.");
  const names = new Set(scene.processes.map((process) => process.name));
  const findings = scene.status.findings.filter((finding) => names.has(finding.process ?? ""));
  const troubled = new Set(findings.map((finding) => finding.process));
  const troubledFirst = scene.processes.toSorted(
    (a, b) => Number(troubled.has(b.name)) - Number(troubled.has(a.name)),
  );
  const { shown, more } = scene.unfolding.part("processes", troubledFirst, 10);
  return [
    h("h1.unseen", null, "Overview"),
    findingsSection(scene, findings),
    shown.map((process) => processSection(scene, process)),
    more,
  ];
}
