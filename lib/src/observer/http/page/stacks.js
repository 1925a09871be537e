// A dump's threads as values: named, searched and grouped.

import { otherProcess } from "./waits.js";
import { printable, taskLabel } from "./words.js";

/** @import { Dump, Frame, Thread } from "./api.js" */

/**
 * Threads in one state with one stack.
 * @typedef {object} StackGroup
 * @property {number} id
 * @property {Thread} example
 * @property {Thread[]} threads
 * @property {string[]} kinds Of the findings that its threads are part of.
 * @property {string} text What a search finds in its frames.
 */

export const stateTones = new Map([
  ["RUNNABLE", "good"],
  ["BLOCKED", "bad"],
  ["WAITING", "info"],
  ["TIMED_WAITING", "plain"],
]);

/** @param {Frame} frame */
export const frameName = ({ shortName, methodName, module, moduleOffset, address }) =>
  shortName ?? methodName ?? (module ? `${module}+${moduleOffset}` : address);

/**
 * The program's innermost function, or else the innermost of all.
 * @param {Thread} thread
 */
export const placeOf = (thread) =>
  thread.function ?? (thread.stackTrace[0] ? frameName(thread.stackTrace[0]) : "no stack");

/** @param {unknown[]} parts */
const searchable = (parts) => printable(parts.filter(Boolean).join(" ")).toLowerCase();

/** @param {Frame} frame */
export const frameText = (frame) =>
  searchable([
    frameName(frame),
    frame.methodName,
    frame.module,
    frame.language,
    frame.fileName && `${frame.fileName}:${frame.lineNumber}`,
  ]);

/** All that its row, or a finding, may print of it. @param {Thread} thread */
function threadText(thread) {
  const { threadName, threadId, process, group, pool, task, context, place, waitKind, systemCall } = thread;
  const { awaited, tie, lockName, lockOwnerName, lockOwnerId, descriptor, resource } = thread;
  return searchable([
    ...[`${threadName} (${threadId})`, process, group, pool && `pool ${pool}`, place, waitKind, systemCall],
    ...[
      task !== undefined && `task ${taskLabel(task)}`,
      context,
      awaited && `waits for ${awaited}`,
      tie,
      lockName,
    ],
    ...[lockOwnerId && `${lockOwnerName} (${lockOwnerId})`, otherProcess(thread)],
    ...[descriptor !== undefined && `fd ${descriptor}`, resource],
  ]);
}

/** @param {Thread} thread */
function stackKey({ threadState, kernelState, waitKind, systemCall, stackProblem, role, stackTrace }) {
  // A running thread is somewhere else in the same function at every look. Only native code has addresses.
  const places = stackTrace.map((frame, i) =>
    frame.language || (i === 0 && !waitKind && frame.methodName)
      ? [frame.methodName, frame.fileName, frame.lineNumber]
      : frame.address,
  );
  return [threadState, kernelState, waitKind, systemCall, stackProblem, role, ...places].join();
}

/**
 * In the order in which the findings, and then the summary, tell of their threads.
 * @param {Dump} dump
 * @returns {StackGroup[]}
 */
export function groupStacks({ threads, findings, highlights = [] }) {
  const told = [...findings, ...highlights].map((line) => new Set(line.threadIds));
  const ranked = [...Map.groupBy(threads, stackKey).values()].map((alike, id) => {
    const example = /** @type {Thread} */ (alike[0]);
    const involved = told.map((ids) => alike.some((thread) => ids.has(thread.threadId)));
    const kinds = [...new Set(findings.filter((_, i) => involved[i]).map((finding) => finding.kind))];
    const group = { id, example, threads: alike, kinds, text: example.stackTrace.map(frameText).join(" ") };
    // A holder is told of in the line of its waiters, and a Monitor's own threads in none.
    const untold = example.role === "observer" || example.role === "idle" ? told.length : findings.length;
    return { group, rank: involved.includes(true) ? involved.indexOf(true) : untold };
  });
  return ranked.sort((a, b) => a.rank - b.rank).map(({ group }) => group);
}

/** A phrase in quotes is one term. Punctuation around a word is no part of it. @param {string} query */
export const termsOf = (query) =>
  [...query.toLowerCase().matchAll(/["“]([^"”]*)["”]?|[([]*([^\s"“]+)/g)]
    .map(
      ([, phrase, word]) => phrase?.trim() ?? word.replace(/[([]/.test(word) ? /[,;:]+$/ : /[)\],;:]+$/, ""),
    )
    .filter(Boolean);

/**
 * Leaves the threads that `wanted` accepts and that have every term, in their frames or in what else is known.
 * @param {StackGroup[]} groups @param {string[]} terms @param {(thread: Thread) => boolean} wanted
 */
export function narrowed(groups, terms, wanted) {
  return groups.flatMap((group) => {
    const missing = terms.filter((term) => !group.text.includes(term));
    const threads = group.threads.filter(
      (thread) => wanted(thread) && missing.every((term) => threadText(thread).includes(term)),
    );
    return threads.length > 0 ? { ...group, threads } : [];
  });
}
