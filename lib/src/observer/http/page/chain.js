// A stall as a chain, from a thread that waits down to the one that holds it up.

import { h } from "./dom.js";
import { count } from "./words.js";

/** @import { Finding } from "./api.js" */

const mostLinks = 6;

/** @param {Finding} finding @param {(id: number) => void} [showThread] */
export function chain({ chain: links = [], threadIds }, showThread) {
  const skipped = Math.max(links.length - mostLinks, 0);
  const arrow = (/** @type {string} */ text) => h("div.arrow.down", null, h("span", null, text));
  const parts = links.toSpliced(mostLinks - 1, skipped).map((link, index) => {
    const { threadId, who, work, activity, awaited, tie } = link;
    // A thread of another process is not in the finding, nor in the dump.
    const onclick = showThread && threadIds.includes(threadId) ? () => showThread(threadId) : undefined;
    return [
      skipped > 0 &&
        index === mostLinks - 1 && [
          h("div.stop.thread", null, h("strong", null, count(skipped, "more thread"))),
          arrow("and so on to"),
        ],
      h(
        onclick ? "button.stop.thread" : "div.stop.thread",
        { onclick },
        h("strong", null, who),
        work && h("span", null, work),
        h("span", null, activity),
      ),
      awaited && [arrow("waits for"), h("div.stop.lock", null, h("strong", null, awaited))],
      tie && arrow(tie),
    ];
  });
  const others = threadIds.filter((id) => !links.some((link) => link.threadId === id)).length;
  return h(
    "figure.cycle",
    { "aria-label": `Chain of ${count(links.length, "thread")}` },
    h("div.chain", null, parts),
    others > 0 && h("figcaption", null, `${count(others, "more thread")} held up by the same cause`),
  );
}
