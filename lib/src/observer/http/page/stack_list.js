// Groups of threads, each with the stack that they share.

import { badge, contextChip } from "./controls.js";
import { h } from "./dom.js";
import { kindBadge } from "./findings.js";
import { frameName, frameText, placeOf, stateTones } from "./stacks.js";
import { otherProcess, timeWaited } from "./waits.js";
import { count, duration, number, spaced, taskLabel } from "./words.js";

/** @import { Frame, Thread } from "./api.js" */
/** @import { Unfolding } from "./controls.js" */
/** @import { StackGroup } from "./stacks.js" */
/** @typedef {{terms: string[], full: boolean, unfolding: Unfolding, showThread: (id: number) => void}} Options */

/**
 * The text, with what the search found in it marked.
 * @param {string} text
 * @param {string[]} terms
 */
function marked(text, terms) {
  if (terms.length === 0) return text;
  const anyTerm = new RegExp(
    `(${terms.map((term) => term.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|")})`,
    "i",
  );
  return text.split(anyTerm).map((piece, i) => (i % 2 === 1 ? h("mark", null, piece) : piece));
}

/** @param {Thread} thread @param {Options} options */
function waitDetail(thread, { terms, showThread }) {
  const { waitKind, lockOwnerId, lockOwnerName, lockOwnerNamespaceId, descriptor, resource } = thread;
  /** @type {unknown} */
  let owner = otherProcess(thread);
  if (!owner && lockOwnerId)
    owner = h(
      "button.link",
      { onclick: () => showThread(lockOwnerId) },
      `${lockOwnerName ?? "thread"} (${lockOwnerId})`,
    );
  if (!owner && lockOwnerNamespaceId)
    owner = `thread ${lockOwnerNamespaceId}, which is gone from this process`;
  if (waitKind === "join" && owner) return ["joins ", owner];
  if (thread.awaited)
    return [
      "waits for ",
      h("code", null, marked(thread.awaited, terms)),
      owner && [`, ${thread.tie} `, owner],
    ];
  const source = [descriptor !== undefined && `fd ${descriptor}`, resource].filter(Boolean).join(": ");
  return source && [marked(source, terms), owner && [", with ", owner, " at the other end"]];
}

/** @param {Thread} thread @param {Options} options */
function threadRow(thread, options) {
  const { threadId, threadName, task, context, taskSeconds = 0 } = thread;
  const details = [
    thread.process && marked(thread.process, options.terms),
    task === undefined
      ? thread.role === "idle" && "idle"
      : [
          h("span.task", null, marked(taskLabel(task), options.terms)),
          contextChip(context && marked(context, options.terms)),
          ` for ${duration(taskSeconds)}`,
        ],
    waitDetail(thread, options),
    timeWaited(thread),
  ];
  return h(
    "li",
    { key: threadId },
    h(
      "span.who",
      null,
      h("strong", null, marked(threadName, options.terms)),
      " ",
      h("span.mono.faint", null, marked(String(threadId), options.terms)),
    ),
    h(
      "span.doing",
      null,
      details.filter(Boolean).map((detail, i) => [i > 0 && " · ", detail]),
    ),
  );
}

/** @param {Frame} frame @param {number} depth @param {Options} options */
function frameRow(frame, depth, { terms, full }) {
  const { methodName, module, moduleOffset, fileName, lineNumber, inlined, language } = frame;
  const name = frameName(frame);
  const foundInSignature = terms.some(
    (term) => methodName?.toLowerCase().includes(term) && !name.toLowerCase().includes(term),
  );
  const source =
    fileName && `${full ? fileName : fileName.split("/").at(-1)}${lineNumber ? `:${lineNumber}` : ""}`;
  const binary = methodName && module && (full ? `${module}+${moduleOffset}` : module);
  return h(
    "li",
    { key: depth, class: frame.runtime ? "plumbing" : undefined },
    h("span.depth", null, depth),
    h(
      "span.function",
      { title: methodName },
      marked((full || foundInSignature) && methodName ? methodName : name, terms),
      language && [" ", badge("info", spaced(language))],
    ),
    h("span.origin", { title: fileName }, inlined && "inlined · ", marked(source ?? binary ?? "", terms)),
  );
}

/**
 * A run of library frames is folded into one line, unless the search found something there.
 * @param {StackGroup} group
 * @param {Options} options
 */
function frameRows({ id, example: { stackTrace } }, options) {
  const { terms, full, unfolding } = options;
  const foldable = stackTrace.map(
    (frame, depth) =>
      !full && depth > 0 && frame.runtime === true && !terms.some((term) => frameText(frame).includes(term)),
  );
  let start = 0;
  return stackTrace.map((frame, depth) => {
    if (!foldable[depth]) return frameRow(frame, depth, options);
    if (!foldable[depth - 1]) start = depth;
    const end = foldable.indexOf(false, start);
    const length = (end < 0 ? stackTrace.length : end) - start;
    if (length === 1) return frameRow(frame, depth, options);
    const key = `frames ${id} ${start}`;
    return [
      depth === start &&
        h(
          "li.fold",
          { key },
          h("button.disclosure", unfolding.toggle(key, false), `${length} library frames`),
        ),
      unfolding.isOpen(key, false) && frameRow(frame, depth, options),
    ];
  });
}

/** @param {StackGroup} group @param {Options} options */
function groupBody(group, options) {
  const { stackComplete, stackProblem, stackTrace } = group.example;
  const { shown, more } = options.unfolding.part(`threads ${group.id}`, group.threads, 4);
  const flaw = stackTrace.length > 0 ? "The stack is incomplete" : "No stack";
  return [
    h(
      "ul.threads",
      { "aria-label": "Threads" },
      shown.map((thread) => threadRow(thread, options)),
    ),
    more,
    stackTrace.length > 0 &&
      h("ol.frames", { "aria-label": "Frames, innermost first" }, frameRows(group, options)),
    !stackComplete && h("p.flaw", null, stackProblem ? `${flaw}: ${stackProblem}.` : `${flaw}.`),
  ];
}

/** @param {StackGroup} group @param {boolean} openAtFirst @param {Options} options */
function groupCard(group, openAtFirst, options) {
  const { example, threads, kinds } = group;
  const key = `group ${group.id}`;
  const condition = { T: "stopped", t: "stopped", D: "uninterruptible" }[example.kernelState];
  const names = threads.slice(0, 3).map((thread) => thread.threadName);
  return h(
    "article.card.group",
    { key },
    h(
      "button.disclosure",
      options.unfolding.toggle(key, openAtFirst),
      h(
        "span.size",
        { title: count(threads.length, "thread") },
        number(threads.length),
        h("span.unseen", null, threads.length === 1 ? " thread" : " threads"),
      ),
      h(
        "span.state",
        null,
        badge(stateTones.get(example.threadState) ?? "plain", spaced(example.threadState)),
      ),
      example.role === "idle" && h("span", null, example.pool ? "Idle in a pool" : "Idle"),
      (example.role !== "idle" || example.function) &&
        h("strong.mono.clipped", { title: example.place }, placeOf(example)),
      h(
        "span.faint.wait",
        null,
        [example.waitKind, example.systemCall && `in ${example.systemCall}`, condition]
          .filter(Boolean)
          .join(" "),
      ),
      kinds.map(kindBadge),
      h(
        "span.faint.clipped.names",
        null,
        [...new Set(names)].join(", "),
        threads.length > names.length && ", …",
      ),
    ),
    options.unfolding.isOpen(key, openAtFirst) && groupBody(group, options),
  );
}

/** @param {StackGroup[]} groups @param {Options} options */
export function stackList(groups, options) {
  const { shown, more } = options.unfolding.part("groups", groups, 50);
  const anyInFinding = groups.some((group) => group.kinds.length > 0);
  const isOpenAtFirst = (/** @type {StackGroup} */ group, /** @type {number} */ index) =>
    index < 5 && (!anyInFinding || group.kinds.length > 0 || options.terms.length > 0);
  return h(
    "div.groups",
    { key: "groups" },
    shown.map((group, i) => groupCard(group, isOpenAtFirst(group, i), options)),
    more,
  );
}
