// The addresses that a service listens on, and the clients that wait there.

import { table } from "./controls.js";
import { h } from "./dom.js";
import { kindBadge } from "./findings.js";
import { duration, number } from "./words.js";

/** @import { Finding, Listener } from "./api.js" */
/** @import { Unfolding } from "./controls.js" */

/** @param {Listener[]} listeners */
export function waitingAt(listeners) {
  const queues = listeners.flatMap(({ unaccepted, untouched, followUps }) => [
    unaccepted,
    untouched,
    followUps,
  ]);
  const clients = queues.reduce((sum, queue) => sum + queue.connections, 0);
  return { clients, seconds: Math.max(0, ...queues.map((queue) => queue.oldestSeconds)) };
}

/** @param {Listener[]} listeners @param {Finding[]} findings @param {Unfolding} unfolding */
export function listenerCard(listeners, findings, unfolding) {
  const oldestFirst = listeners.toSorted(
    (a, b) => Math.floor(waitingAt([b]).seconds) - Math.floor(waitingAt([a]).seconds),
  );
  const { shown, more } = unfolding.part("listeners", oldestFirst, 6);
  const rows = shown.map((listener) => {
    const { name, unaccepted } = listener;
    const { clients, seconds } = waitingAt([listener]);
    const badges = findings.filter((finding) => finding.listener === name).map(({ kind }) => kindBadge(kind));
    const amounts = [clients, unaccepted.connections, clients - unaccepted.connections].map(number);
    return {
      key: name,
      cells: [[h("span.mono", null, name), " ", badges], ...amounts, seconds > 0 ? duration(seconds) : "–"],
    };
  });
  const headings = ["Listener", ">Waiting clients", ">Not accepted", ">Accepted, unread", ">Longest wait"];
  return rows.length > 0 && h("div.card", { key: "listeners" }, table("Listeners", headings, rows), more);
}
