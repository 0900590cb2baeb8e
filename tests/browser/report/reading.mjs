// Whether a newcomer can read the page and use what it offers.
import assert from "node:assert/strict";
import { assertShows, run } from "./reader.mjs";

/** @typedef {import("./reader.mjs").Reader} Reader */

/** Of dirty_throttle. @param {Reader} reader */
export async function stalls(reader) {
  const figures = await reader.page.locator("figure:visible").all();
  assert.match(await figures[0].locator("figcaption").innerText(), /stalled for dirty pages/);
  const [first, ...others] = await Promise.all(figures.map(async (figure) => (await reader.box(figure)).height));
  assert(first > 200 && others.every((height) => height < first), "the stalls are not the largest chart");
  const writers = reader.ask("SELECT comm, sum(dur_ns) AS ns FROM throttle WHERE kind = 'dirty' GROUP BY 1 ORDER BY 2 DESC");
  const labels = await figures[0].locator(".lane-labels > div").allInnerTexts();
  assert.deepEqual(labels.map((label) => label.split(" ")[0]), ["import", "logger"]);
  for (const [index, { ns }] of writers.entries()) assertShows(labels[index], ns);
  assert.equal(await reader.page.locator("figure:is(.heat, .percentiles, .stages):visible").count(), 0, "the empty charts are not folded");
}

/** Of throttled, whose two findings are of different cgroups. @param {Reader} reader */
export async function second({ page }) {
  const victim = () => page.locator("#slowest tbody tr").first().innerText();
  assert.match(await victim(), /report\.service/);
  await page.getByRole("button", { name: "Show in charts" }).nth(1).click();
  assert.equal(await page.locator(".lead .rank").innerText(), "2");
  assert.match(await victim(), /backup\.service.*victim/);
}

/** Of healthy_busy, which has no record of sleeps. @param {Reader} reader */
export async function healthy(reader) {
  const part = (/** @type {string} */ title) => reader.page.locator(".healthy section", { has: reader.page.getByRole("heading", { name: title }) });
  assert.match(await part("Checked, and not found").innerText(), /Noisy neighbour/);
  assert.doesNotMatch(await part("Checked, and not found").innerText(), /lock/);
  assert.match(await part("Not checked").innerText(), /Waiting for a lock[^]*not recorded: sleeps/);
  const [{ ios, median_ns }] = reader.ask("SELECT count(*) AS ios, median(q2c_ns) AS median_ns FROM io WHERE op = 'read' AND q2c_ns > 0");
  const [reads] = await reader.rows(part("Usual latency"));
  assert.deepEqual([reads.op, reads.ios], ["read", ios.toLocaleString("en-US")]);
  assertShows(reads.p50, median_ns);
  assert.deepEqual(reader.ask("SELECT * FROM loss"), []);
  assert.match(await reader.page.locator(".healthy").innerText(), /Nothing was lost/);
}

/** Of noisy_neighbour with `--cgroup /backup.service`, which leaves the victim out. @param {Reader} reader */
export async function filtered({ page }) {
  assert.match(await page.locator("body > header").innerText(), /Only for --cgroup \/backup\.service/);
  assert.match(await page.locator(".healthy h3").innerText(), /^\?\s+No finding with these filters/);
}

/** Of a recording that lacks something, or cannot tell. @param {Reader} reader */
export async function incomplete({ page }) {
  const text = await page.locator("#findings").innerText();
  assert.doesNotMatch(text, /Nothing was lost/);
  assert.match(text, /is missing from the recording|another tool made it/);
}

/** @param {Reader} reader */
export async function copying(reader) {
  const { page, data } = reader;
  await page.locator("details").evaluateAll((all) => all.forEach((details) => details.setAttribute("open", "")));
  const blocks = await page.locator(".code").all();
  assert.equal(blocks.length, await page.locator("pre").count());
  assert.match(await page.locator(".advice .code-bar").first().innerText(), /as root on guest/);
  let queries = 0;
  for (const block of blocks) {
    const [text, where] = [await reader.copy(block), await block.locator(".code-bar span").innerText()];
    assert.equal(text, await block.locator("pre").textContent());
    const [, command] = where.match(/run: (ioquery sql .*) <q\.sql$/) ?? [];
    assert(command || where.startsWith("Run "), `${where} does not say where to run it`);
    if (!command) continue;
    run(command, text);
    queries++;
  }
  assert.equal(queries, data.queries.length + data.findings.flatMap(({ evidence }) => evidence).length);
}

/** Of noisy_neighbour. @param {Reader} reader */
export async function terms(reader) {
  const { page } = reader;
  for (const [term, meaning] of Object.entries({ q2g: /until it got a request/, q2d: /driver/, Blocked: /threads/ })) {
    const node = page.locator("#findings .term").getByText(term, { exact: true }).first();
    await node.scrollIntoViewIfNeeded();
    await reader.settle();
    await node.hover();
    assert.match(await page.locator("#tooltip").innerText(), meaning);
    assert.match(await page.locator("#terms dl > div", { has: page.getByText(term.toLowerCase(), { exact: true }) }).innerText(), meaning);
  }
  const headings = await page.locator("#slowest th").allInnerTexts();
  assert(headings.includes("device time") && new Set(headings).size === headings.length, `the headings are ${headings}`);
}

/** @param {Reader} reader */
export async function keys({ page }) {
  const range = () => page.locator("#range").textContent();
  const whole = await range();
  const places = ["details.sql > summary", "details.sql button", "#queries summary", "#slowest button.link", "#zoom-in", "#reset"];
  for (const selector of places) {
    await page.locator(selector).first().click({ force: true });
    await page.keyboard.press("+");
    assert.notEqual(await range(), whole, `+ does not zoom after a click on ${selector}`);
    await page.keyboard.press("0");
    assert.equal(await range(), whole, `0 does not reset after a click on ${selector}`);
  }
}

/** @param {Reader} reader */
export async function narrow(reader) {
  await reader.narrow();
  const table = reader.page.locator("#slowest .scroll");
  for (const scrollLeft of [0, 1000]) {
    await table.evaluate((node, left) => (node.scrollLeft = left), scrollLeft);
    const { x, width } = await reader.box(table.getByText("database.service").first());
    assert(x >= 0 && x + width <= Number(reader.page.viewportSize()?.width), `the owner is off screen, from ${x} for ${width} px`);
  }
}
