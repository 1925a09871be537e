// What the threads did over time, as bars, on which the reader picks a range.

import { address } from "./address.js";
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
 * For each column, the threads in each state that were not idle, at its busiest moment: a mean would hide a short
 * peak in a long history. Also the ranges with no samples.
 * @param {History} history
 */
function survey(history) {
  const { start, end } = wholeRange(history);
  const width = (end - start) / columns;
  /** By time, the change in the threads of each state, and last in all that were sampled. */
  const changes = new Map([0, end - start].map((time) => [time, [0, 0, 0, 0, 0]]));
  for (const [from, to, index] of history.threads.flatMap((thread) => thread.spans)) {
    const { idle, state } = history.activities[index];
    for (const [time, step] of [
      [from, 1],
      [to, -1],
    ]) {
      const change = changes.get(time) ?? [0, 0, 0, 0, 0];
      if (!idle && stacked.includes(state)) change[stacked.indexOf(state)] += step;
      change[stacked.length] += step;
      changes.set(time, change);
    }
  }
  const peaks = Array.from({ length: columns }, () => ({ sum: 0, loads: [0, 0, 0, 0] }));
  /** @type {Range[]} */
  const gaps = [];
  const level = [0, 0, 0, 0, 0];
  [...changes]
    .sort(([a], [b]) => a - b)
    .forEach(([from, change], i, all) => {
      change.forEach((step, k) => (level[k] += step));
      const to = all[i + 1]?.[0] ?? from;
      if (level[stacked.length] === 0 && to > from) gaps.push({ start: start + from, end: start + to });
      const loads = level.slice(0, stacked.length);
      const sum = loads.reduce((all, each) => all + each);
      for (let column = Math.floor(from / width); column < columns && column * width < to; ++column)
        if (sum > peaks[column].sum) peaks[column] = { sum, loads };
    });
  return { peaks, gaps };
}

/** @param {History} history */
function bars(history) {
  const { peaks, gaps } = survey(history);
  const tops = new Float64Array(columns);
  const paths = stacked.map((state, index) => {
    let d = "";
    peaks.forEach(({ loads: { [index]: threads } }, column) => {
      if (threads > 0) d += `M${column} ${-tops[column]}h1v${-threads}h-1z`;
      tops[column] += threads;
    });
    return h("path", { key: state, class: stateTones.get(state), d });
  });
  const peak = Math.max(...tops);
  const viewBox = `0 ${-(peak || 1)} ${columns} ${peak || 1}`;
  return { peak, gaps, shape: h("svg", { viewBox, preserveAspectRatio: "none" }, paths) };
}

export class Timeline {
  #history;
  #whole;
  #bars;
  #changed;
  #picked;
  /** Where a drag began. @type {number | undefined} */
  #anchor;
  /** The range while it is being moved. @type {Range | undefined} */
  #moving;

  /**
   * @param {History} history
   * @param {() => void} changed Called while the range moves.
   * @param {(range: Range | undefined, isStep: boolean) => void} picked Called when it has come to rest.
   */
  constructor(history, changed, picked) {
    this.#history = history;
    this.#whole = wholeRange(history);
    this.#bars = bars(history);
    this.#changed = changed;
    this.#picked = picked;
  }

  /** It is widened to a second, the finest that a history knows. @param {number} one @param {number} other */
  #move(one, other) {
    const { start: first, end: last } = this.#whole;
    const start = Math.round(Math.max(Math.min(one, other, last - 1000), first));
    this.#moving = { start, end: Math.round(Math.min(Math.max(one, other, start + 1000), last)) };
    this.#changed();
  }

  /** @param {boolean} keeps @param {boolean} isStep */
  #release(keeps, isStep) {
    const range = this.#moving;
    this.#anchor = this.#moving = undefined;
    if (range && keeps) this.#picked(range, isStep);
    else this.#changed();
  }

  /** @param {Range} picked */
  shape(picked) {
    const { start, end } = this.#whole;
    const range = this.#moving ?? picked;
    const episodes = this.#history.episodes.map((episode) =>
      h("div.episode", {
        style: this.#placed({ start: Date.parse(episode.start), end: Date.parse(episode.end) }),
      }),
    );
    const gaps = this.#bars.gaps.map((gap) =>
      h("div.gap", { title: "No samples", style: this.#placed(gap) }),
    );
    const isWhole = range.start === start && range.end === end;
    return h(
      "div.card.flame.timeline",
      { key: "timeline" },
      h(
        "header",
        null,
        h(
          "span.faint",
          null,
          `Threads that were not idle, at most ${number(this.#bars.peak)}. Drag to pick a range.`,
        ),
        h(
          "span.legend",
          null,
          stacked.map((state) => h("span", { class: stateTones.get(state) }, spaced(state))),
          gaps.length > 0 && h("span.unsampled", null, "No samples"),
        ),
      ),
      h(
        "div.bars",
        { role: "img", "aria-label": "Timeline", ...this.#dragHandlers() },
        this.#bars.shape,
        gaps,
        episodes,
        !isWhole && h("div.picked", { key: "picked", style: this.#placed(range) }),
      ),
      h(
        "div.axis",
        null,
        [start, (start + end) / 2, end].map((time) => h("span", null, clockTime(time))),
      ),
      h(
        "div.chosen",
        null,
        this.#slider("From", range.start, range.end),
        this.#slider("To", range.end, range.start),
        !isWhole && h("button.link.action", { onclick: () => this.#picked(undefined, true) }, "Show all"),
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
    return {
      onpointerdown: (/** @type {PointerEvent} */ event) => {
        /** @type {Element} */ (event.currentTarget).setPointerCapture(event.pointerId);
        this.#anchor = timeAt(event);
        if (event.pointerType === "mouse") this.#move(this.#anchor, this.#anchor);
      },
      onpointermove: (/** @type {PointerEvent} */ event) => {
        if (this.#anchor !== undefined) this.#move(this.#anchor, timeAt(event));
      },
      onpointerup: () => this.#release(true, true),
      // The browser has taken a touch for scrolling.
      onpointercancel: () => this.#release(false, false),
    };
  }

  /** The same by keyboard. @param {string} label @param {number} time @param {number} otherEnd */
  #slider(label, time, otherEnd) {
    const { start, end } = this.#whole;
    const timeOf = (/** @type {{target: HTMLInputElement}} */ event) =>
      start + event.target.valueAsNumber * 1000;
    const input = h("input", {
      type: "range",
      max: Math.ceil((end - start) / 1000),
      value: Math.ceil((time - start) / 1000),
      "aria-label": label,
      "aria-valuetext": clockTime(time),
      oninput: (/** @type {{target: HTMLInputElement}} */ event) => this.#move(timeOf(event), otherEnd),
      onchange: () => this.#release(true, !address().choices.from),
    });
    return h("label", { key: label }, `${label} ${clockTime(time)}`, input);
  }
}
