// Runs the agent with the arguments, user and capabilities that each deployment file gives it, in a PID
// namespace of its own beside the shop.
import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { chmodSync, cpSync, mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { compose, overlay, settings, sidecar, template } from "./manifests.js";
import { available, eventually, programs, scratchFolder, start } from "./repository.js";

const isolated = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"];
const mayIsolate =
  process.getuid?.() === 0 && spawnSync(isolated[0], [...isolated.slice(1), "true"]).status === 0;
const appUser = template.spec.securityContext.runAsUser;

/** @type {(user: number | string, capabilities?: string[], ambient?: boolean) => string} */
function becoming(user, capabilities = [], ambient = false) {
  const set = ["-all", ...capabilities.map((name) => `+${name.replace("CAP_", "").toLowerCase()}`)].join();
  const kept = ambient ? `--inh-caps=${set} --ambient-caps=${set}` : "--inh-caps=-all";
  return `setpriv --reuid=${user} --regid=${user} --clear-groups --no-new-privs --bounding-set=${set} ${kept}`;
}

/**
 * The programs in a folder that any user may read. The shop stands in for the app, under its name.
 * @param {import("node:test").TestContext} t
 */
function publicCopy(t) {
  const folder = scratchFolder(t);
  cpSync(join(programs, "shop"), join(folder, "bin/memcached"));
  cpSync(join(programs, "threadvitals"), join(folder, "bin/threadvitals"));
  execFileSync("sh", [
    "-c",
    'mkdir "$1/lib" && cp -P "$0"/../lib/*.so* "$1/lib" && chmod -R a+rX "$1"',
    programs,
    folder,
  ]);
  mkdirSync(join(folder, "state"));
  chmodSync(join(folder, "state"), 0o1777);
  return folder;
}

/**
 * The agent has to read the pools, store an incident, and take the stacks of a blocked and a running thread.
 * @param {string} folder
 * @param {string} prefix A command that runs the agent. "$0" in it is the folder.
 * @param {string[]} words The agent's arguments.
 */
async function checkAgent(folder, prefix, words) {
  const kept = words.filter((word) => !/^--(web\.listen-address|dump\.directory)=/.test(word));
  const script = `THREADVITALS_DISABLE=1 THREADVITALS_ALLOW_AGENT=1 ${becoming(appUser)} "$0/bin/memcached" 1 &
    ${prefix} "$0/bin/threadvitals" "$@" --web.listen-address=127.0.0.1:0 --dump.directory="$0/state"`;
  const pod = start([...isolated, "sh", "-c", script, folder, ...kept], {
    LD_LIBRARY_PATH: join(folder, "lib"),
  });
  /** @param {RegExp} pattern */
  const addressAt = (pattern) => eventually(() => pattern.exec(pod.output)?.[1] ?? assert.fail(pod.output));
  /** @param {string} url */
  const get = async (url) => (await fetch(url)).text();
  try {
    const shop = await addressAt(/^shop (http.*)$/m);
    const vitals = await addressAt(/serving (http:\/\/[\d.:]+)/);
    await eventually(async () => assert.match(await get(`${vitals}/metrics`), /pool_max_threads\{.*\} 8/));
    await get(`${shop}/receipt?cart=1`);
    await eventually(() => assert.match(pod.output, /state\/memcached\/\w+-worker_death/));
    await eventually(async () => {
      get(`${shop}/recommend?cart=1`).catch(() => {}); // The shop is killed before it answers.
      const dump = await get(`${vitals}/threaddump?all=true`);
      assert.match(dump, /httplib::Server::listen/);
      assert.match(dump, /shop::recommend/);
    });
    assert.match(await get(`${vitals}/metrics`), /dump_failures_total\{.*\} 0/);
  } finally {
    pod.child.kill("SIGKILL");
    await pod.status;
  }
}

const onlyRoot = "only root can make a PID namespace, and start other users' processes";

/** @type {[name: string, prefix: string, words: string[]][]} */
const containers = [
  ["the compose file", becoming(compose.threadvitals.user.split(":")[0]), compose.threadvitals.command],
  ["the pod", becoming(appUser), sidecar.args],
  [
    "the overlay",
    becoming(overlay.securityContext.runAsUser, overlay.securityContext.capabilities.add),
    sidecar.args,
  ],
];
for (const [name, prefix, words] of containers) {
  test(`the agent works as ${name} runs it`, async (t) => {
    if (available(t, mayIsolate, onlyRoot)) await checkAgent(publicCopy(t), prefix, words);
  });
}

/** @returns {Set<string>} */
function allowedSystemCalls() {
  const listing = execFileSync("systemd-analyze", ["syscall-filter"], { encoding: "utf8", stdio: "pipe" });
  const groups = new Map(
    listing.split("\n\n").map((text) => [text.split("\n")[0], text.match(/(?<=^ +)[@\w-]+$/gm)]),
  );
  /** @type {(name: string) => string[]} */
  const expand = (name) => groups.get(name)?.flatMap(expand) ?? [name];
  const allowed = new Set();
  for (const line of settings("SystemCallFilter")) {
    for (const call of line.replace("~", "").split(" ").flatMap(expand)) {
      if (line.startsWith("~")) allowed.delete(call);
      else allowed.add(call);
    }
  }
  return allowed;
}

test("the agent works as the systemd unit runs it, and makes only the system calls that it allows", async (t) => {
  const hasTools = ["strace", "systemd-analyze"].every((tool) => !spawnSync(tool, ["--version"]).error);
  if (!available(t, mayIsolate, onlyRoot) || !available(t, hasTools, "strace or systemd-analyze is missing"))
    return;
  const folder = publicCopy(t);
  const command = settings("ExecStart")[0].replace("$ARGS", settings("Environment")[0].replace("ARGS=", ""));
  const user = becoming(61234, settings("AmbientCapabilities")[0].split(" "), true);
  await checkAgent(folder, `strace -f -o "$0/calls" ${user}`, command.split(" ").slice(1));

  const trace = readFileSync(join(folder, "calls"), "utf8");
  const calls = new Set(trace.slice(trace.lastIndexOf("execve(")).match(/(?<=^\d+ +)\w+(?=\()/gm));
  assert.ok(calls.has("perf_event_open"));
  // It falls back on this where the kernel refuses perf.
  calls.add("ptrace");
  const allowed = allowedSystemCalls();
  assert.deepEqual(
    [...calls].filter((call) => !allowed.has(call)),
    [],
  );
});
