import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { after, before, test } from "node:test";
import type { Browser, BrowserContextOptions, Page } from "playwright-core";
import {
  button,
  type Daemon,
  enter,
  eventually,
  field,
  launchBrowser,
  legend,
  pointOnChart,
  settled,
  startDaemon,
  withPage,
} from "./harness.ts";

/** 2013-01-01 00:00 UTC. */
const START = 1_356_998_400;
const DAY = `start=${START}&end=${START + 86_400}`;
const MARKUP = `"><img><script>alert('x')</script>`;
const FORMULA = "@SUM(A1)";

let browser: Browser;
let daemon: Daemon;

/** For one day, each minute: `cpu` is steady on four hosts, and `requests` counts up by two a second. */
function* points() {
  const hosts = { "dc=ams host=web1": 1, "dc=ams host=web2": 2, "dc=fra host=db1": 10, "dc=fra host=web10": 20 };
  for (let seconds = 0; seconds < 86_400; seconds += 60) {
    for (const [tags, value] of Object.entries(hosts)) yield `put cpu ${START + seconds} ${value} ${tags}`;
    yield `put requests ${START + seconds} ${2 * seconds} service=shop`;
  }
  yield `put ${FORMULA} ${START + 43_200} -7 name=${MARKUP}`;
}

before(async () => {
  const settings = ["tsd.core.timezone=America/New_York", `tsd.core.tag.allow_specialchars=<>"'()@`];
  [browser, daemon] = await Promise.all([launchBrowser(), startDaemon(...settings.map((pair) => `--set=${pair}`))]);
  assert.equal(await daemon.send(points()), "");
});

after(() => Promise.all([browser.close(), daemon.stop()]));

function scenario(name: string, hash: string, steps: (page: Page) => Promise<void>, options?: BrowserContextOptions) {
  test(name, () => withPage(browser, `${daemon.url}/#${hash}`, steps, options));
}

function steady(id: string, value: number): string {
  return `${id} ${value} ${value} ${value} ${value}`;
}

const shows = (page: Page, ...rows: string[]) => eventually(() => legend(page), rows);
const holds = (page: Page, name: string, value: string | RegExp) =>
  eventually(() => field(page, name).first().inputValue(), value);
const offers = (page: Page, ...values: string[]) =>
  eventually(() => page.locator("[role=option] > span").allTextContents(), values);

async function download(page: Page, name: string): Promise<Buffer> {
  const [file] = await Promise.all([page.waitForEvent("download"), button(page, name).click()]);
  return readFileSync(await file.path());
}

test("the command on an empty database's page leads to a first graph", async (context) => {
  const empty = await startDaemon();
  context.after(empty.stop);
  await withPage(browser, empty.url, async (page) => {
    execFileSync("sh", ["-c", await page.locator("pre").first().innerText()], {
      stdio: "ignore",
      env: { PATH: process.env.PATH },
    });
    await shows(page, steady("room.temperature", 21.5));
    const bluePixels = (canvas: HTMLCanvasElement) => {
      const { data = [] } = canvas.getContext("2d")?.getImageData(0, 0, canvas.width, canvas.height) ?? {};
      return data.some((red, at) => at % 4 === 0 && red === 0x2f && data[at + 2] === 0xe8 && data[at + 3] === 255);
    };
    await eventually(() => page.evaluate(`(${bluePixels})(document.querySelector("canvas"))`), true);
  });
});

scenario("a total is drilled down by two tags, and back", DAY, async (page) => {
  await page.getByRole("link", { name: "cpu" }).click();
  await shows(page, steady("cpu", 33));
  await button(page, "Split by dc").click();
  await shows(page, steady("cpu{dc=ams}", 3), steady("cpu{dc=fra}", 30));
  await button(page, "Filter to dc=fra").click();
  await shows(page, steady("cpu", 30));
  await button(page, "Split by host").click();
  await shows(page, steady("cpu{host=db1}", 10), steady("cpu{host=web10}", 20));
  await holds(page, "Query text", "sum:cpu{host=*}{dc=fra}");
  await page.goBack();
  await shows(page, steady("cpu", 30));
});

scenario("dragging zooms in on finer data, and the back button undoes it", `${DAY}&m=sum:requests`, async (page) => {
  const interval = () => field(page, "Downsampling interval").getAttribute("placeholder");
  await eventually(interval, "auto (2m)");
  await page.mouse.move(...(await pointOnChart(page, 0.51, 0.5)));
  await page.mouse.down();
  await page.mouse.move(...(await pointOnChart(page, 0.73, 0.5)), { steps: 4 });
  await page.mouse.up();
  await eventually(interval, "auto (30s)");
  await holds(page, "From", /^2013-01-01 12:1/);
  await holds(page, "To", /^2013-01-01 17:[23]/);
  await page.goBack();
  await eventually(interval, "auto (2m)");
  await holds(page, "From", "2013-01-01 00:00:00");
});

const BOOKMARK =
  "start=2012/12/31-20:00:00&end=2012/12/31-23:00:00&m=max:10m-avg-none:cpu%7Bdc=*%7D%7Bhost=wildcard(web*)%7D&o=" +
  "&m=sum:rate%7Bcounter,,100%7D:requests&o=axis%20x1y2&ylabel=load&yformat=%2525.1f&yrange=%5B0:%5D&y2log" +
  "&key=out%20center%20top%20horiz%20box&wxh=1420x600&style=linespoint&autoreload=15";

scenario("a bookmark of OpenTSDB's opens the same graph, on the server's clock", BOOKMARK, async (page) => {
  await shows(page, "A: cpu{dc=ams} 2.0 2.0 2.0 2.0", "A: cpu{dc=fra} 20.0 20.0 20.0 20.0", steady("B: requests", 2));
  await holds(page, "Time zone", "America/New_York");
  await holds(page, "Downsampling interval", "10m");
  await holds(page, "Value of host", "web*");
  await holds(page, "Left axis range", "[0:]");
  await holds(page, "Refresh every", "15");
  assert.equal(await field(field(page, "Query B"), "Axis").inputValue(), "right");
  await enter(field(page, "Time zone"), "UTC");
  await holds(page, "From", "2013-01-01 01:00:00");
});

test("/q without a format opens its graph in the page", () =>
  withPage(browser, `${daemon.url}/q?${DAY}&m=sum:cpu&o=axis+x1y2`, async (page) => {
    await shows(page, steady("cpu", 33));
    await holds(page, "Axis", "right");
  }));

scenario(
  "an error stands beside its field, and other queries are still drawn",
  `${DAY}&m=sum:cpu&m=min:cpu`,
  async (page) => {
    const complaint = (name: string) => {
      const enclosing = page.locator(".field, .filters > fieldset, .query-text");
      return enclosing
        .filter({ has: field(page, name).and(page.locator("[aria-invalid=true]")) })
        .getByRole("alert")
        .allInnerTexts();
    };
    for (const [text, name, message] of [
      ["sum:cpuu", "Metric", /No such name for 'metrics': 'cpuu'/],
      ["sum:cpu{dc=*,host=nobody}", "Value of host", /'nobody'/],
      ["sum:cpu{host=regexp(a[)}", "Value of host", /a\[/],
      ["sum:5x-avg:cpu", "Downsampling interval", /5x/],
      ["total:cpu", "Aggregator", /total/],
      ["sum:cpu{host", "Query text", /braces/],
    ] as const) {
      await enter(field(page, "Query text").first(), text);
      await eventually(() => complaint(name), message);
      await shows(page, steady("cpu", 1));
    }
    await enter(field(page, "From"), "2013-02-30");
    await eventually(() => complaint("From"), /“2013-02-30” is not a time/);
  },
);

scenario("a query is built by keyboard from what exists, and its text keeps in step", DAY, async (page) => {
  await field(page, "Metric").fill("pu");
  await offers(page, "cpu");
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("Enter");
  await field(page, "Add a filter on a tag").focus();
  await offers(page, "host", "dc");
  await enter(field(page, "Add a filter on a tag"), "dc");
  await offers(page, "*", "ams", "fra");
  await page.keyboard.type("ams\n");
  await holds(page, "Query text", "sum:cpu{}{dc=ams}");
  await enter(field(page, "Add a filter on a tag"), "host");
  await offers(page, "*", "web1", "web2");
  await page.keyboard.press("Escape");
  await button(page, "A line for each host").press("Enter");
  await field(page, "Aggregator").selectOption("max");
  await enter(field(page, "Downsampling interval"), "1h");
  await field(page, "Fill").selectOption("null");
  await holds(page, "Query text", "max:1h-avg-null:cpu{host=*}{dc=ams}");
  await shows(page, steady("cpu{host=web1}", 1), steady("cpu{host=web2}", 2));

  await settled(page);
  await page.getByRole("application").press("ArrowLeft");
  await eventually(() => page.locator(".reading").allTextContents(), ["host=web22", "host=web11"]);
  await page.keyboard.press("ArrowDown");
  await eventually(() => page.locator(".reading.nearest").allTextContents(), ["host=web11"]);
});

scenario("the whole state survives a reload", `${DAY}&m=sum:6h-avg:cpu{host=*}`, async (page) => {
  for (const name of ["cpu{host=web2}", "Stack", "Log", "max", "Table"]) await button(page, name).click();
  await button(page, "cpu{host=db1}").click({ modifiers: ["Shift"] });
  await eventually(() => page.url(), /db1/);
  await page.reload();
  const pressed = () =>
    page
      .locator(".panel [aria-pressed=true]:visible")
      .evaluateAll((all) => all.map((one) => one.ariaLabel ?? one.textContent));
  await eventually(pressed, ["Table", "Stack", "Log", "cpu{host=db1}", "cpu{host=web2}"]);
  assert.match(await field(page, "Points").innerText(), /2013-01-01 18:00:00\s+10\s+2\s+2013-01-01 12:00:00/);
});

scenario(
  "what is exported is what is shown",
  `${DAY}&m=sum:12h-avg:cpu{dc=*}`,
  async (page) => {
    await shows(page, steady("cpu{dc=ams}", 3), steady("cpu{dc=fra}", 30));
    await button(page, "Export").click();
    const csv =
      '\ufefftime,"cpu{dc=ams}","cpu{dc=fra}"\r\n2013-01-01T00:00:00.000Z,3,30\r\n2013-01-01T12:00:00.000Z,3,30\r\n';
    assert.equal(String(await download(page, "Download CSV")), csv);
    assert.equal((await download(page, "Download PNG")).toString("latin1", 1, 4), "PNG");

    await button(page, "Copy image link").click();
    const image = await fetch(await page.evaluate(() => navigator.clipboard.readText()));
    assert.equal(image.headers.get("content-type"), "image/png");
  },
  { permissions: ["clipboard-read"] },
);

scenario(
  "markup, quotes and formulas stay text",
  `${DAY}&m=${encodeURIComponent(`sum:${FORMULA}{name=*}`)}&title=${encodeURIComponent(MARKUP)}`,
  async (page) => {
    const annotation = { startTime: START + 43_200, description: MARKUP, notes: "</p><script>alert(1)</script>" };
    assert.ok((await fetch(`${daemon.url}/api/annotation`, { method: "POST", body: JSON.stringify(annotation) })).ok);
    await page.reload();
    await shows(page, steady(`${FORMULA}{name=${MARKUP}}`, -7));
    await page.mouse.move(...(await pointOnChart(page, 0.5, 0.5)));
    await eventually(() => page.locator(".note :is(b, p)").allTextContents(), [MARKUP, annotation.notes]);
    assert.equal(await page.locator(".panel h2").innerText(), MARKUP);
    assert.equal(await page.locator("main :is(img, script)").count(), 0);

    await button(page, "Export").click();
    const [header, row] = String(await download(page, "Download CSV")).split("\r\n");
    assert.equal(header, `\ufefftime,"'${FORMULA}{name=${MARKUP.replaceAll('"', '""')}}"`);
    assert.equal(row, "2013-01-01T12:00:00.000Z,-7");

    await button(page, `Filter to name=${MARKUP}`).click();
    await shows(page, steady(FORMULA, -7));
    await button(page, "Export").click();
    await button(page, "Copy as curl").click();
    const command = await page.evaluate(() => navigator.clipboard.readText());
    const [result] = JSON.parse(
      execFileSync("sh", ["-c", command], { encoding: "utf8", env: { PATH: process.env.PATH } }),
    );
    assert.deepEqual([result.tags, result.dps], [{ name: MARKUP }, { [(START + 43_200) * 1000]: -7 }]);
  },
  { permissions: ["clipboard-read"] },
);

test("a live sum leaves out its unsettled end, and refreshes when the rest arrives", async (context) => {
  const live = await startDaemon();
  context.after(live.stop);
  const now = Math.floor(Date.now() / 1000);
  await live.send([now - 80, now - 70].flatMap((time) => [`put up ${time} 1 host=a`, `put up ${time} 2 host=b`]));
  await live.send([`put up ${now} 5 host=a`]);
  await withPage(browser, `${live.url}/#m=sum:raw:up&autoreload=1`, async (page) => {
    await shows(page, steady("up", 3));
    await live.send([`put up ${now} 4 host=b`]);
    await shows(page, "up 3 9 5 9");
  });
});

scenario("an empty range offers to go to the latest point", "m=sum:cpu", async (page) => {
  await button(page, "Go to the latest point").click();
  await shows(page, steady("cpu", 33));
});

scenario("the cardinality page leads from a metric to a graph of one tag value", "/cardinality", async (page) => {
  await daemon.send([1, 2, 3].map((id) => `put sessions ${Math.floor(Date.now() / 1000) - 5} 1 id=${id}`));
  await page.reload();
  await eventually(() => field(page, "Growing").innerText(), /sessions\s+3\s+0\s+\+3/);
  assert.match(await field(page, "Series by metric").innerText(), /cpu\s+4\s+sessions\s+3/);
  await field(page, "Series by metric").getByRole("link", { name: "sessions" }).click();
  await field(page, "id").getByRole("link", { name: "2" }).click();
  await shows(page, steady("sessions", 1));
});

scenario("the status page shows a refused point, its reason and its sender", "/status", async (page) => {
  await daemon.send([`put cpu ${START} <b>oops host=a`]);
  await eventually(
    () => field(page, "Refused points").innerText(),
    /127\.0\.0\.1:\d+\s+invalid value.*\s+put cpu \d+ <b>oops/,
  );
});

scenario(
  "every page fits a phone",
  `${DAY}&m=sum:rate{counter}:cpu{host=*}{dc=regexp(ams|fra)}`,
  async (page) => {
    for (const [name, content] of [
      ["Explore", ".legend"],
      ["Cardinality", ".listing"],
      ["Status", ".ingest"],
    ] as const) {
      await page.getByRole("link", { name }).tap();
      await page.locator(content).first().waitFor();
      assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360, name);
    }
  },
  { viewport: { width: 360, height: 740 }, isMobile: true, hasTouch: true, colorScheme: "dark" },
);
