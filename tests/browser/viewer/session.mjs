// A real `ioquery view` and a page on it in Chromium. IOQUERY names the program, and SCREENSHOTS a folder for pictures.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";

/** @typedef {import("playwright-core").Page} Page @typedef {import("playwright-core").Locator} Locator */

export const ROOT = fileURLToPath(new URL("../../..", import.meta.url));
export const IOQUERY = process.env.IOQUERY ?? join(ROOT, "target/debug/ioquery");
export const LAPTOP = { width: 1280, height: 720 };
export const NARROW = { width: 420, height: 860 };
/** Only a hang should meet it. */
const PATIENCE_MS = 120e3;
const OFFLINE_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"];

/** @param {string} name */
export const incident = (name) => join(ROOT, "samples/incidents", name);

export class Session {
  /** What the browser complained of. A test takes out what it caused on purpose. @type {string[]} */
  problems = [];

  /** @param {Page} page @param {string} url @param {import("node:child_process").ChildProcess} server @param {number} startedAt */
  constructor(page, url, server, startedAt) {
    this.page = page;
    this.url = url;
    this.server = server;
    /** The server's start, on `performance.now()`. */
    this.startedAt = startedAt;
    this.side = page.locator("aside");
    this.main = page.locator("main");
    page.on("pageerror", (error) => this.problems.push(String(error.stack)));
    page.on("console", (message) => ["error", "warning"].includes(message.type()) && this.problems.push(message.text()));
    page.on("dialog", (dialog) => this.problems.push(`a dialog: ${dialog.message()}`) && dialog.dismiss());
    page.on(
      "request",
      (request) =>
        request.url().startsWith(url) || /^(blob|data):/.test(request.url()) || this.problems.push(`asked for ${request.url()}`),
    );
  }

  /** Loads the page afresh, and waits for the diagnosis. */
  async open(fragment = "") {
    await this.page.goto("about:blank");
    await this.page.goto(this.url + fragment);
    await this.main.waitFor();
    await this.settle();
  }

  /** Waits until nothing has been loading for a few frames. */
  async settle() {
    await this.page.waitForFunction(async () => {
      for (let frame = 0; frame < 4;) {
        await new Promise(requestAnimationFrame);
        frame = document.querySelector("[aria-busy=true], .loading") ? 0 : frame + 1;
      }
      return true;
    });
  }

  /** @param {Locator} target */
  async click(target) {
    await target.click();
    await this.settle();
  }

  /** @param {string[]} keys */
  async press(...keys) {
    for (const key of keys) await this.page.keyboard.press(key);
    await this.settle();
  }

  async back() {
    await this.page.goBack();
    await this.settle();
  }

  /** @param {string | RegExp} name */
  button = (name) => this.page.getByRole("button", { name, exact: typeof name === "string" });
  /** @param {string} name */
  tab = (name) => this.page.getByRole("link", { name });
  /** @param {string} kind */
  panel = (kind) => this.page.locator(`.panel[data-kind=${kind}]`).first();
  period = () => this.page.locator("#period").innerText();

  /** The address's fields. */
  get fields() {
    return new URLSearchParams(new URL(this.page.url()).hash.slice(1));
  }

  /** Each point is a share of the chart's width and height. @param {Locator} panel @param {number[]} from @param {number[]} to */
  async drag(panel, from, to) {
    await this.beginDrag(panel, from, to);
    await this.page.mouse.up();
    await this.settle();
  }

  /** The button stays down. @param {Locator} panel @param {number[]} from @param {number[]} to */
  async beginDrag(panel, from, to) {
    const area = panel.locator(".plot-area");
    await area.scrollIntoViewIfNeeded();
    const box = await area.boundingBox();
    assert(box);
    await this.page.mouse.move(box.x + from[0] * box.width, box.y + from[1] * box.height);
    await this.page.mouse.down();
    await this.page.mouse.move(box.x + to[0] * box.width, box.y + to[1] * box.height, { steps: 3 });
  }

  /** Saves the state in light, dark and narrow, if SCREENSHOTS is set. @param {string} name */
  async picture(name) {
    if (!process.env.SCREENSHOTS) return;
    const isSettled = !(await this.page.locator("[aria-busy=true], .loading").count());
    /** @type {[string, "light" | "dark", typeof LAPTOP][]} */
    const looks = [
      ["dark", "dark", LAPTOP],
      ["narrow", "light", NARROW],
      ["light", "light", LAPTOP],
    ];
    for (const [look, colorScheme, size] of looks) {
      await this.page.emulateMedia({ colorScheme });
      await this.page.setViewportSize(size);
      await (isSettled ? this.settle() : this.page.waitForTimeout(500));
      await this.page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}-${look}.png`) });
    }
  }
}

/** @param {string} recording @param {(session: Session) => Promise<void>} use @param {Record<string, string>} environment */
export async function withViewer(recording, use, environment = {}) {
  const executablePath = process.env.PATH?.split(delimiter)
    .map((folder) => join(folder, "chromium"))
    .find(existsSync);
  assert(executablePath, "chromium is not installed: run scripts/install-browser");
  const browser = await chromium.launch({ executablePath, args: OFFLINE_FLAGS });
  // The browser's zone is not the recording's, so that a time in the wrong one shows.
  const context = await browser.newContext({
    viewport: LAPTOP,
    timezoneId: "Pacific/Auckland",
    permissions: ["clipboard-read", "clipboard-write"],
  });
  context.setDefaultTimeout(PATIENCE_MS);
  const page = await context.newPage();
  const startedAt = performance.now();
  const server = spawn(IOQUERY, ["view", recording], { cwd: ROOT, env: { ...process.env, TZ: "UTC", ...environment } });
  let complaints = "";
  server.stderr.on("data", (text) => (complaints += text));
  try {
    const { value: url } = await createInterface(server.stdout)[Symbol.asyncIterator]().next();
    assert(url, `ioquery view printed no address: ${complaints}`);
    const session = new Session(page, url, server, startedAt);
    await use(session);
    assert.deepEqual(session.problems, []);
  } finally {
    await browser.close();
    if (server.kill()) await once(server, "exit");
  }
}

/** A test that begins on the first page. @param {string} name @param {string} recording @param {(session: Session) => Promise<void>} use */
export const viewerTest = (name, recording, use) =>
  test(name, () =>
    withViewer(recording, async (session) => {
      await session.open();
      await use(session);
    }),
  );

/** @param {Locator} locator @param {RegExp} pattern */
export const assertText = async (locator, pattern) => assert.match(await locator.innerText(), pattern);

/** @param {Locator} locator */
export const distinctTexts = async (locator) => [...new Set(await locator.allInnerTexts())].sort();

/** Of the first duration in a text. @param {string} text */
export function milliseconds(text) {
  const [, value, unit] = text.match(/([\d.]+) (ns|µs|ms|s)\b/) ?? assert.fail(`no duration in ${text}`);
  return Number(value) * 1000 ** (["ns", "µs", "ms", "s"].indexOf(unit) - 2);
}
