// Every panel, on a Prometheus that scrapes two services in trouble: the shop, which links the library, and one
// that does not.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { test } from "node:test";

import { colour, shownBy, withoutData } from "./grafana.js";
import { Prometheus } from "./prometheus.js";
import {
  alerts,
  dashboards,
  eventually,
  panelsOf,
  programs,
  scratchFolder,
  start,
  top,
} from "./repository.js";

/** @import { TestContext } from "node:test" */

const servers = join(top, "build/servers/bin");

/** @type {(program: {output: string}, pattern: RegExp) => Promise<string>} */
const printed = (program, pattern) =>
  eventually(() => pattern.exec(program.output)?.[1] ?? assert.fail(program.output));

/** @type {(t: TestContext, program: ReturnType<typeof start>) => typeof program} */
function endedWith(t, program) {
  t.after(() => (program.child.kill("SIGKILL"), program.status));
  return program;
}

/** @type {(t: TestContext, address: string, request: string, clients: number) => void} */
function send(t, address, request, clients) {
  for (let i = 0; i < clients; ++i) {
    const client = connect(Number(address.split(":")[1]), "127.0.0.1").on("error", () => {});
    client.write(request);
    t.after(() => client.destroy());
  }
}

/** @type {(t: TestContext) => Promise<{address: string, exhaust: (prometheus: Prometheus) => Promise<void>}>} */
async function startShop(t) {
  const inventory = endedWith(t, start([join(programs, "inventory")]));
  const words = [join(programs, "shop"), await printed(inventory, /^inventory (\d+)\n/m), "3600"];
  const shop = endedWith(t, start(words, { THREADVITALS_LISTEN: "127.0.0.1:0" }));
  const front = await printed(shop, /^shop http:\/\/(.*)\n/m);
  const checkout = async () => (await fetch(`http://${front}/checkout?cart=201`)).text();
  const request = "GET /checkout?cart=1 HTTP/1.1\r\nHost: shop\r\n\r\n";
  await checkout();
  return {
    address: await printed(shop, /^monitor http:\/\/(.*)\n/m),
    async exhaust(prometheus) {
      // A rate needs tasks that end between two scrapes.
      await prometheus.awaitSeries('threadvitals_pool_kind_run_seconds_count{kind="checkout"}');
      await checkout();
      inventory.child.kill("SIGSTOP");
      send(t, front, request, 8);
      await prometheus.awaitSeries('threadvitals_pool_active_threads{pool="orders"} == 8');
      send(t, front, request, 32);
    },
  };
}

/**
 * An agent on a service whose backend never answers, and on one that is well.
 * @type {(t: TestContext, folder: string) => Promise<{agent: ReturnType<typeof start>, address: string, listener: string}>}
 */
async function startUnmodified(t, folder) {
  const backend = createServer((socket) => socket.on("error", () => {}).unref());
  await once(backend.listen(0, "127.0.0.1"), "listening");
  t.after(() => backend.close());
  const { port } = /** @type {import("node:net").AddressInfo} */ (backend.address());
  const web = endedWith(t, start([join(programs, "outages"), "upstream", String(port)]));
  const listener = await printed(web, /(127\.0\.0\.1:\d+)\n/);
  const quiet = endedWith(t, start(["sleep", "1000"]));
  // A service keeps its first name, which must not be its launcher's.
  await eventually(() => assert.equal(readFileSync(`/proc/${quiet.child.pid}/comm`, "utf8"), "sleep\n"));
  const words = [
    "serve",
    "--web.listen-address=127.0.0.1:0",
    "--exhausted.after=1s",
    `${web.child.pid}`,
    `${quiet.child.pid}`,
  ];
  const agent = endedWith(t, start([join(programs, "threadvitals"), ...words], { XDG_STATE_HOME: folder }));
  const address = await printed(agent, /http:\/\/(127\.0\.0\.1:\d+)/);
  return { agent, address, listener };
}

/**
 * Twelve hours ago, a deadlock that lasted a minute, between two steps of a day's graph.
 * @type {(folder: string) => void}
 */
function storePast(folder) {
  const step = Math.floor((Date.now() / 1000 - 12 * 3600) / 120) * 120;
  const labels = 'job="past",instance="old:10075",process="old"';
  const samples = (/** @type {string} */ series, /** @type {number} */ usual, /** @type {number} */ during) =>
    Array.from(
      { length: 80 },
      (_, i) => `threadvitals_${series} ${i > 40 && i <= 44 ? during : usual} ${step + 15 * i}\n`,
    );
  const lines = [
    ...samples(`build_info{${labels}}`, 1, 1),
    ...samples(`up{${labels}}`, 1, 1),
    ...samples(`deadlocked_threads{${labels}}`, 0, 2),
    ...samples(`findings{${labels},kind="deadlock"}`, 0, 1),
  ];
  writeFileSync(join(folder, "past"), `${lines.join("")}# EOF\n`);
  execFileSync(join(servers, "promtool"), ["tsdb", "create-blocks-from", "openmetrics", "past", "data"], {
    cwd: folder,
  });
}

/** @type {(t: TestContext, folder: string, linked: string, unmodified: string) => Promise<Prometheus>} */
async function startPrometheus(t, folder, linked, unmodified) {
  /** @type {(label: string, regex: string, target_label: string, replacement: string) => object} */
  const relabel = (label, regex, target_label, replacement) => ({
    source_labels: label.split(";"),
    regex,
    target_label,
    replacement,
  });
  const scrape_configs = [
    { job_name: "linked", static_configs: [{ targets: [linked] }] },
    {
      job_name: "unmodified",
      static_configs: [{ targets: [unmodified] }],
      // These stand in for a pool that is named by its port, for systemd and for Kubernetes.
      metric_relabel_configs: [
        relabel("pool", "http", "pool", "8080"),
        relabel("__name__;process", "threadvitals_process_info;outages", "unit", "web.service"),
        relabel("__name__;process", "threadvitals_process_info;sleep", "pod", "idle-0"),
      ],
    },
  ];
  writeFileSync(
    join(folder, "prometheus.yml"),
    JSON.stringify({ global: { scrape_interval: "2s" }, scrape_configs }),
  );
  storePast(folder);
  const words = [
    `--config.file=${folder}/prometheus.yml`,
    `--storage.tsdb.path=${folder}/data`,
    "--web.listen-address=127.0.0.1:0",
  ];
  const server = endedWith(t, start([process.env.PROMETHEUS ?? join(servers, "prometheus"), ...words]));
  const address = await printed(server, /msg="Listening on".* address=(127\.0\.0\.1:\d+)/);
  await printed(server, /(Server is ready)/);
  return new Prometheus(`http://${address}/`);
}

test("the dashboards, on a Prometheus that scrapes a linked and an unmodified service", async (outer) => {
  const folder = scratchFolder(outer);
  // The programs must end before their folder is removed.
  await outer.test("both are in trouble", async (t) => {
    const shop = await startShop(t);
    const unmodified = await startUnmodified(t, folder);
    const prometheus = await startPrometheus(t, folder, shop.address, unmodified.address);
    // A pool is inferred from its workers at rest.
    await prometheus.awaitSeries('threadvitals_pool_active_threads{pool="8080"} == 0');
    send(t, unmodified.listener, "GET\n", 12);
    await shop.exhaust(prometheus);

    /** @type {(name: string, title: string, chosen?: Record<string, string>) => ReturnType<typeof shownBy>} */
    async function shown(name, title, chosen = {}) {
      const panel = panelsOf(dashboards[name]).find((each) => each.title === title) ?? assert.fail(title);
      return shownBy(panel, prometheus, await prometheus.choose(dashboards[name], chosen));
    }
    /** @type {(...words: Parameters<typeof shown>) => Promise<Record<string, string>[]>} */
    const texts = async (...words) =>
      (await shown(...words)).rows.map((row) =>
        Object.fromEntries(Object.entries(row).map(([name, { text }]) => [name, text])),
      );
    const [orders, inferred] = [{ pool: "orders" }, { pool: "8080" }];

    await t.test("Fleet's first screen says which services are in trouble, and why", () =>
      eventually(async () => {
        const rows = await texts("fleet.json", "Services, worst first");
        const of = (/** @type {string} */ name) => rows.find((row) => row.process === name) ?? {};
        assert.deepEqual(rows.map((row) => row.process).slice(2), ["sleep"]);
        assert.deepEqual(
          [of("outages").State, of("outages")["Waiting clients"], of("outages")["Fullest pool"]],
          ["Clients wait", "8", "100%"],
        );
        assert.match(of("outages")["Client wait"], /^[\d.]+ (s|mins)$/);
        assert.equal(of("shop").State, "Pool exhausted");
        assert.equal(of("sleep").State, "No findings");
        assert.deepEqual(await texts("fleet.json", "Services in trouble"), [{ "Services in trouble": "2" }]);
        assert.deepEqual(await texts("fleet.json", "Deadlocked threads"), [{ "Deadlocked threads": "0" }]);
        const causes = (await texts("fleet.json", "What holds them up")).map((row) =>
          [row.process, row.group, row.kind, row.Threads].join(),
        );
        assert.deepEqual(
          causes.filter((row) => /,io,[48]$|^sleep/.test(row)),
          ["shop,orders,io,8", "outages,http,io,4"],
        );
      }),
    );

    await t.test("the panels show the declared pool", () =>
      eventually(async () => {
        const { rows } = await shown("fleet.json", "Pools, worst first");
        const { State, Source, Active, Max, Queued, Busy } =
          rows.find((row) => row.pool.text === "orders") ?? {};
        assert.deepEqual(
          [State, Source, Active, Max, Queued].map(({ text }) => text),
          ["Exhausted", "Declared", "8", "8", "16"],
        );
        assert.ok(Busy.number > 0 && Busy.number <= 1.05);
        assert.deepEqual(await texts("pool.json", "Workers in use", orders), [
          { active: "8", threads: "8", core: "8", largest: "8", max: "8" },
        ]);
        const [{ queued, capacity, ...clients }] = await texts(
          "pool.json",
          "Waiting clients and tasks",
          orders,
        );
        assert.deepEqual([queued, capacity], ["16", "16"]);
        assert.ok(!(`clients of ${unmodified.listener}` in clients), "another service's clients");
        const [{ exhaustion, starvation, deadlock }] = await texts("pool.json", "Findings", orders);
        assert.deepEqual([exhaustion, starvation, deadlock], ["holds", "clear", "clear"]);
        assert.deepEqual(Object.keys((await texts("pool.json", "Time running, by kind", orders))[0]), [
          "checkout",
        ]);
        assert.equal((await texts("threads.json", "Threads by group"))[0]["orders in shop"], "8");
        assert.equal((await texts("threads.json", "Waiting threads"))[0]["orders in shop: io"], "8");
      }),
    );

    await t.test("the panels show the inferred pool with its clients, and its name stays text", () =>
      eventually(async () => {
        const { rows } = await shown("fleet.json", "Pools, worst first", { process: "outages" });
        const { pool, State, Source, Active } = rows.find((row) => row.Threads.number === 4) ?? {};
        assert.deepEqual(
          [pool, State, Source, Active].map(({ text }) => text),
          ["8080", "Clients wait", "Inferred", "4"],
        );
        assert.match(pool.link ?? "", /^\/d\/threadvitals-pool\?.*&var-process=outages&var-pool=8080&/);
        assert.equal(State.colour, colour("red"));
        assert.equal((await texts("pool.json", "Waiting", inferred))[0].clients, "8");
        assert.equal(
          (await texts("pool.json", "Waiting clients and tasks", inferred))[0][
            `clients of ${unmodified.listener}`
          ],
          "8",
        );
        assert.equal((await texts("pool.json", "Findings", inferred))[0].exhaustion, "holds");
      }),
    );

    await t.test("a unit or a pod can be chosen", async () => {
      for (const [chosen, service] of /** @type {const} */ ([
        [{ unit: "web.service" }, "outages"],
        [{ pod: "idle-0" }, "sleep"],
      ])) {
        await eventually(async () =>
          assert.deepEqual(
            (await texts("fleet.json", "Services, worst first", chosen)).map((row) => row.process),
            [service],
          ),
        );
      }
    });

    for (const [name, dashboard] of Object.entries(dashboards)) {
      const marks = dashboard.annotations.list.map(
        (/** @type {any} */ { name, target, titleFormat, textFormat }) => ({
          title: name,
          fieldConfig: { defaults: {}, overrides: [] },
          targets: [{ ...target, legendFormat: titleFormat + textFormat }],
        }),
      );
      /** @type {(chosen: Record<string, string>, panels: any[], check: (empty: string[], panel: any) => boolean) => Promise<void>} */
      async function checkEach(chosen, panels, check) {
        // A rate needs two samples, and a scrape that times out hides every series until the next.
        for (const panel of panels) {
          await eventually(async () => {
            const { empty } = await shownBy(panel, prometheus, await prometheus.choose(dashboard, chosen));
            assert.ok(check(empty, panel), `${panel.title} has no data in ${empty}`);
          });
        }
      }
      await t.test(`every panel of ${name} has data for the linked service`, () =>
        checkEach(
          { job: "linked", process: "shop", group: "orders", ...orders },
          panelsOf(dashboard),
          (empty) => empty.length === 0,
        ),
      );
      await t.test(`every panel of ${name} that starts open has data for the unmodified service`, () =>
        checkEach(
          { job: "unmodified", process: "outages", ...inferred },
          dashboard.panels.filter((/** @type {any} */ { targets }) => targets),
          (empty, { targets }) =>
            empty.length < targets.length &&
            targets.every(
              (/** @type {any} */ { refId, expr }) =>
                !empty.includes(refId) || /threadvitals_pool_/.test(expr),
            ),
        ),
      );
      await t.test(`the marks of ${name} have data, with All chosen`, () =>
        checkEach(orders, marks, (empty) => empty.length === 0),
      );
    }

    await t.test("every selector in the rules matches a series", async () => {
      for (const { expr } of alerts) {
        for (const selector of expr.match(/threadvitals_\w+(\{[^}]*\})?/g))
          await prometheus.awaitSeries(selector);
      }
    });

    await t.test("a deadlock of one minute shows in a day", async () => {
      const day = { job: "past", __range: "86400s", __interval: "120s", __rate_interval: "135s" };
      assert.equal((await shown("fleet.json", "Findings", day)).rows[0].deadlock.peak, 1);
      assert.equal(
        (await shown("threads.json", "Deadlocks, abandoned locks and stalls", day)).rows[0][
          "deadlocked threads"
        ].peak,
        2,
      );
    });

    await t.test("the services of an agent that has gone stay in sight", async () => {
      unmodified.agent.child.kill("SIGKILL");
      await eventually(async () => {
        const rows = await texts("fleet.json", "Services, worst first");
        assert.deepEqual(
          rows.slice(0, 2).map((row) => row.State),
          ["No answer", "No answer"],
        );
        assert.deepEqual(await texts("fleet.json", "Services in trouble"), [{ "Services in trouble": "3" }]);
      });
    });
  });
});

test("no number is green for lack of data, and no graph hides a lone point", async () => {
  for (const panel of Object.values(dashboards).flatMap(panelsOf)) {
    if (panel.type === "timeseries")
      assert.equal(panel.fieldConfig.defaults.custom.showPoints, "auto", panel.title);
    if (panel.type !== "stat") continue;
    const shown = await withoutData(panel);
    assert.deepEqual([shown.text, shown.colour], ["Not measured", colour("text")], panel.title);
  }
});
