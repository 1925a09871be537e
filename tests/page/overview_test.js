import assert from "node:assert/strict";
import { test } from "node:test";
import { agent, dumpsTaken, polled, scene, shows, visit } from "./rig.js";

test("pools, workers and findings appear as they come about, and no dump is taken unasked", async (t) => {
  const shop = await scene(t, ["traffic"]);
  const page = await visit(t, shop.url);
  await shows(page.getByRole("region", { name: "Findings" }), "No findings");
  const orders = page.getByRole("article", { name: "Pool orders" });
  await shows(orders.getByRole("group", { name: "Completed" }), /Completed[1-9][\d.]* \/s/);
  await orders.getByRole("group", { name: "Busy" }).locator('.line[d*="L"]').waitFor({ state: "attached" });
  await shows(page.getByRole("table", { name: "Thread groups" }).getByRole("row"), /^orders16.*%/);

  await shop.order("exhaust");
  await shows(page.getByRole("article", { name: "Exhaustion" }), "payments");
  const payments = page.getByRole("article", { name: /^Pool / }).first();
  await shows(payments, /^payments.*Rejected3.*Busy2 of 2Queued1 of 1/);
  await shows(payments.getByRole("row"), /^\d+charge card[\d.]+ m?s$/);
  assert.equal(await page.title(), "Exhaustion · shop · threadvitals");

  await page.getByRole("link", { name: "Open incident" }).click();
  await shows(page.getByRole("region", { name: "As of the rejection" }), "charge card");
  await page.getByRole("link", { name: "Stacks", exact: true }).click();
  await shows(page.getByRole("main"), "No dump yet");
  await polled(page, 1);
  assert.equal(await dumpsTaken(shop.url), 0);

  await page.getByRole("button", { name: "Take dump" }).click();
  await shows(page.getByRole("heading"), "Stacks of shop");
  await page.reload();
  await shows(page.getByRole("main"), "No dump yet");
  await polled(page, 1);
  assert.equal(await dumpsTaken(shop.url), 1);
});

test("a pool opens with its last minute, and shows its next tasks", async (t) => {
  const shop = await scene(t, ["lock", "reports wait"]);
  const first = await visit(t, shop.url);
  await shows(
    first.getByRole("article", { name: "Pool reports" }),
    /Next in the queue, as of .* UTCnext report/,
  );
  await polled(first, 2);
  await shop.order("unlock");
  await shop.order("reports drain");

  const pool = (await visit(t, shop.url)).getByRole("article", { name: "Pool reports" });
  await pool.getByRole("group", { name: "Queued" }).getByRole("img", { name: "At most 1 in" }).waitFor();
  assert.doesNotMatch(await pool.innerText(), /Next in the queue/);
});

test("a deadlock is drawn as a closed cycle of its threads and locks", async (t) => {
  for (const [size, stops] of /** @type {const} */ ([
    [1, 2],
    [2, 4],
    [3, 6],
    [9, 12],
  ])) {
    await t.test(`of ${size}`, async (t) => {
      const shop = await scene(t, [`ring ${size}`]);
      const page = await visit(t, shop.url);
      const cycle = page.getByRole("figure", { name: `Cycle of ${size} thread` });
      await shows(cycle, /^diner-\d \(\d+\)shop::lock_bothwaits forg_forks.*held by$/);

      // Each diner waits for the next one's fork, and a std::mutex has 40 bytes.
      const names = await cycle.locator(".stop strong").allTextContents();
      assert.equal(names.length, stops);
      const first = Number(names[0]?.match(/\d/));
      for (let i = 0; i < Math.min(size, 5); ++i) {
        const fork = (first + i + 1) % size;
        assert.match(names[2 * i] ?? "", new RegExp(`^diner-${(first + i) % size} `));
        assert.equal(names[2 * i + 1], fork === 0 ? "g_forks" : `g_forks+${fork * 40}`);
      }
      if (size === 9) assert.equal(names[10], "4 more threads");

      // Just behind each arrow is its stop, and just ahead of it the next.
      const links = await cycle.evaluate((figure) => {
        const all = [...figure.querySelectorAll(".stop")];
        const stopAt = (/** @type {number} */ x, /** @type {number} */ y) =>
          all.findIndex((stop) => stop.contains(document.elementFromPoint(x, y)));
        return [...figure.querySelectorAll(".arrow")].map((arrow) => {
          const { x, y, width, height } = arrow.getBoundingClientRect();
          const way = (/** @type {string} */ name) => Number(arrow.classList.contains(name));
          const [dx, dy] = [
            (way("right") - way("left")) * (width / 2 + 12),
            (way("down") - way("up")) * (height / 2 + 12),
          ];
          return [-1, 1].map((sign) => stopAt(x + width / 2 + sign * dx, y + height / 2 + sign * dy));
        });
      });
      assert.deepEqual(
        links,
        names.map((_, i) => [i, (i + 1) % stops]),
      );
      assert.equal(await dumpsTaken(shop.url), 0);
    });
  }
});

test("a refresh keeps focus and selection, a pause stops the polls, and a lost server is announced", async (t) => {
  const shop = await scene(t, ["traffic"]);
  const page = await visit(t, shop.url);
  const workers = page.getByRole("button", { name: "16 workers" });
  await workers.press("Enter");
  await page.getByRole("heading", { name: "orders" }).selectText();
  await shop.order("exhaust");
  await shows(page.getByRole("article", { name: "Exhaustion" }), "payments");
  await workers.and(page.locator(':focus[aria-expanded="true"]')).waitFor();
  assert.equal(await page.evaluate(() => String(getSelection())), "orders");

  await page.clock.install();
  await polled(page, 2);
  await page.getByRole("button", { name: "Live" }).click();
  let requests = 0;
  page.on("request", (request) => request.url().includes("status") && ++requests);
  for (let i = 0; i < 5; ++i) await page.clock.runFor(1000);
  assert.equal(requests, 0);

  await shop.end();
  await page.getByRole("button", { name: /^Paused, [\d.]+ s old$/ }).click();
  await shows(page.getByRole("alert"), /The server does not answer. What is shown is from .* UTC/);
  await shows(page.getByRole("article"), "payments");
  await page.getByRole("button", { name: "Take dump" }).click();
  await shows(page.getByRole("alert"), "No dump of shop.");
});

test("an agent's processes are shown apart, each is dumped alone, and one that ends says so", async (t) => {
  const unmonitored = { THREADVITALS_DISABLE: "1" };
  const first = await scene(t, ["traffic"], unmonitored);
  const second = await scene(t, ["exhaust", "deadlock"], unmonitored);
  const { url } = await agent(t, [first.pid, second.pid]);
  const page = await visit(t, url);
  const rows = page.getByRole("table", { name: "Services" }).locator("tbody tr");
  await shows(
    rows.first(),
    /^page_scene-2DeadlockExhaustion.*Deadlock of 2 threads.*g_carts.*payments 2 of 2/,
  );
  await shows(rows.last(), /^page_sceneNo findings.*orders \d+ of 16/);

  await rows.first().getByRole("link").click();
  await shows(page.getByRole("figure"), "g_carts");
  const sections = page.getByRole("region", { name: "Process" });
  await shows(sections, new RegExp(`^page_scene-2pid ${second.pid}.*payments`));
  await page.getByRole("button", { name: "Take dump" }).click();
  await shows(
    page.getByRole("main"),
    new RegExp(`Stacks of page_scene-2.*pid ${second.pid}.*shop::reserve_stock`),
  );
  assert.deepEqual([await dumpsTaken(url, "page_scene"), await dumpsTaken(url, "page_scene-2")], [0, 1]);

  await page.goBack();
  await page.getByRole("combobox", { name: "Service" }).selectOption("page_scene");
  await shows(page.getByRole("region", { name: "Findings" }), "No findings");
  assert.equal(await sections.count(), 1);

  await page.getByRole("combobox", { name: "Service" }).selectOption("page_scene-2");
  await second.end();
  await shows(sections, "Not running");
  assert.equal(await page.getByRole("button", { name: "Take dump" }).count(), 0);
  await page.getByRole("link", { name: "Last incident: unclean exit" }).click();
  await shows(page.getByRole("table", { name: "Workers" }), "charge card");
});

test("the theme follows the system until it is switched, and the choice is kept", async (t) => {
  const shop = await scene(t);
  const page = await visit(t, shop.url, { colorScheme: "dark" });
  const isDark = () =>
    page.evaluate(() => Number(getComputedStyle(document.body).backgroundColor.match(/\d+/)) < 128);
  assert.equal(await isDark(), true);
  await page.getByRole("button", { name: "Switch to the light theme" }).click();
  assert.equal(await isDark(), false);
  await page.reload();
  assert.equal(await isDark(), false);
});
