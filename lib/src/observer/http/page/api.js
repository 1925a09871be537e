// What the server answers, and how it is asked.

/**
 * @typedef {object} Link One step of a chain of waits.
 * @property {number} threadId 0 for what is no thread.
 * @property {number[]} [threadIds] If it stands for several.
 * @property {number} [pid] If it is another process's.
 * @property {string} who
 * @property {string} activity
 * @property {string} [work]
 * @property {string} [awaited]
 * @property {string} [tie]
 *
 * @typedef {object} Finding
 * @property {number} [rank] The lower, the graver.
 * @property {Link[]} [chain]
 * @property {string} kind
 * @property {string} summary
 * @property {number[]} threadIds In a deadlock each waits for the next, and the last for the first.
 * @property {number[]} [waitingThreadIds]
 * @property {number[]} [workerThreadIds] In any process.
 * @property {string} [pool]
 * @property {string} [listener]
 * @property {string} [process] Absent in a dump, as the rest are.
 * @property {number} [causeId] Tells it from others of its kind.
 * @property {string} [since] When it was raised.
 * @property {string} [time] Of what its words and its chain tell, if that is not the status's.
 *
 * @typedef {{connections: number, oldestSeconds: number}} Queue
 * @typedef {{name: string, unaccepted: Queue, untouched: Queue, followUps: Queue}} Listener
 *
 * @typedef {object} Worker
 * @property {number} namespaceThreadId
 * @property {string} [task]
 * @property {string} [context]
 * @property {number} [taskSeconds]
 * @property {boolean} [exempt]
 *
 * @typedef {{buckets: number[], sumSeconds: number}} Times A histogram.
 * @typedef {{name: string, wait: Times, run: Times}} Kind Of task.
 *
 * @typedef {object} Key Of an executor group.
 * @property {string} key
 * @property {number} queued
 * @property {number} oldestQueuedSeconds
 * @property {number} [haltedSeconds]
 * @property {string} [failure]
 *
 * @typedef {object} Pool An inferred one has only what can be measured. Those after `workers` are a group's.
 * @property {string} [process] Absent in a dump.
 * @property {string} name
 * @property {string} [kind]
 * @property {string} [source]
 * @property {string} state
 * @property {number} threads
 * @property {number} [active]
 * @property {number} largest
 * @property {number} [maxThreads] 0 if unknown.
 * @property {number} [queued]
 * @property {number | null} [queueCapacity]
 * @property {number} [completed]
 * @property {number} [failed]
 * @property {number} [dropped]
 * @property {number} [expired]
 * @property {Kind[]} [kinds]
 * @property {string[]} [queuedTasks] As of the dump, or of the summary.
 * @property {Record<string, number>} [rejected]
 * @property {Record<string, number>} [workerDeaths]
 * @property {number} [stuckAfterSeconds]
 * @property {number} [oldestQueuedSeconds]
 * @property {Worker[]} workers
 * @property {number} [keys]
 * @property {number | null} [keyCapacity]
 * @property {number} [haltedKeys]
 * @property {number} [stalledProducers]
 * @property {Key[]} [deepestKeys]
 *
 * @typedef {object} ThreadGroup
 * @property {string} name
 * @property {number} running
 * @property {number} sleeping
 * @property {number} uninterruptible
 * @property {number} stopped
 * @property {number} cpuSeconds
 * @property {number} runqueueWaitSeconds
 *
 * @typedef {object} Process
 * @property {string} name
 * @property {number} pid The target's; 0 while it is absent.
 * @property {number[]} descendants The pids of its other processes.
 * @property {boolean} stacksReadable
 * @property {number} incidents How many it has had.
 * @property {ThreadGroup[]} groups Empty unless they were asked for.
 * @property {string[]} summary Empty until shortly after it was asked for.
 * @property {string} [summaryTime]
 * @property {Listener[]} listeners
 * @property {Record<string, string>} [origin] Its unit, or its pod and container.
 * @property {{pid: number, time: string, signalName?: string}} [exit] While it is absent, if it has run.
 *
 * @typedef {object} Status
 * @property {string} version
 * @property {string} time
 * @property {Process[]} processes
 * @property {number} [unwatched] Processes that a limit leaves out.
 * @property {Finding[]} findings
 * @property {{process: string, reason: string}[]} [unchecked] Those for which no finding means nothing.
 * @property {Pool[]} pools
 *
 * @typedef {object} Frame
 * @property {string} address
 * @property {string} [module]
 * @property {string} [moduleOffset]
 * @property {string} [methodName]
 * @property {string} [shortName] If it differs.
 * @property {boolean} [runtime] It is not the application's.
 * @property {string} [fileName]
 * @property {number} [lineNumber]
 * @property {boolean} [inlined]
 * @property {string} [language] Absent for native code.
 *
 * @typedef {object} Thread
 * @property {number} threadId
 * @property {string} threadName
 * @property {string} group
 * @property {string} [process] In a service's dumps that were joined, if it is a descendant's.
 * @property {string} threadState
 * @property {string} kernelState
 * @property {string} [waitKind]
 * @property {string} [systemCall]
 * @property {number} [descriptor]
 * @property {string} [resource]
 * @property {string} [lockName]
 * @property {number} [lockOwnerId]
 * @property {string} [lockOwnerName]
 * @property {number} [lockOwnerNamespaceId]
 * @property {number} [lockOwnerPid]
 * @property {string} [lockOwnerProcess]
 * @property {string} [awaited]
 * @property {string} [tie]
 * @property {string} role
 * @property {string} place
 * @property {string} [function]
 * @property {number} [waitSeconds]
 * @property {string} [pool]
 * @property {string} [task]
 * @property {string} [context]
 * @property {number} [taskSeconds]
 * @property {number} [quietSeconds]
 * @property {boolean} stackComplete
 * @property {string} [stackProblem]
 * @property {Frame[]} stackTrace Innermost first.
 *
 * @typedef {{time: string, active: number, queued?: number, completions?: number, rejections?: number}} Second
 *
 * @typedef {{start: string, end: string, summary: string, threadIds: number[], pool?: string}} Episode
 * @typedef {{stack: number, state: string, idle: boolean, pool?: string, group?: string}} Activity
 *
 * @typedef {object} History
 * @property {number} pid
 * @property {string} since
 * @property {string} until
 * @property {string[]} notes
 * @property {Episode[]} episodes Worst first.
 * @property {{complete: boolean, frames: Frame[]}[]} stacks
 * @property {Activity[]} activities
 * @property {{id: number, group: string, spans: [number, number, number][]}[]} threads A span is its start and
 *   its end, in milliseconds from `since`, and its activity.
 *
 * @typedef {object} Dump An incident is a dump with the optional members.
 * @property {string} time
 * @property {string} host
 * @property {number} pid
 * @property {string} process
 * @property {Finding[]} findings
 * @property {number[]} [descendants] The other processes, in a service's dumps that were joined.
 * @property {string} [title]
 * @property {string} [unchecked]
 * @property {{summary: string, threadIds: number[]}[]} [highlights]
 * @property {History} [leadUp]
 * @property {string[]} hints
 * @property {string[]} notes
 * @property {Pool[]} pools
 * @property {Listener[]} [listeners]
 * @property {Thread[]} threads
 * @property {{pid: number, threads: Thread[]}[]} [otherProcesses] The workers that a finding blames.
 * @property {string} [id]
 * @property {string} [kind]
 * @property {string} [pool]
 * @property {string} [incidentTime]
 * @property {{time: string, trigger: string, stacksDelaySeconds: number, pool: Pool}} [exhaustion]
 * @property {{pool: string, samples: Second[]}[]} [history]
 *
 * @typedef {object} Entry An incident in the list.
 * @property {string} id
 * @property {string} kind
 * @property {string} process
 * @property {number} pid
 * @property {string} pool
 * @property {string} time
 * @property {string} summary
 * @property {number[]} [causeIds]
 */

/** No connection could be made, which the next successful request disproves. */
export class Unreachable extends Error {}

/**
 * Throws an Error with the server's own sentence.
 * @param {string} path
 * @param {number} patienceSeconds
 */
async function get(path, patienceSeconds) {
  // The page's own address may hold a password, which fetch would refuse.
  const address = new URL(path, location.origin + location.pathname);
  let response, body;
  try {
    response = await fetch(address, { signal: AbortSignal.timeout(patienceSeconds * 1000) });
    body = await response.text();
  } catch (cause) {
    const timedOut = /** @type {Error} */ (cause).name === "TimeoutError";
    throw new (timedOut ? Error : Unreachable)("The server does not answer.", { cause });
  }
  if (response.ok) return body;
  // A proxy's refusal is a whole page.
  const isSentence = response.headers.get("Content-Type")?.startsWith("text/plain");
  throw new Error(isSentence ? body.trim().replaceAll("\n", " ") : `The answer was HTTP ${response.status}.`);
}

/**
 * @param {boolean} withGroups
 * @param {string[]} briefed The processes whose summaries and causes the server is to keep up.
 * @returns {Promise<Status>}
 */
export async function fetchStatus(withGroups, briefed) {
  const query = new URLSearchParams(briefed.map((name) => ["brief", name]));
  if (withGroups) query.set("groups", "1");
  return JSON.parse(await get(`page/status?${query}`, 10));
}

/**
 * @param {string} process
 * @param {{since: string, until: string}} [range] All there is, if it is absent.
 * @returns {Promise<History>}
 */
export const fetchHistory = async (process, range) =>
  JSON.parse(await get(`history?${new URLSearchParams({ format: "json", process, ...range })}`, 120));

/** @param {string} process @returns {Promise<NonNullable<Dump["history"]>>} */
export const fetchLastMinute = async (process) =>
  JSON.parse(await get(`page/minute?${new URLSearchParams({ process })}`, 10)).pools;

/** @returns {Promise<Entry[]>} */
export const fetchIncidents = async () => JSON.parse(await get("incidents", 10)).incidents;

/** @param {string} id @param {string} format */
export const incidentPath = (id, format) => `incidents/${encodeURIComponent(id)}?format=${format}&all=true`;

/** @param {string} id @returns {Promise<Dump>} */
export const fetchIncident = async (id) => JSON.parse(await get(incidentPath(id, "json"), 120));

/** @type {<Item>(items: Item[], keyOf: (item: Item) => string) => Item[]} */
const distinct = (items, keyOf) =>
  [...new Map(items.toReversed().map((item) => [keyOf(item), item])).values()].reverse();

/**
 * A service's dump is one document a line, the target's first. Thread ids are unique among them.
 * @param {string} lines
 * @returns {Dump}
 */
export function joinDumps(lines) {
  /** @type {Dump[]} */
  const dumps = lines
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  if (dumps.length === 1) return dumps[0];
  const where = (/** @type {Dump} */ { pid, title }) => `pid ${pid}${title ? ` (${title})` : ""}`;
  const said = (/** @type {Dump} */ dump) => (/** @type {string} */ text) => `${where(dump)}: ${text}`;
  const unchecked = dumps.find((dump) => dump.unchecked);
  // Each process that is part of a hang reports it.
  const identity = (/** @type {Finding} */ { kind, pool, listener, threadIds, summary }) =>
    JSON.stringify([kind, pool, listener ?? (threadIds.length > 0 ? threadIds.toSorted() : summary)]);
  const findings = dumps.flatMap((dump) => dump.findings);
  const listeners = dumps.flatMap((dump) => dump.listeners ?? []);
  return {
    ...dumps[0],
    descendants: dumps.slice(1).map((dump) => dump.pid),
    findings: distinct(findings, identity),
    listeners: distinct(listeners, ({ name }) => name),
    unchecked: unchecked && `in ${where(unchecked)}, ${unchecked.unchecked}`,
    highlights: dumps.flatMap((dump) =>
      (dump.highlights ?? []).map((line) => ({ ...line, summary: said(dump)(line.summary) })),
    ),
    hints: dumps.flatMap((dump) => dump.hints.map(said(dump))),
    notes: dumps.flatMap((dump) => dump.notes.map(said(dump))),
    pools: dumps.flatMap((dump) =>
      dump.pools.map((pool) =>
        dump === dumps[0] ? pool : { ...pool, name: `${pool.name}, in pid ${dump.pid}` },
      ),
    ),
    threads: dumps.flatMap((dump) =>
      dump.threads.map((thread) => (dump === dumps[0] ? thread : { ...thread, process: where(dump) })),
    ),
  };
}

/**
 * The only request that gives every thread's stack as of now.
 * @param {string} process
 * @param {boolean} lines
 */
export const takeDump = (process, lines) =>
  get(`threaddump?${new URLSearchParams({ format: "json", process, lines: String(lines) })}`, 300);
