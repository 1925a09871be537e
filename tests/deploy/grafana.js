// What a panel shows, as near as can be had without a Grafana server. The transformations, overrides, units,
// mappings, colours and links are worked out by Grafana's own @grafana/data. What the server adds is imitated:
// the data source's frames, the list of standard options, and the variables in links.
import assert from "node:assert/strict";
import { createRequire } from "node:module";

/** @import { Prometheus, Series, Values } from "./prometheus.js" */
/** @typedef {{text: string, number: number, colour: string, link?: string}} Shown */

// It expects a browser, from which it only reads settings. One of its dependencies would want a whole one if it
// saw this.
const load = createRequire(import.meta.url);
load("react-use");
const localStorage = { getItem: () => null };
Object.defineProperties(globalThis, {
  window: { value: { localStorage, addEventListener() {} } },
  localStorage: { value: localStorage },
  navigator: { value: { languages: ["en"] } },
});
const grafana = load("@grafana/data");

const theme = grafana.createTheme();
/** @type {(colour: string) => string} */
const hex = (colour) => grafana.colorManipulator.asHexString(colour).toLowerCase();
/** @type {(name: string) => string} */
export const colour = (name) => hex(theme.visualization.getColorByName(name));

grafana.standardTransformersRegistry.setInit(() =>
  [grafana.standardTransformers.mergeTransformer, grafana.standardTransformers.organizeFieldsTransformer].map(
    (transformation) => ({ id: transformation.id, name: transformation.name, transformation }),
  ),
);

const fieldConfigRegistry = new grafana.FieldConfigOptionsRegistry(() =>
  [
    "displayName",
    "unit",
    "decimals",
    "min",
    "max",
    "noValue",
    "links",
    "mappings",
    "thresholds",
    "color",
  ].map((id) => ({
    id,
    name: id,
    path: id,
    process: grafana.identityOverrideProcessor,
    shouldApply: (/** @type {any} */ field) =>
      !["decimals", "min", "max"].includes(id) || field.type === "number",
  })),
);

/** @type {(text: string, scope?: any) => string} */
function replaceVariables(text, scope) {
  const { data: frames, frame, field, rowIndex } = scope?.__dataContext?.value ?? {};
  return text.replace(/\$\{(__data\.fields|__field\.labels)\.(\w+):percentencode\}/g, (_, source, name) => {
    const row = grafana.getFieldDisplayValuesProxy({ frame: frame ?? frames[0], rowIndex });
    const value = source === "__field.labels" ? field.labels[name] : row[name];
    return encodeURIComponent(String(value ?? assert.fail(`a link needs the label ${name}`)));
  });
}

/** @param {Series} series */
const samplesOf = ({ values, value }) => values ?? (value ? [value] : []);

/** @type {(target: any, found: Series[], isOnly: boolean) => any[]} */
function framesOf({ refId, format, legendFormat }, found, isOnly) {
  const fieldsOf = (/** @type {[number, string][]} */ samples, /** @type {object} */ value) => [
    { name: "Time", type: "time", values: samples.map(([time]) => time * 1000) },
    { name: "Value", type: "number", values: samples.map(([, text]) => parseFloat(text)), ...value },
  ];
  if (format === "table") {
    const [time, value] = fieldsOf(found.flatMap(samplesOf), isOnly ? {} : { name: `Value #${refId}` });
    const labels = [...new Set(found.flatMap(({ metric }) => Object.keys(metric)))].map((name) => ({
      name,
      type: "string",
      values: found.map(({ metric }) => metric[name] ?? ""),
    }));
    // The queries of one panel are made for one moment.
    return [
      grafana.createDataFrame({ refId, fields: [{ ...time, values: found.map(() => 0) }, ...labels, value] }),
    ];
  }
  return found.map((series) => {
    const displayNameFromDS = legendFormat?.replace(
      /\{\{(\w+)\}\}/g,
      (/** @type {string[]} */ ...match) =>
        series.metric[match[1]] ?? assert.fail(`a legend needs the label ${match[1]}`),
    );
    const value = { labels: series.metric, config: { displayNameFromDS } };
    return grafana.createDataFrame({ refId, fields: fieldsOf(samplesOf(series), value) });
  });
}

/** @type {(field: any, row: number) => Shown} */
function cell(field, row) {
  const display = field.display(field.values[row]);
  const [link] = field.getLinks({ valueRowIndex: row });
  return {
    text: grafana.formattedValueToString(display),
    number: field.values[row],
    colour: display.color && hex(display.color),
    link: link?.href,
  };
}

/** @type {(panel: any, frames: any[]) => Promise<any[]>} */
async function prepared(panel, frames) {
  const data = await new Promise((next, error) =>
    grafana.transformDataFrame(panel.transformations ?? [], frames).subscribe({ next, error }),
  );
  const { fieldConfig } = panel;
  return grafana.applyFieldOverrides({ data, fieldConfig, fieldConfigRegistry, replaceVariables, theme });
}

/** What a panel shows when no query gives anything. @type {(panel: any) => Promise<Shown>} */
export async function withoutData(panel) {
  const [frame] = await prepared(panel, [
    grafana.createDataFrame({ fields: [{ name: "Value", type: "number", values: [null] }] }),
  ]);
  return cell(frame.fields[0], 0);
}

/**
 * A table's rows in their order, by column. Any other panel is one row, with each series' last value, and its
 * greatest as `peak`. `empty` has the queries that gave no number.
 * @type {(panel: any, prometheus: Prometheus, values: Values) =>
 *   Promise<{rows: Record<string, Shown & {peak?: number}>[], empty: string[]}>}
 */
export async function shownBy(panel, prometheus, values) {
  const frames = [];
  const empty = [];
  for (const target of panel.targets) {
    const found = await prometheus.run(target, values);
    if (!found.flatMap(samplesOf).some(([, text]) => Number.isFinite(Number(text)))) empty.push(target.refId);
    frames.push(...framesOf(target, found, panel.targets.length === 1));
  }
  if (empty.length === panel.targets.length) return { rows: [], empty };
  const data = await prepared(panel, frames);
  if (panel.type !== "table") {
    const series = data.map((frame) => {
      const field = frame.fields[1];
      const peak = Math.max(...field.values.filter(Number.isFinite));
      return [field.config.displayNameFromDS ?? panel.title, { ...cell(field, frame.length - 1), peak }];
    });
    return { rows: [Object.fromEntries(series)], empty };
  }
  assert.equal(data.length, 1, `${panel.title} is not merged into one table`);
  const [frame] = data;
  const rows = Array.from({ length: frame.length }, (_, row) =>
    Object.fromEntries(
      frame.fields.map((/** @type {any} */ field) => [
        grafana.getFieldDisplayName(field, frame),
        cell(field, row),
      ]),
    ),
  );
  for (const { displayName } of panel.options.sortBy.toReversed())
    rows.sort((a, b) => (b[displayName].number ?? -1) - (a[displayName].number ?? -1));
  return { rows, empty };
}
