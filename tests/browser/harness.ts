// A real daemon on a free port, and a real browser.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { type Browser, type BrowserContextOptions, chromium, type Locator, type Page } from "playwright-core";

const PATIENCE_MS = 60_000;

export interface Daemon {
  url: string;
  /** Sends telnet lines, and resolves to the errors once the rest are visible. */
  send(lines: Iterable<string>): Promise<string>;
  stop(): Promise<void>;
}

/** Starts `tsdb tsd` on a new store. */
export async function startDaemon(...flags: string[]): Promise<Daemon> {
  const folder = mkdtempSync(`${tmpdir()}/tidemark-browser-`);
  writeFileSync(`${folder}/opentsdb.conf`, `tsd.storage.data_dir = ${folder}/data\n`);
  const child = spawn(process.env.TSDB ?? "tsdb", ["tsd", "--port=0", "--set=tsd.log.level=error", ...flags], {
    cwd: folder,
    stdio: ["ignore", "pipe", "inherit"],
  });
  const exited = once(child, "exit");
  process.once("exit", () => child.kill());
  const [line] = await Promise.race([once(createInterface(child.stdout), "line"), exited]);
  const url = /http:\/\/[\d.:]+/.exec(String(line))?.[0];
  assert.ok(url, "the daemon did not start");
  return {
    url,
    async send(lines) {
      const socket = connect(Number(new URL(url).port), "127.0.0.1");
      const withEnding = function* () {
        for (const line of lines) yield `${line}\n`;
        yield "sync\nexit\n";
      };
      Readable.from(withEnding()).pipe(socket, { end: false });
      return (await text(socket)).replace(/ok\n$/, "");
    },
    async stop() {
      child.kill();
      await exited;
      rmSync(folder, { recursive: true });
    },
  };
}

export function launchBrowser(): Promise<Browser> {
  return chromium.launch({
    executablePath: execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim(),
    args: ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"],
    timeout: PATIENCE_MS,
  });
}

/** Runs `use` on a new page, and fails if the page throws, breaks its security policy or asks another host. */
export async function withPage(
  browser: Browser,
  url: string,
  use: (page: Page) => Promise<void>,
  options: BrowserContextOptions = {},
) {
  const context = await browser.newContext({ viewport: { width: 1280, height: 900 }, timezoneId: "UTC", ...options });
  context.setDefaultTimeout(PATIENCE_MS);
  const page = await context.newPage();
  const faults: string[] = [];
  page.on("pageerror", (error) => faults.push(String(error.stack)));
  page.on("console", (message) => message.text().includes("Content Security Policy") && faults.push(message.text()));
  page.on("request", (request) => request.url().includes(new URL(url).origin) || faults.push(request.url()));
  try {
    await page.goto(url);
    await use(page);
  } finally {
    await context.close();
    assert.deepEqual(faults, []);
  }
}

/** Waits until `read` gives the expected value, or text that matches it. */
export async function eventually<T>(read: () => T | Promise<T>, expected: T | RegExp) {
  const deadline = Date.now() + PATIENCE_MS;
  for (;;) {
    const actual = await read();
    try {
      return expected instanceof RegExp ? assert.match(String(actual), expected) : assert.deepEqual(actual, expected);
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
    await sleep(20);
  }
}

export function button(within: Page | Locator, name: string): Locator {
  return within.getByRole("button", { name, exact: true });
}

export function field(within: Page | Locator, name: string): Locator {
  return within.getByLabel(name, { exact: true });
}

export async function enter(input: Locator, value: string) {
  await input.fill(value);
  await input.press("Enter");
}

/** Each row of the legend as its series' id, then its minimum, maximum, average and last value. */
export function legend(page: Page): Promise<string[]> {
  return page.locator(".legend tbody tr").evaluateAll((rows) =>
    rows.map((row) => {
      const figures = [...row.querySelectorAll(".number")].map((cell) => cell.textContent);
      return [row.querySelector("button")?.ariaLabel, ...figures].join(" ");
    }),
  );
}

/** Waits until the explorer shows the answer to its current queries, in its final layout. */
export async function settled(page: Page) {
  await page.locator(".explorer[aria-busy=false]").waitFor();
  await page.evaluate(() => document.fonts.ready);
}

/** The pixel at a share of the way across and down the plotting area. */
export async function pointOnChart(page: Page, across: number, down: number): Promise<[number, number]> {
  await settled(page);
  const box = await page.locator(".u-over").boundingBox();
  assert.ok(box);
  return [box.x + box.width * across, box.y + box.height * down];
}
