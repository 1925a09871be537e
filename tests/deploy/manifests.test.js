// Checks the deployment files against each other, with no container engine, cluster or running systemd.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { compose, overlay, sidecar, template, unit } from "./manifests.js";
import { alerts, available, programs, scratchFolder, textOf, top, yamlOf } from "./repository.js";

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
    const outcomes = checks
      .filter(({ alertname }) => alertname === alert)
      .map((check) => "exp_alerts" in check);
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
    for (const volume of volumes)
      assert.ok(volume[0] !== "." || existsSync(join(top, "deploy", volume.split(":")[0])));
  }
});

test("the images are tagged with the project's version", () => {
  const version = /^ {2}VERSION (.*)$/m.exec(textOf("CMakeLists.txt"))?.[1];
  assert.equal(compose.threadvitals.image, `threadvitals:${version}`);
  for (const folder of ["base", "host"])
    assert.equal(yamlOf(`deploy/kubernetes/${folder}/kustomization.yaml`).images[0].newTag, version);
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
  for (const [name, value] of Object.entries(selector.matchLabels))
    assert.equal(template.metadata.labels[name], value);
  assert.equal(podMetricsEndpoints[0].port, sidecar.ports[0].name);
  assert.ok(sidecar.args.includes(`--web.listen-address=:${sidecar.ports[0].containerPort}`));
});

test("systemd-analyze verify accepts the unit, and finds nothing to ignore", (t) => {
  if (!available(t, !spawnSync("systemd-analyze", ["--version"]).error, "there is no systemd-analyze"))
    return;
  const copy = join(scratchFolder(t), "threadvitals.service");
  writeFileSync(copy, unit.replace("/usr/bin/threadvitals", join(programs, "threadvitals")));
  const { status, stderr } = spawnSync("systemd-analyze", ["verify", "--man=no", copy], { encoding: "utf8" });
  assert.equal(status, 0, stderr);
  assert.doesNotMatch(stderr, /threadvitals\.service/);
});
