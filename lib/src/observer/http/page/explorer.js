// A dump's threads, with the search and the filters, as a list of stacks or as a flame graph.

import { address, choose } from "./address.js";
import { checkbox, emptyState, searchField, Unfolding } from "./controls.js";
import { h } from "./dom.js";
import { Flame } from "./flame.js";
import { stackList } from "./stack_list.js";
import { groupStacks, narrowed, stateTones, termsOf } from "./stacks.js";
import { count, number, spaced } from "./words.js";

/** @import { Dump } from "./api.js" */
/** @import { StackGroup } from "./stacks.js" */
/** @import { Choices } from "./address.js" */

/** Takes the reader to the threads that the address names, once they are drawn. */
export function revealThreads() {
  const threads = address().choices.threads ? document.getElementById("threads") : null;
  threads?.focus({ preventScroll: true });
  threads?.scrollIntoView();
}

export class Explorer {
  /** Those of the address, as of the last drawing: `search`, `state`, `threads`, `frames` and `as`. @type {Choices} */
  #choices = {};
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
    choose({ search: "", state: "", threads: ids.join(), as: "" }, true);
    this.#changed();
    revealThreads();
  }

  shape() {
    this.#followAddress();
    const { search = "", state, threads } = this.#choices;
    const only = threads ? new Set(threads.split(",").map(Number)) : undefined;
    const terms = termsOf(search);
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
        only && h("button.link", { onclick: () => this.#choose({ threads: "" }) }, "Show all threads"),
      ),
      this.#toolbar(found),
      this.#results(groups, terms),
    );
  }

  /** @param {Choices} choices */
  #choose(choices) {
    choose(choices, false);
    this.#changed();
  }

  #followAddress() {
    const [before, now] = [this.#choices, (this.#choices = address().choices)];
    const isOtherList = ["search", "state", "threads", "as"].some((name) => before[name] !== now[name]);
    if (isOtherList) this.#unfolding = new Unfolding(this.#changed);
    if (!isOtherList && before.frames === now.frames) return;
    this.#earlierFlame = isOtherList ? undefined : this.#flame;
    this.#flame = undefined;
  }

  /** @param {StackGroup[]} found In any state. */
  #toolbar(found) {
    const { search = "", state = "", frames, as } = this.#choices;
    /** @param {boolean} pressed @param {Choices} choices @param {unknown[]} label */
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
    return h(
      "div.toolbar",
      { key: "toolbar" },
      searchField("Search threads", "Function, thread, task or lock", search, (text) =>
        this.#choose({ search: text, threads: "" }),
      ),
      h("div.segments", { role: "group", "aria-label": "State" }, states),
      h(
        "div.segments",
        { role: "group", "aria-label": "Show as" },
        option(as !== "flame", { as: "" }, "Grouped"),
        option(as === "flame", { as: "flame" }, "Flame graph"),
      ),
      checkbox("Full frames", frames === "full", (checked) =>
        this.#choose({ frames: checked ? "full" : "" }),
      ),
    );
  }

  /** @param {StackGroup[]} groups @param {string[]} terms */
  #results(groups, terms) {
    const { frames, as, state, threads } = this.#choices;
    const full = frames === "full";
    if (groups.length === 0 && threads && !state)
      return emptyState("Not in this dump", `It has no thread with the id ${threads}.`);
    if (groups.length === 0)
      return emptyState(
        state ? `No thread matches that is ${spaced(state).toLowerCase()}` : "No thread matches",
        "Every word must be in a thread's frames, name, id, pool, task, context, lock or socket.",
      );
    if (as !== "flame")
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
