// The page's frame: which view is shown, the controls above it, and the requests that the reader makes.
// The address names a view (#stacks, #incidents, #incidents/ID), and no address takes a dump.

import { fetchIncident, takeDump } from "./api.js";
import { checkbox, emptyState, Unfolding } from "./controls.js";
import { byId, h, render } from "./dom.js";
import { DumpView } from "./dump.js";
import { Feed } from "./feed.js";
import { gravestFirst, toneOf } from "./findings.js";
import { incidentList } from "./incidents.js";
import { overview, whyUnchecked } from "./overview.js";
import { themeButton } from "./theme.js";
import { count, moment, printable, spaced } from "./words.js";

/** @import { Process } from "./api.js" */

const feed = new Feed(draw);
const unfolding = new Unfolding(draw);

/** The process that the reader has picked; empty for all. */
let picked = "";
/**
 * The last dump that was asked for.
 * @type {{view?: DumpView, pending: boolean, lines: boolean, error: string}}
 */
const stacks = { pending: false, lines: false, error: "" };
/** The last incident that was opened. @type {{id: string, view?: DumpView, error?: string}} */
let incident = { id: "" };

function route() {
  const [tab = "", id = ""] = location.hash.slice(1).split("/");
  return tab === "stacks" || tab === "incidents"
    ? { tab, id: tab === "incidents" ? id : "" }
    : { tab: "overview", id: "" };
}

function pickedProcesses() {
  const all = feed.status?.processes ?? [];
  const one = all.filter((process) => process.name === picked);
  return one.length > 0 ? one : all;
}

/** @param {string} process */
async function dump(process) {
  if (stacks.pending) return;
  Object.assign(stacks, { pending: true, error: "" });
  draw();
  try {
    const json = await takeDump(process, stacks.lines);
    stacks.view = new DumpView(JSON.parse(json), draw, json);
    location.hash = "stacks";
  } catch (error) {
    stacks.error = `No dump of ${process}. ${/** @type {Error} */ (error).message}`;
  }
  stacks.pending = false;
  draw();
}

/** @param {string} id */
async function openIncident(id) {
  /** @type {typeof incident} */
  const opening = (incident = { id });
  try {
    opening.view = new DumpView(await fetchIncident(id), draw);
  } catch (error) {
    opening.error = /** @type {Error} */ (error).message;
  }
  draw();
}

/** @param {string} selector @param {string} process @param {string} label */
function dumpButton(selector, process, label) {
  const properties = {
    key: `dump ${process}`,
    title: `Take every stack of ${process} now`,
    "aria-disabled": stacks.pending,
    onclick: () => dump(process),
  };
  return h(selector, properties, label);
}

/** @param {Process[]} processes @param {number} incidentCount */
function tabs(processes, incidentCount) {
  const findings = gravestFirst(
    feed.status?.findings.filter((finding) => processes.some(({ name }) => name === finding.process)) ?? [],
  );
  const tallies = new Map([
    [
      "overview",
      findings[0] &&
        h(
          "span.badge",
          { class: toneOf(findings[0].kind), title: count(findings.length, "finding") },
          findings.length,
        ),
    ],
    ["incidents", incidentCount > 0 && h("span.badge.plain", null, incidentCount)],
  ]);
  return ["overview", "stacks", "incidents"].map((tab) =>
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
  const onchange = (/** @type {{target: HTMLSelectElement}} */ event) => {
    picked = event.target.value;
    draw();
  };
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
    ? ["plain", "Paused"]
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

/** @param {Process[]} running */
function dumpControls(running) {
  const shown =
    route().tab === "stacks" ? running.find(({ name }) => name === stacks.view?.process) : undefined;
  const target = running.length === 1 ? running[0] : shown;
  const setLines = (/** @type {boolean} */ checked) => {
    stacks.lines = checked;
    draw();
  };
  return [
    route().tab === "stacks" && running.length > 0 && checkbox("With source lines", stacks.lines, setLines),
    target && dumpButton("button.button.primary", target.name, stacks.pending ? "Taking dump…" : "Take dump"),
  ];
}

/** @param {Process[]} running */
function stacksView(running) {
  if (stacks.view) return stacks.view.shape();
  const buttons = running.map(({ name }) => dumpButton("button.button", name, `Take a dump of ${name}`));
  const explanation =
    "A dump has every thread's stack. It is taken only when you ask, and does not stop the process.";
  return [
    h("h1.unseen", null, "Stacks"),
    emptyState(
      "No dump yet",
      running.length > 0 ? explanation : "No watched process is running.",
      h("span.choices", null, buttons),
    ),
  ];
}

function incidentView() {
  if (incident.error) return emptyState("This incident cannot be opened", incident.error);
  return incident.view?.shape() ?? h("p.faint", null, "Loading the incident…");
}

function alerts() {
  const stale = feed.status ? ` What is shown is from ${moment(feed.status.time)}.` : "";
  return [feed.error && feed.error + stale, stacks.error]
    .filter(Boolean)
    .map((text) => h("p.notice", null, text));
}

function draw() {
  const { status } = feed;
  const { tab, id } = route();
  const processes = pickedProcesses();
  const running = processes.filter((process) => process.pid !== 0);
  const incidents =
    processes[0]?.name === picked
      ? feed.incidents.filter((entry) => entry.process === picked)
      : feed.incidents;
  const processButton = (/** @type {Process} */ { name }) =>
    dumpButton("button.button.action", name, "Take dump");

  render("tabs", tabs(processes, incidents.length));
  render("controls", processPicker(), pauseButton(), themeButton(draw), dumpControls(running));
  render("alert", alerts());
  if (id) render("view", incidentView());
  else if (!status) render("view");
  else if (tab === "stacks") render("view", stacksView(running));
  else if (tab === "incidents") render("view", incidentList(incidents, unfolding));
  else render("view", overview({ feed, status, processes, unfolding, dumpButton: processButton }));
  if (!status) return;

  const kinds = [...new Set(gravestFirst(status.findings).map((finding) => spaced(finding.kind)))].join(", ");
  render("version", `threadvitals ${status.version}`);
  const checked = !status.processes.some((process) => whyUnchecked(status, process));
  render("announcement", kinds ? `Findings: ${kinds}` : checked ? "No findings" : "Not checked");
  document.title = printable(
    [kinds, processes.length === 1 && processes[0]?.name, "threadvitals"].filter(Boolean).join(" · "),
  );
}

function arrive() {
  const { tab, id } = route();
  if (id && (id !== incident.id || incident.error)) openIncident(id);
  if (tab !== "stacks") stacks.error = "";
  draw();
}

addEventListener("hashchange", () => {
  arrive();
  byId("view").focus({ preventScroll: true });
  scrollTo(0, 0);
});

addEventListener("keydown", (event) => {
  const search = document.getElementById("search");
  if (event.key !== "/" || !search || event.target === search || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  search.focus();
});

arrive();
feed.run();
