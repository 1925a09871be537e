// The page's frame: which view is shown, the controls above it, and the requests that the reader makes.

import { address, hrefOf, tabNames } from "./address.js";
import { fetchIncident, Unreachable } from "./api.js";
import { badge, emptyState, Unfolding } from "./controls.js";
import { byId, h, render } from "./dom.js";
import { DumpView } from "./dump.js";
import { revealThreads } from "./explorer.js";
import { Feed } from "./feed.js";
import { HistoryTab } from "./history_tab.js";
import { incidentList } from "./incidents.js";
import { overview } from "./overview.js";
import { serviceList, servicesOf } from "./services.js";
import { StacksTab } from "./stacks_tab.js";
import { themeButton } from "./theme.js";
import { count, duration, moment, printable, spaced } from "./words.js";

/** @import { Finding, Status } from "./api.js" */
/** @import { Opener } from "./chain.js" */
/** @import { Service } from "./services.js" */

/** Each costs the server up to 1% of a core. */
const mostBriefed = 10;

const feed = new Feed(afterPoll);
const unfolding = new Unfolding(draw);
const stacks = new StacksTab(draw, liveOpener);
const past = new HistoryTab(draw);

/** The last incident that was opened. @type {{id: string, view?: DumpView, error?: Error}} */
let incident = { id: "" };

/**
 * Shows threads from a new dump of the service that has them.
 * @param {string} [own] The service of a step that names no process.
 * @returns {Opener}
 */
function liveOpener(own) {
  return ({ threadId, threadIds = [threadId], pid }) => {
    const processes = feed.status?.processes ?? [];
    const name = pid
      ? processes.find((each) => each.pid === pid || each.descendants.includes(pid))?.name
      : own;
    if (!name) return {};
    const onclick = () => stacks.take(name, { threads: threadId ? threadIds.join() : undefined });
    return { onclick, service: name === own ? undefined : name };
  };
}

/** A deadlock's threads have not moved since its incident. Any others may have. @param {Finding} finding @returns {Opener} */
const openerOf = (finding) => (link) => {
  if (!feed.threadsOf(finding).some((thread) => thread.threadId === link.threadId))
    return liveOpener(finding.process)(link);
  const href = hrefOf(`incidents/${feed.incidentOf(finding)?.id}`, { threads: String(link.threadId) });
  return { onclick: () => location.assign(href) };
};

/** @param {string} id */
async function openIncident(id) {
  /** @type {typeof incident} */
  const opening = (incident = { id });
  try {
    opening.view = new DumpView(await fetchIncident(id), draw, liveOpener);
  } catch (error) {
    opening.error = /** @type {Error} */ (error);
  }
  draw();
  revealThreads();
}

/** @param {Service[]} services All, worst first. @param {number} incidentCount */
function tabs(services, incidentCount) {
  const troubles = services.flatMap((service) => service.troubles);
  const tallies = new Map([
    [
      "overview",
      troubles[0] &&
        h(
          "span.badge",
          { class: troubles[0].tone, title: count(troubles.length, "finding") },
          troubles.length,
        ),
    ],
    ["incidents", incidentCount > 0 && h("span.badge.plain", null, incidentCount)],
  ]);
  return tabNames.map((tab) =>
    h(
      "a",
      { href: hrefOf(tab), "aria-current": tab === address().tab ? "page" : undefined },
      spaced(tab),
      tallies.get(tab),
    ),
  );
}

/** @param {string} picked */
function processPicker(picked) {
  const names = new Set([
    ...(feed.status?.processes.map(({ name }) => name) ?? []),
    ...(picked ? [picked] : []),
  ]);
  const onchange = (/** @type {{target: HTMLSelectElement}} */ event) =>
    location.assign(hrefOf(address().tab, { process: event.target.value }));
  const options = ["", ...names].map((name) =>
    h("option", { key: name, value: name, selected: name === picked }, name || "All services"),
  );
  return names.size > 1 && h("select.button", { "aria-label": "Service", onchange }, options);
}

function pauseButton() {
  const age = duration(Math.max((Date.now() - feed.receivedAt) / 1000, 1));
  let [tone, label] = feed.isCurrent
    ? ["good", "Live"]
    : ["warn", feed.status ? `Waiting, ${age} old` : "Waiting"];
  if (feed.error) [tone, label] = ["bad", "Offline"];
  if (feed.paused) [tone, label] = ["plain", feed.status ? `Paused, ${age} old` : "Paused"];
  const onclick = () => {
    feed.paused = !feed.paused;
    draw();
  };
  return h(
    "button.button.live",
    { key: "pause", title: feed.paused ? "Resume the updates" : "Pause the updates", onclick },
    h("span.dot", { class: tone }),
    label,
  );
}

function incidentView() {
  if (incident.error) return emptyState("This incident cannot be opened", incident.error.message);
  return incident.view?.shape() ?? h("p.faint", null, "Loading the incident…");
}

function alerts() {
  const stale = feed.status ? ` What is shown is from ${moment(feed.status.time)}.` : "";
  const { failure } = stacks;
  const unwatched = feed.status?.unwatched;
  return [
    feed.error && feed.error + stale,
    unwatched &&
      `Processes that a limit of the agent leaves unwatched: ${unwatched}. Its log says which limit.`,
    failure && `No dump of ${failure.process}. ${failure.cause.message}`,
  ]
    .filter(Boolean)
    .map((text) => h("p.notice", null, text));
}

/** Picking one service must not hide the trouble of another. @param {Service[]} others Worst first. */
function elsewhere(others) {
  const links = others
    .slice(0, 4)
    .map(({ name, troubles: [{ tone, title }] }) =>
      h("a", { key: name, href: hrefOf("overview", { process: name }) }, badge(tone, title), ` ${name}`),
    );
  const rest =
    others.length > links.length && h("a", { href: "#overview" }, `${others.length - links.length} more`);
  return (
    links.length > 0 &&
    h("aside.heading", { "aria-label": "Other services" }, h("span.faint", null, "Elsewhere:"), links, rest)
  );
}

/** @param {Status} status @param {Service[]} chosen @param {string} picked */
function liveView(status, chosen, picked) {
  const { tab } = address();
  if (picked && chosen.length === 0 && tab !== "stacks")
    return emptyState(
      `No service named ${picked} is watched now`,
      h("a", { href: hrefOf("incidents") }, "Its incidents"),
      " may say why.",
    );
  if (tab === "stacks") return stacks.shape(chosen, picked);
  if (chosen.length === 0)
    return emptyState("No process yet", "The agent is waiting for one that matches its targets.");
  if (tab === "history") return past.shape(chosen);
  if (chosen.length > 1) return serviceList(chosen, feed.isCurrent, unfolding);
  feed.seed(chosen[0].name);
  return overview({ feed, now: status.time, service: chosen[0], unfolding, openerOf });
}

/** The window's title, and what a screen reader is told. @param {Service[]} services @param {Service[]} chosen */
function announce(services, chosen) {
  const [worst, ...others] = services.filter((service) => service.troubles.length > 0);
  const wrong = [...new Set(worst?.troubles.map(({ title }) => title))].join(", ");
  const where = worst
    ? worst.name + (others.length > 0 ? ` and ${others.length} more` : "")
    : chosen.length === 1 && chosen[0].name;
  const isKnown = feed.isCurrent && !services.some((service) => service.unchecked);
  render("announcement", wrong ? `${wrong}: ${where}` : isKnown ? "No findings" : "Not checked");
  document.title = printable(
    [feed.error && "Offline", wrong, where, "threadvitals"].filter(Boolean).join(" · "),
  );
}

function draw() {
  const { status } = feed;
  const {
    tab,
    id,
    choices: { process: picked = "" },
  } = address();
  const services = status ? servicesOf(feed, status) : [];
  const chosen = services.filter(({ name }) => !picked || name === picked);
  const incidents = feed.incidents?.filter((entry) => !picked || entry.process === picked);
  feed.briefed = (tab === "overview" ? chosen : [])
    .filter((service) => chosen.length === 1 || service.findings.length > 0)
    .slice(0, mostBriefed)
    .map((service) => service.name);

  render("tabs", tabs(services, incidents?.length ?? 0));
  render(
    "controls",
    processPicker(picked),
    pauseButton(),
    themeButton(draw),
    stacks.controls(chosen, picked, tab === "stacks"),
  );
  render("alert", alerts());
  render(
    "elsewhere",
    elsewhere(services.filter((service) => service.troubles.length > 0 && !chosen.includes(service))),
  );
  byId("view").classList.toggle("stale", tab === "overview" && !feed.isCurrent && !feed.paused);
  if (id) render("view", incidentView());
  else if (tab === "incidents") render("view", incidentList(incidents, feed.incidentsError, unfolding));
  else render("view", status && liveView(status, chosen, picked));
  if (status) render("version", `threadvitals ${status.version}`);
  announce(services, chosen);
}

/** Once the server answers again, nothing goes on saying that it does not. */
function afterPoll() {
  if (!feed.error && !feed.paused) {
    if (stacks.failure?.cause instanceof Unreachable) stacks.failure = undefined;
    if (past.opened?.error instanceof Unreachable) past.opened = undefined;
    if (incident.error instanceof Unreachable) openIncident(incident.id);
  }
  draw();
}

let place = "";

function arrive() {
  const { tab, id, choices } = address();
  const [before, after] = [place, (place = JSON.stringify([tab, id, choices.process]))];
  if (before === after) return draw();
  if (id && (id !== incident.id || incident.error)) openIncident(id);
  if (tab !== "stacks") stacks.failure = undefined;
  if (tab !== "history") past.opened = undefined;
  draw();
  if (!before) return;
  byId("view").focus({ preventScroll: true });
  scrollTo(0, 0);
  revealThreads();
}

addEventListener("hashchange", arrive);

addEventListener("keydown", (event) => {
  const search = document.getElementById("search");
  if (event.key !== "/" || !search || event.target === search || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  search.focus();
});

arrive();
feed.run();
