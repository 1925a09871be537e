// One service: what is wrong now, then its listeners, pools and threads.

import { hrefOf } from "./address.js";
import { badge, summaryCard, table } from "./controls.js";
import { h } from "./dom.js";
import { poolKey, sizeOf } from "./feed.js";
import { findingCard } from "./findings.js";
import { listenerCard } from "./listeners.js";
import { poolCard } from "./pool.js";
import { originOf } from "./services.js";
import { ago, count, number, percent, spaced, timeOfDay } from "./words.js";

/** @import { Finding } from "./api.js" */
/** @import { Opener } from "./chain.js" */
/** @import { Unfolding } from "./controls.js" */
/** @import { Feed, LoadedGroup } from "./feed.js" */
/** @import { Service, Trouble } from "./services.js" */

/**
 * @typedef {object} Scene
 * @property {Feed} feed
 * @property {string} now The time of the status.
 * @property {Service} service
 * @property {Unfolding} unfolding
 * @property {(finding: Finding) => Opener} openerOf
 */

/** @param {Scene} scene @param {Trouble} state @param {boolean} withIncident */
function stateCard({ feed, now, service }, { tone, title, detail }, withIncident) {
  const latest = withIncident && feed.incidents?.find((entry) => entry.process === service.name);
  const link =
    latest &&
    h(
      "a.action",
      { href: hrefOf(`incidents/${latest.id}`) },
      `Last incident: ${spaced(latest.kind).toLowerCase()}, ${ago(latest.time, now)}`,
    );
  return h(
    "div.card.finding",
    { class: tone },
    h("div.account", null, h("header", null, h("h3", null, title), h("span.faint", null, detail), link)),
  );
}

/** What the absence of a finding means. @param {Scene} scene @returns {Trouble | false} */
function verdict({ feed, now, service: { name, unchecked, troubles } }) {
  if (unchecked) {
    const detail = `A deadlock, a stall or a starved pool in ${name} would be missed: ${unchecked}.`;
    return { tone: "warn", title: "Not checked", detail };
  }
  if (troubles.length > 0) return false;
  if (!feed.isCurrent)
    return { tone: "plain", title: "Unknown", detail: `Nothing was wrong at ${timeOfDay(now)} UTC.` };
  return {
    tone: "good",
    title: "No findings",
    detail: "No deadlock, stall, stuck task, exhaustion or starved pool.",
  };
}

/** @param {Scene} scene @param {Finding} finding */
function liveFinding({ feed, now, openerOf }, finding) {
  const incident = feed.incidentOf(finding);
  const link =
    incident &&
    h(
      "a.action",
      { href: hrefOf(`incidents/${incident.id}`) },
      feed.isOfEarlierEpisode(incident, finding)
        ? `Incident of an earlier episode, ${ago(incident.time, now)}`
        : "Open incident",
    );
  return findingCard(finding, feed.threadsOf(finding), link, openerOf(finding));
}

/** @param {Scene} scene */
function findingsSection(scene) {
  const { down, findings, troubles } = scene.service;
  const { shown, more } = scene.unfolding.part("findings", findings, 8);
  const rest = verdict(scene);
  return h(
    "section.stack",
    { key: "findings", "aria-label": "Findings" },
    h("h2.unseen", null, "Findings"),
    down && stateCard(scene, down, true),
    shown.map((finding) => liveFinding(scene, finding)),
    more,
    rest && stateCard(scene, rest, troubles.length === 0),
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

/** @param {Scene} scene */
export function overview(scene) {
  const { feed, service, unfolding } = scene;
  const { name, pid, descendants, findings, groups, summaryTime } = service;
  const troubled = new Set(findings.map((finding) => finding.pool));
  const pools = service.pools.toSorted((a, b) => Number(troubled.has(b.name)) - Number(troubled.has(a.name)));
  const threads = groups.reduce((sum, group) => sum + sizeOf(group), 0);
  const { shown, more } = unfolding.part(`pools ${name}`, pools, 12);
  const facts = [
    pid !== 0 && `pid ${pid}`,
    descendants.length > 0 && count(descendants.length, "descendant"),
    threads > 0 && count(threads, "thread"),
    originOf(service),
  ];
  const asOf = summaryTime && `as of ${timeOfDay(summaryTime)} UTC`;
  const samplesOf = (/** @type {Service["pools"][0]} */ pool) =>
    feed.histories.get(poolKey(pool))?.samples ?? [];
  return h(
    "section.stack",
    { key: `process ${name}`, "aria-label": `Process ${name}` },
    h(
      "header.heading",
      null,
      h("h1", null, name),
      h("span.faint", null, facts.filter(Boolean).join(" · ")),
      pid !== 0 && !service.stacksReadable && badge("warn", "Stacks not readable"),
    ),
    findingsSection(scene),
    summaryCard(service.summary, asOf),
    listenerCard(service.listeners, findings, unfolding),
    pools.length > 0 &&
      h(
        "div.stack",
        { key: "pools" },
        shown.map((pool) => poolCard(pool, samplesOf(pool), findings, unfolding, { queueAsOf: asOf })),
      ),
    more,
    groups.length > 0 && threadGroups(groups, name, unfolding),
  );
}
