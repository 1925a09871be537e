// No container engine, cluster or running systemd is needed: these check the files against each other, and
// run the agent with the arguments, user and capabilities that each of them gives it.
import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { alerts, eventually, programs, scratchFolder, start, textOf, top, yamlOf } from "./repository.js";

const compose = yamlOf("deploy/compose.yaml").services;
const template = yamlOf("deploy/kubernetes/base/deployment.yaml").spec.template;
const [sidecar] = template.spec.initContainers;
const [overlay] = yamlOf("deploy/kubernetes/ptrace/capabilities.yaml").spec.template.spec.initContainers;
const unit = textOf("deploy/systemd/threadvitals.service");

/** @param {string} name */
const setting = (name) => new RegExp(`^${name}=(.*)$`, "m").exec(unit)?.[1] ?? assert.fail(name);

/**
 * A skip says why, and under CI=true it is a failure.
 * @type {(t: import("node:test").TestContext, present: boolean, whyNot: string) => boolean}
 */
function available(t, present, whyNot) {
  assert.ok(present || process.env.CI !== "true", `CI may not skip this: ${whyNot}`);
  if (!present) t.skip(whyNot);
  return present;
}

test("each alert has a severity, a runbook section, and tests of both its firing and its silence", () => {
  const checks = ["pool", "process"]
    .flatMap((name) => yamlOf(`tests/deploy/${name}_alerts.yml`).tests)
    .flatMap((each) => each.alert_rule_test);
  const names = alerts.map(({ alert }) => alert);
  assert.deepEqual(textOf("docs/alerts.md").match(/(?<=^## )Threadvitals\w+$/gm), names);
  for (const { alert, labels, annotations } of alerts) {
    assert.match(labels.severity, /^(warning|critical)$/);
    assert.ok(annotations.summary && annotations.description, alert);
    assert.equal(annotations.runbook, `docs/alerts.md#${alert.toLowerCase()}`);
    const outcomes = checks.filter(({ alertname }) => alertname === alert).map((check) => "exp_alerts" in check);
    assert.deepEqual(new Set(outcomes), new Set([true, false]), alert);
  }
});

test("the compose file, Prometheus and Grafana agree", () => {
  const prometheus = yamlOf("deploy/prometheus/prometheus.yml");
  const [host, port] = prometheus.scrape_configs[0].static_configs[0].targets[0].split(":");
  assert.ok(compose[host].command.includes(`--web.listen-address=:${port}`));
  const [source] = yamlOf("deploy/grafana/provisioning/datasources/prometheus.yml").datasources;
  assert.match(compose[new URL(source.url).hostname].image, /prometheus/);
  assert.equal(source.jsonData.timeInterval, prometheus.global.scrape_interval);
  const [provider] = yamlOf("deploy/grafana/provisioning/dashboards/threadvitals.yml").providers;
  assert.ok(compose.grafana.volumes.includes(`../dashboards:${provider.options.path}:ro`));
  for (const { volumes = [], ports = [] } of Object.values(compose)) {
    for (const published of ports) assert.match(published, /^127\.0\.0\.1:/);
    for (const volume of volumes) assert.ok(volume[0] !== "." || existsSync(join(top, "deploy", volume.split(":")[0])));
  }
});

test("the images are tagged with the project's version", () => {
  const version = /^ {2}VERSION (.*)$/m.exec(textOf("CMakeLists.txt"))?.[1];
  assert.equal(compose.threadvitals.image, `threadvitals:${version}`);
  assert.equal(yamlOf("deploy/kubernetes/base/kustomization.yaml").images[0].newTag, version);
});

test("the pod has a native sidecar of the app's user, with no capability, which the PodMonitor finds", () => {
  assert.equal(template.spec.shareProcessNamespace, true);
  assert.equal(sidecar.restartPolicy, "Always");
  for (const { securityContext } of [sidecar, ...template.spec.containers]) {
    assert.deepEqual(securityContext.capabilities, { drop: ["ALL"] });
    assert.ok(!("runAsUser" in securityContext || "runAsGroup" in securityContext));
  }
  assert.equal(overlay.name, sidecar.name);
  const { selector, podMetricsEndpoints } = yamlOf("deploy/kubernetes/pod-monitor.yaml").spec;
  for (const [name, value] of Object.entries(selector.matchLabels)) assert.equal(template.metadata.labels[name], value);
  assert.equal(podMetricsEndpoints[0].port, sidecar.ports[0].name);
  assert.ok(sidecar.args.includes(`--web.listen-address=:${sidecar.ports[0].containerPort}`));
});

test("systemd-analyze verify accepts the unit, and finds nothing to ignore", (t) => {
  if (!available(t, !spawnSync("systemd-analyze", ["--version"]).error, "there is no systemd-analyze")) return;
  const copy = join(scratchFolder(t), "threadvitals.service");
  writeFileSync(copy, unit.replace("/usr/bin/threadvitals", join(programs, "threadvitals")));
  const { status, stderr } = spawnSync("systemd-analyze", ["verify", "--man=no", copy], { encoding: "utf8" });
  assert.equal(status, 0, stderr);
  assert.doesNotMatch(stderr, /threadvitals\.service/);
});

/** @type {(user: number | string, capabilities?: string[], ambient?: boolean) => string} */
function becoming(user, capabilities = [], ambient = false) {
  const set = ["-all", ...capabilities.map((name) => `+${name.replace("CAP_", "").toLowerCase()}`)].join();
  const kept = ambient ? `--inh-caps=${set} --ambient-caps=${set}` : "--inh-caps=-all";
  return `setpriv --reuid=${user} --regid=${user} --clear-groups --no-new-privs --bounding-set=${set} ${kept}`;
}

const podUser = template.spec.securityContext.runAsUser;
const deployments = {
  "the compose file": { agent: becoming(compose.threadvitals.user.split(":")[0]), words: compose.threadvitals.command },
  "the pod": { agent: becoming(podUser), words: sidecar.args },
  "the pod's overlay": {
    agent: becoming(overlay.securityContext.runAsUser, overlay.securityContext.capabilities.add),
    words: sidecar.args,
  },
  "the systemd unit": {
    agent: becoming(61234, setting("AmbientCapabilities").split(" "), true),
    words: setting("ExecStart").replace("$ARGS", setting("Environment").replace("ARGS=", "")).split(" ").slice(1),
  },
};

for (const [name, { agent, words }] of Object.entries(deployments)) {
  test(`the agent of ${name} reads a service's pools and stacks, and stores an incident`, async (t) => {
    const isolated = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"];
    const allowed = process.getuid?.() === 0 && spawnSync(isolated[0], [...isolated.slice(1), "true"]).status === 0;
    if (!available(t, allowed, "only root can make a PID namespace, and start other users' processes")) return;

    // The shop stands in for the app, under its name, in a folder that any user may read.
    const folder = scratchFolder(t);
    cpSync(join(programs, "shop"), join(folder, "bin/memcached"));
    cpSync(join(programs, "threadvitals"), join(folder, "bin/threadvitals"));
    execFileSync("sh", ["-c", 'mkdir "$1/lib" && cp -P "$0"/../lib/*.so* "$1/lib" && chmod -R a+rX "$1"', programs, folder]);
    mkdirSync(join(folder, "state"));
    execFileSync("chmod", ["1777", join(folder, "state")]);

    /** @type {string[]} */
    const kept = words.filter((/** @type {string} */ word) => !/^--(web\.listen-address|dump\.directory)=/.test(word));
    const script = `THREADVITALS_DISABLE=1 THREADVITALS_ALLOW_AGENT=1 ${becoming(podUser)} "$0/bin/memcached" 1 &
      ${agent} "$0/bin/threadvitals" "$@" --web.listen-address=127.0.0.1:0 --dump.directory="$0/state"`;
    const pod = start([...isolated, "sh", "-c", script, folder, ...kept], { LD_LIBRARY_PATH: join(folder, "lib") });
    try {
      /** @param {RegExp} pattern */
      const addressAt = (pattern) => eventually(() => pattern.exec(pod.output)?.[1] ?? assert.fail(pod.output));
      const shop = await addressAt(/^shop http:\/\/(.*)$/m);
      const vitals = await addressAt(/^(?!shop|monitor).*(127\.0\.0\.1:\d+)/m);
      /** @param {string} url */
      const get = async (url) => (await fetch(`http://${url}`)).text();

      await eventually(async () => assert.match(await get(`${vitals}/metrics`), /pool_max_threads\{.*\} 8/));
      await get(`${shop}/receipt?cart=1`);
      await eventually(() => assert.match(pod.output, /state\/memcached\/\w+-worker_death/));
      assert.match(await get(`${vitals}/threaddump`), /httplib::Server::listen/);
      assert.match(await get(`${vitals}/metrics`), /dump_failures_total\{.*\} 0/);
    } finally {
      pod.child.kill("SIGKILL");
      await pod.status;
    }
  });
}
