// The page's frame: which view is shown, the controls above it, and the requests that the reader makes.
// The address names a view (#stacks, #history, #incidents, #incidents/ID), and no address takes a dump.

import { fetchIncident, Unreachable } from "./api.js";
import { emptyState, Unfolding } from "./controls.js";
import { byId, h, render } from "./dom.js";
import { DumpView } from "./dump.js";
import { Feed } from "./feed.js";
import { gravestFirst, toneOf } from "./findings.js";
import { HistoryTab } from "./history_tab.js";
import { incidentList } from "./incidents.js";
import { overview, troubledFirst, whyDown, whyUnchecked } from "./overview.js";
import { StacksTab } from "./stacks_tab.js";
import { themeButton } from "./theme.js";
import { count, duration, moment, printable, spaced } from "./words.js";

/** @import { Finding, Process, Status } from "./api.js" */

const tabNames = ["overview", "stacks", "history", "incidents"];
/** Each costs the server up to 1% of a core. */
const mostBriefed = 10;

const feed = new Feed(afterPoll);
const unfolding = new Unfolding(draw);
const stacks = new StacksTab(draw);
const past = new HistoryTab(draw);

/** The process that the reader has picked; empty for all. */
let picked = "";
/** The last incident that was opened. @type {{id: string, view?: DumpView, error?: Error}} */
let incident = { id: "" };

function route() {
  const [tab = "", id = "", thread = ""] = location.hash.slice(1).split("/");
  return { tab: tabNames.includes(tab) ? tab : "overview", id: tab === "incidents" ? id : "", thread };
}

function pickedProcesses() {
  const all = feed.status?.processes ?? [];
  const one = all.filter((process) => process.name === picked);
  return one.length > 0 ? one : all;
}

/** @param {string} name */
function pick(name) {
  picked = name;
  draw();
}

/**
 * Shows the stack of a thread of a finding, from its incident or else from a new dump.
 * @param {Finding} finding
 * @param {number} id
 */
async function showThread(finding, id) {
  const entry = feed.incidentOf(finding);
  if (entry && !feed.isOfEarlierEpisode(entry, finding)) {
    location.hash = `incidents/${entry.id}/${id}`;
    return;
  }
  const view = await stacks.take(finding.process ?? "");
  if (route().tab === "stacks") view?.showThread(id);
}

function showAddressedThread() {
  const { id, thread } = route();
  if (id === incident.id && thread) incident.view?.showThread(Number(thread));
}

/** @param {string} id */
async function openIncident(id) {
  /** @type {typeof incident} */
  const opening = (incident = { id });
  try {
    opening.view = new DumpView(await fetchIncident(id), draw);
  } catch (error) {
    opening.error = /** @type {Error} */ (error);
  }
  draw();
  showAddressedThread();
}

/** @param {Process[]} processes @param {number} incidentCount */
function tabs(processes, incidentCount) {
  const findings = gravestFirst(
    feed.status?.findings.filter((finding) => processes.some(({ name }) => name === finding.process)) ?? [],
  );
  const down = processes.filter((process) => whyDown(feed, process)).length;
  const tone = down > 0 ? "bad" : findings[0] && toneOf(findings[0].kind);
  const problems = down + findings.length;
  const tallies = new Map([
    ["overview", tone && h("span.badge", { class: tone, title: count(problems, "finding") }, problems)],
    ["incidents", incidentCount > 0 && h("span.badge.plain", null, incidentCount)],
  ]);
  return tabNames.map((tab) =>
    h(
      "a",
      { href: `#${tab}`, "aria-current": tab === route().tab ? "page" : undefined },
      spaced(tab),
      tallies.get(tab),
    ),
  );
}

function processPicker() {
  const all = feed.status?.processes ?? [];
  const onchange = (/** @type {{target: HTMLSelectElement}} */ event) => pick(event.target.value);
  const options = all.map(({ name }) =>
    h("option", { key: name, value: name, selected: name === picked }, name),
  );
  return (
    all.length > 1 &&
    h(
      "select.button",
      { "aria-label": "Process", onchange },
      h("option", { value: "" }, "All processes"),
      options,
    )
  );
}

function pauseButton() {
  const [tone, label] = feed.paused
    ? ["plain", `Paused, ${duration(Math.max((Date.now() - feed.receivedAt) / 1000, 1))} old`]
    : feed.error
      ? ["bad", "Offline"]
      : ["good", "Live"];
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
  return [feed.error && feed.error + stale, failure && `No dump of ${failure.process}. ${failure.cause.message}`]
    .filter(Boolean)
    .map((text) => h("p.notice", null, text));
}

/** What is wrong, in a few words. @param {Status} status */
function troubles(status) {
  const down = status.processes.map((process) => whyDown(feed, process)?.title);
  const kinds = gravestFirst(status.findings).map((finding) => spaced(finding.kind));
  return [...new Set([...down, ...kinds])].filter(Boolean).join(", ");
}

function draw() {
  const { status } = feed;
  const { tab, id } = route();
  const processes = pickedProcesses();
  const isAll = processes[0]?.name !== picked;
  const incidents = feed.incidents.filter((entry) => isAll || entry.process === picked);
  const dumpButton = (/** @type {Process} */ { name }) =>
    stacks.button("button.button.action", name, "Take dump");
  feed.briefed = troubledFirst(feed, tab === "overview" ? processes : [])
    .filter((process) => process.pid !== 0)
    .slice(0, mostBriefed)
    .map((process) => process.name);

  render("tabs", tabs(processes, incidents.length));
  const dumpControls = stacks.controls(processes, isAll, tab === "stacks");
  render("controls", processPicker(), pauseButton(), themeButton(draw), dumpControls);
  render("alert", alerts());
  if (id) render("view", incidentView());
  else if (!status) render("view");
  else if (tab === "stacks") render("view", stacks.shape(processes, isAll));
  else if (tab === "history") render("view", past.shape(processes, pick));
  else if (tab === "incidents") render("view", incidentList(incidents, unfolding));
  else render("view", overview({ feed, status, processes, unfolding, dumpButton, showThread }));
  if (!status) return;

  const wrong = troubles(status);
  render("version", `threadvitals ${status.version}`);
  const checked = !status.processes.some((process) => whyUnchecked(status, process));
  render("announcement", wrong ? `Findings: ${wrong}` : checked ? "No findings" : "Not checked");
  document.title = printable(
    [wrong, processes.length === 1 && processes[0]?.name, "threadvitals"].filter(Boolean).join(" · "),
  );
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

function arrive() {
  const { tab, id } = route();
  if (id && (id !== incident.id || incident.error)) openIncident(id);
  if (tab !== "stacks") stacks.failure = undefined;
  if (tab !== "history") past.opened = undefined;
  draw();
}

addEventListener("hashchange", () => {
  arrive();
  byId("view").focus({ preventScroll: true });
  scrollTo(0, 0);
  showAddressedThread();
});

addEventListener("keydown", (event) => {
  const search = document.getElementById("search");
  if (event.key !== "/" || !search || event.target === search || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  search.focus();
});

arrive();
feed.run();
