// What a thread of a dump waits for, in words.

import { duration } from "./words.js";

/** @import { Thread } from "./api.js" */

/**
 * What is waited for, and how its owner is tied to it. Nothing for a join, or for plain input and output.
 * @param {Thread} thread
 * @returns {{name: string, tie: string} | undefined}
 */
export function awaited({ waitKind = "", lockName, resource, awaitedPool, awaitedTask, lockOwnerId }) {
  if (awaitedTask !== undefined) {
    const task = awaitedTask ? `task "${awaitedTask}"` : "an unlabelled task";
    return { name: `${task}${lockOwnerId ? " of" : ", queued in"} pool ${awaitedPool}`, tie: "run by" };
  }
  if (awaitedPool) return { name: `room in pool ${awaitedPool}`, tie: "behind" };
  if (waitKind === "future") return { name: "a future", tie: "set by" };
  if (waitKind === "child") return { name: "a child", tie: "namely" };
  if (waitKind === "file_lock") return { name: `a lock on ${resource ?? "a file"}`, tie: "held by" };
  if (["mutex", "rwlock", "lock"].includes(waitKind)) return { name: lockName ?? "a lock", tie: "held by" };
  return undefined;
}

/**
 * The process at the other end of a wait, if that is known.
 * @param {Thread} thread
 */
export const otherProcess = ({ lockOwnerPid, lockOwnerProcess }) =>
  lockOwnerPid ? `${lockOwnerProcess ?? "process"} (pid ${lockOwnerPid})` : undefined;

/**
 * Nothing for less than a second.
 * @param {Thread} thread
 */
export function timeWaited({ waitKind, waitSeconds, quietSeconds = 0 }) {
  const seconds = Math.max(waitSeconds ?? 0, quietSeconds);
  if (seconds < 1) return undefined;
  const bound = waitSeconds === undefined ? "at least " : "";
  return `${waitKind ? "has waited" : "has not run for"} ${bound}${duration(seconds)}`;
}
