// The first view: what is wrong now, then each process with its pools and threads.

import { badge, emptyState, summaryCard, table } from "./controls.js";
import { h } from "./dom.js";
import { poolKey } from "./feed.js";
import { findingCard, gravestFirst } from "./findings.js";
import { poolCard } from "./pool.js";
import { ago, count, moment, number, percent, spaced } from "./words.js";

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
 * @property {(finding: Finding, id: number) => void} showThread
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

/** @param {LoadedGroup} group */
const sizeOf = (group) => group.running + group.sleeping + group.uninterruptible + group.stopped;

/**
 * Why a process is doing no work at all, if it is not.
 * @param {Feed} feed
 * @param {Process} process
 * @returns {{title: string, detail: string} | undefined}
 */
export function whyDown(feed, { name, pid, exit }) {
  if (pid === 0 && !exit) return { title: "Not running", detail: `${name} has not been seen to run.` };
  if (exit) {
    const how = exit.signalName ? `was killed by ${exit.signalName}` : "ended";
    const when = `${moment(exit.time)}, ${ago(exit.time, feed.status?.time ?? exit.time)}`;
    return { title: "Not running", detail: `${name} (pid ${exit.pid}) ${how} at ${when}.` };
  }
  const groups = (feed.groups.get(name) ?? []).filter((group) => sizeOf(group) > 0);
  if (groups.length === 0 || groups.some((group) => group.stopped < sizeOf(group))) return undefined;
  return { title: "Stopped", detail: `${name} (pid ${pid}) is stopped, by a signal or a debugger.` };
}

/** @param {Scene} scene @param {Process[]} processes */
function lastIncidentLink({ feed, status }, processes) {
  const latest = feed.incidents.find((entry) => processes.some((process) => process.name === entry.process));
  return (
    latest &&
    h(
      "a.action",
      { href: `#incidents/${latest.id}` },
      `Last incident: ${spaced(latest.kind).toLowerCase()}, ${ago(latest.time, status.time)}`,
    )
  );
}

/** @param {string} tone @param {string} title @param {string} detail @param {unknown} link */
const stateCard = (tone, title, detail, link) =>
  h(
    "div.card.finding",
    { class: tone },
    h("div.account", null, h("header", null, h("h3", null, title), h("span.faint", null, detail), link)),
  );

/**
 * What is said of the processes that run, beside their findings.
 * @param {Scene} scene
 * @param {boolean} allIsWell Whether nothing else is shown.
 */
function checkCard(scene, allIsWell) {
  const { status, processes } = scene;
  const unchecked = processes.filter((process) => whyUnchecked(status, process));
  if (unchecked.length === 0 && !allIsWell) return false;
  let [tone, title, detail] = [
    "good",
    "No findings",
    "No deadlock, stall, stuck task, or exhausted or starved pool.",
  ];
  if (unchecked.length > 0) {
    const others = unchecked.length > 1 ? ` and ${unchecked.length - 1} more` : "";
    const reason = whyUnchecked(status, unchecked[0]);
    [tone, title, detail] = [
      "warn",
      "Not checked",
      `A deadlock, a stall or a starved pool in ${unchecked[0].name}${others} would be missed: ${reason}.`,
    ];
  }
  return stateCard(tone, title, detail, allIsWell && lastIncidentLink(scene, processes));
}

/** @param {Scene} scene @param {Finding} finding */
function liveFinding({ feed, status, showThread }, finding) {
  const incident = feed.incidentOf(finding);
  const link =
    incident &&
    h(
      "a.action",
      { href: `#incidents/${incident.id}` },
      feed.isOfEarlierEpisode(incident, finding)
        ? `Incident of an earlier episode, ${ago(incident.time, status.time)}`
        : "Open incident",
    );
  return findingCard(finding, feed.threadsOf(finding), link, (id) => showThread(finding, id));
}

/** @param {Scene} scene @param {Finding[]} findings */
function findingsSection(scene, findings) {
  const downCards = scene.processes.flatMap((process) => {
    const down = whyDown(scene.feed, process);
    return down ? stateCard("bad", down.title, down.detail, lastIncidentLink(scene, [process])) : [];
  });
  const down = scene.unfolding.part("down", downCards, 4);
  const { shown, more } = scene.unfolding.part("findings", gravestFirst(findings), 8);
  return h(
    "section.stack",
    { key: "findings", "aria-label": "Findings" },
    h("h2.unseen", null, "Findings"),
    down.shown,
    down.more,
    shown.map((finding) => liveFinding(scene, finding)),
    more,
    checkCard(scene, downCards.length + findings.length === 0),
  );
}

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
    summaryCard(process.summary, process.summaryTime && `as of ${process.summaryTime.slice(11, 19)} UTC`),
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

/**
 * Those that are down come first, and then those with a finding.
 * @param {Feed} feed
 * @param {Process[]} processes
 */
export function troubledFirst(feed, processes) {
  const troubled = new Set(feed.status?.findings.map((finding) => finding.process));
  const rank = (/** @type {Process} */ process) =>
    whyDown(feed, process) ? 2 : Number(troubled.has(process.name));
  return processes.toSorted((a, b) => rank(b) - rank(a));
}

/** @param {Scene} scene */
export function overview(scene) {
  if (scene.processes.length === 0)
    return emptyState("No process yet", "The agent is waiting for one that matches its targets.");
  const names = new Set(scene.processes.map((process) => process.name));
  const findings = scene.status.findings.filter((finding) => names.has(finding.process ?? ""));
  const { shown, more } = scene.unfolding.part("processes", troubledFirst(scene.feed, scene.processes), 10);
  return [
    h("h1.unseen", null, "Overview"),
    findingsSection(scene, findings),
    shown.map((process) => processSection(scene, process)),
    more,
  ];
}
