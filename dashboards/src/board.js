// What surrounds the panels on every dashboard: variables, annotations and links.
import * as dashboard from "@grafana/grafana-foundation-sdk/dashboard";

import { BY_PROCESS, PROCESS, TARGET, datasource, series, within } from "./queries.js";

const TAG = "threadvitals";

/**
 * A variable that offers the values of the label of its name.
 * @param {string} name
 * @param {string} selector
 */
export function oneOf(name, selector) {
  return new dashboard.QueryVariableBuilder(name)
    .label(name[0].toUpperCase() + name.slice(1))
    .datasource(datasource)
    .query(`label_values(${selector}, ${name})`)
    .refresh(dashboard.VariableRefresh.OnTimeRangeChanged)
    .sort(dashboard.VariableSort.AlphabeticalCaseInsensitiveAsc);
}

/** @type {typeof oneOf} */
export const anyOf = (name, selector) =>
  oneOf(name, selector).multi(true).includeAll(true).allValue(".+").current({ text: "All", value: "$__all" });

/**
 * `process` offers only the services of the units and pods that are chosen, and its All stands for just those. A
 * service with no unit or pod is found by `up`, which has neither label.
 */
function serviceVariables() {
  const info = within(TARGET).metric("process_info");
  const origin = 'unit=~"$unit", namespace=~"$namespace", pod=~"$pod"';
  const services = `{__name__=~"threadvitals_(up|process_info)", ${TARGET}, ${origin}}`;
  return [
    anyOf("unit", info).allValue(".*"),
    anyOf("namespace", info).allValue(".*"),
    anyOf("pod", within(TARGET).metric("process_info", 'namespace=~"$namespace"')).allValue(".*"),
    anyOf("process", services).label("Service").allValue(""),
  ];
}

/**
 * The address of a dashboard for what was clicked, with the same data source and time range.
 * @param {string} uid
 * @param {string} labels Separated by commas.
 * @param {"__data.fields" | "__field.labels"} source A table's row, or a graph's series.
 */
export function urlOf(uid, labels, source) {
  const variables = labels.split(", ").map((label) => `var-${label}=\${${source}.${label}:percentencode}`);
  return `/d/${uid}?${["${datasource:queryparam}", ...variables, "${__url_time_range}"].join("&")}`;
}

function incidentMarks() {
  const expr = `sum by (${BY_PROCESS}, kind) (${within(PROCESS).rate("incidents_total")}) > 0`;
  // Older versions of Grafana read `expr`, and newer ones `target`.
  return new dashboard.AnnotationQueryBuilder()
    .name("Incidents")
    .datasource(datasource)
    .enable(true)
    .iconColor("red")
    .expr(expr)
    .target(series(expr, "{{kind}}").refId("Anno"))
    .titleFormat("Incident: {{kind}}")
    .textFormat("Read the dump of {{process}} at /incidents on {{instance}}")
    .tagKeys("kind,process,instance");
}

/**
 * @typedef {object} Board
 * @property {string} uid
 * @property {string} title
 * @property {string} description
 * @property {dashboard.QueryVariableBuilder[]} [variables] Those after job, instance and process.
 * @property {Record<string, {build(): dashboard.Panel}[]>} rows Each row's title, and its panels.
 * @property {Board["rows"]} [declaredRows] Those that only a pool of the library fills. They start closed.
 */

/** @param {dashboard.Dashboard} built */
function withoutUnwantedDefaults(built) {
  // The SDK would hide links and annotations in a menu, and gives every variable an interval's settings.
  for (const control of [...(built.links ?? []), ...(built.annotations?.list ?? [])])
    delete control.placement;
  for (const variable of built.templating?.list ?? []) {
    if (variable.allValue === "") delete variable.allValue;
    delete variable.auto;
    delete variable.auto_min;
    delete variable.auto_count;
  }
  // Its tables have an empty footer, in a form that Grafana has since dropped.
  for (const panel of built.panels ?? []) if ("options" in panel) delete panel.options.footer;
  return built;
}

/**
 * A closed row holds its panels, and is one line high.
 * @param {any[]} panels
 * @param {number} openRows How many stay open.
 */
function closeRows(panels, openRows) {
  const first = panels.filter((panel) => panel.type === "row")[openRows];
  if (!first) return panels;
  const rest = panels.splice(panels.indexOf(first));
  let [y, lift] = [first.gridPos.y, 0];
  for (const panel of rest) {
    if (panel.type === "row") {
      lift = panel.gridPos.y - y++;
      panels.push(Object.assign(panel, { collapsed: true, panels: [] }));
    } else {
      panels.at(-1).panels.push(panel);
    }
    panel.gridPos.y -= lift;
  }
  return panels;
}

/** @param {Board} options */
export function board({ uid, title, description, variables = [], rows, declaredRows = {} }) {
  const builder = new dashboard.DashboardBuilder(`threadvitals / ${title}`)
    .uid(uid)
    .description(description)
    .tags([TAG])
    .readonly()
    .tooltip(dashboard.DashboardCursorSync.Crosshair)
    .time({ from: "now-1h", to: "now" })
    .refresh("30s")
    .variables([
      new dashboard.DatasourceVariableBuilder("datasource").label("Data source").type("prometheus"),
      anyOf("job", "threadvitals_build_info"),
      anyOf("instance", 'threadvitals_build_info{job=~"$job"}'),
      ...serviceVariables(),
      ...variables,
    ])
    .annotation(incidentMarks())
    .link(
      new dashboard.DashboardLinkBuilder("threadvitals")
        .type(dashboard.DashboardLinkType.Dashboards)
        .tags([TAG])
        .includeVars(true)
        .keepTime(true),
    );
  for (const [name, panels] of Object.entries(rows)) {
    builder.withRow(new dashboard.RowBuilder(name));
    for (const panel of panels) builder.withPanel(panel);
  }
  for (const [name, panels] of Object.entries(declaredRows)) {
    builder.withRow(new dashboard.RowBuilder(`${name} (declared pools only)`));
    for (const panel of panels) builder.withPanel(panel);
  }
  const built = withoutUnwantedDefaults(builder.build());
  built.panels?.forEach((panel, index) => (panel.id = index + 1));
  built.panels = closeRows(built.panels ?? [], Object.keys(rows).length);
  return built;
}
