// The live state: polled once a second while the page is visible, with the history that it has seen.

import { fetchIncident, fetchIncidents, fetchLastMinute, fetchStatus } from "./api.js";

/** @import { Dump, Entry, Finding, Pool, Second, Status, ThreadGroup } from "./api.js" */

/**
 * One point of a pool's history. The rates are unknown at the first point, and after a gap.
 * @typedef {{seconds: number, active?: number, queued?: number, completions?: number, rejections?: number,
 *   atLeast?: boolean}} Sample
 * @typedef {ThreadGroup & {cpu?: number, runqueue?: number}} LoadedGroup With its recent use, in cores.
 */

export const historySeconds = 60;
export const longestGapSeconds = 5;

/** Thread groups cost the server a pass over /proc, so they are asked for less often. */
const pollsPerSweep = 5;

/** Polls come every second, so an older status says nothing of the present. */
const currentMilliseconds = 3000;

/** @param {ThreadGroup} group */
export const sizeOf = (group) => group.running + group.sleeping + group.uninterruptible + group.stopped;

/** @param {Record<string, number>} [counts] */
export const total = (counts = {}) => Object.values(counts).reduce((sum, each) => sum + each, 0);

/** @param {Pick<Pool, "process" | "name">} pool */
export const poolKey = (pool) => JSON.stringify([pool.process, pool.name]);

/**
 * A counter that went back was restarted.
 * @param {number | undefined} now
 * @param {number | undefined} before
 * @param {number} seconds
 */
const perSecond = (now, before, seconds) =>
  now !== undefined && before !== undefined && now >= before && seconds > 0
    ? (now - before) / seconds
    : undefined;

/** The server counts since its previous sample, which may be more than a second ago. @param {Second[]} seconds */
export const samplesOf = (seconds) =>
  seconds.map(({ time, active, queued, completions, rejections }, i) => {
    const elapsed = Math.max((Date.parse(time) - Date.parse(seconds[i - 1]?.time ?? time)) / 1000, 1);
    const rates = {
      completions: perSecond(completions, 0, elapsed),
      rejections: perSecond(rejections, 0, elapsed),
    };
    return { seconds: Date.parse(time) / 1000, active, queued, ...rates };
  });

export class Feed {
  /** @type {Status | undefined} */
  status;
  /** Absent until they have been listed. @type {Entry[] | undefined} */
  incidents;
  /** Why they could not be listed the last time. */
  incidentsError = "";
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
  /** The processes whose last minute was fetched. @type {Set<string>} */
  #seeded = new Set();
  #isListing = false;
  #sweptAt = 0;
  #polls = 0;
  #changed;

  /** @param {() => void} changed */
  constructor(changed) {
    this.#changed = changed;
  }

  /** Whether `status` can be taken for the present. */
  get isCurrent() {
    return !this.error && !this.paused && Date.now() - this.receivedAt < currentMilliseconds;
  }

  async run() {
    // A server that is frozen gives no error for a long time, and what is shown grows old meanwhile.
    const showAge = () => this.isCurrent || document.hidden || this.#changed();
    setInterval(showAge, 500);
    document.addEventListener("visibilitychange", showAge);
    for (;;) {
      if (!this.paused && !document.hidden) {
        await this.#poll().then(
          () => (this.error = ""),
          (error) => (this.error = error.message),
        );
        this.#changed();
      }
      await new Promise((resolve) => setTimeout(resolve, 1000));
    }
  }

  /**
   * The newest incident of this very finding, in these very processes: others may have had the name before.
   * @param {Finding} finding
   */
  incidentOf({ process, kind, pool = "", causeId }) {
    const service = this.status?.processes.find((each) => each.name === process);
    const pids = service ? [service.pid, ...service.descendants] : [];
    return this.incidents?.find(
      (entry) =>
        entry.process === process &&
        pids.includes(entry.pid) &&
        entry.kind === kind &&
        entry.pool === pool &&
        (!causeId || entry.causeIds?.includes(causeId)),
    );
  }

  /**
   * Whether the incident was recorded before the finding last cleared, and so may have had another cause.
   * @param {Entry} incident
   * @param {Finding} finding
   */
  isOfEarlierEpisode(incident, { kind, since = this.status?.time ?? "" }) {
    if (kind === "deadlock" || kind === "abandoned_lock") return false;
    // An incident can come before the watch sees its finding: by a second, or by a pass over every thread.
    const leadSeconds = kind === "exhaustion" ? 2 : 10;
    return Date.parse(incident.time) < Date.parse(since) - leadSeconds * 1000;
  }

  /**
   * The threads of a recorded dump that has this very deadlock, if there is one.
   * @param {Finding} finding
   */
  threadsOf(finding) {
    return this.#evidence.get(this.incidentOf(finding)?.id ?? "")?.threads ?? [];
  }

  async #poll() {
    // The second sweep comes at once, because a rate takes two.
    const sweep = this.#polls % pollsPerSweep === 0 || this.#polls === 1;
    const status = await fetchStatus(sweep, this.briefed);
    if (this.paused) return;
    const recorded = (/** @type {Status | undefined} */ each) =>
      each?.processes.map((p) => p.incidents).join();
    if (sweep || recorded(status) !== recorded(this.status)) this.#listIncidents();
    this.#polls += 1;
    this.status = status;
    this.receivedAt = Date.now();
    const seconds = Date.parse(status.time) / 1000;
    this.histories = new Map(status.pools.map((pool) => [poolKey(pool), this.#extended(pool, seconds)]));
    if (sweep) this.#takeGroups(status, seconds);
    this.#gatherEvidence(status);
  }

  /** It is not waited for, since it queues behind dumps, and must hold up no news. */
  async #listIncidents() {
    if (this.#isListing) return;
    this.#isListing = true;
    await fetchIncidents().then(
      (incidents) => Object.assign(this, { incidents, incidentsError: "" }),
      (error) => (this.incidentsError = error.message),
    );
    this.#isListing = false;
    if (this.status) this.#gatherEvidence(this.status);
    this.#changed();
  }

  /** Puts the minute before the page was opened in front of its pools' graphs. @param {string} process */
  async seed(process) {
    if (this.#seeded.has(process)) return;
    this.#seeded.add(process);
    for (const { pool, samples } of await fetchLastMinute(process).catch(() => [])) {
      const own = this.histories.get(poolKey({ process, name: pool }))?.samples ?? [];
      own.unshift(...samplesOf(samples).filter(({ seconds }) => seconds < (own[0]?.seconds ?? 0)));
    }
    this.#changed();
  }

  /** @param {Pool} pool @param {number} seconds */
  #extended(pool, seconds) {
    const { last, samples } = this.histories.get(poolKey(pool)) ?? { last: pool, samples: [] };
    const elapsed = seconds - (samples.at(-1)?.seconds ?? -Infinity);
    /** @type {Sample} */
    const sample = { seconds, active: pool.active, queued: pool.queued };
    if (elapsed <= longestGapSeconds) {
      sample.completions = perSecond(pool.completed, last.completed, elapsed);
      sample.rejections = perSecond(pool.rejected && total(pool.rejected), total(last.rejected), elapsed);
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
      each.kind === "deadlock" && this.briefed.includes(each.process ?? "")
        ? (this.incidentOf(each)?.id ?? [])
        : [],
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
