import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { agent, dumpsTaken, episodeSeen, scene, shows, start, visit } from "./rig.js";

/** @import { Locator, Page } from "playwright-core" */

/** @param {Page} page @param {Locator} control */
async function download(page, control) {
  const [file] = await Promise.all([page.waitForEvent("download"), control.click()]);
  return { name: file.suggestedFilename(), text: readFileSync(await file.path(), "utf8") };
}

/**
 * Presses Tab until the focus is there, and shows.
 * @param {Page} page
 * @param {Locator} target
 */
async function tabTo(page, target) {
  await target.waitFor();
  for (let presses = 0; presses < 80; ++presses) {
    await page.keyboard.press("Tab");
    if (
      await target.evaluate(
        (element) => element === document.activeElement && getComputedStyle(element).outlineStyle !== "none",
      )
    )
      return;
  }
  assert.fail(`Tab does not reach ${target}`);
}

test("an incident opens from the list and downloads in every format, and a dump downloads as it is shown", async (t) => {
  const shop = await scene(t, ["exhaust"]);
  const page = await visit(t, shop.url);
  await page.getByRole("link", { name: /^Incidents( \d|$)/ }).click();
  await page.getByRole("row", { name: "Exhaustion" }).getByRole("link", { name: "UTC" }).click();
  await page.reload();
  await shows(page.getByRole("heading", { level: 1 }), "Exhaustion in shop");
  await shows(page.getByRole("list", { name: "Frames" }), "shop::await_reply");

  const id = page.url().split("/").at(-1);
  for (const [format, extension, part] of /** @type {const} */ ([
    ["Text", "txt", "As of the rejection"],
    ["JSON", "json", `"id":"${id}"`],
    ["jstack", "jstack.txt", " nid=0x"],
    ["Folded", "folded", ";shop::await_reply;"],
  ])) {
    const file = await download(page, page.getByRole("link", { name: `Download ${format}` }));
    assert.equal(file.name, `${id}.${extension}`);
    assert(file.text.includes(part), file.text);
  }

  await page.goto(`${shop.url}#incidents/gone`);
  await shows(page.getByRole("main"), 'There is no incident "gone"');

  await page.goto(`${shop.url}#stacks`);
  await page.getByRole("checkbox", { name: "With source lines" }).check();
  await page.getByRole("button", { name: "Take a dump of shop" }).click();
  await shows(page.getByRole("listitem"), /shop::await_replyscene\.cpp:\d+/);
  const file = await download(page, page.getByRole("button", { name: "Download JSON" }));
  assert.match(file.name, /^shop-\d{8}T\d{6}Z\.json$/);
  assert.equal(String(JSON.parse(file.text).pid), shop.pid);
  assert.equal(await dumpsTaken(shop.url), 1);
});

test("a dump is taken, searched and explored by keyboard alone", async (t) => {
  const shop = await scene(t, ["deadlock", "exhaust"]);
  const page = await visit(t, shop.url);
  const { keyboard } = page;
  const threads = page.getByRole("region", { name: "Threads" });
  const focused = page.locator(":focus");
  await page.getByRole("figure").waitFor();
  await tabTo(page, page.getByRole("button", { name: "Take dump" }));
  await keyboard.press("Enter");

  await tabTo(page, page.getByRole("figure").getByRole("button", { name: "checkout" }));
  await keyboard.press("Enter");
  await shows(threads.getByRole("status"), /^1 of \d+ threads in 1 stack$/);
  await tabTo(page, threads.getByRole("button", { name: "restock" }));
  await keyboard.press("Enter");
  await shows(threads.getByRole("list", { name: "Frames" }), "shop::release_stock");
  await tabTo(page, threads.getByRole("button", { name: "library frames" }).last());
  assert.doesNotMatch(await threads.innerText(), /std::__invoke/);
  await keyboard.press("Space");
  await shows(threads, "std::__invoke");
  await tabTo(page, threads.getByRole("button", { name: "Show all threads" }));
  await keyboard.press("Enter");

  await keyboard.press("/");
  await keyboard.type("  LOCK_both(std  g_stock ");
  await shows(threads.getByRole("status"), /^1 of/);
  await shows(threads.getByRole("list", { name: "Threads" }), /^checkout/);
  await keyboard.press("Escape");
  await keyboard.type("lock_both");
  await tabTo(page, threads.getByRole("button", { name: "Flame graph" }));
  await keyboard.press("Enter");

  await tabTo(page, threads.getByRole("button", { name: "all threads: 2 threads" }));
  await keyboard.press("ArrowDown");
  const left = await focused.innerText();
  await keyboard.press("ArrowRight");
  assert.deepEqual([left, await focused.innerText()].sort(), ["checkout", "restock"]);
  const widthOf = async (/** @type {Locator} */ cell) => (await cell.boundingBox())?.width ?? NaN;
  const whole = await widthOf(threads.getByRole("button", { name: "all threads:" }));
  assert(Math.abs((await widthOf(focused)) - whole / 2) < 1);
  await keyboard.press("Enter");
  assert.equal(await widthOf(focused), whole);
  for (let calls = 0; calls < 3; ++calls) await keyboard.press("ArrowDown");
  await shows(focused, /^shop::re(serve|lease)_stock$/);
  await keyboard.press("Escape");
  await shows(focused, "all threads");
  await shows(threads.getByRole("group", { name: "Flame graph" }), left);
});

test("names that hold markup, control characters or broken UTF-8 stay text in every view", async (t) => {
  const process = '<i>a&b="c"#?%';
  const shop = await scene(t, ["odd names"], { THREADVITALS_PROCESS: process });
  const page = await visit(t, shop.url, { viewport: { width: 400, height: 800 } });
  const pool = "<img src=x onerror=alert(1)>\"订单'&amp;\\x0a\uFFFD";
  const task = "</td><script>alert(2)</script>\\u202e\\x1b[31mWWW";
  const showsAsText = async (/** @type {string[]} */ ...names) => {
    for (const name of names) await shows(page.getByRole("main"), name);
    assert.equal(await page.locator("main :is(img, script, b, i)").count(), 0);
    assert.doesNotMatch((await page.locator("body").textContent()) ?? "", /\u202e/);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 400);
  };

  await showsAsText(process, pool, task, "<b>bold</b> (", "__proto__ (");
  await page.getByRole("link", { name: /^Incidents \d/ }).click();
  await showsAsText(process, pool, "<b>bold</b>");
  await page.getByRole("row", { name: "Exhaustion" }).getByRole("link", { name: "UTC" }).click();
  await showsAsText(`Exhaustion in ${process}`, pool, task);
  await page.getByRole("button", { name: "Take dump" }).click();
  await showsAsText(`Stacks of ${process}`, task, "<b>bold</b>");
  await page.getByRole("button", { name: "Flame graph" }).click();
  await showsAsText(pool);
  await page.getByRole("button", { name: "Grouped" }).click();
  await page.getByRole("searchbox").fill("<script>alert(2) [31m");
  await shows(page.locator("mark"), "<script>alert(2)");
  await showsAsText(task, "1 of");
});

test("among 2,000 threads any one can be found, and the document stays small", async (t) => {
  const shop = await scene(t, ["crowd"]);
  const page = await visit(t, shop.url);
  const staysSmall = async () => assert((await page.locator("*").count()) < 4000);
  await page.getByRole("button", { name: "1,000 workers" }).click();
  await page.getByRole("button", { name: "Show 50 more of 995" }).click();
  assert.equal(await page.getByRole("table", { name: "Workers" }).locator("tbody tr").count(), 55);
  await staysSmall();

  await page.getByRole("button", { name: "Take dump" }).click();
  const threads = page.getByRole("region", { name: "Threads" });
  const tally = threads.getByRole("status");
  await shows(tally, /^2,0\d\d threads in 1,0\d\d stacks$/);
  await shows(threads.getByRole("button"), /^1,000 threads/);
  await staysSmall();

  for (const [query, found] of Object.entries({
    sessions: /^1,000 of .* in 1 stack$/,
    "walker go_left": /^990 of .* in 990 stacks$/,
    "walker-777": /^1 of/,
    "no such thing": /^0 of/,
    needle: /^1 of/,
  })) {
    await threads.getByRole("searchbox").fill(query);
    await shows(tally, found);
  }
  await shows(threads.getByRole("list", { name: "Threads" }), "odd-one");

  await threads.getByRole("searchbox").clear();
  await threads.getByRole("button", { name: "Flame graph" }).click();
  await shows(threads, "in branches too small to draw");
  await staysSmall();
  await threads.getByRole("button", { name: "walker: 999 threads" }).click();
  await threads.getByRole("button", { name: "List 999 threads" }).click();
  await shows(tally, /^999 of/);
  await threads.getByRole("button", { name: /^Blocked/ }).click();
  await shows(tally, /^0 of/);
});

test("the flame graph's towers are the server's groups, and full frames keep the zoom", async (t) => {
  const shop = await scene(t, ["connections"], { THREADVITALS_DISABLE: "1" });
  const { url } = await agent(t, ["--group=conn-.*=receivers", shop.pid]);
  const page = await visit(t, url);
  await page.getByRole("button", { name: "Take dump" }).click();
  await page.getByRole("button", { name: "Flame graph" }).click();
  const flame = page.getByRole("group", { name: "Flame graph" });
  await flame.getByRole("button", { name: "receivers: 600 threads" }).click();
  const families = flame.locator(".family");
  assert.deepEqual(await families.allTextContents(), ["all threads", "receivers"]);

  await page.getByRole("checkbox", { name: "Full frames" }).check();
  await shows(flame, "std::__invoke");
  assert.deepEqual(await families.allTextContents(), ["all threads", "receivers"]);
});

test("with full frames, each instance of a template is under its own name", async (t) => {
  const shop = await scene(t, ["shelves"]);
  const page = await visit(t, `${shop.url}#stacks?as=flame`);
  await page.getByRole("button", { name: "Take a dump of shop" }).click();
  await page.getByRole("button", { name: "shop::fill_shelf: 10 threads" }).waitFor();
  await page.getByRole("checkbox", { name: "Full frames" }).check();
  for (let size = 0; size < 10; ++size)
    await page.getByRole("button", { name: new RegExp(`fill_shelf<${size}>.*: 1 thread,`) }).waitFor();
});

test("a search finds what rows and findings print, and the address holds it", async (t) => {
  const shop = await scene(t, ["exhaust", "deadlock", "lock", "reports wait"]);
  const page = await visit(t, shop.url);
  await page.getByRole("link", { name: "Incidents" }).first().click();
  await page.getByRole("row", { name: "Pool reports" }).getByRole("link", { name: "UTC" }).click();
  const threads = page.getByRole("region", { name: "Threads" });
  const rows = threads.getByRole("list", { name: "Threads" }).getByRole("listitem");
  await threads.getByRole("searchbox").fill("refund");
  const [name, id] = (await rows.locator(".who").innerText()).split(" ");
  for (const [query, found] of Object.entries({
    [`${name} (${id})`]: "refund",
    [`${name} (${id}),`]: "refund",
    '"charge card"': "charge card",
    "“charge card”": "charge card",
    'task "monthly report" [req=r7]': "monthly report",
    "waits for g_ledger, held by": "monthly report",
  })) {
    await threads.getByRole("searchbox").fill(query);
    assert.match(await threads.getByRole("status").innerText(), /^1 of/, query);
    await shows(rows, found);
  }

  const colleague = await visit(t, page.url());
  await shows(colleague.getByRole("region", { name: "Threads" }).getByRole("status"), /^1 of/);
  assert.equal(await colleague.getByRole("searchbox").inputValue(), "waits for g_ledger, held by");
});

test("an incident's two flame graphs keep their own focus", async (t) => {
  const shop = await scene(t, ["hold up clerks"]);
  const page = await visit(t, shop.url);
  await episodeSeen(shop.url);
  await shop.order("exhaust");
  await page.getByRole("article", { name: "Exhaustion" }).getByRole("link", { name: "incident" }).click();
  await page.getByRole("button", { name: "What the threads did in the minute before" }).click();
  await page.getByRole("button", { name: "Flame graph" }).click();
  const flames = await page.getByRole("group", { name: "Flame graph" }).all();
  assert.equal(flames.length, 2);
  for (const flame of flames) {
    await flame.getByRole("button", { name: "all threads" }).press("ArrowDown");
    assert.equal(await flame.locator(":focus").count(), 1);
  }
  const ids = await page.locator("[id]").evaluateAll((elements) => elements.map(({ id }) => id));
  assert.equal(new Set(ids).size, ids.length);
});

test("a dump that comes late leaves the reader where they have gone", async (t) => {
  const shop = await scene(t);
  const page = await visit(t, shop.url);
  const request = new Promise((resolve) => page.route(/threaddump/, resolve));
  await page.getByRole("button", { name: "Take dump" }).click();
  await page.getByRole("link", { name: "Incidents", exact: true }).click();
  await (await request).continue();
  await page.getByRole("button", { name: "Take dump" }).waitFor();
  assert.match(page.url(), /#incidents\?process=shop$/);
  await page.getByRole("link", { name: "Stacks", exact: true }).click();
  await shows(page.getByRole("heading"), "Stacks of shop");
});

test("Python's frames are shown as such, with their files and lines", async (t) => {
  const script = fileURLToPath(new URL("targets/clerks.py", import.meta.url));
  const { child } = start(t, "/usr/bin/python3", [script]);
  await once(child.stdout, "data");
  const { url } = await agent(t, [String(child.pid)]);
  const page = await visit(t, `${url}#stacks?search=clerks.py`);
  await page.getByRole("button", { name: "Take dump" }).click();
  const frames = page.getByRole("list", { name: "Frames" });
  await shows(frames.getByRole("listitem"), /^\d+price_cart Pythonclerks\.py:10$/);
  await shows(frames.getByRole("listitem"), /^\d+send_mail Pythonclerks\.py:14$/);
  // A fold counts only the frames that it hides.
  const [, fold, next] = await frames.first().getByRole("listitem").allInnerTexts();
  assert.equal(parseInt(fold) + 1, parseInt(next));
  // Their native stacks are the same.
  assert.equal(await frames.filter({ hasText: "price_cart" }).filter({ hasText: "send_mail" }).count(), 0);
  await page.getByRole("button", { name: "Flame graph" }).click();
  await page.getByRole("button", { name: "price_cart (clerks.py): 1 thread" }).waitFor();
});
