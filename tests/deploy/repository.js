// The files and programs that these tests read and run.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { parse } from "yaml";

export const top = fileURLToPath(new URL("../..", import.meta.url));
export const programs = process.env.THREADVITALS_PROGRAMS ?? join(top, "build/release/bin");

/** @param {string} path */
export const textOf = (path) => readFileSync(join(top, path), "utf8");
/** @param {string} path */
export const yamlOf = (path) => parse(textOf(path));

/** @type {Record<string, any>} By file name. */
export const dashboards = Object.fromEntries(
  readdirSync(join(top, "dashboards"))
    .filter((name) => name.endsWith(".json"))
    .map((name) => [name, JSON.parse(textOf(`dashboards/${name}`))]),
);

/** With those of closed rows. @type {(dashboard: any) => any[]} */
export const panelsOf = (dashboard) =>
  dashboard.panels.flatMap((/** @type {any} */ panel) =>
    panel.type === "row" ? (panel.panels ?? []) : panel,
  );

/** @type {any[]} */
export const alerts = yamlOf("deploy/prometheus/alerts.yml").groups.flatMap(
  (/** @type {any} */ group) => group.rules,
);

/** @param {import("node:test").TestContext} test */
export function scratchFolder(test) {
  const folder = mkdtempSync(join(tmpdir(), "threadvitals-test-"));
  test.after(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/**
 * A skip says why, and under CI=true it is a failure.
 * @type {(t: import("node:test").TestContext, present: boolean, whyNot: string) => boolean}
 */
export function available(t, present, whyNot) {
  assert.ok(present || process.env.CI !== "true", `CI may not skip this: ${whyNot}`);
  if (!present) t.skip(whyNot);
  return present;
}

/**
 * Repeats a check until it stops throwing. The deadline only turns a hang into a failure.
 * @template T
 * @param {() => T | Promise<T>} check
 */
export async function eventually(check) {
  for (const deadline = Date.now() + 120_000; ; await setTimeout(250)) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

/**
 * Starts a program that cannot outlive this process.
 * @param {string[]} command
 * @param {Record<string, string>} [environment]
 */
export function start(command, environment) {
  const child = spawn("setpriv", ["--pdeathsig", "KILL", ...command], {
    env: { ...process.env, ...environment },
  });
  const started = { child, output: "", status: once(child, "close").then(([status]) => status) };
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (started.output += text));
  return started;
}

/** @type {(folder: string, ...words: string[]) => ReturnType<typeof start>} */
export const startDemo = (folder, ...words) =>
  start([join(top, "examples/shop/demo"), programs, join(top, "build/servers"), ...words], {
    TMPDIR: folder,
  });
