import { test } from "node:test";
import { eventually, launchBrowser, legend, startDaemon, withPage } from "./harness.ts";

test("the demo has a history and keeps ticking", async (context) => {
  const [browser, daemon] = await Promise.all([launchBrowser(), startDaemon("--demo")]);
  context.after(() => Promise.all([browser.close(), daemon.stop()]));
  await withPage(
    browser,
    `${daemon.url}/#start=1d-ago&end=23h-ago&m=count:1m-avg:app.requests{dc=fra}`,
    async (page) => {
      await eventually(() => legend(page), ["app.requests{dc=fra} 8 8 8 8"]);
      await page.getByRole("link", { name: "Status" }).click();
      await eventually(() => page.locator(".figure").first().innerText(), /[1-9][\d,]* since the start/);
    },
  );
});
