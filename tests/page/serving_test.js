import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, request } from "node:http";
import { test } from "node:test";
import { scene, shows, visit } from "./rig.js";

/** @import { AddressInfo } from "node:net" */

test("the page works behind a proxy that adds a path prefix and asks for a password", async (t) => {
  const shop = await scene(t, ["exhaust"]);
  const prefix = "/ops/shop/";
  const proxy = createServer(({ url = "", headers }, response) => {
    if (headers.authorization !== `Basic ${btoa("ops:secret")}`) {
      response.writeHead(401, { "WWW-Authenticate": "Basic realm=ops" }).end();
    } else if (!url.startsWith(prefix)) {
      response.writeHead(404).end();
    } else {
      request(shop.url + url.slice(prefix.length), { headers }, (answer) =>
        answer.pipe(response.writeHead(answer.statusCode ?? 502, answer.headers)),
      )
        .on("error", () => response.writeHead(502).end())
        .end();
    }
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  t.after(() => proxy.close().closeAllConnections());

  const page = await visit(
    t,
    `http://ops:secret@127.0.0.1:${/** @type {AddressInfo} */ (proxy.address()).port}${prefix}`,
  );
  await page.getByRole("link", { name: "Open incident" }).click();
  await shows(page.getByRole("main"), "shop::await_reply");

  // An alert's link is text for a program, and the page for a browser.
  const id = page.url().split("/").at(-1);
  assert.match(await (await fetch(`${shop.url}incidents/${id}`)).text(), /As of the rejection/);
  await page.goto(page.url().replace("#", ""));
  await shows(page.getByRole("heading", { level: 1 }), "Exhaustion in shop");
  assert.equal(new URL(page.url()).pathname, prefix);
  await page.getByRole("searchbox").fill("refund");
  await shows(page.getByRole("region", { name: "Threads" }).getByRole("status"), /^1 of/);

  const paths = await page
    .locator("a")
    .evaluateAll((links) => links.map((link) => Reflect.get(link, "pathname")));
  assert.deepEqual(
    paths.filter((path) => !path.startsWith(prefix)),
    [],
  );
  await page.getByRole("button", { name: "Take dump" }).click();
  await shows(page.getByRole("heading"), "Stacks of shop");

  await shop.end();
  await shows(page.getByRole("alert"), "HTTP 502");
});

test("the browser enforces a policy under which text cannot become markup", async (t) => {
  const shop = await scene(t);
  const page = await visit(t, shop.url);
  page.removeAllListeners("console");
  await assert.rejects(
    page.evaluate(() => (document.body.innerHTML = "<b>markup</b>")),
    /TrustedHTML/,
  );
});

test("what the page polls is kept from strangers, like the page", async (t) => {
  const shop = await scene(t);
  const statusOf = async (/** @type {string} */ path, /** @type {string} */ host) => {
    const [response] = await once(request(shop.url + path, { headers: { host } }).end(), "response");
    return response.resume().statusCode;
  };
  assert.equal(await statusOf("page/status", "localhost"), 200);
  assert.equal(await statusOf("page/status", "shop.example"), 403);
  assert.equal(await statusOf("page/minute?process=shop", "shop.example"), 403);
  assert.equal(await statusOf("page/absent.js", "localhost"), 404);
});
