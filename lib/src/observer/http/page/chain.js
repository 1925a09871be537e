// A stall or an exhaustion as a chain, from those that wait down to what holds them up.

import { h } from "./dom.js";
import { count } from "./words.js";

/** @import { Finding, Link } from "./api.js" */

/**
 * How the threads of a step are shown, if they can be, and the service that has them if that is another.
 * @typedef {(link: Pick<Link, "threadId" | "threadIds" | "pid">) => {onclick?: () => void, service?: string}} Opener
 */

const mostLinks = 6;

/** Its numbers add up to the threads of the finding. @param {Finding} finding @param {Link[]} drawn */
function caption({ threadIds, waitingThreadIds = [] }, drawn) {
  const others = threadIds.filter((id) => !drawn.some((link) => link.threadId === id)).length;
  const behind = waitingThreadIds.filter((id) => !threadIds.includes(id)).length;
  const parts = [
    `${threadIds.length - others} drawn here`,
    others > 0 && `${count(others, "more thread")} held up by the same cause`,
    behind > 0 && `${behind} waiting for those`,
  ];
  const all = count(threadIds.length + behind, "thread");
  return others + behind > 0 && h("figcaption", null, `${all} in all: ${parts.filter(Boolean).join(", ")}`);
}

/** @param {Finding} finding @param {Opener} opener */
export function chain(finding, opener) {
  const links = finding.chain ?? [];
  const skipped = Math.max(links.length - mostLinks, 0);
  const drawn = links.toSpliced(mostLinks - 1, skipped);
  const arrow = (/** @type {string} */ text) => h("div.arrow.down", null, h("span", null, text));
  const parts = drawn.map((link, index) => {
    const { threadId, who, work, activity, awaited, tie } = link;
    const { onclick = undefined, service = undefined } = threadId ? opener(link) : {};
    return [
      skipped > 0 &&
        index === mostLinks - 1 && [
          h("div.stop.thread", null, h("strong", null, count(skipped, "more thread"))),
          arrow("and so on to"),
        ],
      h(
        onclick ? "button.stop" : "div.stop",
        { class: threadId ? "thread" : "outside", onclick },
        h("strong", null, who),
        [service && `in the service ${service}`, work, activity].map(
          (text) => !!text && h("span", null, text),
        ),
      ),
      awaited && [
        arrow(link.threadIds ? "wait for" : "waits for"),
        h("div.stop.lock", null, h("strong", null, awaited)),
      ],
      tie && arrow(tie),
    ];
  });
  const isStall = finding.kind === "stall";
  return h(
    "figure.cycle",
    { "aria-label": isStall ? `Chain of ${count(links.length, "thread")}` : "Chain to the cause" },
    h("div.chain", null, parts),
    isStall && caption(finding, drawn),
  );
}
