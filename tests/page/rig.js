// Real processes, and a real Chromium to look at them. All of it ends with the test that asked for it.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout } from "node:timers/promises";
import { chromium } from "playwright-core";

/** @import { BrowserContextOptions, Locator, Page } from "playwright-core" */
/** @typedef {{after: (cleanUp: () => unknown) => void}} Owner A test. */

const programs = process.env.THREADVITALS_BIN_DIR ?? "build/release/bin";

export const browser = await chromium.launch({
  executablePath:
    process.env.CHROMIUM ?? execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim(),
  args: ["--disable-gpu", "--disable-quic"],
});

/**
 * @param {Owner} owner
 * @param {string} program
 * @param {string[]} words
 * @param {Record<string, string>} environment
 */
export function start(owner, program, words, environment = {}) {
  const folder = mkdtempSync(join(tmpdir(), "threadvitals-test-"));
  const env = { ...process.env, XDG_STATE_HOME: folder, ...environment };
  const child = spawn(resolve(programs, program), words, { env });
  const ended = once(child, "exit");
  const end = async () => {
    child.kill("SIGKILL");
    await ended;
  };
  owner.after(async () => {
    await end();
    rmSync(folder, { recursive: true });
  });
  return { child, end };
}

/** @param {NodeJS.ReadableStream} stream */
function lineReader(stream) {
  const lines = createInterface({ input: stream })[Symbol.asyncIterator]();
  return async () => {
    const { value, done } = await lines.next();
    assert(!done, "the program has ended");
    return String(value);
  };
}

/**
 * targets/scene.cpp, whose Monitor calls it "shop".
 * @param {Owner} owner
 * @param {string[]} orders
 * @param {Record<string, string>} environment
 */
export async function scene(owner, orders = [], environment = {}) {
  const { child, end } = start(owner, "page_scene", [], { THREADVITALS_PROCESS: "shop", ...environment });
  child.stderr.resume();
  const readLine = lineReader(child.stdout);
  const url = `http://127.0.0.1:${await readLine()}/`;
  const order = async (/** @type {string} */ line) => {
    child.stdin.write(`${line}\n`);
    assert.equal(await readLine(), "done");
  };
  for (const each of orders) await order(each);
  return { url, order, end, pid: String(child.pid) };
}

/**
 * A service of tests/system/targets/outages.cpp, which does not link the library. Its backend never answers.
 * @param {Owner} owner
 * @param {string} name
 */
export async function outage(owner, name) {
  const backend = createServer((socket) => socket.on("error", () => {}).unref());
  await once(backend.listen(0, "127.0.0.1"), "listening");
  owner.after(() => backend.close());
  const { port } = /** @type {import("node:net").AddressInfo} */ (backend.address());
  const { child } = start(owner, "outages", [name, String(port)]);
  const address = await lineReader(child.stdout)();
  const sendClients = () => {
    for (let i = 0; i < 12; ++i) {
      const client = connect(Number(address.split(":")[1]), "127.0.0.1").on("error", () => {});
      client.write("GET\n");
      owner.after(() => client.destroy());
    }
  };
  return { pid: String(child.pid), address, backend: `127.0.0.1:${port}`, sendClients };
}

/**
 * `threadvitals serve`.
 * @param {Owner} owner
 * @param {string[]} words
 */
export async function agent(owner, words, port = "0") {
  const listen = `--web.listen-address=127.0.0.1:${port}`;
  const { child, end } = start(owner, "threadvitals", ["serve", listen, ...words], {});
  const readLine = lineReader(child.stderr);
  for (;;) {
    const [url] = (await readLine()).match(/http:\/\/127\.0\.0\.1:\d+/) ?? [];
    if (url) return { url: `${url}/`, end, pid: Number(child.pid) };
  }
}

/**
 * Opens the page. The test fails if the page throws, breaks its policy, opens a dialog, or asks for anything
 * that is not under its own address.
 * @param {Owner} owner @param {string} url @param {BrowserContextOptions} options
 */
export async function visit(owner, url, options = {}) {
  const context = await browser.newContext({ viewport: { width: 1280, height: 800 }, ...options });
  context.setDefaultTimeout(60_000);
  const page = await context.newPage();
  const withoutPassword = (/** @type {string} */ address) => address.replace(/\/\/[^/]*@/, "//");
  /** @type {string[]} */
  const problems = [];
  page.on("pageerror", (error) => problems.push(String(error.stack)));
  page.on("dialog", (dialog) => problems.push(`dialog: ${dialog.message()}`));
  page.on(
    "console",
    (message) => message.text().startsWith("Failed to load") || problems.push(message.text()),
  );
  page.on(
    "request",
    (request) =>
      withoutPassword(request.url()).startsWith(withoutPassword(url).replace(/#.*/, "")) ||
      problems.push(request.url()),
  );
  owner.after(async () => {
    await context.close();
    assert.deepEqual(problems, []);
  });
  await page.goto(url);
  return page;
}

/**
 * Waits until one of the elements has the text.
 * @param {Locator} locator
 * @param {string | RegExp} text
 */
export async function shows(locator, text) {
  try {
    await locator.filter({ hasText: text }).first().waitFor();
  } catch {
    assert.fail(`${locator} does not show ${text}, but: ${await locator.allTextContents()}`);
  }
}

/**
 * Waits for that many more polls.
 * @param {Page} page
 * @param {number} polls
 */
export async function polled(page, polls) {
  for (let i = 0; i < polls; ++i) await page.waitForResponse(/page\/status/);
}

/**
 * Waits until the history has an episode, which a loaded machine may sample late.
 * @param {string} url
 * @param {boolean} ended
 */
export async function episodeSeen(url, ended = false) {
  for (let tries = 0; ; ++tries) {
    assert(tries < 400, "no such episode");
    const response = await fetch(`${url}history?format=json`);
    const { episodes = [], until = "" } = response.ok ? await response.json() : {};
    if (episodes.some((/** @type {{end: string}} */ { end }) => end < until === ended)) return;
    await setTimeout(250);
  }
}

/**
 * How many dumps the server has taken on request.
 * @param {string} url
 * @param {string} name
 */
export async function dumpsTaken(url, name = "shop") {
  const metrics = await (await fetch(`${url}metrics`)).text();
  return Number(
    metrics.split(`threadvitals_dumps_total{process="${name}",trigger="request"} `)[1]?.split("\n")[0],
  );
}
