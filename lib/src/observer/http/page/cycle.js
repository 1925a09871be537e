// A deadlock as a ring of threads and locks. The ring is two columns wide, down on the right and up on
// the left, so that it grows only in height. Its parts are in reading order, for a screen reader.

import { h } from "./dom.js";
import { placeOf } from "./stacks.js";
import { otherProcess } from "./waits.js";
import { count } from "./words.js";

/** @import { Finding, Thread } from "./api.js" */
/** @import { Opener } from "./chain.js" */
/** @typedef {{kind: string, name: string, detail: string, onward: string, id?: number, pid?: number}} Stop */

const mostThreads = 6;

/**
 * A thread, and what it waits for.
 * @param {number} id
 * @param {Thread | undefined} thread
 * @returns {Stop[]}
 */
function stopsOf(id, thread) {
  const member = { kind: "thread", id, onward: "waits for" };
  const lock = { kind: "lock", name: "a lock or join", detail: "a dump names it", onward: "held by" };
  if (!thread) return [{ ...member, name: `Thread ${id}`, detail: "" }, lock];
  const named = { ...member, name: `${thread.threadName} (${id})`, detail: placeOf(thread) };
  if (thread.waitKind === "join") return [named, { ...lock, name: "the end", detail: "join", onward: "of" }];
  const { awaited: name = thread.resource ?? lock.name, tie = "needs" } = thread;
  const stops = [named, { ...lock, name, detail: thread.waitKind ?? "", onward: tie }];
  const process = otherProcess(thread);
  if (!process) return stops;
  // The dump has none of that process's threads, so the ring goes on from the process as a whole.
  return [
    ...stops,
    {
      kind: "thread",
      name: process,
      detail: "another process",
      onward: "waits for",
      id: thread.lockOwnerId ?? 0,
      pid: thread.lockOwnerPid,
    },
    { ...lock, name: "its own wait", detail: "the finding names it", onward: "needs" },
  ];
}

/**
 * The grid cells of a stop and of the arrow that leaves it.
 * @param {number} index
 * @param {number} rows
 */
function cellsOf(index, rows) {
  const row = index <= rows ? Math.max(2 * index - 1, 1) : 2 * (2 * rows - index) + 1;
  if (index === 0) return { stop: "1 / 1", arrow: "1 / 2", direction: "right" };
  if (index < rows) return { stop: `${row} / 3`, arrow: `${row + 1} / 3`, direction: "down" };
  if (index === rows) return { stop: `${row} / 3`, arrow: `${row} / 2`, direction: "left" };
  return { stop: `${row} / 1`, arrow: `${row - 1} / 1`, direction: "up" };
}

/** @param {Finding} finding @param {Thread[]} threads @param {Opener} opener */
export function cycle({ threadIds, waitingThreadIds = [] }, threads, opener) {
  const drawn = threadIds.length > mostThreads ? threadIds.slice(0, mostThreads - 1) : threadIds;
  const stops = drawn.flatMap((id) =>
    stopsOf(
      id,
      threads.find((thread) => thread.threadId === id),
    ),
  );
  if (drawn !== threadIds) {
    const rest = threadIds.length - drawn.length;
    stops.push({
      kind: "thread",
      name: count(rest, "more thread"),
      detail: "one after another",
      onward: "wait for",
    });
    const lastId = threadIds.at(-1) ?? 0;
    stops.push(
      ...stopsOf(
        lastId,
        threads.find((thread) => thread.threadId === lastId),
      ).slice(1),
    );
  }
  const parts = stops.map(({ kind, name, detail, onward, id, pid }, index) => {
    const cells = cellsOf(index, stops.length / 2);
    const onclick = id === undefined ? undefined : opener({ threadId: id, pid }).onclick;
    const lines = [h("strong", null, name), h("span", null, detail)];
    return [
      h(
        onclick ? "button.stop" : "div.stop",
        { class: kind, style: { "grid-area": cells.stop }, onclick },
        lines,
      ),
      h(
        "div.arrow",
        { class: cells.direction, style: { "grid-area": cells.arrow } },
        h("span", null, onward),
      ),
    ];
  });
  return h(
    "figure.cycle",
    { "aria-label": `Cycle of ${count(threadIds.length, "thread")}` },
    h("div.ring", { class: stops.length === 2 ? "single" : undefined }, parts),
    waitingThreadIds.length > 0 &&
      h("figcaption", null, `${count(waitingThreadIds.length, "more thread")} stuck behind it`),
  );
}
