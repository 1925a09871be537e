// Builds the last stage of deploy/Dockerfile with buildah, and runs the agent from that image beside a target:
// under the default seccomp profile, with each deployment file's arguments, user and capabilities.
import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { chmodSync, cpSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { compose, nodeAgent, overlay, sidecar, template } from "./manifests.js";
import { available, eventually, programs, scratchFolder, start, textOf, top } from "./repository.js";

const isolated = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"];
const appUser = template.spec.securityContext.runAsUser;

/** @type {(words: string[], folder?: string) => string} */
const output = ([program, ...words], folder) =>
  execFileSync(program, words, { cwd: folder, encoding: "utf8", stdio: "pipe" }).trim();

/**
 * This build stands in for the first stage, and a minimal root of Debian for the base image.
 * @param {string} folder
 * @returns {string[]} A command that runs in a container of the image, once it has options and "agent --".
 */
function buildImage(folder) {
  const buildah = ["buildah", `--root=${folder}/storage`, `--runroot=${folder}/run`, "--storage-driver=vfs"];
  const [, first, last] = textOf("deploy/Dockerfile").split(/^(?=FROM )/m);
  const context = join(folder, "context");
  output(["cmake", "--install", join(programs, ".."), "--prefix", join(context, "installed"), "--strip"]);
  const listPackages = first.slice(first.indexOf("RUN ldd") + "RUN ".length);
  const inContext = listPackages.replace(/(?<=[ >])\/(?=installed|packages)|\^\\\/(?=installed)/g, "");
  output(["sh", "-c", inContext], context);
  const standIn = "FROM scratch AS build\nCOPY packages /\nCOPY installed /installed\n";
  writeFileSync(join(context, "Dockerfile"), standIn + last);

  output([join(top, "scripts/debian-root"), "bookworm"]);
  output([...buildah, "from", "--name=base", "scratch"]);
  output([...buildah, "add", "--quiet", "base", join(top, "build/roots/bookworm"), "/"]);
  output([...buildah, "config", "--env=PATH=/usr/local/bin:/usr/sbin:/usr/bin", "base"]);
  output([...buildah, "commit", "--quiet", "--rm", "base", `docker.io/library/${last.split(/\s/)[1]}`]);
  output([...buildah, "bud", "--isolation=chroot", "--pull-never", "--tag=threadvitals", context]);
  output([...buildah, "from", "--pull-never", "--name=agent", "threadvitals"]);
  // Dropping "all" would drop the added ones too.
  const usual = `AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE NET_RAW SETFCAP SETGID
    SETPCAP SETUID SYS_CHROOT`.split(/\s+/);
  return [...buildah, "run", "--isolation=chroot", ...usual.map((name) => `--cap-drop=CAP_${name}`)];
}

/**
 * The target has a deadlock, a thread that computes, and one that makes system calls.
 * @param {string} folder
 * @param {string[]} command It runs the agent, which stores its incidents in /state.
 */
async function checkAgent(folder, command) {
  const state = join(folder, "state");
  output(["rm", "-rf", state]);
  mkdirSync(state);
  chmodSync(state, 0o1777);
  const asApp = `setpriv --reuid=${appUser} --regid=${appUser} --clear-groups`;
  const script = `setsid nice -n 10 ${asApp} "$0/memcached" 1 1 busy & "$@"`;
  const pod = start([...isolated, "sh", "-c", script, folder, ...command]);
  try {
    const url = await eventually(() => /serving (http:\/\/[\d.:]+)/.exec(pod.output)?.[1] ?? assert.fail(pod.output));
    await eventually(() => assert.match(pod.output, /\/state\/memcached\/\w+-deadlock/));
    assert.match(await (await fetch(`${url}/metrics`)).text(), /deadlocked_threads\{process="memcached"\} 2/);
    await eventually(async () => {
      const dump = await (await fetch(`${url}/threaddump?process=memcached&all=true&lines=true`)).text();
      assert.match(dump, /compute.*resident\.cpp:\d+/);
      // That stack takes perf, which the profile refuses.
      assert.match(dump, /might cut a system call short/);
      assert.doesNotMatch(dump, /call_the_kernel/);
    });
  } finally {
    pod.child.kill("SIGKILL");
    await pod.status;
  }
}

test("the image", async (t) => {
  if (!readFileSync("/etc/os-release", "utf8").includes("VERSION_CODENAME=bookworm"))
    return t.skip("the image is of Debian 12, and this build is of another system");
  const mayIsolate = process.getuid?.() === 0 && spawnSync(isolated[0], [...isolated.slice(1), "true"]).status === 0;
  if (!available(t, mayIsolate, "only root can build and run an image here")) return;
  if (!available(t, !spawnSync("buildah", ["--version"]).error, "there is no buildah")) return;
  const folder = scratchFolder(t);
  chmodSync(folder, 0o755);
  cpSync(join(programs, "resident"), join(folder, "memcached"));
  const run = buildImage(folder);

  await t.test("is confined, is not root, and has the authorities and libdebuginfod", () => {
    const script = `cat /proc/self/status /etc/ssl/certs/ca-certificates.crt
      DEBUGINFOD_URLS=file:///none threadvitals dump --debuginfod $$ 2>&1; true`;
    const text = output([...isolated, ...run, "agent", "--", "sh", "-c", script]);
    for (const wanted of [/^Seccomp:\s2/m, /^Uid:\s65532/m, /^CapPrm:\s0+$/m, /BEGIN CERTIFICATE/, /^Findings/m])
      assert.match(text, wanted);
  });

  /** @type {(container: any) => [user: string, capabilities: string[]]} */
  const rightsOf = ({ securityContext: { runAsUser, runAsGroup = appUser, capabilities } }) => [
    `${runAsUser}:${runAsGroup}`,
    capabilities.add,
  ];
  /** @type {[name: string, words: string[], user: string, capabilities: string[]][]} */
  const containers = [
    ["the compose file", compose.threadvitals.command, compose.threadvitals.user, []],
    ["the sidecar", sidecar.args, `${appUser}:${appUser}`, []],
    ["the sidecar with ptrace", sidecar.args, ...rightsOf(overlay)],
    ["the DaemonSet", nodeAgent.args, ...rightsOf(nodeAgent)],
  ];
  for (const [name, words, user, capabilities] of containers) {
    await t.test(`works as ${name} runs it`, () =>
      checkAgent(folder, [
        ...run,
        `--user=${user}`,
        ...capabilities.map((capability) => `--cap-add=CAP_${capability}`),
        `--volume=${folder}/state:/state`,
        ...["agent", "--", "threadvitals", ...words, "--web.listen-address=127.0.0.1:0", "--dump.directory=/state"],
      ]),
    );
  }
});
