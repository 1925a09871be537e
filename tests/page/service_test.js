import assert from "node:assert/strict";
import { test } from "node:test";

import { joinDumps } from "../../lib/src/observer/http/page/api.js";

test("the dumps of a service's processes are shown as one", () => {
  const cycle = { kind: "deadlock", summary: "A cycle", threadIds: [7, 8] };
  const shared = { process: "shop", findings: [cycle], hints: [], pools: [{ name: "io" }] };
  const master = { ...shared, pid: 7, notes: [], threads: [{ threadId: 7 }] };
  const worker = { ...shared, pid: 8, title: "cron", notes: ["Stopped."], threads: [{ threadId: 8 }] };
  assert.deepEqual(joinDumps(`${JSON.stringify(master)}\n`), master);

  const joined = joinDumps(
    `${JSON.stringify(master)}\n${JSON.stringify({ ...worker, unchecked: "no time" })}\n`,
  );
  assert.deepEqual([joined.pid, joined.descendants], [7, [8]]);
  assert.deepEqual(joined.threads, [{ threadId: 7 }, { threadId: 8, process: "pid 8 (cron)" }]);
  assert.deepEqual(joined.findings, [cycle]);
  assert.deepEqual(joined.notes, ["pid 8 (cron): Stopped."]);
  assert.equal(joined.unchecked, "in pid 8 (cron), no time");
  assert.deepEqual(joined.pools, [{ name: "io" }, { name: "io, in pid 8" }]);
});
