// For whom, and for how long, a thread of a dump waits.

import { duration } from "./words.js";

/** @import { Thread } from "./api.js" */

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
