// A Prometheus, asked as Grafana's data source asks it.
import assert from "node:assert/strict";

import { eventually } from "./repository.js";

/** @typedef {{metric: Record<string, string>, value?: [number, string], values?: [number, string][]}} Series */
/** @typedef {Record<string, string>} Values Of the variables, as they stand in a query. */

/** @type {(text: string, values: Values) => string} */
const filledIn = (text, values) =>
  text.replace(/\$(\w+)/g, (_, name) => values[name] ?? assert.fail(`no $${name}`));

/** A regular expression within a string of PromQL. @param {string[]} choices */
const anyOf = (choices) =>
  `(${choices.map((each) => each.replace(/[\\$^*{}[\]+?.()|]/g, "\\\\$&")).join("|")})`;

export class Prometheus {
  /** @param {string} url */
  constructor(url) {
    this.url = url;
  }

  /** @type {(path: string, parameters?: Record<string, string>) => Promise<any>} */
  async ask(path, parameters) {
    const answer = await (await fetch(`${this.url}api/v1/${path}?${new URLSearchParams(parameters)}`)).json();
    assert.equal(answer.status, "success", `${answer.error} in ${JSON.stringify(parameters)}`);
    return answer.data;
  }

  /** @param {string} query */
  awaitSeries(query) {
    return eventually(async () =>
      assert.notDeepEqual((await this.ask("query", { query })).result, [], query),
    );
  }

  /**
   * Over `$__range` up to now, in steps of `$__interval`.
   * @type {(target: {expr: string, instant?: boolean}, values: Values) => Promise<Series[]>}
   */
  async run(target, values) {
    const query = filledIn(target.expr, values);
    if (target.instant) return (await this.ask("query", { query })).result;
    const step = parseInt(values.__interval);
    const end = Math.floor(Date.now() / 1000 / step) * step;
    const range = { start: `${end - parseInt(values.__range)}`, end: `${end}`, step: `${step}` };
    return (await this.ask("query_range", { query, ...range })).result;
  }

  /**
   * Gives each variable what was chosen, which it must offer, or else All.
   * @type {(dashboard: any, chosen: Record<string, string>) => Promise<Values>}
   */
  async choose(dashboard, chosen) {
    /** @type {Values} */
    const values = { __interval: "2s", __rate_interval: "60s", __range: "900s", ...chosen };
    for (const { type, name, query, multi, allValue } of dashboard.templating.list) {
      if (type !== "query") continue;
      const [, selector, label] = /^label_values\((.*), (\w+)\)$/.exec(query) ?? assert.fail(query);
      const choices = await this.ask(`label/${label}/values`, { "match[]": filledIn(selector, values) });
      const one = chosen[name];
      assert.ok(one ? choices.includes(one) : multi, `$${name} does not offer ${one}, but ${choices}`);
      values[name] = !multi ? one : one ? anyOf([one]) : (allValue ?? anyOf(choices));
    }
    return values;
  }
}
