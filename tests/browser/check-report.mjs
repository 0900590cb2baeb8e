// Opens a page written by `ioquery report` in Chromium and uses it as a reader would.
import { existsSync } from "node:fs";
import { delimiter, join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

/** @typedef {import("playwright-core").Page} Page */

const WIDE = { width: 1280, height: 900 };
const NARROW = { width: 400, height: 800 };
const OFFLINE_FLAGS = [
  "--disable-gpu", "--disable-quic", "--no-first-run",
  "--disable-background-networking", "--disable-component-update", "--disable-sync",
];

/** @param {unknown} condition @param {string} complaint @returns {asserts condition} */
function expect(condition, complaint) {
  if (!condition) throw new Error(complaint);
}

/** Waits until the page has answered a resize or a scroll. @param {Page} page */
const settle = (page) => page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));

/** Matches a name in which each unprintable character is spelt out. @param {string} name */
function shownAs(name) {
  const parts = name.split(/[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}]/u);
  return (/** @type {string} */ text) => {
    let rest = text;
    for (const [index, part] of parts.entries()) {
      const escape = index ? rest.match(/^\\(x[\da-f]{2}|u\{[\da-f]+\})/)?.[0] : "";
      if (escape === undefined || !rest.startsWith(part, escape.length)) return false;
      rest = rest.slice(escape.length + part.length);
    }
    return rest === "";
  };
}

/** @param {Page} page @param {Recording} data */
async function checkText(page, data) {
  expect(await page.locator("#findings").isVisible(), "the findings are not shown");
  const [findings, timeline] = await Promise.all(["#findings", "#timeline"].map((id) => page.locator(id).boundingBox()));
  expect(findings && timeline && findings.y + findings.height <= timeline.y, "the findings do not come before the charts");
  const cards = await page.locator("article.card").all();
  expect(cards.length === data.findings.length, `${cards.length} cards for ${data.findings.length} findings`);
  for (const [index, { culprit, victim, confidence }] of data.findings.entries()) {
    const facts = await cards[index].locator("dd:visible").allTextContents();
    for (const name of [culprit, victim, confidence])
      expect(!name || facts.some(shownAs(name)), `finding ${index + 1} does not show ${JSON.stringify(name)}`);
  }
  const injected = await page.locator("img, iframe, object, embed, svg, link, a, form, body style").count();
  expect(injected === 0 && (await page.locator("script").count()) === 2, "an element was injected");
  const raw = (await page.locator("main").textContent())?.match(/(?!\n)[\p{Cc}\p{Cf}]/u);
  expect(!raw, `U+${raw?.[0].codePointAt(0)?.toString(16)} is in the text unescaped`);
}

/** Grids and labels are grey, so only data has a hue. @param {import("playwright-core").Locator} locator */
const isPainted = (locator) => locator.evaluateAll((/** @type {HTMLCanvasElement[]} */ canvases) =>
  canvases.some((canvas) => {
    const pixels = canvas.getContext("2d")?.getImageData(0, 0, canvas.width, canvas.height).data ?? [];
    for (let at = 0; at < pixels.length; at += 4) {
      const [red, green, blue] = [pixels[at], pixels[at + 1], pixels[at + 2]];
      if (pixels[at + 3] === 255 && Math.max(red, green, blue) - Math.min(red, green, blue) > 35) return true;
    }
    return false;
  }));

/** @param {Page} page @param {Recording} data */
async function checkCanvases(page, data) {
  const sections = await page.locator(".device").all();
  expect(sections.length === data.devices.length, `${sections.length} sets of charts for ${data.devices.length} devices`);
  for (const [index, { heat, series, lanes, throughput, syncs }] of data.devices.entries()) {
    const hasData = {
      heat: heat.length > 0,
      percentiles: series.max_ns.some(Boolean),
      stages: [series.request_ns, series.queue_ns, series.device_ns, series.other_ns].flat().some(Boolean),
      throughput: throughput.bin.length > 0,
      syncs: syncs.bin.length > 0,
      "sync-rate": syncs.bin.length > 0,
      lane: lanes.some(({ busy_ns }) => busy_ns.some(Boolean)),
    };
    for (const [kind] of Object.entries(hasData).filter(([, has]) => has))
      expect(await isPainted(sections[index].locator(`canvas.${kind}`)), `the ${kind} chart of device ${index + 1} is blank`);
  }
}

/** The tooltips of the throughput and the syncs give rates. @param {Page} page @param {Recording} data */
async function checkRates(page, data) {
  for (const [index, { throughput, syncs }] of data.devices.entries())
    for (const [kind, [bin]] of Object.entries({ throughput: throughput.bin, syncs: syncs.bin, "sync-rate": syncs.bin })) {
      const canvas = page.locator(".device").nth(index).locator(`canvas.${kind}`);
      expect((await canvas.count()) === Number(bin !== undefined), `device ${index + 1} should have a ${kind} chart only with data`);
      if (bin === undefined) continue;
      await canvas.evaluate((node) => node.scrollIntoView({ block: "center" }));
      await settle(page);
      const [box, plot] = [await canvas.boundingBox(), await page.locator("#plot-area").boundingBox()];
      expect(box && plot, "the charts are not shown");
      await page.mouse.move(plot.x + Math.min(((bin + 0.5) / data.bins) * plot.width, plot.width - 1), box.y + box.height / 2);
      const values = await page.locator("#tooltip dd:visible").allTextContents();
      expect(values.some((value) => /[1-9].*\/s$/.test(value)), `the ${kind} chart of device ${index + 1} has no tooltip with a rate`);
    }
}

/** Each chart of a host is painted, and its tooltip has what the data has. @param {Page} page @param {Recording} data */
async function checkHosts(page, data) {
  const binOf = (/** @type {number} */ ms) => Math.min(Math.max(0, Math.floor((ms - data.start_ms) / data.bin_ms)), data.bins - 1);
  const peakOf = (/** @type {Lane} */ { bin, busy_ns }) => bin[busy_ns.indexOf(Math.max(...busy_ns.map(Number)))];
  const hosts = data.host_charts.map(({ blocked, pressure, states, log }) => ({
    notices: [...states.notices, ...log.notices],
    /** For each kind of canvas, the bins in which its first may have data. */
    bins: {
      blocked: blocked.map(peakOf),
      pressure: pressure.find(({ lanes }) => lanes.length)?.lanes.map(peakOf) ?? [],
      notice: [...states.notices, ...log.notices].map(({ since_ms }) => binOf(since_ms)).slice(0, 1),
    },
  })).filter(({ bins }) => Object.values(bins).some((some) => some.length));
  const sections = await page.locator(".host").all();
  expect(sections.length === hosts.length, `${sections.length} sets of charts for ${hosts.length} hosts`);
  for (const [index, { notices, bins }] of hosts.entries()) {
    const cells = await sections[index].locator(".notices td").allTextContents();
    for (const { text } of notices) expect(cells.some(shownAs(text)), `host ${index + 1} does not list ${JSON.stringify(text)}`);
    for (const [kind, some] of Object.entries(bins).filter(([, some]) => some.length)) {
      const canvases = sections[index].locator(`canvas.${kind}`);
      expect(await isPainted(canvases), `the ${kind} chart of host ${index + 1} is blank`);
      await canvases.first().evaluate((node) => node.scrollIntoView({ block: "center" }));
      await settle(page);
      const [box, plot] = [await canvases.first().boundingBox(), await page.locator("#plot-area").boundingBox()];
      expect(box && plot, "the charts are not shown");
      let hasValue = false;
      for (const bin of some) {
        await page.mouse.move(plot.x + Math.min(((bin + 0.5) / data.bins) * plot.width, plot.width - 1), box.y + box.height / 2);
        hasValue ||= (await page.locator("#tooltip dd:visible").count()) > 0;
      }
      expect(hasValue, `the ${kind} chart of host ${index + 1} has no tooltip with a value`);
    }
  }
}

/** @param {Page} page @param {Recording} data */
async function checkPointer(page, data) {
  const index = Math.max(0, data.devices.findIndex(({ series }) => series.bin.length));
  const canvas = page.locator("canvas.percentiles").nth(index);
  await canvas.evaluate((node) => node.scrollIntoView({ block: "center" }));
  await settle(page);
  const [box, plot] = [await canvas.boundingBox(), await page.locator("#plot-area").boundingBox()];
  expect(box && plot, "the charts are not shown");
  const moveTo = (/** @type {number} */ share) => page.mouse.move(plot.x + share * plot.width, box.y + box.height / 2, { steps: 2 });

  const [bin] = data.devices[index].series.bin;
  if (bin !== undefined) {
    await moveTo(Math.min((bin + 0.5) / data.bins, 1 - 1 / plot.width));
    expect(await page.locator("#tooltip").isVisible(), "hovering shows no tooltip");
    expect(await page.locator("#crosshair").isVisible(), "hovering shows no crosshair");
    expect(/\d/.test((await page.locator("#tooltip dd").allTextContents()).join()), "the tooltip has no value");
  }

  if (await page.locator("#zoom-in").isDisabled()) {
    expect(data.bins <= 4, "zooming is disabled");
    return;
  }
  const view = async () => [
    await page.locator("#range").textContent(),
    await page.locator("canvas.time").last().evaluate((/** @type {HTMLCanvasElement} */ node) => node.toDataURL()),
  ];
  const whole = await view();
  const resets = {
    "a double click": () => page.mouse.dblclick(plot.x + plot.width / 2, box.y + box.height / 2),
    "the 0 key": () => page.keyboard.press("0"),
    "the reset button": () => page.locator("#reset").click(),
  };
  for (const [name, reset] of Object.entries(resets)) {
    await moveTo(0.3);
    await page.mouse.down();
    await moveTo(0.6);
    await page.mouse.up();
    expect((await view()).every((part, at) => part !== whole[at]), "dragging does not zoom");
    await reset();
    expect((await view()).every((part, at) => part === whole[at]), `${name} does not restore the whole period`);
  }
}

/** @param {Page} page */
async function checkNarrow(page) {
  await page.setViewportSize(NARROW);
  await page.locator("details").evaluateAll((all) => all.forEach((details) => details.setAttribute("open", "")));
  await settle(page);
  const excess = await page.locator("html").evaluate((root) => root.scrollWidth - root.clientWidth);
  expect(excess <= 0, `the page overflows by ${excess} px at ${NARROW.width} px`);
}

/** Returns what is wrong with the page. @param {string} path @param {string | undefined} screenshot */
async function check(path, screenshot) {
  expect(existsSync(path), `${path} does not exist`);
  const executablePath = (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, "chromium")).find(existsSync);
  expect(executablePath, "there is no chromium on PATH");
  const url = pathToFileURL(resolve(path)).href;
  /** @type {string[]} */
  const problems = [];
  const browser = await chromium.launch({ executablePath, args: OFFLINE_FLAGS });
  try {
    const page = await browser.newPage({ viewport: WIDE, offline: true });
    page.on("console", (message) => message.type() === "error" && problems.push(`console error: ${message.text()}`));
    page.on("pageerror", (error) => problems.push(`page error: ${error.message}`));
    page.on("request", (request) => request.url() !== url && problems.push(`request for ${request.url()}`));
    page.on("dialog", (dialog) => {
      problems.push(`dialog: ${dialog.message()}`);
      return dialog.dismiss();
    });
    await page.goto(url);
    await settle(page);
    if (screenshot) await page.screenshot({ path: screenshot, fullPage: true });
    const json = await page.evaluate(() => document.getElementById("data")?.textContent);
    expect(json, "the page has no embedded data");
    /** @type {Recording} */
    const data = JSON.parse(json);
    await checkText(page, data);
    await checkCanvases(page, data);
    await checkRates(page, data);
    await checkHosts(page, data);
    if (data.devices.length) await checkPointer(page, data);
    await checkNarrow(page);
    await checkCanvases(page, data);
  } catch (error) {
    problems.push(messageOf(error));
  } finally {
    await browser.close();
  }
  return problems;
}

/** @param {unknown} error */
const messageOf = (error) => (error instanceof Error ? error.message : String(error));

const [path, screenshot, ...extra] = process.argv.slice(2);
if (!path || extra.length) {
  console.error("usage: node check-report.mjs REPORT.html [SCREENSHOT.png]");
  process.exit(2);
}
const problems = await check(path, screenshot).catch((error) => [messageOf(error)]);
for (const problem of problems) console.error(`check-report: ${problem}`);
process.exitCode = problems.length ? 1 : 0;
