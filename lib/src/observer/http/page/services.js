// What is wrong with each service, and the list of them all.

import { address, choose, hrefOf } from "./address.js";
import { badge, searchField, table } from "./controls.js";
import { h } from "./dom.js";
import { sizeOf } from "./feed.js";
import { gravestFirst, toneOf } from "./findings.js";
import { waitingAt } from "./listeners.js";
import { ago, count, duration, moment, number, percent, spaced, timeOfDay } from "./words.js";

/** @import { Finding, Pool, Process, Status } from "./api.js" */
/** @import { Unfolding } from "./controls.js" */
/** @import { Feed, LoadedGroup } from "./feed.js" */

/**
 * @typedef {{tone: string, title: string, detail: string}} Trouble
 *
 * @typedef {object} Parts
 * @property {Finding[]} findings Gravest first.
 * @property {Pool[]} pools
 * @property {LoadedGroup[]} groups
 * @property {Trouble} [down] Why it is doing no work at all.
 * @property {Trouble[]} troubles That, and its findings.
 * @property {string} [unchecked] Why it could not be checked, although it runs.
 *
 * @typedef {Omit<Process, "groups"> & Parts} Service
 */

/** @param {Process} process @param {LoadedGroup[]} groups @param {string} now @returns {Trouble | undefined} */
function whyDown({ name, pid, exit }, groups, now) {
  const down = (/** @type {string} */ title, /** @type {string} */ detail) => ({
    tone: "bad",
    title,
    detail,
  });
  if (exit) {
    const how = exit.signalName ? `was killed by ${exit.signalName}` : "ended";
    return down(
      "Not running",
      `${name} (pid ${exit.pid}) ${how} at ${moment(exit.time)}, ${ago(exit.time, now)}.`,
    );
  }
  if (pid === 0) return down("Not running", `${name} has not been seen to run.`);
  if (groups.length === 0 || groups.some((group) => group.stopped < sizeOf(group))) return undefined;
  return down("Stopped", `${name} (pid ${pid}) is stopped, by a signal or a debugger.`);
}

/** Worst first, and otherwise by name, so that rows keep their places. @param {Feed} feed @param {Status} status */
export function servicesOf(feed, { processes, findings, pools, unchecked = [], time }) {
  const findingsOf = Map.groupBy(gravestFirst(findings), (each) => each.process);
  const poolsOf = Map.groupBy(pools, (each) => each.process);
  const reasons = new Map(unchecked.map((each) => [each.process, each.reason]));
  /** @type {Service[]} */
  const services = processes.map((process) => {
    const { name, pid, stacksReadable } = process;
    const groups = pid === 0 ? [] : (feed.groups.get(name) ?? []).filter((group) => sizeOf(group) > 0);
    const down = whyDown(process, groups, time);
    const findings = findingsOf.get(name) ?? [];
    const found = findings.map(({ kind, summary, time: asOf = time }) => ({
      tone: toneOf(kind),
      title: spaced(kind),
      detail:
        Date.parse(time) - Date.parse(asOf) > 3000 ? `As of ${timeOfDay(asOf)} UTC: ${summary}` : summary,
    }));
    const unchecked =
      reasons.get(name) ?? (stacksReadable || pid === 0 ? undefined : "the stacks could not be read");
    const troubles = down ? [down, ...found] : found;
    return { ...process, findings, pools: poolsOf.get(name) ?? [], groups, down, troubles, unchecked };
  });
  const rank = (/** @type {Service} */ { down, findings: [worst], unchecked }) =>
    down ? -1 : worst ? (worst.rank ?? 0) : unchecked ? 100 : 101;
  return services.sort((a, b) => rank(a) - rank(b));
}

/** "pod web-1 · container nginx". @param {Service} service */
export const originOf = ({ origin = {} }) =>
  Object.entries(origin)
    .map((pair) => pair.join(" "))
    .join(" · ");

/** @param {Service} service @param {boolean} isCurrent */
function stateCell({ troubles, unchecked }, isCurrent) {
  const badges = [...new Map(troubles.map(({ title, tone }) => [title, badge(tone, title)])).values()];
  if (unchecked) badges.push(badge("warn", "Not checked"));
  if (badges.length === 0) return isCurrent ? badge("good", "No findings") : badge("plain", "Unknown");
  return [h("div.badges", null, badges), h("div.summary", null, troubles[0]?.detail ?? unchecked)];
}

/** @param {Service} service @param {boolean} isCurrent */
function serviceRow(service, isCurrent) {
  const { name, listeners, pools, groups } = service;
  const { clients, seconds } = waitingAt(listeners);
  const limitOf = (/** @type {Pool} */ pool) => pool.maxThreads || pool.threads;
  const shareOf = (/** @type {Pool} */ pool) => (pool.active ?? 0) / (limitOf(pool) || 1);
  const [busiest] = pools.filter((pool) => pool.active !== undefined).sort((a, b) => shareOf(b) - shareOf(a));
  const cpu = groups.flatMap((group) => group.cpu ?? []);
  const cells = [
    [
      h("a", { href: hrefOf("overview", { process: name }) }, name),
      h("div.faint.small", null, originOf(service)),
    ],
    stateCell(service, isCurrent),
    listeners.length > 0 &&
      (seconds >= 1
        ? h("span.warn", null, `${number(clients)}, up to ${duration(seconds)}`)
        : number(clients)),
    busiest && [
      h("span.faint", null, busiest.name),
      ` ${number(busiest.active ?? 0)} of ${number(limitOf(busiest))}`,
    ],
    groups.length > 0 && number(groups.reduce((sum, group) => sum + sizeOf(group), 0)),
    cpu.length > 0 && percent(cpu.reduce((sum, each) => sum + each)),
  ];
  return { key: name, cells };
}

/** @param {Service[]} services @param {boolean} isCurrent @param {Unfolding} unfolding */
export function serviceList(services, isCurrent, unfolding) {
  const { search = "" } = address().choices;
  const words = search.toLowerCase().split(/\s+/);
  const found = services.filter((service) => {
    const { name, pid, listeners, troubles } = service;
    const text = [
      name,
      pid,
      originOf(service),
      listeners.map((each) => each.name),
      troubles.map((each) => each.title),
    ];
    return words.every((word) => text.join().toLowerCase().includes(word));
  });
  const troubled = services.filter((service) => service.troubles.length > 0).length;
  const unchecked = services.filter((service) => service.troubles.length === 0 && service.unchecked).length;
  const rest = services.length - troubled - unchecked;
  const tally = [
    troubled > 0 && `${number(troubled)} in trouble`,
    unchecked > 0 && `${number(unchecked)} not checked`,
    rest > 0 && `${number(rest)} ${isCurrent ? "with no findings" : "unknown"}`,
  ];
  const { shown, more } = unfolding.part("services", found, 250);
  const headings = ["Service", "State", ">Waiting clients", ">Busiest pool", ">Threads", ">CPU"];
  const rows = shown.map((service) => serviceRow(service, isCurrent));
  return h(
    "section.stack.services",
    { key: "services", "aria-label": "Services" },
    h(
      "header.heading",
      null,
      h("h1", null, count(services.length, "service")),
      h("span.faint", { role: "status" }, tally.filter(Boolean).join(", ")),
      searchField("Search services", "Name, unit, pod, pid or port", search, (text) =>
        choose({ search: text }, false),
      ),
    ),
    rows.length > 0
      ? h("div.card", null, table("Services", headings, rows), more)
      : h("p.faint", null, "No service matches."),
  );
}
