// Targets that end or stop, and a server that goes away.

import assert from "node:assert/strict";
import { test } from "node:test";
import { agent, dumpsTaken, polled, scene, shows, visit } from "./rig.js";

const unmonitored = { THREADVITALS_DISABLE: "1" };

test("of twelve targets, one that is killed and one that is stopped come first", async (t) => {
  const targets = await Promise.all(Array.from({ length: 12 }, () => scene(t, ["reports drain"], unmonitored)));
  const { url } = await agent(
    t,
    targets.map(({ pid }) => pid),
  );
  const page = await visit(t, url);
  const findings = page.getByRole("region", { name: "Findings" });
  await shows(findings, "No findings");

  const [killed, stopped] = targets.slice(-2);
  await killed.end();
  process.kill(Number(stopped.pid), "SIGSTOP");
  await shows(findings, new RegExp(`Not running.*\\(pid ${killed.pid}\\) (ended|was killed by SIGKILL) at .* UTC`));
  await shows(findings, new RegExp(`Stopped.*\\(pid ${stopped.pid}\\)`));
  assert.doesNotMatch(await findings.innerText(), /No findings/);
  await shows(page.getByRole("region", { name: "Process" }).first(), new RegExp(`Not running|pid ${stopped.pid}`));
  assert.match(await page.title(), /Not running/);
});

test("the stacks are always those of the process that is named, and outlive it", async (t) => {
  const first = await scene(t, ["deadlock"], unmonitored);
  const second = await scene(t, ["exhaust"], unmonitored);
  const { url } = await agent(t, [first.pid, second.pid]);
  const page = await visit(t, url);
  await page.getByRole("link", { name: "Stacks", exact: true }).click();
  const main = page.getByRole("main");
  const picker = page.getByRole("combobox", { name: "Process" });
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
