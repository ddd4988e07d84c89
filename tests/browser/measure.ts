// Times a chart of 500 series over 30 days: `TSDB=target/release/tsdb tests/browser/run measure [STEP_SECONDS]`.
import type { Page } from "playwright-core";
import { launchBrowser, pointOnChart, startDaemon, withPage } from "./harness.ts";

const SERIES = 500;
const SECONDS = 30 * 86_400;
const STEP_SECONDS = Number(process.argv[2] ?? 60);
const RUNS = 7;
const MOVES = 200;

/** Gauges with a daily swing and noise, a line for each host at each step. */
function* points() {
  const end = Math.floor(Date.now() / 1000);
  const drifts = new Float64Array(SERIES);
  for (let time = end - SECONDS; time < end; time += STEP_SECONDS) {
    const swing = 1 + 0.3 * Math.sin((2 * Math.PI * time) / 86_400);
    const line = (drift: number, host: number) => {
      drifts[host] = 0.98 * drift + 0.06 * (Math.random() - 0.5);
      return `put cpu ${time} ${((10 + host / 10) * swing * (1 + drift)).toFixed(2)} host=web${host}`;
    };
    yield Array.from(drifts, line).join("\n");
  }
}

/** Milliseconds from the start of navigation until the frame after the one that painted the chart. */
function whenPainted() {
  return new Promise<number>((resolve) => {
    const look = () =>
      requestAnimationFrame(document.querySelector(".u-over") ? () => resolve(performance.now()) : look);
    look();
  });
}

/** The time between frames while the pointer moves once in each. */
async function hoverFrames(page: Page): Promise<number[]> {
  await page.mouse.move(...(await pointOnChart(page, 0.1, 0.5)));
  return page.locator(".u-over").evaluate(async (area, moves) => {
    const { left, top, width, height } = area.getBoundingClientRect();
    const times: number[] = [];
    for (let move = 0; move <= moves; move++) {
      const [clientX, clientY] = [left + (width * move) / moves, top + height * (0.6 + 0.3 * Math.sin(move / 9))];
      area.dispatchEvent(new MouseEvent("mousemove", { clientX, clientY, movementX: 1, bubbles: true }));
      times.push(await new Promise(requestAnimationFrame));
    }
    return times.slice(1).map((time, frame) => time - (times[frame] ?? time));
  }, MOVES);
}

function report(what: string, times: number[]) {
  const at = (share: number) => times.toSorted((a, b) => a - b)[Math.floor((times.length - 1) * share)]?.toFixed(1);
  console.log(`${what}: median ${at(0.5)} ms, 95th percentile ${at(0.95)} ms, most ${at(1)} ms`);
}

async function main() {
  const [browser, daemon] = await Promise.all([launchBrowser(), startDaemon()]);
  await daemon.send(points());
  const [paints, frames]: [number[], number[]] = [[], []];
  for (let run = 0; run < RUNS; run++) {
    const measure = async (page: Page) => {
      paints.push(await page.evaluate(whenPainted));
      if (run === 0) console.log(await page.locator(".summary").innerText());
      if (run === RUNS - 1) frames.push(...(await hoverFrames(page)));
    };
    await withPage(browser, `${daemon.url}/#start=30d-ago&m=sum:cpu{host=*}`, measure, {
      viewport: { width: 1440, height: 900 },
    });
  }
  report("Opening the URL to the painted chart", paints);
  report("A frame while hovering", frames);
  await Promise.all([browser.close(), daemon.stop()]);
}

main();
