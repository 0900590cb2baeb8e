// Times the viewer as its user sees it, in Chromium: benchmark.mjs RECORDING
import { readFileSync } from "node:fs";
import { withViewer } from "./session.mjs";

/** @typedef {import("./session.mjs").Session} Session */

const RUNS = 3;
/** The share of the view that each drag keeps. The first has nearly all the I/Os, and the last shows them one by one. */
const ZOOMS = [0.9, 0.5, 0.1, 0.1, 0.1, 0.1];

/** @type {Map<string, number[]>} */
const figures = new Map();
/** @param {string} name @param {number} value */
const note = (name, value) => figures.set(name, [...(figures.get(name) ?? []), value]);

/** From the button's release until all panels are drawn. @param {Session} session @param {() => Promise<void>} press */
async function timeRelease({ page }, press) {
  await press();
  const timer = await page.evaluateHandle(() => ({
    done: new Promise((resolve) => {
      const released = async (/** @type {Event} */ { timeStamp }) => {
        do await new Promise(requestAnimationFrame);
        while (document.querySelector("main[aria-busy=true], .tracks.stale"));
        await new Promise(requestAnimationFrame);
        resolve(performance.now() - timeStamp);
      };
      addEventListener("pointerup", released, { once: true });
    }),
  }));
  await page.mouse.up();
  return Number(await timer.evaluate(({ done }) => done));
}

/** @param {Session} session @param {string} when */
async function zoomIn(session, when) {
  for (const [index, share] of ZOOMS.entries()) {
    const press = () => session.beginDrag(session.panel("depth"), [0.5 - share / 2, 0.5], [0.5 + share / 2, 0.5]);
    const kept = ZOOMS.slice(0, index + 1).reduce((all, one) => all * one);
    note(`zoom to ${+(100 * kept).toPrecision(2)}% ${when}, ms`, await timeRelease(session, press));
  }
}

/** @param {Session} session */
async function run(session) {
  const { page, main, side, server, startedAt } = session;
  /** @param {string} name @param {string} selector @param {boolean} isThere */
  const reach = async (name, selector, isThere) => {
    await page.waitForFunction(([selector, isThere]) => !!document.querySelector(`${selector}`) === isThere, [selector, isThere]);
    note(`${name}, ms from the start`, performance.now() - startedAt);
  };
  await page.goto(session.url, { waitUntil: "commit" });
  await reach("first picture", "[data-kind=heat] canvas", true);
  await reach("every segment drawn", "main[aria-busy=true], main .loading", false);
  await zoomIn(session, "beside the diagnosis");
  await page.keyboard.press("0");
  await side.locator(".loading").waitFor({ state: "detached" });
  note("diagnosis, ms from the start", performance.now() - startedAt);
  await session.settle();
  await zoomIn(session, "after it");
  await main.getByText("each dot is one").waitFor();

  await session.press("0");
  const patch = () => session.beginDrag(session.panel("heat"), [0.25, 0.01], [0.75, 0.5]);
  note("a patch over half the time, ms", await timeRelease(session, patch));
  await side.getByRole("button", { name: /^Explain the/ }).last().hover();
  note("an I/O explained, ms", await timeRelease(session, () => page.mouse.down()));
  note("server's peak, MiB", Number(readFileSync(`/proc/${server.pid}/status`, "utf8").match(/VmHWM:\s*(\d+)/)?.[1]) / 1024);
}

for (let done = 0; done < RUNS; done++) await withViewer(process.argv[2], run);
for (const [name, values] of figures) {
  const [least, median, most] = values.sort((a, b) => a - b).map(Math.round);
  console.log(`${name}: ${median} (${least} to ${most})`);
}
