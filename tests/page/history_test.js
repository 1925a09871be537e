import assert from "node:assert/strict";
import { test } from "node:test";
import { agent, episodeSeen, polled, scene, shows, visit } from "./rig.js";

test("a hiccup that has cleared is on the timeline, and a range gives its own episodes and flame graph", async (t) => {
  const shop = await scene(t, ["hold up clerks"]);
  const page = await visit(t, shop.url);
  await polled(page, 5);
  await shop.order("unlock");
  await polled(page, 6);

  await page.getByRole("link", { name: "History" }).click();
  const episodes = page.getByRole("region", { name: "Episodes" });
  const flame = page.getByRole("group", { name: "Flame graph" });
  await shows(episodes, /\d\d:\d\d:\d\d to \d\d:\d\d:\d\d 3 threads.* waited for g_ledger.*held by/);
  await shows(flame, "shop::post_entry");
  assert.deepEqual(await flame.getByRole("button", { name: /^clerk/ }).allInnerTexts(), ["clerk"]);

  const box = await page.getByRole("img", { name: "Timeline" }).boundingBox();
  assert(box);
  await page.mouse.move(box.x + box.width - 2, box.y + 10);
  await page.mouse.down();
  await page.mouse.move(box.x + box.width * 0.9, box.y + 10);
  await page.mouse.up();
  await shows(episodes, "No episode was seen in this range");
  assert.doesNotMatch(await page.getByRole("main").innerText(), /post_entry/);

  await page.getByRole("slider", { name: "From" }).press("Home");
  await shows(episodes, "g_ledger");
  await shows(flame, "shop::post_entry");
});

test("the address holds a range, through Reload, Back and a colleague's browser", async (t) => {
  const shop = await scene(t, ["hold up clerks"]);
  const page = await visit(t, shop.url);
  await episodeSeen(shop.url);
  await page.getByRole("link", { name: "History" }).click();
  const episodes = page.getByRole("region", { name: "Episodes" });
  await shows(episodes, /Still going on.*g_ledger/);
  await shop.order("unlock");
  await episodeSeen(shop.url, true);
  await page.getByRole("button", { name: "Reload" }).click();
  await shows(episodes, /\d\d 3 threads.*g_ledger/);

  await episodes.getByRole("button", { name: " to " }).first().click();
  const range = async (each = page) => {
    await each.getByRole("button", { name: "Show all" }).waitFor();
    return each.locator(".timeline label").allInnerTexts();
  };
  const picked = await range();
  await page.getByRole("button", { name: "Reload" }).click();
  assert.deepEqual(await range(), picked);
  assert.deepEqual(await range(await visit(t, page.url())), picked);
  await page.getByRole("button", { name: "Show all" }).click();
  await page.getByRole("button", { name: "Show all" }).waitFor({ state: "detached" });
  await page.goBack();
  assert.deepEqual(await range(), picked);
});

test("a listed episode outlives a restart of the agent", async (t) => {
  const shop = await scene(t, ["hold up clerks"], { THREADVITALS_DISABLE: "1" });
  const before = await agent(t, [shop.pid]);
  const page = await visit(t, before.url);
  await episodeSeen(before.url);
  await page.getByRole("link", { name: "History" }).click();
  const episodes = page.getByRole("region", { name: "Episodes" });
  await shows(episodes, "g_ledger");
  await before.end();
  await shop.order("unlock");
  await agent(t, [shop.pid], new URL(before.url).port);
  await polled(page, 2);
  await episodes.getByRole("button", { name: " to " }).first().click();
  await shows(page.getByRole("list", { name: "Notes" }), "no longer has all of this range");
  await shows(episodes, "g_ledger");
  await shows(page.getByRole("group", { name: "Flame graph" }), "shop::post_entry");
});

test("a long history keeps a short peak, marks a gap, and its notes follow the range", async (t) => {
  const start = Date.parse("2026-01-01T00:00:00Z");
  const at = (/** @type {number} */ seconds) => new Date(start + seconds * 1000).toISOString();
  // Sixteen threads are blocked for two seconds of fifteen minutes, and the last but one minute has no samples.
  const spans = [
    [0, 101_000, 0],
    [101_000, 103_000, 1],
    [103_000, 780_000, 0],
    [840_000, 900_000, 0],
  ];
  const history = {
    pid: 1,
    since: at(0),
    until: at(900),
    notes: ["A note on the whole."],
    episodes: [],
    stacks: [{ complete: true, frames: [{ address: "0x1", methodName: "pay" }] }],
    activities: [true, false].map((idle) => ({ stack: 0, state: idle ? "WAITING" : "BLOCKED", idle })),
    threads: Array.from({ length: 16 }, (_, id) => ({ id, group: "worker", spans })),
  };
  const shop = await scene(t);
  const page = await visit(t, shop.url);
  await page.route(/history\?/, (route) => {
    const since = new URL(route.request().url()).searchParams.get("since");
    return route.fulfill({ json: since ? { ...history, since, notes: [`A note from ${since}.`] } : history });
  });
  await page.getByRole("link", { name: "History" }).click();
  const main = page.getByRole("main");
  await shows(main, /at most 16\..*No samples.*A note on the whole/);
  const [bars, gap] = [
    await page.getByRole("img", { name: "Timeline" }).boundingBox(),
    await page.getByTitle("No samples").boundingBox(),
  ];
  assert(bars && gap);
  assert.deepEqual(
    [gap.x - bars.x, gap.width].map((pixels) => Math.round((pixels / bars.width) * 15)),
    [13, 1],
  );

  await page.goto(`${shop.url}#history?from=${at(790)}&to=${at(830)}`);
  await shows(main, new RegExp(`A note from ${at(790)}.*There are no samples in this range`));
  assert.doesNotMatch(await main.innerText(), /on the whole|was idle|No episode/);
  await page.goto(`${shop.url}#history?from=${at(200)}&to=${at(300)}`);
  await shows(main, "Every thread was idle");
});
