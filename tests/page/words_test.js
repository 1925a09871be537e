import assert from "node:assert/strict";
import { test } from "node:test";
import { awaited, otherProcess, timeWaited } from "../../lib/src/observer/http/page/waits.js";
import { shortName } from "../../lib/src/observer/http/page/words.js";

test("a function's short name has no return type, template arguments or parameters", () => {
  for (const [demangled, short] of Object.entries({
    recv: "recv",
    "Db::query(std::vector<int, std::allocator<int> > const&) const &": "Db::query",
    "void bank::transfer<std::mutex, std::mutex>(std::mutex&, std::mutex&)": "bank::transfer",
    "std::vector<int> const& (anonymous namespace)::load<int>(int)": "load",
    "shop::pay(int)::{lambda()#1}::operator()() const [clone .cold]": "shop::pay::{lambda#1}::operator()",
    "Cart::total() const::{lambda(int)#2}::operator()(int) const": "Cart::total::{lambda#2}::operator()",
    "Log& operator<< <int>(Log&, int)": "operator<<",
    "Handle::operator->() const": "Handle::operator->",
    "Handle::operator bool() const": "Handle::operator bool",
    "operator new(unsigned long)": "operator new",
    "Cart::name[abi:cxx11]() const": "Cart::name",
    "<T as core::fmt::Debug>::fmt": "<T as core::fmt::Debug>::fmt",
  })) {
    assert.equal(shortName(demangled), short);
  }
});

test("each kind of wait has its words", () => {
  const thread = { threadId: 1, threadName: "t", threadState: "", kernelState: "S", stackComplete: true };
  /** @param {object} members */
  const waiter = (members) => ({ ...thread, stackTrace: [], ...members });
  const future = { waitKind: "future", awaitedPool: "cpu", awaitedTask: "decode" };
  for (const [name, members] of Object.entries({
    "the GIL": { waitKind: "lock", lockName: "the GIL" },
    "a lock on /run/a.lock": { waitKind: "file_lock", resource: "/run/a.lock" },
    'task "decode", queued in pool cpu': future,
    'task "decode" of pool cpu': { ...future, lockOwnerId: 2 },
    "room in pool cpu": { waitKind: "condition", awaitedPool: "cpu" },
    "a child": { waitKind: "child" },
  })) {
    assert.equal(awaited(waiter(members))?.name, name);
  }
  assert.equal(awaited(waiter({ waitKind: "io" })), undefined);
  assert.equal(otherProcess(waiter({ lockOwnerPid: 8, lockOwnerProcess: "db" })), "db (pid 8)");
  assert.equal(timeWaited(waiter({ waitKind: "io", waitSeconds: 41 })), "has waited 41 s");
  assert.equal(timeWaited(waiter({ waitKind: "io", quietSeconds: 30 })), "has waited at least 30 s");
});
