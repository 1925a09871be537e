// Validates dashboards against @grafana/schema. That is a set of TypeScript types, so each dashboard is
// written out as a typed constant, and compiled.
import { join } from "node:path";
import ts from "typescript";

import { panelsOf, top } from "./repository.js";

/** @type {Record<string, string>} */
const plugins = {
  heatmap: "Heatmap",
  stat: "Stat",
  "state-timeline": "StateTimeline",
  table: "Table",
  timeseries: "TimeSeries",
};

const prelude = `
import type * as schema from "@grafana/schema";
// JSON holds an enumeration's values, not its members.
type Json<T> = unknown extends T ? unknown : T extends string ? \`\${T}\` : T extends object ? { [K in keyof T]: Json<T[K]> } : T;
// The schema leaves a data source's part of an annotation open.
type Prometheus = Partial<Record<"expr" | "titleFormat" | "textFormat" | "tagKeys", string>>;
type Annotation = Omit<schema.AnnotationQuery, "target"> & Prometheus & { target: object };
type Dashboard = Omit<schema.Dashboard, "annotations"> & { annotations: { list: Annotation[] } };
`;

/** @param {any} dashboard */
function typedValues(dashboard) {
  const values = [["Dashboard", dashboard]];
  for (const { type, options, fieldConfig } of panelsOf(dashboard)) {
    const name = plugins[type];
    const plugin = `import("@grafana/schema/dist/esm/raw/composable/${name.toLowerCase()}/panelcfg/x/${name}PanelCfg_types.gen")`;
    values.push([`${plugin}.Options`, options]);
    const customs = fieldConfig.defaults.custom ? [fieldConfig.defaults.custom] : [];
    for (const { id, value } of fieldConfig.overrides.flatMap(
      (/** @type {any} */ override) => override.properties,
    )) {
      if (id.startsWith("custom.")) customs.push({ [id.slice("custom.".length)]: value });
      else values.push(["schema.FieldConfig", { [id]: value }]);
    }
    for (const custom of customs) values.push([`Partial<${plugin}.FieldConfig>`, custom]);
  }
  return values;
}

/**
 * @param {any[]} dashboards
 * @returns {string[][]} What is wrong with each.
 */
export function schemaErrors(dashboards) {
  const sources = new Map(
    dashboards.map((dashboard, number) => [
      join(top, `dashboard-${number}.ts`),
      prelude +
        typedValues(dashboard)
          .map(([type, value], index) => `const value${index}: Json<${type}> = ${JSON.stringify(value)};`)
          .join("\n"),
    ]),
  );
  const options = {
    strict: true,
    types: [],
    lib: ["lib.es2020.d.ts"],
    module: ts.ModuleKind.ESNext,
    moduleResolution: ts.ModuleResolutionKind.Bundler,
  };
  const host = ts.createCompilerHost(options);
  host.readFile = (path) => sources.get(path) ?? ts.sys.readFile(path);
  const program = ts.createProgram([...sources.keys()], options, host);
  return [...sources.keys()].map((path) => {
    const file = program.getSourceFile(path);
    return [...program.getSyntacticDiagnostics(file), ...program.getSemanticDiagnostics(file)].map((error) =>
      ts.flattenDiagnosticMessageText(error.messageText, "\n"),
    );
  });
}
