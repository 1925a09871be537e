// The small parts that several views use.

import { h } from "./dom.js";
import { number } from "./words.js";

/** What the reader has unfolded in one view. Long lists are drawn a part at a time. */
export class Unfolding {
  /** @type {Map<string, number>} */
  #limits = new Map();
  /** @type {Map<string, boolean>} */
  #open = new Map();

  /** @param {() => void} changed */
  constructor(changed) {
    this.changed = changed;
  }

  /**
   * The items to draw, and a button for more if there are any.
   * @template Item
   * @param {string} key @param {Item[]} items @param {number} first
   */
  part(key, items, first) {
    const limit = this.#limits.get(key) ?? first;
    const left = items.length - limit;
    const step = Math.max(limit, 50);
    const onclick = () => {
      this.#limits.set(key, limit + step);
      this.changed();
    };
    const label = left > step ? `Show ${number(step)} more of ${number(left)}` : `Show ${number(left)} more`;
    return {
      shown: items.slice(0, limit),
      more: left > 0 && h("button.more", { key: "more", onclick }, label),
    };
  }

  /** @param {string} key @param {boolean} atFirst */
  isOpen(key, atFirst) {
    return this.#open.get(key) ?? atFirst;
  }

  /**
   * The properties of a button that opens and closes something.
   * @param {string} key
   * @param {boolean} atFirst
   */
  toggle(key, atFirst) {
    const open = this.isOpen(key, atFirst);
    const onclick = () => {
      this.#open.set(key, !open);
      this.changed();
    };
    return { "aria-expanded": open, onclick };
  }
}

/** @param {string} tone "bad", "warn", "good", "info" or "plain". @param {string} text */
export const badge = (tone, text) => h("span.badge", { class: tone }, text);

/** @param {string} label @param {boolean} checked @param {(checked: boolean) => void} changed */
export function checkbox(label, checked, changed) {
  return h(
    "label.check",
    null,
    h("input", { type: "checkbox", checked, onchange: () => changed(!checked) }),
    label,
  );
}

/** @param {string} label @param {string} placeholder @param {string} value @param {(text: string) => void} changed */
export function searchField(label, placeholder, value, changed) {
  const oninput = (/** @type {{target: HTMLInputElement}} */ event) => changed(event.target.value);
  const plain = { type: "search", spellcheck: "false", autocomplete: "off", "aria-keyshortcuts": "/" };
  const input = h("input", { ...plain, id: "search", "aria-label": label, placeholder, value, oninput });
  return h("div.search", null, input, h("kbd", { "aria-hidden": true }, "/"));
}

/** A task's context, if it has one. @param {unknown} text */
export const contextChip = (text) => text && h("span.context", { title: "Whose request it is" }, text);

/**
 * What the threads are doing, most telling first.
 * @param {unknown[]} lines
 * @param {string} [remark]
 */
export const summaryCard = (lines, remark) =>
  lines.length > 0 &&
  h(
    "section.card.digest",
    { key: "summary", "aria-label": "Summary" },
    h("header.heading", null, h("h3", null, "Summary"), h("span.faint", null, remark)),
    h(
      "ul",
      null,
      lines.map((line) => h("li", null, line)),
    ),
  );

/** @param {string} title @param {unknown[]} explanation */
export const emptyState = (title, ...explanation) =>
  h("div.card.empty", null, h("strong", null, title), h("p", null, explanation));

/**
 * @param {string} label
 * @param {string[]} headings One that starts with ">" is of a column of numbers.
 * @param {{key: string | number, cells: unknown[]}[]} rows
 */
export function table(label, headings, rows) {
  const classes = headings.map((heading) => (heading.startsWith(">") ? "numeric" : undefined));
  const head = headings.map((text, i) => h("th", { scope: "col", class: classes[i] }, text.replace(">", "")));
  const body = rows.map(({ key, cells }) =>
    h(
      "tr",
      { key },
      cells.map((cell, i) =>
        h("td", { class: classes[i], "data-label": headings[i]?.replace(">", "") }, cell),
      ),
    ),
  );
  return h(
    "div.table",
    null,
    h("table", { "aria-label": label }, h("thead", null, h("tr", null, head)), h("tbody", null, body)),
  );
}
