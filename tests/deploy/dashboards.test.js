import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { alerts, dashboards, panelsOf, scratchFolder, textOf, top } from "./repository.js";
import { schemaErrors } from "./schema.js";

const all = Object.values(dashboards);
const datasource = { type: "prometheus", uid: "${datasource}" };

/** @type {(dashboard: any) => Record<string, any>} */
const variablesOf = (dashboard) =>
  Object.fromEntries(
    dashboard.templating.list.map((/** @type {any} */ variable) => [variable.name, variable]),
  );

test("the committed JSON is what the generator gives", (t) => {
  const folder = scratchFolder(t);
  execFileSync(process.execPath, [join(top, "dashboards/src/generate.js"), folder]);
  assert.deepEqual(readdirSync(folder).sort(), ["fleet.json", "pool.json", "threads.json"]);
  assert.deepEqual(Object.keys(dashboards).sort(), readdirSync(folder).sort());
  for (const name of Object.keys(dashboards)) {
    const same = readFileSync(join(folder, name), "utf8") === textOf(`dashboards/${name}`);
    assert.ok(same, `dashboards/${name} is stale: npm run dashboards`);
  }
});

test("@grafana/schema accepts each dashboard, and refuses a spoilt one", () => {
  const spoilings = [
    ['"graphTooltip"', '"graphToolTip"'],
    ['"mode":"absolute"', '"mode":"exact"'],
    ['"layout":"le"', '"layout":"lt"'],
    ['"custom.fillOpacity"', '"custom.opacity"'],
  ];
  const pool = JSON.stringify(dashboards["pool.json"]);
  const errors = schemaErrors([...all, ...spoilings.map(([from, to]) => JSON.parse(pool.replace(from, to)))]);
  assert.deepEqual(errors.slice(0, all.length).flat(), []);
  spoilings.forEach((spoiling, index) => assert.notDeepEqual(errors[all.length + index], [], spoiling[1]));
});

for (const [name, dashboard] of Object.entries(dashboards)) {
  test(`${name} follows the conventions of Grafana's linter`, () => {
    const variables = variablesOf(dashboard);
    assert.deepEqual([variables.datasource.type, variables.datasource.query], ["datasource", "prometheus"]);
    for (const variable of [variables.job, variables.instance]) {
      assert.deepEqual([variable.multi, variable.allValue, variable.refresh], [true, ".+", 2]);
      assert.deepEqual(variable.datasource, datasource);
    }
    for (const panel of panelsOf(dashboard)) {
      assert.ok(panel.title && panel.description && panel.fieldConfig.defaults.unit, `panel ${panel.id}`);
      assert.deepEqual(panel.datasource, datasource);
      assert.equal(
        new Set(panel.targets.map((/** @type {any} */ target) => target.refId)).size,
        panel.targets.length,
      );
    }
    const queries = [...panelsOf(dashboard).flatMap((panel) => panel.targets), ...dashboard.annotations.list];
    for (const { expr } of queries) {
      assert.match(expr, /threadvitals_/);
      assert.doesNotMatch(
        expr,
        /threadvitals_\w+\b(?!\{job=~"\$job", instance=~"\$instance")/,
        "no job or instance",
      );
      assert.doesNotMatch(
        expr,
        /rate\(\w+\{[^}]*\}(?!\[\$__rate_interval\])/,
        "a rate over another interval",
      );
      assert.doesNotMatch(expr, /_total\{[^}]*\}(?!\[)/, "a bare counter");
    }
  });

  test(`the panels of ${name} fill the grid, with no gap or overlap`, () => {
    const check = (/** @type {any[]} */ panels, /** @type {number} */ top) => {
      const depths = Array(24).fill(top);
      for (const { title, gridPos } of panels) {
        for (let column = gridPos.x; column < gridPos.x + gridPos.w; ++column) {
          assert.equal(depths[column], gridPos.y, title);
          depths[column] += gridPos.h;
        }
      }
      assert.equal(new Set(depths).size, 1);
    };
    check(dashboard.panels, 0);
    for (const row of dashboard.panels) if (row.collapsed) check(row.panels, row.gridPos.y + 1);
  });

  test(`${name} links to the others, with its variables and time`, () => {
    const [{ type, tags, includeVars, keepTime }] = dashboard.links;
    assert.deepEqual([type, includeVars, keepTime], ["dashboards", true, true]);
    for (const other of all) assert.deepEqual(other.tags, tags);
  });
}

test("links from panels and alerts name a dashboard and its variables", () => {
  const fromPanels = JSON.stringify(all).match(/\/d\/[^"]*/g) ?? [];
  assert.notEqual(fromPanels.length, 0);
  for (const link of [...fromPanels, ...alerts.map((alert) => alert.annotations.dashboard)]) {
    const dashboard = all.find(({ uid }) => link.startsWith(`/d/${uid}?`));
    assert.ok(dashboard, link);
    for (const [, variable] of link.matchAll(/var-(\w+)=/g))
      assert.ok(variablesOf(dashboard)[variable], link);
  }
});

test("the services and their causes are on Fleet's first screen", () => {
  const first = panelsOf(dashboards["fleet.json"]).filter(({ gridPos }) => gridPos.y + gridPos.h <= 21);
  assert.deepEqual(
    first.slice(-3).map(({ title }) => title),
    ["Services, worst first", "What holds them up", "Findings"],
  );
});

test("the profilers name a service by a label, since their `params` are shared between profiles", () => {
  for (const path of ["config.alloy", "parca.yaml"]) {
    const settings = textOf(`deploy/profiling/${path}`).replace(/^\s*(#|\/\/).*$/gm, "");
    assert.match(settings, /__param_process/);
    assert.doesNotMatch(settings, /\bparams\b/);
  }
});
