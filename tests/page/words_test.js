import assert from "node:assert/strict";
import { test } from "node:test";

import { otherProcess, timeWaited } from "../../lib/src/observer/http/page/waits.js";

test("a wait says for whom, and for how long", () => {
  const thread = { threadId: 1, threadName: "t", threadState: "", kernelState: "S", stackComplete: true };
  /** @param {object} members */
  const waiter = (members) => ({
    ...thread,
    role: "working",
    place: "",
    group: "t",
    stackTrace: [],
    ...members,
  });
  assert.equal(otherProcess(waiter({ lockOwnerPid: 8, lockOwnerProcess: "db" })), "db (pid 8)");
  assert.equal(timeWaited(waiter({ waitKind: "io", waitSeconds: 41 })), "has waited 41 s");
  assert.equal(timeWaited(waiter({ waitKind: "io", quietSeconds: 30 })), "has waited at least 30 s");
});
