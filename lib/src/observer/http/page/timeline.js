// What the threads did over time, as bars, on which the reader picks a range.

import { h } from "./dom.js";
import { stateTones } from "./stacks.js";
import { clockTime, number, spaced } from "./words.js";

/** @import { History } from "./api.js" */
/** @typedef {{start: number, end: number}} Range In milliseconds since 1970. */

const columns = 180;
/** From the bottom of a bar to its top. */
const stacked = ["BLOCKED", "RUNNABLE", "WAITING", "TIMED_WAITING"];

/** @param {History} history @returns {Range} */
export const wholeRange = ({ since, until }) => ({ start: Date.parse(since), end: Date.parse(until) });

/**
 * For each state, the mean number of threads in each column that were in it and not idle.
 * @param {History} history
 */
function loadByState(history) {
  const { start, end } = wholeRange(history);
  const width = (end - start) / columns;
  const loads = new Map(stacked.map((state) => [state, new Float64Array(columns)]));
  for (const [from, to, index] of history.threads.flatMap((thread) => thread.spans)) {
    const activity = history.activities[index];
    const load = activity && !activity.idle && loads.get(activity.state);
    if (!load) continue;
    for (let column = Math.floor(from / width); column < columns && column * width < to; ++column)
      load[column] += (Math.min(to, (column + 1) * width) - Math.max(from, column * width)) / width;
  }
  return loads;
}

/** @param {History} history */
function bars(history) {
  const loads = loadByState(history);
  const tops = new Float64Array(columns);
  const paths = [...loads].map(([state, load]) => {
    let d = "";
    load.forEach((threads, column) => {
      if (threads > 0) d += `M${column} ${-tops[column]}h1v${-threads}h-1z`;
      tops[column] += threads;
    });
    return h("path", { key: state, class: stateTones.get(state), d });
  });
  const peak = Math.max(Math.ceil(Math.max(...tops) - 1e-6), 1);
  return { peak, shape: h("svg", { viewBox: `0 ${-peak} ${columns} ${peak}`, preserveAspectRatio: "none" }, paths) };
}

export class Timeline {
  #history;
  #whole;
  #bars;
  #changed;
  #picked;
  /** Where a drag began. @type {number | undefined} */
  #anchor;

  /**
   * @param {History} history
   * @param {() => void} changed Called while the range moves.
   * @param {(range: Range) => void} picked Called when it has come to rest.
   */
  constructor(history, changed, picked) {
    this.#history = history;
    this.range = this.#whole = wholeRange(history);
    this.#bars = bars(history);
    this.#changed = changed;
    this.#picked = picked;
  }

  /** It is widened to a second, the finest that a history knows. @param {number} one @param {number} other */
  move(one, other) {
    const { start: first, end: last } = this.#whole;
    const start = Math.round(Math.max(Math.min(one, other, last - 1000), first));
    this.range = { start, end: Math.round(Math.min(Math.max(one, other, start + 1000), last)) };
    this.#changed();
  }

  /** @param {number} one @param {number} other */
  pick(one, other) {
    this.move(one, other);
    this.#picked(this.range);
  }

  shape() {
    const { start, end } = this.#whole;
    const episodes = this.#history.episodes.map((episode) =>
      h("div.episode", { style: this.#placed({ start: Date.parse(episode.start), end: Date.parse(episode.end) }) }),
    );
    const isWhole = this.range.start === start && this.range.end === end;
    return h(
      "div.card.flame.timeline",
      { key: "timeline" },
      h(
        "header",
        null,
        h("span.faint", null, `Threads that were not idle, at most ${number(this.#bars.peak)}. Drag to pick a range.`),
        h(
          "span.legend",
          null,
          stacked.map((state) => h("span", { class: stateTones.get(state) }, spaced(state))),
        ),
      ),
      h(
        "div.bars",
        { role: "img", "aria-label": "Timeline", ...this.#dragHandlers() },
        this.#bars.shape,
        episodes,
        !isWhole && h("div.picked", { key: "picked", style: this.#placed(this.range) }),
      ),
      h(
        "div.axis",
        null,
        [start, (start + end) / 2, end].map((time) => h("span", null, clockTime(time))),
      ),
      h(
        "div.chosen",
        null,
        this.#slider("From", this.range.start, this.range.end),
        this.#slider("To", this.range.end, this.range.start),
        !isWhole && h("button.link.action", { onclick: () => this.pick(start, end) }, "Show all"),
      ),
    );
  }

  /** @param {Range} range */
  #placed({ start, end }) {
    const share = (/** @type {number} */ time) => `${(time * 100) / (this.#whole.end - this.#whole.start)}%`;
    return { left: share(start - this.#whole.start), width: share(end - start) };
  }

  #dragHandlers() {
    const timeAt = (/** @type {PointerEvent} */ event) => {
      const { left, width } = /** @type {Element} */ (event.currentTarget).getBoundingClientRect();
      return this.#whole.start + ((event.clientX - left) / width) * (this.#whole.end - this.#whole.start);
    };
    const release = () => {
      if (this.#anchor !== undefined) this.#picked(this.range);
      this.#anchor = undefined;
    };
    return {
      onpointerdown: (/** @type {PointerEvent} */ event) => {
        /** @type {Element} */ (event.currentTarget).setPointerCapture(event.pointerId);
        this.#anchor = timeAt(event);
        this.move(this.#anchor, this.#anchor);
      },
      onpointermove: (/** @type {PointerEvent} */ event) => {
        if (this.#anchor !== undefined) this.move(this.#anchor, timeAt(event));
      },
      onpointerup: release,
      onpointercancel: release,
    };
  }

  /** The same by keyboard. @param {string} label @param {number} time @param {number} otherEnd */
  #slider(label, time, otherEnd) {
    const { start, end } = this.#whole;
    const timeOf = (/** @type {{target: HTMLInputElement}} */ event) => start + event.target.valueAsNumber * 1000;
    const input = h("input", {
      type: "range",
      max: Math.ceil((end - start) / 1000),
      value: Math.round((time - start) / 1000),
      "aria-label": label,
      "aria-valuetext": clockTime(time),
      oninput: (/** @type {{target: HTMLInputElement}} */ event) => this.move(timeOf(event), otherEnd),
      onchange: () => this.#picked(this.range),
    });
    return h("label", { key: label }, `${label} ${clockTime(time)}`, input);
  }
}
