// Takes docs/page.png, once the graphs have a minute to show.

import { after, test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { browser, scene, shows, visit } from "./rig.js";

test("the picture", async (t) => {
  const shop = await scene(t, ["traffic"]);
  const page = await visit(t, shop.url, { viewport: { width: 1200, height: 800 } });
  await setTimeout(25_000);
  await shop.order("exhaust");
  await shop.order("deadlock");
  await setTimeout(40_000);
  await shows(page.getByRole("figure"), "g_stock");
  const { y = 0 } = (await page.getByRole("table", { name: "Thread groups" }).boundingBox()) ?? {};
  await page.screenshot({
    path: "docs/page.png",
    fullPage: true,
    clip: { x: 0, y: 0, width: 1200, height: y - 2 },
  });
});

after(() => browser.close());
