// Opens a page written by `ioquery report` in Chromium, and does what a reader would.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { delimiter, join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

/** @typedef {import("playwright-core").Locator} Locator */

const WIDE = { width: 1280, height: 900 };
const NARROW = { width: 400, height: 800 };
const OFFLINE_FLAGS = [
  "--disable-gpu", "--disable-quic", "--no-first-run",
  "--disable-background-networking", "--disable-component-update", "--disable-sync",
];
const UNITS = new Map([["ns", 1], ["µs", 1e3], ["ms", 1e6], ["s", 1e9]]);

/** The first duration in a text. @param {string | null} text */
export function nanoseconds(text) {
  const [, value, unit] = text?.match(/([\d.]+) (ns|µs|ms|s)/) ?? assert.fail(`no duration in ${text}`);
  return Number(value) * Number(UNITS.get(unit));
}

/** The page shows three digits. @param {string | null} text @param {number} ns */
export const assertShows = (text, ns) => assert(Math.abs(nanoseconds(text) / ns - 1) < 0.006, `${text} is not ${ns} ns`);

/** @param {string} command @param {string} [input] */
export const run = (command, input) => execFileSync("sh", ["-c", command], { input, encoding: "utf8", stdio: "pipe", maxBuffer: 1 << 28 });

export class Reader {
  /** @param {import("playwright-core").Page} page @param {import("../../../web/src/report/data").Report} data */
  constructor(page, data) {
    this.page = page;
    this.data = data;
  }

  /** Waits until the page has answered a resize or a scroll. */
  settle() {
    return this.page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));
  }

  async narrow() {
    await this.page.setViewportSize(NARROW);
    await this.settle();
  }

  /** @param {Locator} locator */
  async box(locator) {
    return (await locator.boundingBox()) ?? assert.fail(`${locator} is not shown`);
  }

  /** Where a time and a share of the height from the top lie in a chart, which it scrolls to. @param {Locator} figure */
  async pointsOf(figure) {
    const area = figure.locator(".plot-area");
    await area.evaluate((node) => node.scrollIntoView({ block: "center" }));
    await this.settle();
    const [{ x, y, width, height }, { since_us, until_us }] = [await this.box(area), this.data];
    const across = (/** @type {number} */ us) => Math.min(Math.max(1, ((us - since_us) / (until_us - since_us)) * width), width - 1);
    return (/** @type {number} */ us, down = 0.5) => /** @type {[number, number]} */ ([x + across(us), y + down * height]);
  }

  /** While the whole period is in view. @param {Locator} figure @param {[us: number, down?: number]} from @param {[us: number, down?: number]} to */
  async drag(figure, from, to) {
    const at = await this.pointsOf(figure);
    await this.page.mouse.move(...at(...from));
    await this.page.mouse.down();
    await this.page.mouse.move(...at(...to), { steps: 2 });
    await this.page.mouse.up();
  }

  /** The values of a chart's tooltip. @param {Locator} figure @param {number} us */
  async hover(figure, us) {
    await this.page.mouse.move(...(await this.pointsOf(figure))(us));
    return this.page.locator("#tooltip dd:visible").allTextContents();
  }

  /** Each row of a table, by its headings. @param {Locator} holder @returns {Promise<Record<string, string>[]>} */
  rows(holder) {
    return holder.locator("table").first().evaluate((/** @type {HTMLTableElement} */ table) => {
      const [headings, ...rows] = [...table.rows].map((row) => [...row.cells].map((cell) => cell.textContent?.trim() ?? ""));
      return rows.map((row) => Object.fromEntries(headings.map((heading, column) => [heading, row[column]])));
    });
  }

  /** What a block's Copy button puts on the clipboard. @param {Locator} holder */
  async copy(holder) {
    await holder.getByRole("button", { name: /^Cop/ }).first().click();
    return this.page.evaluate(() => navigator.clipboard.readText());
  }

  /** Asks the recording itself. @param {string} sql @returns {Record<string, any>[]} */
  ask(sql) {
    return JSON.parse(run(`ioquery sql ${this.data.path} - --format json`, sql));
  }
}

/** Returns what is wrong with the page. @param {string} path @param {(reader: Reader) => Promise<void>} check */
export async function read(path, check) {
  const executablePath = (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, "chromium")).find(existsSync);
  assert(executablePath, "there is no chromium on PATH");
  const url = pathToFileURL(resolve(path)).href;
  /** @type {string[]} */
  const problems = [];
  const browser = await chromium.launch({ executablePath, args: OFFLINE_FLAGS });
  try {
    const page = await browser.newPage({ viewport: WIDE, offline: true, permissions: ["clipboard-read"] });
    page.on("console", (message) => message.type() === "error" && problems.push(`console error: ${message.text()}`));
    page.on("pageerror", (error) => problems.push(`page error: ${error.message}`));
    page.on("request", (request) => request.url() !== url && problems.push(`request for ${request.url()}`));
    page.on("dialog", (dialog) => {
      problems.push(`dialog: ${dialog.message()}`);
      return dialog.dismiss();
    });
    await page.goto(url);
    const reader = new Reader(page, JSON.parse((await page.locator("#data").textContent()) ?? ""));
    await reader.settle();
    await check(reader);
  } catch (error) {
    problems.push(error instanceof Error ? String(error.stack) : String(error));
  } finally {
    await browser.close();
  }
  return problems;
}
