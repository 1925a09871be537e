// A whole machine's services, none of which need link the library.

import assert from "node:assert/strict";
import { test } from "node:test";
import { agent, outage, scene, shows, start, visit } from "./rig.js";

const afterASecond = "--exhausted.after=1s";

test("of 200 services the worst come first with their causes, and any one can be found", async (t) => {
  const quiet = Array.from({ length: 198 }, () => String(start(t, "/bin/sleep", ["1000"]).child.pid));
  const web = await outage(t, "upstream");
  const shop = await scene(t, ["deadlock"], { THREADVITALS_DISABLE: "1" });
  const { url } = await agent(t, [afterASecond, ...quiet, web.pid, shop.pid]);
  const page = await visit(t, url);
  web.sendClients();
  const services = page.getByRole("region", { name: "Services" });
  const rows = services.locator("tbody tr");
  await shows(services.getByRole("status"), /^2 in trouble, 198 with no findings$/);
  await shows(rows.nth(0), /^page_sceneDeadlock.*g_carts/);
  await shows(rows.nth(1), /^outagesExhaustion.*8 clients of port.*fetch_prices.*8, up to [\d.]+ s/);
  assert.equal(await rows.count(), 200);
  assert(((await rows.nth(2).boundingBox())?.y ?? Infinity) < 400);
  assert((await page.locator("*").count()) < 4000);
  const request = await page.waitForRequest(/page\/status/);
  assert.deepEqual(new URL(request.url()).searchParams.getAll("brief"), ["page_scene", "outages"]);

  await page.keyboard.press("/");
  await page.keyboard.type(web.address);
  assert.deepEqual(await rows.getByRole("link").allInnerTexts(), ["outages"]);
  await rows.getByRole("link").click();
  await shows(page.getByRole("heading", { level: 1 }), "outages");
  await page.goBack();
  assert.equal(await services.getByRole("searchbox").inputValue(), web.address);
});

test("waiting clients are a chain through the workers to the cause, live and in the incident", async (t) => {
  for (const [name, workers, place] of [
    ["upstream", "All 4 workers of pool http", "fetch_prices"],
    ["prefork", "All 3 workers of pool worker", "load_session"],
  ]) {
    await t.test(name, async (t) => {
      const web = await outage(t, name);
      const size = Number(workers.match(/\d/));
      const { url } = await agent(t, [afterASecond, "--children", web.pid]);
      const page = await visit(t, url);
      const listeners = page.getByRole("table", { name: "Listeners" });
      await shows(listeners, new RegExp(`${web.address} 000–$`));

      const pool = page.getByRole("article", { name: `Pool ${workers.split(" ").at(-1)}` });
      await shows(pool, new RegExp(`Inferred.*Threads${size}.*Busy0 of ${size}`));

      web.sendClients();
      const chain = page.getByRole("figure", { name: "Chain to the cause" });
      const steps = new RegExp(
        `^${12 - size} clients of ${web.address}the oldest has waited.*waiting for${workers}(:\\d+)?are in .*${place}` +
          `.*waiting on${web.backend}has not answered for`,
      );
      await shows(chain, steps);
      await shows(listeners, new RegExp(`${web.address} Exhaustion${12 - size}`));

      await shows(pool, `Busy${size} of ${size}`);
      assert.doesNotMatch(await pool.innerText(), /Completed|Rejected|NaN|undefined/);

      await chain.getByRole("button", { name: workers }).click();
      const threads = page.getByRole("region", { name: "Threads" });
      await shows(threads.getByRole("status"), new RegExp(`^${size} of`));
      await shows(threads.getByRole("list", { name: "Frames" }), place);
      await page.goBack();
      await page.getByRole("link", { name: "Open incident" }).click();
      await shows(page.getByRole("heading", { level: 1 }), "Exhaustion in outages");
      await shows(chain, place);
      await shows(listeners, web.address);
      await page
        .getByRole("article", { name: "Exhaustion" })
        .getByRole("button", { name: /^Show \d/ })
        .click();
      await shows(threads.getByRole("list", { name: "Frames" }), place);
      assert.match(page.url(), /#incidents/);
      await page.getByRole("link", { name: "outages now" }).click();
      await page.getByRole("link", { name: "Open incident" }).waitFor();
    });
  }
});

test("a limit is the end of a chain", async (t) => {
  const web = await outage(t, "descriptors");
  const page = await visit(t, (await agent(t, [afterASecond, web.pid])).url);
  web.sendClients();
  await shows(page.getByRole("figure"), /clients of .*held back byA limitIt has all 12 descriptors open/);
});

test("a service is found by its pod, and what a limit leaves out is said", async (t) => {
  const quiet = [0, 1].map(() => String(start(t, "/bin/sleep", ["1000"]).child.pid));
  const { url } = await agent(t, quiet);
  const page = await visit(t, url);
  await shows(page.getByRole("status"), "2 with no findings");
  const status = await (await fetch(`${url}page/status`)).json();
  assert.equal(typeof status.processes[1].origin, "object");
  status.processes[1].origin = { namespace: "shop", pod: "web-7" };
  await page.getByRole("searchbox").fill("web-7");
  await page.route(/page\/status/, (route) => route.fulfill({ json: { ...status, unwatched: 3 } }));
  await shows(page.getByRole("alert"), "leaves unwatched: 3");
  await shows(page.locator("tbody tr:only-child"), /^sleep-2namespace shop · pod web-7/);
});
