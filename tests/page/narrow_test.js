import assert from "node:assert/strict";
import { test } from "node:test";
import { scene, shows, visit } from "./rig.js";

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

test("a window 390 px wide cuts off no column, download or name of a cycle", async (t) => {
  const shop = await scene(t, ["deadlock", "exhaust", "traffic"]);
  const page = await visit(t, shop.url, { viewport: { width: 390, height: 800 } });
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
