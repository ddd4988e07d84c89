// Takes the manual's picture, and one of each page in each theme and on a phone:
// `TSDB=target/release/tsdb tests/browser/run screenshots /absolute/directory`.
import type { BrowserContextOptions, Page } from "playwright-core";
import { launchBrowser, pointOnChart, startDaemon, withPage } from "./harness.ts";

const PAGES = {
  explorer: "start=1h-ago&m=avg:30s-avg:app.latency.ms{dc=*}{env=prod}&yformat=%25.0f ms",
  start: "",
  cardinality: "/cardinality",
  metric: "/cardinality?metric=app.latency.ms",
  status: "/status",
};
const DESKTOP = { viewport: { width: 1280, height: 920 }, deviceScaleFactor: 1.5 };
const LOOKS: Record<string, BrowserContextOptions> = {
  light: DESKTOP,
  dark: { ...DESKTOP, colorScheme: "dark" },
  phone: { viewport: { width: 390, height: 800 }, deviceScaleFactor: 2, isMobile: true, hasTouch: true },
};

async function main() {
  const [browser, daemon] = await Promise.all([launchBrowser(), startDaemon("--demo")]);
  for (const [name, hash] of Object.entries(PAGES)) {
    for (const [look, options] of Object.entries(LOOKS)) {
      const shoot = async (page: Page) => {
        await page.waitForLoadState("networkidle");
        if (name === "explorer") await page.mouse.move(...(await pointOnChart(page, 0.92, 0.3)));
        await page.screenshot({ path: `${process.argv[2]}/${name}-${look}.png`, fullPage: look === "phone" });
      };
      await withPage(browser, `${daemon.url}/#${hash}`, shoot, options);
    }
  }
  await Promise.all([browser.close(), daemon.stop()]);
}

main();
