// From a finding to single I/Os. What the page says is held to what the recording answers.
import assert from "node:assert/strict";
import { assertShows, nanoseconds, run } from "./reader.mjs";

/** @typedef {import("./reader.mjs").Reader} Reader */

const whole = (/** @type {string} */ text) => Number(text.replaceAll(",", ""));

/** Selects the upper part of the heat map during the first finding. @param {Reader} reader @param {number} down */
async function selectPatch(reader, down) {
  const [{ since_us, until_us }] = reader.data.findings;
  await reader.drag(reader.page.locator("figure.heat").first(), [since_us, 0.01], [until_us, down]);
  const panel = reader.page.locator(".patch-panel");
  await panel.locator(".rest > summary").click();
  return { panel, senders: await reader.rows(panel.locator(".senders")), all: reader.ask(await reader.copy(panel.locator(".rest"))) };
}

/** Of noisy_neighbour. @param {Reader} reader */
export async function patch(reader) {
  const { panel, senders, all } = await selectPatch(reader, 0.45);
  const sentBy = (/** @type {string} */ cgroup) => all.filter((io) => io.cgroup === cgroup);
  assert.deepEqual(senders.map(({ owner, ios }) => [owner, whole(ios)]), [
    ["backup.service culprit", sentBy("/backup.service").length],
    ["database.service victim", sentBy("/database.service").length],
  ]);
  const listed = await reader.rows(panel.locator(".ios"));
  assert.equal(listed[0].io_id, String(all[0].io_id));
  assert.doesNotMatch(await panel.locator(".extent").innerText(), /sample/);

  const victims = String(sentBy("/database.service")[0].io_id);
  await panel.getByRole("button", { name: victims, exact: true }).click();
  const command = await reader.copy(panel.locator(".explain"));
  assert(command.endsWith(`--io ${victims}`), command);
  assert.match(run(command).split("\n")[0], /database/);
  assert.match(await reader.copy(panel.locator(".rest .code").last()), /^ioquery view \S+ --since \S+Z --until \S+Z$/);
}

/** Of a recording with more I/Os than a page holds. @param {Reader} reader */
export async function sample(reader) {
  const [{ ios, listed }] = reader.data.devices;
  assert(listed.id.length < ios, "the page holds every I/O");
  const { panel, senders, all } = await selectPatch(reader, 0.99);
  assert.equal(senders.reduce((total, sender) => total + whole(sender.ios), 0), all.length);
  assert.match(await panel.locator(".extent").innerText(), /only a sample/);
  const shown = await reader.rows(panel.locator(".ios"));
  for (const name of ["rocksdb:low", "db_bench"])
    assert.equal(shown.find(({ owner }) => owner.startsWith(name))?.io_id, String(all.find(({ owner }) => owner === name)?.io_id), name);
}

/** Of noisy_neighbour. @param {Reader} reader */
export async function zoom(reader) {
  const { page, data: { findings: [finding] } } = reader;
  const slowest = (/** @type {string} */ condition) =>
    reader.ask(`SELECT io_id FROM io WHERE q2c_ns > 0 AND ${condition} ORDER BY q2c_ns DESC LIMIT 5`).map(({ io_id }) => String(io_id));
  const listed = async (/** @type {string} */ role) =>
    (await reader.rows(page.locator("#slowest"))).filter(({ owner }) => owner.endsWith(role)).slice(0, 5).map(({ io_id }) => io_id);
  assert.deepEqual(await listed("victim"), slowest("cgroup = '/database.service'"));
  assert.deepEqual(await listed("culprit"), slowest("cgroup = '/backup.service'"));
  assertShows((await reader.rows(page.locator("#blame")))[0]["backup.service"], Number(finding.blocked_ns));

  // The backup has not begun, and the database's slowest reads then are well inside.
  const before_us = finding.since_us - 1e6;
  await reader.drag(page.locator("figure.heat"), [reader.data.since_us], [before_us]);
  assert.deepEqual(await listed("victim"), slowest(`CAST(ts AS BIGINT) < ${before_us}`));
  assert.deepEqual(await listed("culprit"), []);
  assert.doesNotMatch(await page.locator("#blame").innerText(), /backup/);
}

/** Of cgroup_limit. @param {Reader} reader */
export async function felt(reader) {
  const { page } = reader;
  const [worst] = reader.ask(`SELECT CAST(io.ts AS BIGINT) AS us, dur_ns AS held_ns, dur_ns + q2c_ns AS felt_ns
    FROM throttle JOIN io USING (io_id) ORDER BY felt_ns DESC LIMIT 1`);
  const [{ q2c_ns }] = reader.ask("SELECT max(q2c_ns) AS q2c_ns FROM io");
  assert(worst.felt_ns > 4 * q2c_ns, "the hold is not what matters in this recording");
  const [first] = await reader.rows(page.locator("#slowest"));
  assertShows(first.felt, worst.felt_ns);
  assertShows(first.held, worst.held_ns);

  const { start_us, bin_us } = reader.data.bins;
  const middle = start_us + (Math.floor((worst.us - start_us) / bin_us) + 0.5) * bin_us;
  assertShows((await reader.hover(page.locator("figure.percentiles"), middle))[2], worst.felt_ns);
  assert.match(await page.locator("figure.stages .legend").innerText(), /held by io\.max/);
  // The top of the heat map has the held I/Os, and nothing else.
  const { senders, all } = await selectPatch(reader, 0.25);
  assert.deepEqual(senders.map(({ owner }) => owner), ["report.service culprit and victim"]);
  assert.equal(whole(senders[0].ios), all.length);
  assert.equal(all[0].felt_ns, worst.felt_ns);
}

/** Of stuck_io, whose write never completes. @param {Reader} reader */
export async function stuck(reader) {
  const [first] = await reader.rows(reader.page.locator("#slowest"));
  const [{ io_id }] = reader.ask("SELECT io_id FROM io WHERE state = 'in_flight' AND is_top_layer ORDER BY ts LIMIT 1");
  assert.deepEqual([first.io_id, first.felt[0]], [String(io_id), "≥"]);
  assertShows(first.felt, Number(reader.data.findings[0].blocked_ns));
  assert.match(await reader.page.locator(".lead .legend").innerText(), /never completed/);
}

/** The cells of the matrices, the darkest first. @param {Reader} reader */
async function shadedCells({ page }) {
  const cells = await page.locator("#blame td").evaluateAll((all) => /** @type {HTMLTableCellElement[]} */ (all).map((cell) => ({
    disk: cell.closest(".scroll")?.previousElementSibling?.textContent,
    victim: cell.parentElement?.firstElementChild?.textContent,
    aggressor: cell.closest("table")?.rows[0].cells[cell.cellIndex].textContent,
    text: cell.textContent,
    shade: Number(getComputedStyle(cell).backgroundColor.match(/([\d.]+)\)$/)?.[1]),
  })));
  return cells.sort((a, b) => b.shade - a.shade);
}

/** Of noisy_neighbour, whose culprit waits longest of all, for itself. @param {Reader} reader */
export async function matrix(reader) {
  const [darkest, ...others] = await shadedCells(reader);
  assert.deepEqual([darkest.victim, darkest.aggressor], ["database.service", "backup.service"]);
  assert(others[0].shade < darkest.shade / 2, "the harm does not stand out");
  const own = others.filter(({ aggressor, text }) => aggressor === "itself" && text);
  assert(own.length > 0 && own.every(({ shade }) => shade === 0), "waiting for oneself is shaded");
}

/** Of two disks with a noisy neighbour each. @param {Reader} reader */
export async function scale(reader) {
  const shaded = (await shadedCells(reader)).filter(({ shade }) => shade > 0.05);
  assert.equal(new Set(shaded.map(({ disk }) => disk)).size, 2);
  for (const [index, { text, shade }] of shaded.slice(1).entries())
    assert(shade < shaded[index].shade && nanoseconds(text) < nanoseconds(shaded[index].text), `${text} is as dark as ${shaded[index].text}`);
}
