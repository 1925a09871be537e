// A history of threads: its timeline, and the episodes and the flame graph of the range that is picked.

import { address, choose } from "./address.js";
import { badge, checkbox, emptyState, Unfolding } from "./controls.js";
import { h } from "./dom.js";
import { Flame } from "./flame.js";
import { Timeline, wholeRange } from "./timeline.js";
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
  for (const { id, group: usualGroup, spans } of threads) {
    for (const [from, to, index] of spans) {
      const seconds = (Math.min(origin + to, end) - Math.max(origin + from, start)) / 1000;
      const { stack, state, pool, group = pool ?? usualGroup, idle } = activities[index];
      if (seconds > 0 && (withIdle || !idle))
        groups[stack]?.threads.push({ threadId: id, group, threadState: state, seconds });
    }
  }
  return groups.filter((group) => group.threads.length > 0);
}

/** @param {Episode} episode @returns {Range} */
const rangeOf = ({ start, end }) => ({ start: Date.parse(start), end: Date.parse(end) });

/** @param {Range} one @param {Range} other */
const overlap = (one, other) => one.start < other.end && one.end > other.start;

/** The server cuts an episode to the range that was asked for. @param {Episode} whole @param {Episode} part */
const isPartOf = (whole, part) =>
  overlap(rangeOf(whole), rangeOf(part)) &&
  whole.pool === part.pool &&
  part.threadIds.every((id) => whole.threadIds.includes(id));

export class HistoryView {
  #history;
  #timeline;
  #unfolding;
  #changed;
  #fetchRange;
  #withIdle = false;
  /** What the address said of the range at the last drawing. @type {string | undefined} */
  #addressed;
  /** All of the range that is shown. @type {{range: Range, episodes: Episode[], notes: string[]}} */
  #shown;
  /** Null if no thread is in the range. @type {Flame | null | undefined} */
  #flame;

  /**
   * @param {History} history
   * @param {() => void} changed
   * @param {(range: Range) => Promise<History>} [fetchRange] A long history lists only its worst episodes,
   *   so the server is asked for those of a range.
   */
  constructor(history, changed, fetchRange) {
    this.#history = history;
    this.#changed = changed;
    this.#fetchRange = fetchRange;
    this.#shown = { range: wholeRange(history), episodes: history.episodes, notes: history.notes };
    this.#unfolding = new Unfolding(changed);
    this.#timeline = new Timeline(history, changed, (range, isStep) => this.#pick(range, isStep));
  }

  shape() {
    if (this.#history.threads.length === 0)
      return emptyState("No samples yet", this.#history.notes.join(" "));
    this.#followAddress();
    const { range, notes } = this.#shown;
    const setIdle = (/** @type {boolean} */ checked) => {
      this.#withIdle = checked;
      this.#flame = undefined;
      this.#changed();
    };
    if (this.#flame === undefined) {
      const groups = timeByStack(this.#history, range, this.#withIdle);
      this.#flame =
        groups.length > 0 ? new Flame(groups, { terms: [], full: false, changed: this.#changed }) : null;
    }
    const hasSamples = this.#flame !== null || timeByStack(this.#history, range, true).length > 0;
    const none = !hasSamples && "There are no samples in this range.";
    return [
      this.#timeline.shape(range),
      notes.length > 0 &&
        h(
          "ul.notes",
          { "aria-label": "Notes" },
          notes.map((note) => h("li", null, note)),
        ),
      this.#episodeList(none || "No episode was seen in this range."),
      h(
        "header.heading",
        { key: "time" },
        h("h3", null, "Where the time went"),
        checkbox("With idle threads", this.#withIdle, setIdle),
      ),
      this.#flame?.shape() ?? h("p.faint", null, none || "Every thread was idle in this range's samples."),
    ];
  }

  /** @param {string} otherwise */
  #episodeList(otherwise) {
    const { shown, more } = this.#unfolding.part("episodes", this.#shown.episodes, 6);
    const items = shown.map((episode) => {
      const { start, end } = rangeOf(episode);
      const goesOn = end >= wholeRange(this.#history).end;
      const onclick = () => this.#pick({ start, end }, true);
      return h(
        "li",
        null,
        h(
          "button.link.when",
          { title: "Pick this range", onclick },
          `${clockTime(start)} to ${clockTime(end)}`,
        ),
        goesOn && [" ", badge("warn", "Still going on at the last sample")],
        " ",
        episode.summary,
      );
    });
    return h(
      "section.card.digest",
      { key: "episodes", "aria-label": "Episodes" },
      h("header.heading", null, h("h3", null, "Episodes"), h("span.faint", null, "worst first, in UTC")),
      items.length > 0 ? h("ul", null, items) : h("p.faint", null, otherwise),
      more,
    );
  }

  /** @param {Range | undefined} range @param {boolean} isStep */
  #pick(range, isStep) {
    const [from, to] = [range?.start, range?.end].map((time) => (time ? new Date(time).toISOString() : ""));
    choose({ from, to }, isStep);
    this.#changed();
  }

  #followAddress() {
    const { from = "", to = "" } = address().choices;
    if (this.#addressed === from + to) return;
    this.#addressed = from + to;
    this.#flame = undefined;
    const { episodes, notes } = this.#history;
    const range = { start: Date.parse(from), end: Date.parse(to) };
    if (range.start < range.end) {
      this.#shown = {
        range,
        episodes: episodes.filter((episode) => overlap(rangeOf(episode), range)),
        notes: this.#fetchRange ? [] : notes.map((note) => `Of the whole minute: ${note}`),
      };
      this.#addDetail(this.#shown);
    } else {
      this.#shown = { range: wholeRange(this.#history), episodes, notes };
    }
  }

  /**
   * It only ever adds episodes, since the service or the server may have restarted after they were listed.
   * @param {{range: Range, episodes: Episode[], notes: string[]}} shown
   */
  async #addDetail(shown) {
    if (!this.#fetchRange) return;
    try {
      const part = await this.#fetchRange(shown.range);
      const from = Math.max(shown.range.start, wholeRange(this.#history).start);
      if (
        part.pid !== this.#history.pid ||
        (part.threads.length === 0 && shown.episodes.length > 0) ||
        Date.parse(part.since) > from + 5000
      )
        throw new Error("The server no longer has all of this range.");
      const isNew = (/** @type {Episode} */ episode) =>
        overlap(rangeOf(episode), wholeRange(this.#history)) &&
        !shown.episodes.some((listed) => isPartOf(listed, episode));
      shown.episodes.push(...part.episodes.filter(isNew));
      shown.notes = part.notes;
    } catch (error) {
      shown.notes = [`Lesser episodes may be missing. ${/** @type {Error} */ (error).message}`];
    }
    this.#changed();
  }
}
