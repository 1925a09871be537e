// Targets that end or stop, and a server that goes away.

import assert from "node:assert/strict";
import { test } from "node:test";
import { agent, dumpsTaken, polled, scene, shows, visit } from "./rig.js";

const unmonitored = { THREADVITALS_DISABLE: "1" };

test("of twelve targets, one that is killed and one that is stopped come first", async (t) => {
  const targets = await Promise.all(
    Array.from({ length: 12 }, () => scene(t, ["reports drain"], unmonitored)),
  );
  const { url } = await agent(
    t,
    targets.map(({ pid }) => pid),
  );
  const page = await visit(t, url);
  const services = page.getByRole("region", { name: "Services" });
  await shows(services.getByRole("status"), /^12 with no findings$/);

  const [killed, stopped] = targets.slice(-2);
  await killed.end();
  process.kill(Number(stopped.pid), "SIGSTOP");
  const firstTwo = services.locator("tbody tr:nth-child(-n + 2)");
  await shows(
    firstTwo,
    new RegExp(`Not running.*\\(pid ${killed.pid}\\) (ended|was killed by SIGKILL) at .* UTC`),
  );
  await shows(firstTwo, new RegExp(`Stopped.*\\(pid ${stopped.pid}\\)`));
  assert.doesNotMatch((await firstTwo.allInnerTexts()).join(), /No findings/);
  assert.match(await page.title(), /^(Not running|Stopped) · page_scene-1[12] and 1 more/);
});

test("a death shows under its own name while another service is picked", async (t) => {
  const [first, second] = [await scene(t, [], unmonitored), await scene(t, [], unmonitored)];
  const { url } = await agent(t, [first.pid, second.pid]);
  const page = await visit(t, `${url}#overview?process=page_scene`);
  await shows(page.getByRole("region", { name: "Findings" }), "No findings");
  await second.end();
  await page
    .getByRole("complementary", { name: "Other services" })
    .getByRole("link", { name: "Not running page_scene-2" })
    .waitFor();
  assert.equal(await page.title(), "Not running · page_scene-2 · threadvitals");
  await page.getByRole("link", { name: "Overview 1" }).waitFor();

  await page.goto(`${url}#overview?process=misspelt`);
  await shows(page.getByRole("main"), "No service named misspelt");
});

test("nothing is green while the agent is frozen, gone or not asked", async (t) => {
  const [first, second] = [await scene(t, [], unmonitored), await scene(t, [], unmonitored)];
  const server = await agent(t, [first.pid, second.pid]);
  const list = await visit(t, server.url);
  const one = await visit(t, `${server.url}#overview?process=page_scene`);
  const showNoGreen = async (/** @type {RegExp} */ button, pages = [list, one]) => {
    for (const page of pages) {
      const green = page.locator(".good").or(page.getByText(/no findings/i));
      await page
        .locator("body", { has: page.getByRole("button", { name: button }), hasNot: green })
        .waitFor();
    }
  };
  const showGreen = () =>
    Promise.all([list, one].map((page) => shows(page.locator("main .good"), "No findings")));
  await showGreen();

  // A request that is held back can never fail, so this is not the timeout's doing.
  await list.addInitScript(() => (AbortSignal.timeout = () => new AbortController().signal));
  await list.reload();
  await showGreen();
  process.kill(server.pid, "SIGSTOP");
  await showNoGreen(/^Waiting, .* old$/, [list]);
  await showNoGreen(/^Waiting|^Offline/, [one]);
  process.kill(server.pid, "SIGCONT");
  await showGreen();

  await one.getByRole("button", { name: "Live" }).click();
  await showNoGreen(/^Paused/, [one]);
  await server.end();
  await showNoGreen(/^Offline/, [list]);
});

test("the stacks are always those of the process that is named, and outlive it", async (t) => {
  const first = await scene(t, ["deadlock"], unmonitored);
  const second = await scene(t, ["exhaust"], unmonitored);
  const { url } = await agent(t, [first.pid, second.pid]);
  const page = await visit(t, url);
  await page.getByRole("link", { name: "Stacks", exact: true }).click();
  const main = page.getByRole("main");
  const picker = page.getByRole("combobox", { name: "Service" });
  await page.getByRole("button", { name: "Take a dump of page_scene", exact: true }).click();
  await shows(main, new RegExp(`pid ${first.pid}.*shop::reserve_stock`));

  await picker.selectOption("page_scene-2");
  await shows(main, "No dump yet");
  await picker.selectOption("");
  await first.end();
  await shows(main, new RegExp(`\\(pid ${first.pid}\\) has gone.*shop::reserve_stock`));
  assert.equal(await page.getByRole("button", { name: "Take dump" }).count(), 0);
  assert.equal(await dumpsTaken(url, "page_scene-2"), 0);
});

test("an unclean exit offers no download that would be empty, and shows its lead-up", async (t) => {
  const shop = await scene(t, ["exhaust"], unmonitored);
  const { url } = await agent(t, [shop.pid]);
  const page = await visit(t, url);
  await shows(page.getByRole("article", { name: "Exhaustion" }), "payments");
  await polled(page, 3);
  await shop.end();
  await page.getByRole("link", { name: "Last incident: unclean exit" }).click();
  await shows(page.getByRole("region", { name: "The minute before" }), "shop::await_reply");
  assert.deepEqual(await page.getByRole("link", { name: /^Download/ }).allTextContents(), ["Text", "JSON"]);
});

test("the page recovers by itself when the agent is back", async (t) => {
  const shop = await scene(t, [], unmonitored);
  const before = await agent(t, [shop.pid]);
  const page = await visit(t, before.url);
  await shows(page.getByRole("region", { name: "Findings" }), "No findings");
  await before.end();
  await page.getByRole("button", { name: "Take dump" }).click();
  await shows(page.getByRole("alert"), "No dump of page_scene. The server does not answer");
  await page.getByRole("button", { name: "Offline" }).waitFor();

  await agent(t, [shop.pid], new URL(before.url).port);
  await page.getByRole("button", { name: "Live" }).waitFor();
  assert.equal(await page.getByText("does not answer").count(), 0);
});
