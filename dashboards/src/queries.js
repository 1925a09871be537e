// The PromQL that the dashboards share.
import * as prometheus from "@grafana/grafana-foundation-sdk/prometheus";

export const datasource = { type: "prometheus", uid: "${datasource}" };

export const TARGET = 'job=~"$job", instance=~"$instance"';
export const PROCESS = `${TARGET}, process=~"$process"`;

/** The labels that tell one process, and one pool, from another. */
export const BY_PROCESS = "job, instance, process";
export const BY_POOL = `${BY_PROCESS}, pool`;

/**
 * Writes selectors that all carry the matchers in `scope`.
 * @param {string} scope
 */
export function within(scope) {
  /** @type {(name: string, matchers?: string) => string} */
  const metric = (name, matchers) => `threadvitals_${name}{${scope}${matchers ? `, ${matchers}` : ""}}`;
  /** @type {typeof metric} */
  const rate = (name, matchers) => `rate(${metric(name, matchers)}[$__rate_interval])`;
  /**
   * A gauge's greatest value around each step. A long range has steps of minutes, between which a plain gauge
   * would hide a short hang.
   * @type {typeof metric}
   */
  const peak = (name, matchers) => `max_over_time(${metric(name, matchers)}[$__rate_interval])`;
  /** @type {typeof metric} */
  const overRange = (name, matchers) => `increase(${metric(name, matchers)}[$__range])`;
  /** @type {typeof metric} */
  const rangeTotal = (name, matchers) => `round(sum(${overRange(name, matchers)}))`;
  // A probe that was not told its limit reports 0.
  const limit = `(${metric("pool_max_threads")} > 0 or ${metric("pool_threads")})`;
  // A process that could not be checked has no series for what needs its stacks.
  const unchecked = `(${metric("stacks_readable")} == 0 or ${metric("stacks_readable")} unless ${metric("deadlocked_threads")})`;
  const uncheckedCount = `count(${unchecked}) or 0 * count(${metric("stacks_readable")})`;
  return { metric, rate, peak, overRange, rangeTotal, limit, unchecked, uncheckedCount };
}

/**
 * Keeps ten series for the whole range. A plain topk would choose afresh at every step.
 * @param {string} expr
 * @param {string} rank A function over `$__range`, which is then taken at the range's end.
 */
export function worstTen(expr, rank) {
  return `(${expr}) and topk(10, ${rank.replaceAll("[$__range]", "[$__range] @ end()")})`;
}

/** @param {string} expr */
function query(expr) {
  return new prometheus.DataqueryBuilder()
    .datasource(datasource)
    .editorMode(prometheus.QueryEditorMode.Code)
    .expr(expr);
}

/** @type {(expr: string, legend: string) => prometheus.DataqueryBuilder} */
export const series = (expr, legend) => query(expr).legendFormat(legend).range();

/** @type {(expr: string) => prometheus.DataqueryBuilder} */
export const now = (expr) => query(expr).instant();
