// Takes docs/page.png, once the graphs have a minute to show.

import { after, test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { agent, browser, outage, shows, visit } from "./rig.js";

test("the picture", async (t) => {
  const web = await outage(t, "upstream");
  const page = await visit(t, (await agent(t, [web.pid])).url, { viewport: { width: 1200, height: 800 } });
  await setTimeout(40_000);
  web.sendClients();
  await setTimeout(20_000);
  await shows(page.getByRole("figure"), "fetch_prices");
  const { y = 0 } = (await page.getByRole("article", { name: "Pool" }).nth(1).boundingBox()) ?? {};
  await page.screenshot({
    path: "docs/page.png",
    fullPage: true,
    clip: { x: 0, y: 0, width: 1200, height: y - 2 },
  });
});

after(() => browser.close());
