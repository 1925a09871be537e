// A dump's threads as values: named, searched and grouped.

import { printable, shortName } from "./words.js";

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

const crowdShare = 1 / 5;

/** By demangled name. @type {Map<string, string>} */
const shortNames = new Map();

/** @param {Frame} frame */
export function frameName(frame) {
  if (!frame.methodName) return frame.module ? `${frame.module}+${frame.moduleOffset}` : frame.address;
  const name = shortNames.get(frame.methodName) ?? shortName(frame.methodName);
  shortNames.set(frame.methodName, name);
  return name;
}

/**
 * Whether it is of the C or C++ runtime, or of threadvitals, rather than of the application.
 * @param {Frame} frame
 */
export function isPlumbing(frame) {
  return (
    /^(libc[.-]|libpthread[.-]|libstdc\+\+\.|libc\+\+\.|libgcc_s\.|ld-linux|libthreadvitals)/.test(
      frame.module ?? "",
    ) || /^(std::|__gnu_cxx::|__g(thread|libcxx)_|threadvitals::|_start$)/.test(frameName(frame))
  );
}

/**
 * The application's innermost function, or else the innermost of all.
 * @param {Thread} thread
 */
export function placeOf({ stackTrace }) {
  const frame = stackTrace.find((each) => !isPlumbing(each)) ?? stackTrace[0];
  return frame ? frameName(frame) : "no stack";
}

/** @param {unknown[]} parts */
const searchable = (parts) => printable(parts.filter(Boolean).join(" ")).toLowerCase();

/** @param {Frame} frame */
export const frameText = (frame) =>
  searchable([
    frameName(frame),
    frame.methodName,
    frame.module,
    frame.fileName && `${frame.fileName}:${frame.lineNumber}`,
  ]);

/** @param {Thread} thread */
const threadText = ({ threadName, threadId, pool, task, context, lockName, resource, waitKind, systemCall }) =>
  searchable([threadName, threadId, pool, task, context, lockName, resource, waitKind, systemCall]);

/** @param {Thread} thread */
function stackKey({ threadState, kernelState, waitKind, systemCall, stackProblem, stackTrace }) {
  // A running thread is somewhere else in the same function at every look.
  const places = stackTrace.map((frame, i) =>
    i === 0 && !waitKind && frame.methodName ? frame.methodName + frame.lineNumber : frame.address,
  );
  return [threadState, kernelState, waitKind, systemCall, stackProblem, ...places].join();
}

/**
 * Those in a finding come first, and those that run none of the application's code last. In between, any crowd
 * is followed by the rarest, since the few threads that differ are most often the cause.
 * @param {Dump} dump
 * @returns {StackGroup[]}
 */
export function groupStacks({ threads, findings }) {
  const members = findings.map((finding) => new Set(finding.threadIds));
  const ranked = [...Map.groupBy(threads, stackKey).values()].map((alike, id) => {
    const example = /** @type {Thread} */ (alike[0]);
    const involved = members.map((ids) => alike.some((thread) => ids.has(thread.threadId)));
    const kinds = [...new Set(findings.filter((_, i) => involved[i]).map((finding) => finding.kind))];
    const group = { id, example, threads: alike, kinds, text: example.stackTrace.map(frameText).join(" ") };
    const urgency = kinds.length > 0 ? involved.indexOf(true) : findings.length;
    const rarity = alike.length >= threads.length * crowdShare ? -alike.length : alike.length;
    return { group, urgency, allPlumbing: Number(example.stackTrace.every(isPlumbing)), rarity };
  });
  ranked.sort((a, b) => a.urgency - b.urgency || a.allPlumbing - b.allPlumbing || a.rarity - b.rarity);
  return ranked.map(({ group }) => group);
}

/** @param {string} query */
export const termsOf = (query) => query.toLowerCase().split(/\s+/).filter(Boolean);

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
