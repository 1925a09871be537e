// The rules on the demo's Prometheus, while the shop's pool is exhausted.
import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { test } from "node:test";

import { Prometheus } from "./prometheus.js";
import { alerts, eventually, scratchFolder, startDemo } from "./repository.js";

test("the rules, on a Prometheus that scrapes the demo", async (t) => {
  const folder = scratchFolder(t);
  const demo = startDemo(folder, "stay");
  await eventually(() =>
    assert.ok(demo.child.exitCode !== null || demo.output.includes("Ctrl-C"), demo.output),
  );
  const prometheus = new Prometheus(
    /^Prometheus +(http.*)$/m.exec(demo.output)?.[1] ?? assert.fail(demo.output),
  );

  await t.test("every rule evaluates", async () => {
    await eventually(async () => {
      const { groups } = await prometheus.ask("rules");
      /** @type {any[]} */
      const rules = groups.flatMap((/** @type {any} */ group) => group.rules);
      assert.equal(rules.filter(({ health }) => health === "ok").length, alerts.length);
    });
  });

  await t.test("the addresses that the demo prints answer", async () => {
    const urls = demo.output.match(/(?<=^(the live page|a fresh dump|metrics|Prometheus) +)http.*/gm) ?? [];
    assert.equal(urls.length, 4);
    for (const url of urls) assert.equal((await fetch(url)).status, 200, url);
  });

  await t.test("Ctrl-C ends the demo, and leaves nothing", async () => {
    demo.child.kill("SIGINT");
    assert.equal(await demo.status, 130);
    assert.deepEqual(readdirSync(folder), []);
    await assert.rejects(prometheus.ask("rules"));
  });
});
