// The live state: polled once a second while the page is visible, with the history that it has seen.

import { fetchIncident, fetchIncidents, fetchStatus } from "./api.js";

/** @import { Dump, Entry, Finding, Pool, Status, ThreadGroup } from "./api.js" */

/**
 * One point of a pool's history. The rates are unknown at the first point, and after a gap.
 * @typedef {{seconds: number, active: number, queued: number, completions?: number, rejections?: number,
 *   atLeast?: boolean}} Sample
 * @typedef {ThreadGroup & {cpu?: number, runqueue?: number}} LoadedGroup With its recent use, in cores.
 */

export const historySeconds = 60;
export const longestGapSeconds = 5;

/** Thread groups cost the server a pass over /proc, so they are asked for less often. */
const pollsPerSweep = 5;

/** @param {Record<string, number>} counts */
export const total = (counts) => Object.values(counts).reduce((sum, each) => sum + each, 0);

/** @param {Pool} pool */
export const poolKey = (pool) => JSON.stringify([pool.process, pool.name]);

/** @param {Finding} finding */
const membersOf = (finding) => finding.threadIds.toSorted().join();

/**
 * A counter that went back was restarted.
 * @param {number} now
 * @param {number} before
 * @param {number} seconds
 */
const perSecond = (now, before, seconds) =>
  now >= before && seconds > 0 ? (now - before) / seconds : undefined;

export class Feed {
  /** @type {Status | undefined} */
  status;
  /** @type {Entry[]} */
  incidents = [];
  /** By `poolKey`. @type {Map<string, {last: Pool, samples: Sample[]}>} */
  histories = new Map();
  /** By process. @type {Map<string, LoadedGroup[]>} */
  groups = new Map();
  /** Why the last poll failed; empty if it did not. */
  error = "";
  paused = false;
  /** The processes whose summaries and causes are wanted. @type {string[]} */
  briefed = [];
  /** When `status` came, by this browser's clock. */
  receivedAt = 0;

  /** The incidents of the deadlocks that hold, by id. @type {Map<string, Dump | undefined>} */
  #evidence = new Map();
  #sweptAt = 0;
  #polls = 0;
  #changed;

  /** @param {() => void} changed */
  constructor(changed) {
    this.#changed = changed;
  }

  async run() {
    for (;;) {
      if (!this.paused && !document.hidden) {
        await this.#poll().then(
          () => (this.error = ""),
          (error) => (this.error = error.message),
        );
      }
      // Also while paused, for the age that is shown.
      if (!document.hidden) this.#changed();
      await new Promise((resolve) => setTimeout(resolve, 1000));
    }
  }

  /**
   * The newest incident like this finding, of these very processes: others may have had the name before.
   * @param {Finding} finding
   */
  incidentOf({ process, kind, pool = "" }) {
    const service = this.status?.processes.find((each) => each.name === process);
    const pids = service ? [service.pid, ...service.descendants] : [];
    return this.incidents.find(
        (entry) => entry.process === process && pids.includes(entry.pid) && entry.kind === kind &&
            entry.pool === pool,
    );
  }

  /**
   * Whether the incident was recorded before the finding last cleared, and so may have had another cause.
   * @param {Entry} incident
   * @param {Finding} finding
   */
  isOfEarlierEpisode(incident, { process, kind, pool = "" }) {
    if (kind === "deadlock" || kind === "abandoned_lock") return false;
    const held = this.status?.processes.find((each) => each.name === process)?.held;
    const since = held?.find((each) => each.kind === kind && each.pool === pool)?.since ?? this.status?.time;
    // An incident can come before the watch sees its finding: by a second, or by a pass over every thread.
    const leadSeconds = kind === "exhaustion" ? 2 : 10;
    return Date.parse(incident.time) < Date.parse(since ?? "") - leadSeconds * 1000;
  }

  /**
   * The threads of a recorded dump that has this very deadlock, if there is one.
   * @param {Finding} finding
   */
  threadsOf(finding) {
    const dump = this.#evidence.get(this.incidentOf(finding)?.id ?? "");
    return dump?.findings.some((each) => membersOf(each) === membersOf(finding)) ? dump.threads : [];
  }

  async #poll() {
    // The second sweep comes at once, because a rate takes two.
    const sweep = this.#polls % pollsPerSweep === 0 || this.#polls === 1;
    const status = await fetchStatus(sweep, this.briefed);
    const recorded = (/** @type {Status | undefined} */ each) =>
      each?.processes.map((p) => p.incidents).join();
    if (sweep || recorded(status) !== recorded(this.status)) this.incidents = await fetchIncidents();
    if (this.paused) return;
    this.#polls += 1;
    this.status = status;
    this.receivedAt = Date.now();
    const seconds = Date.parse(status.time) / 1000;
    this.histories = new Map(status.pools.map((pool) => [poolKey(pool), this.#extended(pool, seconds)]));
    if (sweep) this.#takeGroups(status, seconds);
    this.#gatherEvidence(status);
  }

  /** @param {Pool} pool @param {number} seconds */
  #extended(pool, seconds) {
    const { last, samples } = this.histories.get(poolKey(pool)) ?? { last: pool, samples: [] };
    const elapsed = seconds - (samples.at(-1)?.seconds ?? -Infinity);
    /** @type {Sample} */
    const sample = { seconds, active: pool.active, queued: pool.queued };
    if (elapsed <= longestGapSeconds) {
      sample.completions = perSecond(pool.completed, last.completed, elapsed);
      sample.rejections = perSecond(total(pool.rejected), total(last.rejected), elapsed);
    }
    const isRecent = (/** @type {Sample} */ each) =>
      each.seconds < seconds && seconds - each.seconds <= historySeconds;
    return { last: pool, samples: [...samples.filter(isRecent), sample] };
  }

  /** @param {Status} status @param {number} seconds */
  #takeGroups(status, seconds) {
    const elapsed = seconds - this.#sweptAt;
    this.#sweptAt = seconds;
    this.groups = new Map(
      status.processes.map(({ name, groups }) => {
        const earlier = new Map(this.groups.get(name)?.map((group) => [group.name, group]));
        const loaded = groups.map((group) => {
          const before = earlier.get(group.name);
          if (!before) return group;
          const cpu = perSecond(group.cpuSeconds, before.cpuSeconds, elapsed);
          return {
            ...group,
            cpu,
            runqueue: perSecond(group.runqueueWaitSeconds, before.runqueueWaitSeconds, elapsed),
          };
        });
        return [name, loaded];
      }),
    );
  }

  /**
   * A finding has only thread ids. Its incident has their names and locks, and costs no new dump.
   * @param {Status} status
   */
  #gatherEvidence(status) {
    const ids = status.findings.flatMap((each) =>
      each.kind === "deadlock" ? (this.incidentOf(each)?.id ?? []) : [],
    );
    for (const id of this.#evidence.keys()) if (!ids.includes(id)) this.#evidence.delete(id);
    for (const id of ids) {
      if (this.#evidence.has(id)) continue;
      this.#evidence.set(id, undefined);
      fetchIncident(id).then(
        (dump) => {
          this.#evidence.set(id, dump);
          this.#changed();
        },
        () => {}, // The cycle is then drawn with ids alone.
      );
    }
  }
}
