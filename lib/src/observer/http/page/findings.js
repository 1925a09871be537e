// A finding, as the overview and a dump both show it.

import { chain } from "./chain.js";
import { badge } from "./controls.js";
import { cycle } from "./cycle.js";
import { h } from "./dom.js";
import { spaced, timeOfDay } from "./words.js";

/** @import { Finding, Thread } from "./api.js" */
/** @import { Opener } from "./chain.js" */

/** Those that do not clear by themselves. */
const grave = new Set(["deadlock", "abandoned_lock", "starvation", "halted_key", "unclean_exit"]);

/** @param {string} kind */
export const toneOf = (kind) => (grave.has(kind) ? "bad" : "warn");

/** @param {string} kind */
export const kindBadge = (kind) => badge(toneOf(kind), spaced(kind));

/** @param {Finding[]} findings */
export const gravestFirst = (findings) => findings.toSorted((a, b) => (a.rank ?? 0) - (b.rank ?? 0));

/**
 * @param {Finding} finding
 * @param {Thread[]} threads What is known of a deadlock's threads.
 * @param {unknown} action
 * @param {Opener} opener
 */
export function findingCard(finding, threads, action, opener) {
  const { kind, pool, listener, causeId, summary, since, time } = finding;
  const place = pool ?? listener;
  const times = [since && `found at ${timeOfDay(since)}`, time && `as of ${timeOfDay(time)}`].filter(Boolean);
  return h(
    "article.card.finding",
    { key: `${kind} ${place} ${causeId}`, class: toneOf(kind), "aria-label": spaced(kind) },
    h(
      "div.account",
      null,
      h("header", null, h("h3", null, spaced(kind)), h("span.faint.clipped", null, place), action),
      h("p", null, summary),
      times.length > 0 && h("p.faint.small", null, spaced(times.join(", ")), " UTC"),
    ),
    kind === "deadlock" && cycle(finding, threads, opener),
    finding.chain && chain(finding, opener),
  );
}
