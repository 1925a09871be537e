// A table with a row for each set of labels, and a column for each query.
import * as common from "@grafana/grafana-foundation-sdk/common";
import { PromQueryFormat } from "@grafana/grafana-foundation-sdk/prometheus";
import * as tables from "@grafana/grafana-foundation-sdk/table";

import { headed, named, refId, thresholds } from "./panels.js";
import { now } from "./queries.js";

/**
 * @typedef {object} Column
 * @property {string} name
 * @property {string} expr
 * @property {string} [unit]
 * @property {number} [decimals]
 * @property {import("./panels.js").Levels} [levels] Colours the text.
 * @property {boolean} [bar] Draws a share as a bar.
 * @property {Record<string, string>} [states] Shows 0, 1, 2... as these words, on these colours.
 */

/**
 * @typedef {object} TableOptions
 * @property {string[]} labels The columns that name a row, in order.
 * @property {Column[]} columns
 * @property {string[]} sortBy Columns' names; the highest come first.
 * @property {Record<string, {title: string, url: string}>} [links] By label.
 */

/** @param {Column} column */
function propertiesOf({ name, unit, decimals, levels, bar, states }) {
  /** @type {Record<string, unknown>} */
  const properties = { displayName: name, unit: unit ?? "short" };
  if (decimals) properties.decimals = decimals;
  if (levels) {
    properties.thresholds = thresholds(levels, bar ? "green" : "text").build();
    properties.color = { mode: "thresholds" };
    properties["custom.cellOptions"] = bar ? { type: "gauge", mode: "basic" } : { type: "color-text" };
  }
  if (bar) Object.assign(properties, { min: 0, max: 1, decimals: 0 });
  if (states) {
    properties.mappings = [named(states)];
    properties["custom.cellOptions"] = { type: "color-background", mode: "basic" };
    properties["custom.align"] = "center";
  }
  return Object.entries(properties).map(([id, value]) => ({ id, value }));
}

/** @param {Omit<import("./panels.js").Heading, "unit"> & TableOptions} options */
export function table(options) {
  const { labels, columns } = options;
  // Grafana names a query's column so.
  const fields = columns.map((_, index) => (columns.length > 1 ? `Value #${refId(index)}` : "Value"));
  const order = Object.fromEntries([...labels, ...fields].map((field, index) => [field, index]));
  // Under any other unit, a label such as 8080 would be shown, and linked to, as "8.08 K".
  const panel = headed(new tables.PanelBuilder(), { ...options, unit: "string" }, 24)
    .height(9)
    .minWidth(90)
    .withTransformation({ id: "merge", options: {} })
    .withTransformation({ id: "organize", options: { excludeByName: { Time: true }, indexByName: order } })
    .sortBy(
      options.sortBy.map((name) => new common.TableSortByFieldStateBuilder().displayName(name).desc(true)),
    );
  for (const label of labels) {
    const link = options.links?.[label];
    panel.overrideByName(label, [
      { id: "custom.filterable", value: true },
      ...(link ? [{ id: "links", value: [link] }] : []),
    ]);
  }
  columns.forEach((column, index) => {
    // Rows are merged by all their labels, so each query must have the same ones and no metric name.
    const expr = `max by (${labels.join(", ")}) (${column.expr})`;
    panel.withTarget(now(expr).format(PromQueryFormat.Table).refId(refId(index)));
    panel.overrideByName(fields[index], propertiesOf(column));
  });
  return panel;
}
