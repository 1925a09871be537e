// The page says why, and never gives an old cause for a new episode.

import assert from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { agent, polled, scene, shows, visit } from "./rig.js";

test("a pool that fills again for another reason shows the present cause, and marks the earlier incident", async (t) => {
  const shop = await scene(t, ["lock", "reports wait"]);
  const page = await visit(t, shop.url);
  const card = page.getByRole("article", { name: "Exhaustion" });
  await shows(card, /g_ledger/);
  await card.getByRole("link", { name: "Open incident" }).waitFor();
  const pool = page.getByRole("article", { name: "Pool reports" });
  await shows(pool.getByRole("row"), /monthly report.*req=r7/);

  await shop.order("unlock");
  await shop.order("reports drain");
  await shows(page.getByRole("region", { name: "Findings" }), "No findings");
  await pool.getByRole("button", { name: "1 kind of task" }).click();
  await shows(pool.getByRole("table", { name: "Kinds of task" }).getByRole("row"), /^monthly1/);
  await polled(page, 3);

  await shop.order("reports compute");
  await shows(card, /crunch_numbers|CPU/);
  assert.doesNotMatch(await card.innerText(), /g_ledger|Open incident/);
  await card.getByRole("link", { name: /^Incident of an earlier episode, .* ago$/ }).click();
  await shows(page.getByRole("article", { name: "Exhaustion" }), /g_ledger/);
  await shows(page.getByRole("region", { name: "As of the rejection" }), /Next in the queuenext report/);
});

test("an exhaustion's graphs end with the event", async (t) => {
  const shop = await scene(t, ["lock", "unlock", "reports drain"]);
  const page = await visit(t, shop.url);
  await polled(page, 4);
  await shop.order("lock");
  await shop.order("reports wait");
  await page.getByRole("link", { name: "Open incident" }).click();
  const pool = page.getByRole("region", { name: "As of the rejection" });
  for (const name of ["Busy", "Queued", "Rejected"])
    await pool
      .getByRole("group", { name })
      .getByRole("img", { name: /^At most [1-9]/ })
      .waitFor();
});

test("a stall is drawn as its chain under the summary, and a thread of it opens its stack", async (t) => {
  const shop = await scene(t, ["hold up clerks", "connections"], { THREADVITALS_STALL_AFTER: "1s" });
  const page = await visit(t, shop.url);
  const chain = page.getByRole("figure", { name: "Chain of 2 threads" });
  await shows(
    chain,
    new RegExp(`^clerk-\\d .*waits forg_ledger.*held by.*\\(${shop.pid}\\).*2 more threads`),
  );
  const summary = page.getByRole("region", { name: "Summary" });
  await shows(summary, /600 threads/);
  assert(((await summary.boundingBox())?.y ?? Infinity) < 700);

  await chain.getByRole("button", { name: "clerk" }).click();
  await shows(page.getByRole("list", { name: "Frames" }), "shop::post_entry");
});

test("a thread of a cycle opens from the overview, and a search then covers all threads", async (t) => {
  const shop = await scene(t, ["deadlock"]);
  const page = await visit(t, shop.url);
  await page.getByRole("figure").getByRole("button", { name: "checkout" }).click();
  const threads = page.getByRole("region", { name: "Threads" });
  await shows(threads.getByRole("list", { name: "Frames" }), "shop::reserve_stock");
  await threads.getByRole("searchbox").fill("release_stock");
  await shows(threads.getByRole("list", { name: "Threads" }), /^restock/);
});

test("of two stalls or two deadlocks, a thread opens its own stack, and an incident is its own finding's", async (t) => {
  const shop = await scene(t, ["hold up clerks", "deadlock"], { THREADVITALS_STALL_AFTER: "1s" });
  const page = await visit(t, shop.url);
  const card = (/** @type {string} */ lock) =>
    page.getByRole("article", { name: /Stall|Deadlock/ }).filter({ hasText: lock });
  for (const lock of ["g_ledger", "g_carts"])
    await card(lock).getByRole("link", { name: "Open incident" }).waitFor();
  await shop.order("hold up porters");
  await shop.order("ring 3");

  for (const [lock, thread, stack] of [
    ["g_gate", /^porter/, "shop::open_gate"],
    ["g_forks", /^diner|^Thread/, "shop::ring"],
  ]) {
    await card(String(lock)).getByRole("figure").getByRole("button", { name: thread }).first().click();
    const threads = page.getByRole("region", { name: "Threads" });
    await shows(threads.getByRole("status"), /^1 of/);
    await shows(threads.getByRole("list", { name: "Frames" }), stack);
    await page.goBack();
    await card(String(lock)).waitFor();
  }

  const { incidents } = await (await fetch(`${shop.url}incidents`)).json();
  for (const lock of ["g_ledger", "g_gate", "g_carts", "g_forks"]) {
    for (const link of await card(lock).getByRole("link").all()) {
      const id = (await link.getAttribute("href"))?.split("/")[1];
      const incident = incidents.find((/** @type {{id: string}} */ each) => each.id === id);
      assert.match(incident?.summary ?? lock, new RegExp(lock));
    }
  }
});

test("a stall's counts add up, and its card and the summary are of one moment", async (t) => {
  const shop = await scene(t, ["hold up porters"], { THREADVITALS_STALL_AFTER: "1s" });
  const page = await visit(t, shop.url);
  const card = page.getByRole("article", { name: "Stall" });
  const tally =
    "4 threads in all: 2 drawn here, 1 more thread held up by the same cause, 1 waiting for those";
  await shows(card, tally);
  await polled(page, 4);
  await page.waitForFunction(() => {
    const times = document.querySelector("main")?.innerText.match(/as of \S+/gi) ?? [];
    return times.length === 2 && new Set(times.map((time) => time.toLowerCase())).size === 1;
  });
  await page.getByRole("button", { name: "Take dump" }).click();
  await card.getByRole("button", { name: "Show 4 threads" }).click();
  await shows(card, tally);
  await shows(page.getByRole("region", { name: "Threads" }).getByRole("status"), /^4 of/);
});

test("the root of a stall in another service goes by that one's name, and opens its stack", async (t) => {
  const unmonitored = { THREADVITALS_DISABLE: "1" };
  const [waiter, holder] = [await scene(t, [], unmonitored), await scene(t, [], unmonitored)];
  const folder = mkdtempSync(join(tmpdir(), "threadvitals-test-"));
  t.after(() => rmSync(folder, { recursive: true }));
  await holder.order(`hold ${folder}`);
  await waiter.order(`want ${folder}`);
  const { url } = await agent(t, ["--stall.after=1s", waiter.pid, holder.pid]);
  const page = await visit(t, `${url}#overview?process=page_scene`);
  await page.getByRole("figure").getByRole("button", { name: "in the service page_scene-2" }).click();
  await shows(page.getByRole("heading", { level: 1 }), "Stacks of page_scene-2");
  await shows(page.getByRole("list", { name: "Threads" }), holder.pid);
  await shows(page.getByRole("list", { name: "Frames" }), "main");
});

test("a pool's exhaustion is a chain from its queue, through its workers, to the lock's holder", async (t) => {
  const shop = await scene(t, ["lock", "reports wait"]);
  const page = await visit(t, shop.url);
  await shows(
    page.getByRole("figure", { name: "Chain to the cause" }),
    new RegExp(`^1 queued task.*waiting for.*"monthly report".*waits forg_ledgerheld by.*\\(${shop.pid}\\)`),
  );
});
