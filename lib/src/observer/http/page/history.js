// A history of threads: its timeline, and the episodes and the flame graph of the range that is picked.

import { checkbox, emptyState, Unfolding } from "./controls.js";
import { h } from "./dom.js";
import { Flame } from "./flame.js";
import { Timeline } from "./timeline.js";
import { clockTime } from "./words.js";

/** @import { Episode, History } from "./api.js" */
/** @import { StackGroup } from "./flame.js" */
/** @import { Range } from "./timeline.js" */

/**
 * The time that each thread spent on each stack within the range.
 * @param {History} history
 * @param {Range} range
 * @param {boolean} withIdle
 */
function timeByStack({ since, stacks, activities, threads }, { start, end }, withIdle) {
  const origin = Date.parse(since);
  /** @type {StackGroup[]} */
  const groups = stacks.map(({ frames, complete }) => ({
    example: { stackTrace: frames, stackComplete: complete },
    threads: [],
  }));
  for (const { id, name, spans } of threads) {
    for (const [from, to, index] of spans) {
      const seconds = (Math.min(origin + to, end) - Math.max(origin + from, start)) / 1000;
      const { stack, state, pool, idle } = activities[index];
      if (seconds > 0 && (withIdle || !idle))
        groups[stack]?.threads.push({ threadId: id, threadName: name, threadState: state, pool, seconds });
    }
  }
  return groups.filter((group) => group.threads.length > 0);
}

export class HistoryView {
  #history;
  #timeline;
  #unfolding;
  #changed;
  #episodesIn;
  #episodes;
  #withIdle = false;
  #error = "";
  /** Undefined if no thread is in the range. @type {Flame | undefined} */
  #flame;

  /**
   * @param {History} history
   * @param {() => void} changed
   * @param {(range: Range) => Promise<Episode[]>} [episodesIn] A long history lists only its worst episodes,
   *   so the server is asked for those of a range.
   */
  constructor(history, changed, episodesIn) {
    this.#history = history;
    this.#changed = changed;
    this.#episodesIn = episodesIn;
    this.#episodes = history.episodes;
    this.#unfolding = new Unfolding(changed);
    this.#timeline = new Timeline(history, changed, (range) => this.#pick(range));
    this.#drawFlame();
  }

  shape() {
    const notes = [this.#error, ...this.#history.notes].filter(Boolean).map((note) => h("li", null, note));
    const noteList = notes.length > 0 && h("ul.notes", { "aria-label": "Notes" }, notes);
    if (this.#history.threads.length === 0) return emptyState("No samples yet", this.#history.notes.join(" "));
    const setIdle = (/** @type {boolean} */ checked) => {
      this.#withIdle = checked;
      this.#drawFlame();
      this.#changed();
    };
    return [
      this.#timeline.shape(),
      noteList,
      this.#episodeList(),
      h(
        "header.heading",
        { key: "time" },
        h("h3", null, "Where the time went"),
        checkbox("With idle threads", this.#withIdle, setIdle),
      ),
      this.#flame?.shape() ?? h("p.faint", null, "Every thread was idle in this range."),
    ];
  }

  #episodeList() {
    const { shown, more } = this.#unfolding.part("episodes", this.#episodes, 6);
    const items = shown.map((episode) => {
      const [start, end] = [Date.parse(episode.start), Date.parse(episode.end)];
      const onclick = () => this.#timeline.pick(start, end);
      return h(
        "li",
        null,
        h("button.link.when", { title: "Pick this range", onclick }, `${clockTime(start)} to ${clockTime(end)}`),
        " ",
        episode.summary,
      );
    });
    return h(
      "section.card.digest",
      { key: "episodes", "aria-label": "Episodes" },
      h("header.heading", null, h("h3", null, "Episodes"), h("span.faint", null, "worst first, in UTC")),
      items.length > 0 ? h("ul", null, items) : h("p.faint", null, "No episode was seen in this range."),
      more,
    );
  }

  #drawFlame() {
    const groups = timeByStack(this.#history, this.#timeline.range, this.#withIdle);
    const options = { terms: [], full: false, changed: this.#changed };
    this.#flame = groups.length > 0 ? new Flame(groups, options) : undefined;
  }

  /** @param {Range} range */
  async #pick(range) {
    this.#error = "";
    this.#drawFlame();
    this.#episodes = this.#history.episodes.filter(
      ({ start, end }) => Date.parse(start) < range.end && Date.parse(end) > range.start,
    );
    this.#changed();
    try {
      const episodes = await this.#episodesIn?.(range);
      if (episodes && range === this.#timeline.range) this.#episodes = episodes;
    } catch (error) {
      this.#error = `Lesser episodes may be missing. ${/** @type {Error} */ (error).message}`;
    }
    this.#changed();
  }
}
