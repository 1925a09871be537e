// One dump or incident: its findings, its pools as they were, and its threads.

import { Unfolding } from "./controls.js";
import { h } from "./dom.js";
import { Explorer } from "./explorer.js";
import { findingCard } from "./findings.js";
import { downloadLink, formats } from "./incidents.js";
import { poolCard } from "./pool.js";
import { count, duration, moment, spaced } from "./words.js";

/** @import { Dump, Finding } from "./api.js" */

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

export class DumpView {
  #dump;
  #json;
  #explorer;
  #unfolding;
  /** Kept until the reader changes something, so that the polls leave it alone. @type {unknown} */
  #shape;

  /**
   * @param {Dump} dump
   * @param {() => void} changed
   * @param {string} [json] As it came, if the server keeps no copy.
   */
  constructor(dump, changed, json) {
    const redraw = () => {
      this.#shape = undefined;
      changed();
    };
    this.#dump = dump;
    this.#json = json;
    this.#explorer = new Explorer(dump, redraw);
    this.#unfolding = new Unfolding(redraw);
  }

  get process() {
    return this.#dump.process;
  }

  shape() {
    this.#shape ??= [
      this.#heading(),
      this.#findings(),
      this.#pools(),
      this.#dump.threads.length > 0 && this.#explorer.shape(),
    ];
    return this.#shape;
  }

  #heading() {
    const { id, kind, process, pid, host, time, incidentTime } = this.#dump;
    const name = `${process.replace(/[^\w.-]/g, "_")}-${time.replace(/[-:]|\.\d+/g, "")}.json`;
    const downloads = id
      ? Object.keys(formats).map((format) => downloadLink("a.button", id, format))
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
          [incidentTime ? moment(incidentTime) : `Taken ${moment(time)}`, `pid ${pid}`, host]
            .filter(Boolean)
            .join(" · "),
        ),
      ),
      h("div.downloads", null, h("span.faint", null, "Download"), downloads),
    );
  }

  #findings() {
    const { findings, threads, notes, hints, unchecked } = this.#dump;
    const present = new Set(threads.map((thread) => thread.threadId));
    const card = (/** @type {Finding} */ finding) => {
      const ids = [...finding.threadIds, ...(finding.waitingThreadIds ?? [])].filter((id) => present.has(id));
      const action =
        ids.length > 0 &&
        h(
          "button.link.action",
          { onclick: () => this.#explorer.showThreads(ids) },
          `Show ${count(ids.length, "thread")}`,
        );
      return findingCard(finding, threads, action, (id) => this.#explorer.showThreads([id]));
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

  /** An incident shows the pool that it is about, or all of them if they are all that is left of the process. */
  #pools() {
    const { exhaustion, history = [], findings, threads, pool: subject } = this.#dump;
    const pools = exhaustion
      ? [exhaustion.pool]
      : this.#dump.pools.filter((pool) => pool.name === subject || threads.length === 0);
    if (pools.length === 0) return false;
    const { shown, more } = this.#unfolding.part("pools", pools, 12);
    const cards = shown.map((pool) => {
      const seconds = history.find((each) => each.pool === pool.name)?.samples ?? [];
      const samples = seconds.map((second) => ({ ...second, seconds: Date.parse(second.time) / 1000 }));
      return poolCard(pool, samples, findings, this.#unfolding, threads.length === 0);
    });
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
