import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";

import { scratchFolder, start, startDemo, textOf, top } from "./repository.js";

/** @type {Record<string, [cause: RegExp, alert: string]>} */
const expected = {
  exhaustion: [/all 8 workers are in recv\w* under shop::reserve_stock/, "PoolExhausted"],
  "exhaustion-lock": [
    /7 of 8 workers wait for shop::stock_mutex, held by orders-\d.*reserve_stock/,
    "PoolExhausted",
  ],
  "exhaustion-cpu": [/all 8 workers are on CPU.* in shop::recommend/, "PoolExhausted"],
  "exhaustion-mixed": [/no one cause stands out/, "PoolExhausted"],
  "exhaustion-burst": [/had drained by the time of the dump/, "PoolExhausted"],
  "stuck-task": [/1 stuck task: task "checkout cart 1".* waiting on I\/O.*shop::reserve_stock/, "TaskStuck"],
  starvation: [/Pool orders is starved: with 8 tasks queued.*shop::buy_bundle/, "PoolStarved"],
  deadlock: [
    /Deadlock of 2 threads(?=.*shop::till_mutex under shop::pay).*wallet_mutex under shop::refund/,
    "Deadlock",
  ],
  "abandoned-lock": [/Lock shop::printer_mutex is held by thread \d+, which has exited/, "AbandonedLock"],
  "worker-death": [
    /died in task "mail receipt 1" \[req=r\d+\]: exception std::out_of_range: cart 1 has no address/,
    "WorkersDying",
  ],
  "halted-key": [/Group sales has 1 halted key: "till-1".*an empty cart has no total/, "KeyHalted"],
  "unclean-exit": [/with 6 tasks running and 0 queued: .*task "checkout cart \d"/, "UncleanExit"],
  tuning: [
    /Pool orders is starved.*corethreads from 8 to 32, threads from 8 to 32, queues from 16 to 100.*all served/,
    "PoolExhausted",
  ],
  unmodified: [
    /20 clients of port \d+ .* All 4 workers of pool python3:\d+ are in recv\w* under reserve_stock \(storefront.py:\d+\)/,
    "ClientsWaiting",
  ],
};
const names = [...Object.keys(expected), "hiccup"];

test("scripts/demo --help and the docs list these scenarios", async () => {
  const help = start([join(top, "scripts/demo"), "--help"]);
  assert.equal(await help.status, 0);
  assert.deepEqual(help.output.match(/^[a-z-]+(?= {2})/gm), names);
  assert.deepEqual(textOf("docs/demo.md").match(/(?<=^\| `)[a-z][a-z-]+(?=` \|)/gm), names);
});

test("scripts/demo refuses wrong usage before it builds anything", async () => {
  for (const words of [["livelock"], ["--twice"], ["deadlock", "starvation"], [""]]) {
    const demo = start([join(top, "scripts/demo"), ...words]);
    assert.equal(await demo.status, 2);
    assert.match(demo.output, /^scripts\/demo: .*\n\nusage:/);
  }
});

// Most of a scenario's time is spent waiting for Prometheus.
describe("each scenario names its cause, and ends with its alert", { concurrency: 3 }, () => {
  const runs = [...Object.keys(expected).map((name) => [name, "monitor"]), ["deadlock", "agent"]];
  for (const [name, observer] of runs) {
    test(`${name}, ${observer}`, async (t) => {
      const folder = scratchFolder(t);
      const demo = startDemo(folder, "once", name, observer);
      assert.equal(await demo.status, 0, demo.output);
      const [cause, alert] = expected[name];
      const incident = demo.output.slice(demo.output.indexOf("== The incident"));
      assert.match(incident.replace(/\s+/g, " "), cause);
      assert.match(
        demo.output,
        new RegExp(`\nThreadvitals${alert}, (warning|critical): .*(shop|python3).*\nRunbook: .*\n$`),
      );
      assert.deepEqual(readdirSync(folder), []);
    });
  }

  test("hiccup, which only the history names", async (t) => {
    const demo = startDemo(scratchFolder(t), "once", "hiccup");
    assert.equal(await demo.status, 0, demo.output);
    const history = demo.output.slice(demo.output.indexOf("== It has cleared")).replace(/\s+/g, " ");
    assert.match(history, /7 threads .*waited for shop::stock_mutex.*held by .*orders-\d.*reserve_stock/);
  });
});
