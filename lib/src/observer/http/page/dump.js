// One dump or incident: its findings, its pools as they were, and its threads.

import { address, hrefOf } from "./address.js";
import { summaryCard, Unfolding } from "./controls.js";
import { h } from "./dom.js";
import { Explorer } from "./explorer.js";
import { samplesOf } from "./feed.js";
import { findingCard } from "./findings.js";
import { HistoryView } from "./history.js";
import { downloadLink, formats } from "./incidents.js";
import { listenerCard } from "./listeners.js";
import { poolCard } from "./pool.js";
import { count, duration, moment, spaced } from "./words.js";

/** @import { Dump, Finding, Pool } from "./api.js" */
/** @import { Opener } from "./chain.js" */
/** @import { Sample } from "./feed.js" */

const exhaustionMoments = new Map([
  ["rejected", "the rejection"],
  ["blocked", "the first blocked submit"],
  ["backlog", "the backlog"],
]);

/** @param {string} name @param {string} json */
function save(name, json) {
  const href = URL.createObjectURL(new Blob([json], { type: "application/json" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/**
 * A pool's minute before an incident, and then the incident itself, which came after the last sample.
 * @param {Dump} dump
 * @param {Pool} pool
 * @returns {Sample[]}
 */
function samplesUpTo({ history = [], exhaustion, time }, { name, active, queued }) {
  const seconds = Date.parse(exhaustion?.time ?? time) / 1000;
  const before = samplesOf(history.find((each) => each.pool === name)?.samples ?? []).filter(
    (sample) => sample.seconds < seconds,
  );
  if (before.length === 0) return [];
  const rejected = exhaustion?.trigger === "rejected";
  const rejections = Math.max(before.at(-1)?.rejections ?? 0, Number(rejected));
  return [...before, { seconds, active, queued, rejections, atLeast: rejected }];
}

/** A master's dump has the stacks of its worker processes apart from its own. @param {Dump} dump @returns {Dump} */
function withWorkers(dump) {
  const own = new Set(dump.threads.map((thread) => thread.threadId));
  const workers = (dump.otherProcesses ?? []).flatMap(({ pid, threads }) =>
    threads
      .filter(({ threadId }) => !own.has(threadId))
      .map((thread) => ({ ...thread, process: `pid ${pid}` })),
  );
  const findings = dump.findings.map((each) => ({
    ...each,
    threadIds: [...new Set([...each.threadIds, ...(each.workerThreadIds ?? [])])],
  }));
  return { ...dump, findings, threads: [...dump.threads, ...workers] };
}

export class DumpView {
  #dump;
  #json;
  #explorer;
  #leadUp;
  #unfolding;
  /** Kept until the reader changes something, so that the polls leave it alone. @type {unknown} */
  #shape;
  #shapedAt = "";
  #liveOpener;
  #hadRange = "from" in address().choices;

  /**
   * @param {Dump} dump
   * @param {() => void} changed
   * @param {(own: string) => Opener} liveOpener For the threads of other processes.
   * @param {string} [json] As it came, if the server keeps no copy.
   */
  constructor(dump, changed, liveOpener, json) {
    const redraw = () => {
      this.#shape = undefined;
      changed();
    };
    this.#dump = withWorkers(dump);
    this.#json = json;
    this.#liveOpener = liveOpener;
    this.#explorer = new Explorer(this.#dump, redraw);
    this.#leadUp = dump.leadUp && new HistoryView(dump.leadUp, redraw);
    this.#unfolding = new Unfolding(redraw);
  }

  get process() {
    return this.#dump.process;
  }

  get pid() {
    return this.#dump.pid;
  }

  /** @type {Opener} */
  #opener = (link) => {
    const { threadId, threadIds = [threadId], pid } = link;
    if (this.#dump.threads.some((thread) => thread.threadId === threadId))
      return { onclick: () => this.#explorer.showThreads(threadIds) };
    return pid ? this.#liveOpener(this.process)(link) : {};
  };

  shape() {
    if (this.#shapedAt !== location.hash) this.#shape = undefined;
    this.#shapedAt = location.hash;
    this.#shape ??= [
      this.#heading(),
      this.#findings(),
      this.#summary(),
      listenerCard(this.#dump.listeners ?? [], this.#dump.findings, this.#unfolding),
      this.#pools(),
      this.#minuteBefore(),
      this.#dump.threads.length > 0 && this.#explorer.shape(),
    ];
    return this.#shape;
  }

  #heading() {
    const { id, kind, process, pid, host, time, incidentTime, threads, descendants } = this.#dump;
    const name = `${process.replace(/[^\w.-]/g, "_")}-${time.replace(/[-:]|\.\d+/g, "")}.json`;
    const pids = `pid ${pid}${descendants ? ` and ${count(descendants.length, "descendant")}` : ""}`;
    const downloads = id
      ? (threads.length > 0 ? Object.keys(formats) : ["text", "json"]).map((format) =>
          downloadLink("a.button", id, format),
        )
      : h(
          "button.button",
          { "aria-label": "Download JSON", onclick: () => save(name, this.#json ?? "") },
          "JSON",
        );
    return h(
      "header.heading.title",
      { key: "heading" },
      h(
        "div",
        null,
        h("h1", null, kind ? `${spaced(kind)} in ${process}` : `Stacks of ${process}`),
        h(
          "p.faint",
          null,
          [incidentTime ? moment(incidentTime) : `Taken ${moment(time)}`, pids, host]
            .filter(Boolean)
            .join(" · "),
          id && [" · ", h("a", { href: hrefOf("overview", { process }) }, `${process} now`)],
        ),
      ),
      h("div.downloads", null, h("span.faint", null, "Download"), downloads),
    );
  }

  /** @param {number[]} wanted Those that are not in the dump are left out. */
  #showButton(wanted) {
    const present = new Set(this.#dump.threads.map((thread) => thread.threadId));
    const ids = [...new Set(wanted)].filter((id) => present.has(id));
    const onclick = () => this.#explorer.showThreads(ids);
    return ids.length > 0 && h("button.link.action", { onclick }, `Show ${count(ids.length, "thread")}`);
  }

  #summary() {
    const lines = this.#dump.highlights ?? [];
    return summaryCard(lines.map(({ summary, threadIds }) => [summary, " ", this.#showButton(threadIds)]));
  }

  /** It is open at first if it is all that is left of the threads, or if the address has a range of it. */
  #minuteBefore() {
    if (!this.#leadUp) return false;
    const atFirst = this.#dump.threads.length === 0 || this.#hadRange;
    return h(
      "section.stack",
      { key: "lead-up", "aria-label": "The minute before" },
      h(
        "button.disclosure.card",
        this.#unfolding.toggle("lead-up", atFirst),
        "What the threads did in the minute before",
      ),
      this.#unfolding.isOpen("lead-up", atFirst) && this.#leadUp.shape(),
    );
  }

  #findings() {
    const { findings, threads, notes, hints, unchecked } = this.#dump;
    const card = (/** @type {Finding} */ finding) => {
      const action = this.#showButton([...finding.threadIds, ...(finding.waitingThreadIds ?? [])]);
      return findingCard(finding, threads, action, this.#opener);
    };
    const remarks = [
      ...(unchecked ? [h("li.warn", null, `Not checked for deadlock or starvation: ${unchecked}.`)] : []),
      ...notes.map((note) => h("li.warn", null, note)),
      ...hints.map((hint) => h("li", null, hint)),
    ];
    const { shown, more } = this.#unfolding.part("findings", findings, 8);
    return (
      findings.length + remarks.length > 0 &&
      h(
        "section.stack",
        { key: "findings", "aria-label": "Findings" },
        h("h2.unseen", null, "Findings"),
        shown.map(card),
        more,
        remarks.length > 0 && h("ul.notes", { "aria-label": "Notes" }, remarks),
      )
    );
  }

  /** The pool that an incident is about, those with a queue to show, or all if nothing else is left. */
  #pools() {
    const { exhaustion, history = [], findings, threads, pool: subject } = this.#dump;
    const pools = exhaustion
      ? [{ ...this.#dump.pools.find((pool) => pool.name === subject), ...exhaustion.pool }]
      : this.#dump.pools.filter((pool) => pool.name === subject || pool.queuedTasks || threads.length === 0);
    if (pools.length === 0) return false;
    const { shown, more } = this.#unfolding.part("pools", pools, 12);
    const cards = shown.map((pool) =>
      poolCard(pool, samplesUpTo(this.#dump, pool), findings, this.#unfolding, {
        withWorkers: threads.length === 0,
      }),
    );
    const title = exhaustion ? `As of ${exhaustionMoments.get(exhaustion.trigger)}` : "Pools";
    const remark = [
      history.length > 0 && "With the minute before.",
      exhaustion && `The stacks were taken ${duration(exhaustion.stacksDelaySeconds)} later.`,
    ];
    return h(
      "section.stack",
      { key: "pools", "aria-label": title },
      h(
        "header.heading",
        null,
        h("h2", null, title),
        h("span.faint", null, remark.filter(Boolean).join(" ")),
      ),
      cards,
      more,
    );
  }
}
