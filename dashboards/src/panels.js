// The kinds of panel, each with the settings that it has on every dashboard.
import * as common from "@grafana/grafana-foundation-sdk/common";
import * as dashboard from "@grafana/grafana-foundation-sdk/dashboard";
import * as heatmaps from "@grafana/grafana-foundation-sdk/heatmap";
import { PromQueryFormat } from "@grafana/grafana-foundation-sdk/prometheus";
import * as stats from "@grafana/grafana-foundation-sdk/stat";
import * as statetimeline from "@grafana/grafana-foundation-sdk/statetimeline";
import * as timeseries from "@grafana/grafana-foundation-sdk/timeseries";

import { datasource, now, series } from "./queries.js";

/** @typedef {{title: string, description: string, unit: string, width?: number}} Heading */
/** @typedef {Record<string, number>} Levels Each colour, and the value from which it applies. */

/** Counters are shown per second, and Grafana has no unit for threads or switches. */
export const PER_SECOND = "suffix:/s";

/** @type {(levels: Levels, base: string) => dashboard.ThresholdsConfigBuilder} */
export const thresholds = (levels, base) =>
  new dashboard.ThresholdsConfigBuilder()
    .mode(dashboard.ThresholdsMode.Absolute)
    .steps([
      { color: base, value: null },
      ...Object.entries(levels).map(([color, value]) => ({ color, value })),
    ]);

/** @param {dashboard.FieldColorModeId} mode */
const colouring = (mode) => new dashboard.FieldColorBuilder().mode(mode);

/**
 * @template {{title(t: string): P, description(d: string): P, unit(u: string): P, span(w: number): P,
 *   datasource(d: common.DataSourceRef): P}} P
 * @param {P} panel
 * @param {Heading} heading
 * @param {number} usualWidth Of Grafana's 24 columns.
 */
export function headed(panel, { title, description, unit, width }, usualWidth) {
  return panel
    .title(title)
    .description(description)
    .unit(unit)
    .span(width ?? usualWidth)
    .datasource(datasource);
}

/** With no data, a panel would take its lowest threshold's green. */
const unmeasured = {
  match: dashboard.SpecialValueMatch.NullAndNan,
  result: { text: "Not measured", color: "text" },
};

/**
 * A number as of the end of the range. With `levels` it is green below the first of them. Of several named
 * queries, only those with data are shown.
 * @param {Heading & {expr: string | Record<string, string>, levels?: Levels}} options
 */
export function stat(options) {
  const targets =
    typeof options.expr === "string"
      ? [now(options.expr)]
      : Object.entries(options.expr).map(([name, expr]) => now(expr).legendFormat(name));
  return headed(new stats.PanelBuilder(), options, 4)
    .height(4)
    .targets(targets.map((target, index) => target.refId(refId(index))))
    .textMode(targets.length > 1 ? common.BigValueTextMode.ValueAndName : common.BigValueTextMode.Auto)
    .noValue("Not measured")
    .reduceOptions(new common.ReduceDataOptionsBuilder().calcs(["lastNotNull"]))
    .graphMode(common.BigValueGraphMode.None)
    .colorScheme(colouring(dashboard.FieldColorModeId.Thresholds))
    .thresholds(thresholds(options.levels ?? {}, options.levels ? "green" : "text"))
    .mappings([{ type: dashboard.MappingType.SpecialValue, options: unmeasured }]);
}

/**
 * A count of what only stacks show. It is never a green 0 while the query `unchecked` has a series.
 * @param {Heading & {expr: string, unchecked: string}} options
 */
export function checkedStat({ expr, unchecked, ...heading }) {
  const counted = `${expr} > 0 or -group(${unchecked}) or ${expr}`;
  return stat({ ...heading, expr: counted, levels: { red: 1 } }).mappings([
    { type: dashboard.MappingType.ValueToText, options: { "-1": { text: "Not checked", color: "orange" } } },
    { type: dashboard.MappingType.SpecialValue, options: unmeasured },
  ]);
}

/**
 * @typedef {object} GraphOptions
 * @property {Record<string, string>} queries Each legend, and its expression.
 * @property {Record<string, string>} [colours] By series name.
 * @property {string[]} [limits] The series to draw as dashed lines.
 * @property {Levels} [levels] Drawn as dashed lines.
 * @property {boolean} [stacked]
 * @property {boolean} [ranked] For many series: the legend is a table, with the highest first.
 */

/** @param {Heading & GraphOptions} options */
export function graph(options) {
  const legend = new common.VizLegendOptionsBuilder()
    .showLegend(true)
    .placement(common.LegendPlacement.Bottom)
    .displayMode(common.LegendDisplayMode.List);
  if (options.ranked) {
    legend
      .displayMode(common.LegendDisplayMode.Table)
      .calcs(["lastNotNull", "max"])
      .sortBy("Max")
      .sortDesc(true);
  }
  const panel = headed(new timeseries.PanelBuilder(), options, 12)
    .height(options.ranked ? 10 : 8)
    .min(0)
    .lineWidth(1)
    .fillOpacity(options.stacked ? 50 : options.ranked ? 0 : 10)
    // Only so is a point drawn that has no neighbour, such as a rarely used pool's percentile.
    .showPoints(common.VisibilityMode.Auto)
    .pointSize(3)
    .colorScheme(colouring(dashboard.FieldColorModeId.PaletteClassic))
    .legend(legend)
    .tooltip(
      new common.VizTooltipOptionsBuilder()
        .mode(common.TooltipDisplayMode.Multi)
        .sort(common.SortOrder.Descending),
    );
  Object.entries(options.queries).forEach(([name, expr], index) => {
    panel.withTarget(series(expr, name).refId(refId(index)));
  });
  if (options.stacked) panel.stacking(new common.StackingConfigBuilder().mode(common.StackingMode.Normal));
  if (options.levels) {
    panel
      .thresholds(thresholds(options.levels, "transparent"))
      .thresholdsStyle(
        new common.GraphThresholdsStyleConfigBuilder().mode(common.GraphThresholdsStyleMode.Dashed),
      );
  }
  for (const [name, fixedColor] of Object.entries(options.colours ?? {})) {
    panel.overrideByName(name, [{ id: "color", value: { mode: "fixed", fixedColor } }]);
  }
  for (const name of options.limits ?? []) {
    panel.overrideByName(name, [
      { id: "custom.lineStyle", value: { fill: "dash", dash: [8, 8] } },
      { id: "custom.fillOpacity", value: 0 },
    ]);
  }
  return panel;
}

/** @param {number} index */
export const refId = (index) => String.fromCharCode("A".charCodeAt(0) + index);

/**
 * A histogram of seconds. The data source turns the cumulative buckets into plain ones.
 * @param {Omit<Heading, "unit"> & {bucketRates: string}} options
 */
export function heatmap(options) {
  return headed(new heatmaps.PanelBuilder(), { ...options, unit: PER_SECOND }, 12)
    .height(9)
    .maxDataPoints(120)
    .withTarget(
      series(`sum by (le) (${options.bucketRates})`, "{{le}}").format(PromQueryFormat.Heatmap).refId("A"),
    )
    .calculate(false)
    .rowsFrame(new heatmaps.RowsHeatmapOptionsBuilder().layout(common.HeatmapCellLayout.Le).value("Tasks"))
    .yAxis(new heatmaps.YAxisConfigBuilder().unit("s").axisPlacement(common.AxisPlacement.Left))
    .cellValues(new heatmaps.CellValuesBuilder().unit(PER_SECOND))
    .filterValues(new heatmaps.FilterValueRangeBuilder().le(1e-9))
    .color(
      new heatmaps.HeatmapColorOptionsBuilder()
        .mode(heatmaps.HeatmapColorMode.Scheme)
        .scheme("Oranges")
        .fill("dark-orange")
        .exponent(0.5)
        .steps(64),
    )
    .showValue(common.VisibilityMode.Never)
    .tooltip(new heatmaps.HeatmapTooltipBuilder().mode(common.TooltipDisplayMode.Single).yHistogram(true));
}

/**
 * A bar for each series: red while it is 1, and green while it is 0.
 * @param {Omit<Heading, "unit"> & {expr: string, legend: string}} options
 */
export function timeline(options) {
  return headed(new statetimeline.PanelBuilder(), { ...options, unit: "none" }, 24)
    .height(5)
    .withTarget(series(options.expr, options.legend).refId("A"))
    .colorScheme(colouring(dashboard.FieldColorModeId.Fixed).fixedColor("text"))
    .mappings([named({ clear: "green", holds: "red" })])
    .mergeValues(true)
    .showValue(common.VisibilityMode.Never)
    .legend(new common.VizLegendOptionsBuilder().showLegend(false))
    .tooltip(new common.VizTooltipOptionsBuilder().mode(common.TooltipDisplayMode.Single));
}

/**
 * Shows 0, 1, 2... as words.
 * @param {Record<string, string>} states Each word in that order, and its colour.
 * @returns {dashboard.ValueMapping}
 */
export function named(states) {
  const results = Object.entries(states).map(([text, color], index) => [index, { text, color, index }]);
  return { type: dashboard.MappingType.ValueToText, options: Object.fromEntries(results) };
}
