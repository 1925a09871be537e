import assert from "node:assert/strict";
import { test } from "node:test";
import { polled, scene, shows, visit } from "./rig.js";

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
