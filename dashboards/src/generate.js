// Writes the dashboards' JSON to dashboards/, or to another folder: node generate.js [FOLDER]
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

import fleet from "./fleet.js";
import pool from "./pool.js";
import threads from "./threads.js";

const folder = process.argv[2] ?? fileURLToPath(new URL("..", import.meta.url));
for (const [name, dashboard] of Object.entries({ fleet, pool, threads })) {
  writeFileSync(join(folder, `${name}.json`), `${JSON.stringify(dashboard, null, 2)}\n`);
}
