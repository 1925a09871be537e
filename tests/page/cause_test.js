// The page says why, and never gives an old cause for a new episode.

import assert from "node:assert/strict";
import { test } from "node:test";
import { polled, scene, shows, visit } from "./rig.js";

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
    await pool.getByRole("group", { name }).getByRole("img", { name: /^At most [1-9]/ }).waitFor();
});

test("a stall is drawn as its chain under the summary, and a thread of it opens its stack", async (t) => {
  const shop = await scene(t, ["hold up clerks", "connections"], { THREADVITALS_STALL_AFTER: "1s" });
  const page = await visit(t, shop.url);
  const chain = page.getByRole("figure", { name: "Chain of 2 threads" });
  await shows(chain, new RegExp(`^clerk-\\d .*waits forg_ledger.*held by.*\\(${shop.pid}\\).*2 more threads`));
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
