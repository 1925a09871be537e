import assert from "node:assert/strict";
import { test } from "node:test";
import { episodeSeen, scene, shows, visit } from "./rig.js";

/** @import { Page } from "playwright-core" */

/**
 * The text of each cell, control and name that reaches past the window, or past its own box.
 * @param {Page} page
 */
const cutOff = (page) =>
  page.locator("td, a, button, select, .stop strong").evaluateAll((elements) =>
    elements
      .filter((element) => {
        const { left, right, width } = element.getBoundingClientRect();
        return width > 1 && (left < 0 || right > innerWidth || element.scrollWidth > Math.ceil(width) + 1);
      })
      .map((element) => element.textContent),
  );

test("a window 320 px wide cuts off no tab, column, download or name of a cycle", async (t) => {
  const shop = await scene(t, ["deadlock", "exhaust", "traffic"]);
  const page = await visit(t, shop.url, { viewport: { width: 320, height: 800 } });
  await shows(page.getByRole("figure"), "shop::lock_both");
  await shows(page.getByRole("table", { name: "Thread groups" }), "%");
  assert.deepEqual(await cutOff(page), []);

  await page.getByRole("link", { name: /^Incidents \d/ }).click();
  await page.getByRole("row", { name: "Exhaustion" }).waitFor();
  assert.deepEqual(await cutOff(page), []);

  await page.getByRole("row", { name: "Exhaustion" }).getByRole("link", { name: "UTC" }).click();
  await page.getByRole("link", { name: "Download Folded" }).waitFor();
  assert.deepEqual(await cutOff(page), []);
});

test("on a phone, a swipe down from the timeline scrolls, and one across it picks a range", async (t) => {
  const shop = await scene(t, ["hold up clerks"]);
  const page = await visit(t, shop.url, {
    viewport: { width: 320, height: 500 },
    hasTouch: true,
    isMobile: true,
  });
  await episodeSeen(shop.url);
  await page.getByRole("link", { name: "History" }).click();
  const device = await page.context().newCDPSession(page);
  const swipe = async (/** @type {number} */ across, /** @type {number} */ down) => {
    const { x = 0, y = 0 } = (await page.getByRole("img", { name: "Timeline" }).boundingBox()) ?? {};
    for (let step = 0; step <= 5; ++step) {
      const touchPoints = [{ x: x + 20 + (across * step) / 5, y: y + 100 + (down * step) / 5 }];
      await device.send("Input.dispatchTouchEvent", { type: step ? "touchMove" : "touchStart", touchPoints });
    }
    await device.send("Input.dispatchTouchEvent", { type: "touchEnd", touchPoints: [] });
  };
  await swipe(150, 0);
  await page.getByRole("button", { name: "Show all" }).waitFor();
  await page.goBack();
  await page.getByRole("button", { name: "Show all" }).waitFor({ state: "detached" });

  await swipe(0, -150);
  await page.waitForFunction(() => scrollY > 0);
  assert.match(page.url(), /#history$/);
  assert.equal(await page.getByRole("button", { name: "Show all" }).count(), 0);
});
