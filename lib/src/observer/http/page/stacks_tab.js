// The Stacks tab: the dumps that the reader has taken, the last one of each process that ran.

import { address, hrefOf } from "./address.js";
import { joinDumps, takeDump } from "./api.js";
import { checkbox, emptyState } from "./controls.js";
import { h } from "./dom.js";
import { DumpView } from "./dump.js";
import { revealThreads } from "./explorer.js";

/** @import { Choices } from "./address.js" */
/** @typedef {{name: string, pid: number}} Process */
/** @import { Opener } from "./chain.js" */

const mostKept = 8;
const mostOffered = 12;

export class StacksTab {
  /** Why the last dump failed. @type {{process: string, cause: Error} | undefined} */
  failure;
  /** The one that was looked at last comes first. @type {DumpView[]} */
  #views = [];
  /** The process that is being dumped. */
  #pending = "";
  #lines = false;
  #changed;
  #liveOpener;

  /** @param {() => void} changed @param {(own: string) => Opener} liveOpener */
  constructor(changed, liveOpener) {
    this.#changed = changed;
    this.#liveOpener = liveOpener;
  }

  /**
   * Goes to this tab at once, so that a dump that comes late takes the reader nowhere.
   * @param {string} process
   * @param {Choices} [choices] What to show of it. A pasted address has them before there is a dump.
   */
  async take(process, choices = address().tab === "stacks" ? address().choices : {}) {
    if (this.#pending) return;
    this.#pending = process;
    this.failure = undefined;
    location.assign(hrefOf("stacks", { ...choices, process }));
    this.#changed();
    try {
      const json = await takeDump(process, this.#lines);
      this.#bringForward(new DumpView(joinDumps(json), this.#changed, this.#liveOpener, json));
    } catch (cause) {
      this.failure = { process, cause: /** @type {Error} */ (cause) };
    }
    this.#pending = "";
    this.#changed();
    if (address().tab === "stacks") revealThreads();
  }

  /** @param {string} selector @param {string} process @param {string} label */
  button(selector, process, label) {
    const properties = {
      key: `dump ${process}`,
      title: `Take every stack of ${process} now`,
      "aria-disabled": this.#pending !== "",
      onclick: () => this.take(process),
    };
    return h(selector, properties, label);
  }

  /**
   * The button dumps the process whose stacks are shown, and never another in its place.
   * @param {Process[]} processes Those that the reader has chosen.
   * @param {string} picked Empty for every one, those that are no longer listed too.
   * @param {boolean} isOpen Whether this tab is.
   */
  controls(processes, picked, isOpen) {
    const running = processes.filter((process) => process.pid !== 0);
    const [shown] = isOpen ? this.#viewsOf(picked) : [];
    const only = processes.length === 1 ? running[0] : undefined;
    const target = shown ? running.find(({ pid }) => pid === shown.pid) : only;
    const setLines = (/** @type {boolean} */ checked) => {
      this.#lines = checked;
      this.#changed();
    };
    return [
      isOpen && running.length > 0 && checkbox("With source lines", this.#lines, setLines),
      target &&
        this.button("button.button.primary", target.name, this.#pending ? "Taking dump…" : "Take dump"),
    ];
  }

  /** @param {Process[]} processes Those that the reader has chosen. @param {string} picked */
  shape(processes, picked) {
    const running = processes.filter((process) => process.pid !== 0);
    const offers = running
      .slice(0, mostOffered)
      .map(({ name }) => this.button("button.button", name, `Take a dump of ${name}`));
    const [shown, ...others] = this.#viewsOf(picked);
    // An older dump must not answer for threads that were asked for now.
    if (this.#pending && (shown?.process !== this.#pending || address().choices.threads))
      return h("p.faint", null, `Taking a dump of ${this.#pending}…`);
    if (!shown) {
      const explanation =
        running.length > 0
          ? "A dump has every thread's stack, and does not stop the process."
          : "No chosen process is running.";
      return [
        h("h1.unseen", null, "Stacks"),
        emptyState("No dump yet", explanation, h("span.choices", null, offers)),
      ];
    }
    const switches = others.map((view) => {
      const onclick = () => {
        this.#bringForward(view);
        this.#changed();
      };
      return h("button.link", { key: view.pid, onclick }, `${view.process} (pid ${view.pid})`);
    });
    return [
      !running.some(({ pid }) => pid === shown.pid) &&
        h(
          "div.card.finding.bad",
          { key: "gone", role: "status" },
          h(
            "div.account.heading",
            null,
            `${shown.process} (pid ${shown.pid}) has gone. These are the last stacks that were taken of it.`,
            offers,
          ),
        ),
      switches.length > 0 &&
        h("p.heading", { key: "others" }, h("span.faint", null, "Other dumps:"), switches),
      shown.shape(),
    ];
  }

  /** @param {string} picked */
  #viewsOf(picked) {
    return this.#views.filter((view) => !picked || view.process === picked);
  }

  /** @param {DumpView} view */
  #bringForward(view) {
    this.#views = [view, ...this.#views.filter(({ pid }) => pid !== view.pid)].slice(0, mostKept);
  }
}
