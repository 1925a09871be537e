// The list of incidents.

import { hrefOf } from "./address.js";
import { incidentPath } from "./api.js";
import { emptyState, table } from "./controls.js";
import { h } from "./dom.js";
import { kindBadge } from "./findings.js";
import { count, moment } from "./words.js";

/** @import { Entry } from "./api.js" */
/** @import { Unfolding } from "./controls.js" */

export const formats = {
  text: { label: "Text", extension: "txt" },
  json: { label: "JSON", extension: "json" },
  jstack: { label: "jstack", extension: "jstack.txt" },
  folded: { label: "Folded", extension: "folded" },
};

/** @param {string} selector @param {string} id @param {string} format */
export function downloadLink(selector, id, format) {
  const { label, extension } = formats[/** @type {keyof formats} */ (format)];
  return h(
    selector,
    { href: incidentPath(id, format), download: `${id}.${extension}`, "aria-label": `Download ${label}` },
    label,
  );
}

/** @param {Entry[] | undefined} incidents @param {string} error @param {Unfolding} unfolding */
export function incidentList(incidents, error, unfolding) {
  if (!incidents?.length && error) return emptyState("The incidents cannot be listed", error);
  if (!incidents) return h("p.faint", null, "Loading the incidents…");
  const { shown, more } = unfolding.part("incidents", incidents, 50);
  const rows = shown.map(({ id, time, kind, process, pid, pool, summary }) => ({
    key: id,
    cells: [
      h("a.when", { href: hrefOf(`incidents/${id}`) }, moment(time)),
      kindBadge(kind),
      h("div.where", null, process, h("div.faint", null, pool ? `${pool}, pid ${pid}` : `pid ${pid}`)),
      h("div.summary", null, summary),
      h("span.links", null, downloadLink("a", id, "text"), downloadLink("a", id, "json")),
    ],
  }));
  return h(
    "section.stack.incidents",
    { key: "incidents" },
    h(
      "header.heading",
      null,
      h("h1", null, "Incidents"),
      rows.length > 0 && h("span.faint", null, `${count(incidents.length, "incident")}, newest first`),
      error && h("span.warn", null, `Newer ones may be missing. ${error}`),
    ),
    rows.length === 0
      ? emptyState(
          "No incidents",
          "One is recorded, with every stack, when clients wait in vain, a pool is exhausted, a task is stuck, a worker dies or threads hang.",
        )
      : h("div.card", null, table("Incidents", ["Time", "Kind", "Where", "Summary", "Download"], rows), more),
  );
}
