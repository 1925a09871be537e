// A dump's threads, with the search and the filters, as a list of stacks or as a flame graph.

import { checkbox, emptyState, Unfolding } from "./controls.js";
import { byId, h } from "./dom.js";
import { Flame } from "./flame.js";
import { stackList } from "./stack_list.js";
import { groupStacks, narrowed, stateTones, termsOf } from "./stacks.js";
import { count, number, spaced } from "./words.js";

/** @import { Dump } from "./api.js" */
/** @import { StackGroup } from "./stacks.js" */

/**
 * @typedef {object} Choices
 * @property {string} query
 * @property {string} state Empty for any.
 * @property {Set<number> | undefined} only The ids of the threads that were picked.
 * @property {boolean} full Whether library frames and whole signatures are shown.
 * @property {boolean} asFlame
 */

export class Explorer {
  /** @type {Choices} */
  #choices = { query: "", state: "", only: undefined, full: false, asFlame: false };
  /** @type {Flame | undefined} */
  #flame;
  /** The graph before "Full frames" was switched. @type {Flame | undefined} */
  #earlierFlame;
  #groups;
  #threadCount;
  #unfolding;
  #changed;

  /** @param {Dump} dump @param {() => void} changed */
  constructor(dump, changed) {
    this.#groups = groupStacks(dump);
    this.#threadCount = dump.threads.length;
    this.#unfolding = new Unfolding(changed);
    this.#changed = changed;
  }

  /**
   * Lists just these threads, and takes the reader there.
   * @param {number[]} ids
   */
  showThreads(ids) {
    this.#choose({ query: "", state: "", only: new Set(ids), asFlame: false });
    byId("threads").focus({ preventScroll: true });
    byId("threads").scrollIntoView();
  }

  shape() {
    const { query, state, only } = this.#choices;
    const terms = termsOf(query);
    const found = narrowed(this.#groups, terms, (thread) => only?.has(thread.threadId) ?? true);
    const groups = found.filter((group) => !state || group.example.threadState === state);
    const listed = groups.reduce((sum, group) => sum + group.threads.length, 0);
    const part = listed < this.#threadCount ? `${number(listed)} of ` : "";
    return h(
      "section.stack",
      { key: "threads", id: "threads", tabindex: -1, "aria-label": "Threads" },
      h(
        "header.heading",
        null,
        h("h2", null, "Threads"),
        h(
          "span.faint",
          { role: "status" },
          `${part}${count(this.#threadCount, "thread")} in ${count(groups.length, "stack")}`,
        ),
        only && h("button.link", { onclick: () => this.#choose({ only: undefined }) }, "Show all threads"),
      ),
      this.#toolbar(found),
      this.#results(groups, terms),
    );
  }

  /** @param {Partial<Choices>} choices */
  #choose(choices) {
    Object.assign(this.#choices, choices);
    this.#earlierFlame = "full" in choices ? this.#flame : undefined;
    this.#flame = undefined;
    if (!("full" in choices)) this.#unfolding = new Unfolding(this.#changed);
    this.#changed();
  }

  /** @param {StackGroup[]} found In any state. */
  #toolbar(found) {
    const { query, state, full, asFlame } = this.#choices;
    /** @param {boolean} pressed @param {Partial<Choices>} choices @param {unknown[]} label */
    const option = (pressed, choices, ...label) =>
      h("button", { "aria-pressed": pressed, onclick: () => this.#choose(choices) }, label);
    const states = ["", ...stateTones.keys()].map((each) => {
      const size = found.reduce(
        (sum, group) => sum + (!each || group.example.threadState === each ? group.threads.length : 0),
        0,
      );
      return option(
        each === state,
        { state: each },
        spaced(each || "all"),
        " ",
        h("span.tally", null, number(size)),
      );
    });
    const search = h("input", {
      id: "search",
      type: "search",
      value: query,
      placeholder: "Function, thread, task or lock",
      spellcheck: "false",
      autocomplete: "off",
      "aria-label": "Search threads",
      "aria-keyshortcuts": "/",
      oninput: (/** @type {{target: HTMLInputElement}} */ event) =>
        this.#choose({ query: event.target.value, only: undefined }),
    });
    return h(
      "div.toolbar",
      { key: "toolbar" },
      h("div.search", null, search, h("kbd", { "aria-hidden": true }, "/")),
      h("div.segments", { role: "group", "aria-label": "State" }, states),
      h(
        "div.segments",
        { role: "group", "aria-label": "Show as" },
        option(!asFlame, { asFlame: false }, "Grouped"),
        option(asFlame, { asFlame: true }, "Flame graph"),
      ),
      checkbox("Full frames", full, (checked) => this.#choose({ full: checked })),
    );
  }

  /** @param {StackGroup[]} groups @param {string[]} terms */
  #results(groups, terms) {
    const { full, asFlame, state } = this.#choices;
    if (groups.length === 0)
      return emptyState(
        state ? `No thread matches that is ${spaced(state).toLowerCase()}` : "No thread matches",
        "Every word must be in a thread's frames, name, id, pool, task, context, lock or socket.",
      );
    if (!asFlame)
      return stackList(groups, {
        terms,
        full,
        unfolding: this.#unfolding,
        showThread: (id) => this.showThreads([id]),
      });
    this.#flame ??= new Flame(
      groups,
      { terms, full, changed: this.#changed, showThreads: (ids) => this.showThreads(ids) },
      this.#earlierFlame,
    );
    return this.#flame.shape();
  }
}
