// What must hold of any report: names stay text, each chart is painted and answers, and the zoom works.
import assert from "node:assert/strict";

/** @typedef {import("./reader.mjs").Reader} Reader */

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

/** @param {Reader} reader */
async function checkText(reader) {
  const { page, data } = reader;
  const [findings, timeline] = await Promise.all(["#findings", "#timeline"].map((id) => reader.box(page.locator(id))));
  assert(findings.y + findings.height <= timeline.y, "the findings do not come before the charts");
  const cards = await page.locator("article.finding").all();
  assert.equal(cards.length, data.findings.length, "each finding has a card");
  for (const [index, { culprit, victim, confidence }] of data.findings.entries()) {
    const facts = await cards[index].locator("dd:visible").allTextContents();
    for (const name of [culprit, victim, confidence])
      assert(!name || facts.some(shownAs(name)), `finding ${index + 1} does not show ${JSON.stringify(name)}`);
  }
  const notices = await page.locator(".notice-list td").allTextContents();
  for (const { text } of data.host_charts.flatMap(({ states, log }) => [...states.notices, ...log.notices]))
    assert(notices.some(shownAs(text)), `${JSON.stringify(text)} is not listed`);
  const injected = await page.locator("img, iframe, object, embed, svg, link, a, form, body style").count();
  assert(injected === 0 && (await page.locator("script").count()) === 2, "an element was injected");
  const raw = (await page.locator("main").textContent())?.match(/(?!\n)[\p{Cc}\p{Cf}]/u);
  assert(!raw, `U+${raw?.[0].codePointAt(0)?.toString(16)} is in the text unescaped`);
  for (const headings of await page.locator("thead").evaluateAll((all) => all.map((row) => [...row.querySelectorAll("th")].map((cell) => cell.textContent))))
    assert(headings.filter((heading) => heading === "device").length < 2, `two of ${headings} are called device`);
}

/** For each chart that the data calls for, its selector and a time at which it has a value. @param {Reader} reader */
function expectedCharts({ data }) {
  const middle = (/** @type {number} */ bin) => data.bins.start_us + (bin + 0.5) * data.bins.bin_us;
  const peak = (/** @type {number[]} */ bins, /** @type {(number | null)[]} */ values) =>
    (values.some(Boolean) ? [middle(bins[values.indexOf(Math.max(...values.map(Number)))])] : []);
  const busiest = (/** @type {import("../../../web/src/report/data").Lane[]} */ lanes) => lanes.flatMap(({ bin, busy_ns }) => peak(bin, busy_ns)).slice(0, 1);
  const held = new Map(data.lanes.map((lane) => [JSON.stringify([lane.host, lane.device, lane.name]), lane]));
  return Object.entries({
    ".heat": data.devices.flatMap(({ heat }) => heat.slice(0, 1).map(middle)),
    ".percentiles": data.devices.flatMap(({ series }) => peak(series.bin, series.max_ns)),
    ".stages": data.devices.flatMap(({ series }) => peak(series.bin, series.max_ns)),
    ".throughput": data.devices.flatMap(({ throughput }) => throughput.bin.slice(0, 1).flatMap((bin) => [middle(bin), middle(bin)])),
    ".syncs": data.devices.flatMap(({ syncs }) => syncs.bin.slice(0, 1).flatMap((bin) => [middle(bin), middle(bin)])),
    ".throttle, .writeback": [...held.values()].flatMap((lane) => busiest([lane])),
    ".waits": data.host_charts.flatMap(({ blocked }) => busiest(blocked)),
    ".pressure": data.host_charts.flatMap(({ pressure }) => pressure.flatMap(({ lanes }) => busiest(lanes))),
    ".notices": data.host_charts.flatMap(({ states, log }) => [...states.notices, ...log.notices].slice(0, 1).map(({ since_ms, until_ms }) =>
      Math.min(Math.max(since_ms * 1e3, data.since_us), (until_ms ?? since_ms) * 1e3))),
  });
}

/** Grids and labels are grey and the findings' marks are faint, so only data has a solid hue. @param {import("playwright-core").Locator} figure */
const isPainted = (figure) => figure.locator("canvas").evaluate((/** @type {HTMLCanvasElement} */ canvas) => {
  const pixels = canvas.getContext("2d")?.getImageData(0, 0, canvas.width, canvas.height).data ?? [];
  for (let at = 0; at < pixels.length; at += 4) {
    const [red, green, blue, opacity] = [0, 1, 2, 3].map((channel) => pixels[at + channel]);
    const isMark = red > 160 && red < 190 && green > 65 && green < 90;
    if (opacity > 128 && !isMark && Math.max(red, green, blue) - Math.min(red, green, blue) > 18) return true;
  }
  return false;
});

/** @param {Reader} reader @param {{hovers: boolean}} options */
async function checkCharts(reader, { hovers }) {
  for (const [selector, times] of expectedCharts(reader)) {
    const figures = await reader.page.locator(`figure:is(${selector})`).all();
    assert.equal(figures.length, times.length, `there is a chart ${selector} where there is data, and only there`);
    for (const [index, figure] of figures.entries()) {
      assert(await isPainted(figure), `chart ${index + 1} of ${selector} is blank`);
      // The finding decides their order.
      let hasValue = !hovers;
      for (const us of new Set(times)) hasValue ||= (await reader.hover(figure, us)).some(Boolean);
      assert(hasValue, `chart ${index + 1} of ${selector} has no tooltip with a value`);
    }
  }
}

/** @param {Reader} reader */
async function checkZoom(reader) {
  const { page, data: { since_us, until_us } } = reader;
  const figure = page.locator("figure").first();
  const at = (/** @type {number} */ share) => since_us + share * (until_us - since_us);
  const view = async () => {
    await reader.settle();
    return [await page.locator("#range").textContent(), await page.locator(".toolbar canvas").evaluate((/** @type {HTMLCanvasElement} */ node) => node.toDataURL())];
  };
  const whole = await view();
  const resets = {
    "a double click": async () => page.mouse.dblclick(...(await reader.pointsOf(figure))(at(0.5), 0.01)),
    "the 0 key": () => page.keyboard.press("0"),
    "the reset button": () => page.locator("#reset").click(),
  };
  for (const [name, reset] of Object.entries(resets)) {
    await reader.drag(figure, [at(0.3)], [at(0.6)]);
    assert((await view()).every((part, index) => part !== whole[index]), "dragging does not zoom");
    await reset();
    assert((await view()).every((part, index) => part === whole[index]), `${name} does not restore the whole period`);
  }
}

/** @param {Reader} reader */
export async function checkAny(reader) {
  const { page, data } = reader;
  const openAll = async () => {
    await page.locator("details").evaluateAll((all) => all.forEach((details) => details.setAttribute("open", "")));
    await reader.settle();
  };
  await openAll();
  await checkCharts(reader, { hovers: true });
  if (await page.locator("figure").count()) {
    if (await page.locator("#zoom-in").isDisabled()) assert(data.bins.count <= 4, "zooming is disabled");
    else await checkZoom(reader);
  }
  // A patch has names in it too.
  for (const heat of await page.locator("figure.heat").all()) {
    await reader.drag(heat, [data.since_us, 0.01], [data.until_us, 0.99]);
    assert((await reader.rows(heat.locator(".senders"))).length > 0, "a patch of the whole heat map names no sender");
  }
  await openAll();
  await checkText(reader);
  await reader.narrow();
  const excess = await page.locator("html").evaluate((root) => root.scrollWidth - root.clientWidth);
  assert(excess <= 0, `the page overflows a narrow window by ${excess} px`);
  await checkCharts(reader, { hovers: false });
}
