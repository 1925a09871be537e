// Threads as a flame graph, with the callers on top. A cell is as wide as the number of threads in it
// or, for a history, as the time that they spent there.

import { h } from "./dom.js";
import { frameName, frameText, stateTones } from "./stacks.js";
import { count, duration, percent, spaced } from "./words.js";

/** @import { Frame } from "./api.js" */

/**
 * @typedef {{threadId: number, group: string, threadState: string, seconds?: number}} Thread
 * @typedef {{example: {stackTrace: Frame[], stackComplete: boolean}, threads: Thread[]}} StackGroup
 *
 * @typedef {object} Cell
 * @property {number} id
 * @property {string} name
 * @property {Frame} [frame]
 * @property {Cell} [parent]
 * @property {number} depth
 * @property {Map<string, Cell>} children Widest first.
 * @property {Thread[]} threads
 * @property {number} weight
 */

/** Narrower than this share, a cell is a few pixels. Past the count, a browser slows down. */
const narrowest = 1 / 400;
const mostCells = 3000;

const mostFamilies = 20;

/** @param {Thread[]} threads */
const weightOf = (threads) => threads.reduce((sum, thread) => sum + (thread.seconds ?? 1), 0);

/**
 * A thread's family is its group. Where there are too many for each to be seen, the small ones are drawn as one.
 * @param {Thread[]} threads
 * @returns {(thread: Thread) => string}
 */
function families(threads) {
  const nameOf = (/** @type {Thread} */ thread) => thread.group;
  const byName = [...Map.groupBy(threads, nameOf)];
  if (byName.length <= mostFamilies) return nameOf;
  const least = weightOf(threads) / mostFamilies / 2;
  const large = new Set(byName.filter(([, members]) => weightOf(members) >= least).map(([name]) => name));
  return (thread) => (large.has(nameOf(thread)) ? nameOf(thread) : "other threads");
}

/**
 * The names that lead to a cell, leaving out the library frames above it.
 * @param {Cell} cell
 * @returns {string}
 */
function pathOf({ name: label, frame, parent }) {
  const name = frame ? frameName(frame) : label;
  let above = parent;
  while (above?.frame?.runtime) above = above.parent;
  return above ? `${pathOf(above)}\n${name}` : name;
}

/**
 * The cell under `root` that stands for one of another graph, or else for its nearest caller.
 * @param {Cell} root
 * @param {Cell} other
 * @returns {Cell}
 */
function counterpart(root, other) {
  const cells = [root];
  for (const cell of cells) cells.push(...cell.children.values());
  const path = pathOf(other);
  const found = cells.find(
    (cell) =>
      (cell.frame?.methodName ?? cell.name) === (other.frame?.methodName ?? other.name) &&
      pathOf(cell) === path,
  );
  return found ?? (other.parent ? counterpart(root, other.parent) : root);
}

/** Functions of an interpreted language are told apart by their files. @param {Frame} frame @param {boolean} full */
function cellName(frame, full) {
  if (frame.language)
    return `${frameName(frame)} (${full ? frame.fileName : frame.fileName?.split("/").at(-1)})`;
  return (full && frame.methodName) || frameName(frame);
}

/** @param {StackGroup[]} groups @param {boolean} full @param {(frame: Frame, depth: number) => boolean} isDrawn */
function treeOf(groups, full, isDrawn) {
  /** @type {Cell} */
  const root = {
    id: 0,
    name: "all threads",
    depth: 0,
    children: new Map(),
    threads: groups.flatMap((group) => group.threads),
    weight: 0,
  };
  const cells = [root];
  const familyOf = families(root.threads);
  for (const { example, threads } of groups) {
    const calls = example.stackTrace.filter(isDrawn).map((frame) => ({ name: cellName(frame, full), frame }));
    const path = [...(example.stackComplete ? [] : [{ name: "[incomplete]" }]), ...calls.reverse()];
    for (const [family, members] of Map.groupBy(threads, familyOf)) {
      let parent = root;
      for (const step of [{ name: family }, ...path]) {
        let cell = parent.children.get(step.name);
        if (!cell) {
          cell = {
            ...step,
            id: cells.length,
            parent,
            depth: parent.depth + 1,
            children: new Map(),
            threads: [],
            weight: 0,
          };
          parent.children.set(step.name, cell);
          cells.push(cell);
        }
        for (const member of members) cell.threads.push(member);
        parent = cell;
      }
    }
  }
  for (const cell of cells) cell.weight = weightOf(cell.threads);
  for (const cell of cells)
    cell.children = new Map([...cell.children].sort(([, a], [, b]) => b.weight - a.weight));
  return root;
}

/**
 * Row by row, from left to right.
 * @param {Cell} zoomed
 */
function layOut(zoomed) {
  const placed = [{ cell: zoomed, left: 0, width: 1 }];
  let hidden = 0;
  for (const { cell, left } of placed) {
    let edge = left;
    for (const child of cell.children.values()) {
      const width = child.weight / zoomed.weight;
      if (width >= narrowest && placed.length < mostCells) placed.push({ cell: child, left: edge, width });
      else hidden += child.weight;
      edge += width;
    }
  }
  for (let above = zoomed.parent; above; above = above.parent)
    placed.unshift({ cell: above, left: 0, width: 1 });
  return { placed, hidden };
}

/**
 * The state that most of its threads are in.
 * @param {Cell} cell
 */
function toneOf({ threads }) {
  const byState = [...Map.groupBy(threads, (thread) => thread.threadState)].sort(
    ([, a], [, b]) => weightOf(b) - weightOf(a),
  );
  return stateTones.get(byState[0]?.[0] ?? "");
}

export class Flame {
  static #made = 0;
  /** An incident shows two graphs, whose cells must not share ids. */
  #id = ++Flame.#made;
  #root;
  /** @type {Cell} */
  #zoomed;
  /** The one cell that Tab stops at, and that the line below the graph describes. @type {Cell} */
  #current;
  #terms;
  #changed;
  #showThreads;

  /**
   * @param {StackGroup[]} groups
   * @param {{terms: string[], full: boolean, changed: () => void, showThreads?: (ids: number[]) => void}} options
   * @param {Flame} [earlier] One of the same threads, whose zoom is kept.
   */
  constructor(groups, { terms, full, changed, showThreads }, earlier) {
    this.#terms = terms;
    this.#root = treeOf(
      groups,
      full,
      (frame, depth) => full || depth === 0 || !frame.runtime || this.#isFound(frame),
    );
    this.#zoomed = this.#current = earlier ? counterpart(this.#root, earlier.#zoomed) : this.#root;
    this.#changed = changed;
    this.#showThreads = showThreads;
  }

  shape() {
    const { placed, hidden } = layOut(this.#zoomed);
    const cells = placed.map(({ cell }) => cell);
    const rows = Math.max(...cells.map((cell) => cell.depth)) + 1;
    const onkeydown = (/** @type {KeyboardEvent} */ event) => this.#steer(event, cells);
    const ids = this.#current.threads.map((thread) => thread.threadId);
    return h(
      "div.card.flame",
      { key: "flame" },
      h(
        "header",
        null,
        h("span.faint", null, "Click a cell to zoom. Arrow keys move, Enter zooms, Escape zooms out."),
        h(
          "span.legend",
          null,
          [...stateTones].map(([state, tone]) => h("span", { class: tone }, spaced(state))),
        ),
      ),
      h(
        "div.cells",
        { role: "group", "aria-label": "Flame graph", style: { "--rows": rows }, onkeydown },
        placed.map((place) => this.#cellShape(place)),
      ),
      hidden > 0 &&
        h(
          "p.faint",
          null,
          `${this.#amount(hidden)} in branches too small to draw. Zoom in or narrow the choice to see them.`,
        ),
      h(
        "div.chosen",
        null,
        h("span.mono.clipped", null, this.#current.name),
        this.#showThreads
          ? h(
              "button.link.action",
              { onclick: () => this.#showThreads?.(ids) },
              `List ${count(ids.length, "thread")}`,
            )
          : h("span.action", null, this.#amount(this.#current.weight)),
      ),
    );
  }

  /** @param {number} weight */
  #amount(weight) {
    const isTime = this.#root.threads[0]?.seconds !== undefined;
    return isTime ? `${duration(weight)} of thread time` : count(weight, "thread");
  }

  /** @param {Frame} frame */
  #isFound(frame) {
    return this.#terms.some((term) => frameText(frame).includes(term));
  }

  /** @param {{cell: Cell, left: number, width: number}} place */
  #cellShape({ cell, left, width }) {
    const { frame, weight } = cell;
    const label = `${cell.name}: ${this.#amount(weight)}, ${percent(weight / this.#root.weight)}`;
    const classes = [
      frame ? toneOf(cell) : "family",
      frame && this.#isFound(frame) && "found",
      cell.depth < this.#zoomed.depth && "above",
    ];
    return h(
      "button.cell",
      {
        key: cell.id,
        id: `cell-${this.#id}-${cell.id}`,
        class: classes.filter(Boolean).join(" "),
        style: { left: `${left * 100}%`, width: `${width * 100}%`, "--row": cell.depth },
        tabindex: cell === this.#current ? 0 : -1,
        title: label,
        "aria-label": label,
        onclick: () => this.#go(cell, cell),
      },
      width > 0.02 && cell.name,
    );
  }

  /** @param {Cell} current @param {Cell} zoomed */
  #go(current, zoomed) {
    this.#current = current;
    this.#zoomed = zoomed;
    this.#changed();
    document.getElementById(`cell-${this.#id}-${current.id}`)?.focus();
  }

  /** @param {KeyboardEvent} event @param {Cell[]} cells Those that are drawn. */
  #steer(event, cells) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    if (event.key === "Escape") return this.#go(this.#root, this.#root);
    const row = cells.filter((cell) => cell.depth === this.#current.depth);
    const moves = new Map([
      ["ArrowUp", this.#current.parent],
      ["ArrowDown", cells.find((cell) => cell.parent === this.#current)],
      ["ArrowLeft", row[row.indexOf(this.#current) - 1]],
      ["ArrowRight", row[row.indexOf(this.#current) + 1]],
    ]);
    if (!moves.has(event.key)) return;
    event.preventDefault();
    this.#go(moves.get(event.key) ?? this.#current, this.#zoomed);
  }
}
