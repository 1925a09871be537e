// Runs the dashboards' queries on the demo's Prometheus, as Grafana would, while the shop's pool is exhausted.
import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { test } from "node:test";

import { alerts, dashboards, eventually, panelsOf, scratchFolder, startDemo } from "./repository.js";

/** @typedef {{metric: Record<string, string>, value?: [number, string], values?: [number, string][]}} Series */
/** @typedef {Record<string, string>} Values Of the variables. */

/** @type {(text: string, values: Values) => string} */
const filledIn = (text, values) =>
  text.replace(/\$(\w+)/g, (_, name) => values[name] ?? assert.fail(`no $${name}`));

class Prometheus {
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

  /** @type {(target: {expr: string, instant?: boolean}, values: Values) => Promise<Series[]>} */
  async run(target, values) {
    const query = filledIn(target.expr, values);
    const end = Date.now() / 1000;
    if (target.instant) return (await this.ask("query", { query })).result;
    return (await this.ask("query_range", { query, start: `${end - 300}`, end: `${end}`, step: "1" })).result;
  }

  /**
   * Waits for a query to give a number. A rate needs two samples, a group of threads has no series until its
   * first thread starts, and a scrape that times out hides every series until the next.
   * @type {(target: {expr: string, instant?: boolean}, values: Values, what: string) => Promise<Series[]>}
   */
  awaitData(target, values, what) {
    return eventually(async () => {
      const found = await this.run(target, values);
      assert.ok(found.flatMap(numbersOf).some(Number.isFinite), `${what} gives no data`);
      return found;
    });
  }

  /**
   * Gives each variable the value All where it has one, or else its first choice.
   * @type {(dashboard: any, preferAll: boolean) => Promise<Values>}
   */
  async choose(dashboard, preferAll) {
    /** @type {Values} */
    const values = { __rate_interval: "1m", __range: "300s" };
    for (const { type, name, query, allValue } of dashboard.templating.list) {
      if (type !== "query") continue;
      const [, selector, label] = /^label_values\((.*), (\w+)\)$/.exec(query) ?? assert.fail(query);
      const choices = await this.ask(`label/${label}/values`, { "match[]": filledIn(selector, values) });
      assert.notEqual(choices.length, 0, `$${name} offers nothing`);
      // Only this pool of the shop has had every kind of event, and has threads that wait.
      const one = ["pool", "group"].includes(name) ? "orders" : choices[0];
      assert.ok(choices.includes(one), `$${name} does not offer ${one}`);
      values[name] = preferAll && allValue ? allValue : one;
    }
    return values;
  }
}

/** @param {Series} series */
const numbersOf = (series) => (series.values ?? [series.value]).map((sample) => Number(sample?.[1]));

test("the dashboards and rules, on a Prometheus that scrapes the demo", async (t) => {
  const folder = scratchFolder(t);
  const demo = startDemo(folder, "stay");
  await eventually(() =>
    assert.ok(demo.child.exitCode !== null || demo.output.includes("Ctrl-C"), demo.output),
  );
  const prometheus = new Prometheus(
    /^Prometheus +(http.*)$/m.exec(demo.output)?.[1] ?? assert.fail(demo.output),
  );

  /**
   * The latest values of a panel, by column or by series, without the rows of the other pools.
   * @type {(name: string, title: string) => Promise<Record<string, number>>}
   */
  async function shown(name, title) {
    const panel = panelsOf(dashboards[name]).find((each) => each.title === title);
    const values = await prometheus.choose(dashboards[name], true);
    /** @type {Record<string, number>} */
    const numbers = {};
    for (const target of panel.targets) {
      const column = panel.fieldConfig.overrides.find(
        (/** @type {any} */ { matcher }) => matcher.options === `Value #${target.refId}`,
      );
      for (const series of await prometheus.run(target, values)) {
        if (series.metric.pool && series.metric.pool !== "orders") continue;
        const legend = column?.properties[0].value ?? target.legendFormat ?? title;
        const key = legend.replace(
          /\{\{(\w+)\}\}/g,
          (/** @type {string[]} */ ...match) => series.metric[match[1]],
        );
        numbers[key] = numbersOf(series).at(-1) ?? NaN;
      }
    }
    return numbers;
  }

  // First, since the hung tasks count as stuck after a minute.
  await t.test("the panels show the exhausted pool", () =>
    eventually(async () => {
      const { State, Active, Max, Queued, Busy } = await shown("fleet.json", "Pools, worst first");
      assert.deepEqual({ State, Active, Max, Queued }, { State: 4, Active: 8, Max: 8, Queued: 16 });
      assert.ok(Busy > 0 && Busy <= 1);
      assert.equal((await shown("fleet.json", "Processes, worst first")).State, 0);
      assert.deepEqual(await shown("pool.json", "Workers"), {
        active: 8,
        threads: 8,
        core: 8,
        largest: 8,
        max: 8,
      });
      assert.deepEqual(await shown("pool.json", "Queue depth"), { queued: 16, capacity: 16 });
      assert.deepEqual(await shown("pool.json", "Findings"), { exhaustion: 1, starvation: 0, stuck_task: 0 });
      assert.deepEqual(Object.keys(await shown("pool.json", "Time running, by kind")), ["checkout"]);
      assert.equal((await shown("threads.json", "Threads by group"))["orders in shop"], 8);
      assert.equal((await shown("threads.json", "Waiting threads"))["orders in shop: io"], 8);
      assert.deepEqual(await shown("fleet.json", "Deadlocked threads"), { "Deadlocked threads": 0 });
    }),
  );

  for (const [name, dashboard] of Object.entries(dashboards)) {
    for (const preferAll of [true, false]) {
      await t.test(
        `every query of ${name} gives data, with ${preferAll ? "All" : "one of each"} chosen`,
        async () => {
          const values = await prometheus.choose(dashboard, preferAll);
          const marks = dashboard.annotations.list.map((/** @type {any} */ mark) => ({
            ...mark,
            targets: [mark.target],
          }));
          for (const panel of [...panelsOf(dashboard), ...marks]) {
            for (const target of panel.targets) {
              const what = `${panel.title ?? panel.name}, query ${target.refId}`;
              const found = await prometheus.awaitData(target, values, what);
              const texts = [target.legendFormat, panel.titleFormat, panel.textFormat].join();
              for (const [, label] of texts.matchAll(/\{\{(\w+)\}\}/g)) {
                assert.ok(label in found[0].metric, `${what} has no label ${label}`);
              }
            }
          }
        },
      );
    }
  }

  await t.test("every selector in the rules matches a series, and every rule evaluates", async () => {
    for (const { expr } of alerts) {
      for (const selector of expr.match(/threadvitals_\w+(\{[^}]*\})?/g)) {
        await prometheus.awaitData({ expr: selector, instant: true }, {}, selector);
      }
    }
    await eventually(async () => {
      const { groups } = await prometheus.ask("rules");
      /** @type {any[]} */
      const rules = groups.flatMap((/** @type {any} */ group) => group.rules);
      assert.equal(rules.filter(({ health }) => health === "ok").length, alerts.length);
    });
  });

  await t.test("the addresses that the demo prints answer", async () => {
    const urls = demo.output.match(/(?<=^(the live page|a fresh dump|metrics|Prometheus) +)http.*/gm) ?? [];
    assert.equal(urls.length, 4);
    for (const url of urls) assert.equal((await fetch(url)).status, 200, url);
  });

  await t.test("Ctrl-C ends the demo, and leaves nothing", async () => {
    demo.child.kill("SIGINT");
    assert.equal(await demo.status, 130);
    assert.deepEqual(readdirSync(folder), []);
    await assert.rejects(prometheus.ask("rules"));
  });
});
