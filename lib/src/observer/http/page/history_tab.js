// The History tab: the history of one process, fetched when it is opened and when the reader asks.

import { hrefOf } from "./address.js";
import { fetchHistory } from "./api.js";
import { emptyState } from "./controls.js";
import { h } from "./dom.js";
import { HistoryView } from "./history.js";
import { moment } from "./words.js";

export class HistoryTab {
  /** @type {{process: string, view?: HistoryView, until?: string, error?: Error} | undefined} */
  opened;
  #changed;

  /** @param {() => void} changed */
  constructor(changed) {
    this.#changed = changed;
  }

  /** @param {{name: string}[]} processes Those that the reader has chosen, worst first. */
  shape(processes) {
    if (processes.length !== 1) {
      const links = processes
        .slice(0, 12)
        .map(({ name }) => h("a.button", { href: hrefOf("history", { process: name }) }, name));
      return emptyState("History", "Choose a service, here or at the top.", h("span.choices", null, links));
    }
    const { name } = processes[0];
    if (this.opened?.process !== name) this.#open(name);
    const { view, until, error } = this.opened ?? {};
    const reload = () => {
      this.opened = undefined;
      this.#changed();
    };
    return h(
      "section.stack",
      { key: "history" },
      h(
        "header.heading",
        { key: "heading" },
        h("h1", null, `History of ${name}`),
        until && h("span.faint", null, `up to ${moment(until)}`),
        h("button.button.action", { key: "reload", onclick: reload }, "Reload"),
      ),
      error ? emptyState("No history", error.message) : (view?.shape() ?? h("p.faint", null, "Loading…")),
    );
  }

  /** @param {string} process */
  async #open(process) {
    /** @type {NonNullable<HistoryTab["opened"]>} */
    const opening = (this.opened = { process });
    try {
      const history = await fetchHistory(process);
      opening.until = history.until;
      opening.view = new HistoryView(history, this.#changed, ({ start, end }) =>
        fetchHistory(process, { since: new Date(start).toISOString(), until: new Date(end).toISOString() }),
      );
    } catch (error) {
      opening.error = /** @type {Error} */ (error);
    }
    this.#changed();
  }
}
