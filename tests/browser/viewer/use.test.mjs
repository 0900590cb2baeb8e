// The address, filters, keys and SQL.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { assertText, distinctTexts, incident, LAPTOP, NARROW, viewerTest, withViewer } from "./session.mjs";

/** @typedef {import("./session.mjs").Session} Session */

const NOISY = incident("noisy_neighbour");

/** @param {Session} session */
const shownUs = ({ fields }) => Number(fields.get("until")) - Number(fields.get("since"));

/** @param {Session} session @param {string} sql */
async function run(session, sql) {
  await session.page.getByRole("textbox", { name: "SQL" }).fill(sql);
  await session.press("Control+Enter");
}

viewerTest("dragging zooms down to one I/O, and Back, reloading and links keep the view", NOISY, async (session) => {
  const { page, side } = session;
  const periods = [await session.period()];
  assert.match(periods[0], /^2026-12-25 15:14:25 – 15:14:40 UTC$/);
  for (const [kind, from, to] of /** @type {const} */ ([
    ["heat", 0.42, 0.56],
    ["depth", 0.2, 0.21],
  ])) {
    await session.drag(session.panel(kind), [from, 0.5], [to, 0.5]);
    periods.push(await session.period());
  }
  // Before the backup, the database pauses for 8 ms between its reads.
  assert(shownUs(session) < 30e3);
  await assertText(session.panel("heat"), /\b[123] I\/Os? · each dot is one/);

  const area = session.panel("heat").locator(".plot-area");
  await area.scrollIntoViewIfNeeded();
  const dot = await area
    .locator("xpath=..")
    .locator("canvas")
    .evaluate((/** @type {HTMLCanvasElement} */ canvas) => {
      const pixels = canvas.getContext("2d")?.getImageData(0, 0, canvas.width, canvas.height).data ?? [];
      const { left, top } = canvas.getBoundingClientRect();
      // Grids and labels are grey, and tails are faint.
      for (let at = 0; at < pixels.length; at += 4)
        if (pixels[at + 3] === 255 && Math.abs(pixels[at] - pixels[at + 2]) > 100)
          return { x: left + ((at / 4) % canvas.width), y: top + at / 4 / canvas.width + 2 };
    });
  assert(dot);
  await page.mouse.move(dot.x, dot.y);
  await assertText(page.getByRole("tooltip"), /felt[^]*4\.00 KiB[^]*database\.service/);
  await page.mouse.click(dot.x, dot.y);
  await session.settle();
  const explained = await side.locator(".summary").innerText();
  assert.match(explained, /read I\/O by database/);

  await page.reload();
  await side.locator(".summary", { hasText: explained }).waitFor();
  const link = new URL(page.url()).hash;
  await session.back();
  await assertText(side, /Noisy neighbour/);
  for (const period of periods.reverse()) {
    assert.equal(await session.period(), period);
    if (period !== periods.at(-1)) await session.back();
  }
  await session.open(link);
  assert.equal(await side.locator(".summary").innerText(), explained);
  assert.equal(await session.period(), periods[0]);

  await session.open("#tab=nowhere&since=9&until=x&side=io&low=1&finding=none");
  assert.equal(await session.period(), periods.at(-1));
});

test("times are in the server's zone", () =>
  withViewer(
    NOISY,
    async (session) => {
      await session.open();
      assert.equal(await session.period(), "2026-12-25 20:44:25 – 20:44:40 IST");
    },
    { TZ: "Asia/Kolkata" },
  ));

viewerTest("the filters choose hosts, devices, owners and operations", "samples/mixed", async (session) => {
  const { page, main } = session;
  /** @param {string} filter @param {RegExp} choice */
  const choose = async (filter, choice) => {
    await session.button(new RegExp(`^${filter} `)).click();
    await session.click(page.getByRole("checkbox", { name: choice }).first());
  };
  const heatMaps = main.locator("[data-kind=heat] h2");
  assert((await heatMaps.count()) > 1);
  await choose("Device", /^dm-0/);
  assert.deepEqual(await heatMaps.allInnerTexts(), ["Latency of dm-0"]);
  await choose("Host", /^guest/);
  await choose("Owner", /^database/);
  await session.picture("filters");
  await page.setViewportSize(NARROW);
  await assertText(page.getByRole("group", { name: "Owner filter" }), /backup\.service/);
  await page.setViewportSize(LAPTOP);
  await session.settle();
  await assertText(session.panel("throughput").locator(".legend"), /^database[^\n]*$/);
  await session.press("Escape");
  await session.click(session.tab("Slowest I/Os"));
  await choose("Operation", /^read/);
  assert.deepEqual(await distinctTexts(main.locator("tbody td:nth-child(3)")), ["read"]);
  assert.deepEqual(
    ["host", "device", "owner", "op"].map((name) => session.fields.getAll(name).length),
    [1, 1, 1, 1],
  );
  await session.click(session.button("Clear"));
  assert((await distinctTexts(main.locator("td .owner"))).length > 1);
});

viewerTest("the keyboard alone reaches an I/O, wherever the focus is", NOISY, async (session) => {
  const { page, side } = session;
  await side.locator("details.sql summary").first().click();
  await session.press("+");
  const [half, start] = [shownUs(session), Number(session.fields.get("since"))];
  assert(Math.abs(half - 15.076e6 / 2) < 1e4);
  await session.press("ArrowRight");
  assert(Math.abs(Number(session.fields.get("since")) - start - half / 4) < 2);
  await session.press("0");
  assert.equal(session.fields.get("since"), null);

  await session.press("n", "h", "Enter");
  const period = await session.period();
  await session.press("Shift+ArrowDown", "Shift+ArrowRight", "ArrowLeft");
  await assertText(page.getByRole("tooltip"), /^Select/);
  await session.press("Enter");
  assert.equal(await session.period(), period);
  assert.equal(Number(session.fields.get("high")) - Number(session.fields.get("low")), 2);
  await session.press("i", "Enter");
  await assertText(side, /read I\/O by backup/);

  await session.press("?");
  await assertText(page.getByRole("dialog"), /Zoom in/);
  await session.picture("help");
  await session.press("Escape");
  assert(session.fields.has("io"));
  await session.press("Escape");
  assert.match(String(await page.locator(":focus").getAttribute("aria-label")), /^Explain the read/);
  await session.press("Escape");
  assert(!session.fields.has("io") && !session.fields.has("low"));

  const ground = () => page.locator("body").evaluate((body) => getComputedStyle(body).backgroundColor);
  const light = await ground();
  await session.press("t");
  assert.notEqual(await ground(), light);
  await session.press("6", "/", "1", "0", "+");
  assert.equal(await page.getByRole("textbox", { name: "SQL" }).innerText(), "10+");
});

viewerTest("terms are explained, commands are copied, and the owner stays on screen", NOISY, async (session) => {
  const { page, side, main } = session;
  for (const [term, meaning] of Object.entries({
    q2g: /got a request/,
    q2d: /driver/,
    Blocked: /threads/,
    "device time": /disk itself/,
  })) {
    await side.getByText(term, { exact: true }).first().focus();
    await page.getByRole("tooltip").filter({ hasText: meaning }).waitFor();
  }
  const advice = side.locator(".advice .code");
  await assertText(advice, /Run as root on guest/);
  await advice.getByRole("button", { name: "Copy" }).click();
  assert.match(await page.evaluate(() => navigator.clipboard.readText()), /^echo \+io .*\necho .*backup\.service\/io\.max$/);

  await page.setViewportSize(NARROW);
  await session.click(session.tab("Slowest I/Os"));
  await main
    .locator(".scroll")
    .first()
    .evaluate((box) => box.scrollTo(1e4, 0));
  const owner = await main.locator("td .owner").first().boundingBox();
  assert(owner && owner.x >= 0 && owner.x + owner.width <= NARROW.width);
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), NARROW.width);
});

viewerTest("every panel's query runs in the editor", "query/tests/cases/journal_data", async (session) => {
  for (const tab of ["Timeline", "Slowest I/Os", "Who waited", "Flame graph", "Devices"]) {
    await session.click(session.tab(tab));
    const buttons = session.main.locator(".panel:not(.collapsed)").getByRole("button", { name: /^SQL of/ });
    const count = await buttons.count();
    assert(count > 0 && count === (await session.main.locator(".panel:not(.collapsed)").count()), tab);
    for (let index = 0; index < count; index++) {
      const name = await buttons.nth(index).getAttribute("aria-label");
      await session.click(buttons.nth(index));
      assert.match(`${name}: ${await session.page.getByLabel("Result").innerText()}`, /: (The first )?[1-9][\d,]* rows?/);
      await session.back();
    }
  }

  await session.click(session.tab("Slowest I/Os"));
  await session.click(session.main.getByRole("button", { name: /^Explain the/ }).first());
  await session.click(session.button("SQL of the I/O"));
  await assertText(session.page.getByLabel("Result"), /^1 row\b/);
  for (let index = 0, count = 1; index < count; index++) {
    await session.back();
    await session.side.getByText("The queries behind it").click();
    count = await session.button(/^Query \d/).count();
    await session.click(session.button(/^Query \d/).nth(index));
    await assertText(session.page.getByLabel("Result"), /^(\d+|No) rows?/);
  }
});

viewerTest("a small chart has a scale", "query/tests/cases/yesterday", async (session) => {
  await session.page.evaluate(() => {
    const draw = CanvasRenderingContext2D.prototype.fillText;
    CanvasRenderingContext2D.prototype.fillText = function (text, x, y) {
      this.canvas.dataset.labels += `|${text}`;
      draw.call(this, text, x, y);
    };
  });
  await session.press("t");
  for (const canvas of await session.main.locator("[data-kind=throughput] canvas").all())
    assert.match(String(await canvas.getAttribute("data-labels")), /iB\/s/);
});

viewerTest("SQL is completed, documented, run and downloaded", NOISY, async (session) => {
  const { page, side } = session;
  const result = page.getByLabel("Result");
  await session.click(session.tab("SQL"));
  await session.picture("sql-empty");
  await side.getByRole("textbox").fill("q2g");
  await assertText(side, /q2g_ns BIGINT\s+Queued until it got a request/);
  await page.getByRole("textbox", { name: "SQL" }).pressSequentially("SELECT q2c");
  await page.getByRole("option", { name: /q2c_ns/ }).waitFor();

  await run(session, "SELECT DISTINCT cgroup, bytes FROM io ORDER BY bytes");
  await assertText(result, /^2 rows[^]*database\.service\s+4\.00 KiB[^]*backup\.service\s+64\.0 KiB/);
  await session.picture("sql");
  /** @param {string} format */
  const downloaded = async (format) => {
    const [download] = await Promise.all([page.waitForEvent("download"), session.button(`Download ${format}`).click()]);
    assert.equal(download.suggestedFilename(), `result.${format.toLowerCase()}`);
    return readFileSync(await download.path(), "latin1");
  };
  assert.equal(await downloaded("CSV"), "cgroup,bytes\n/database.service,4096\n/backup.service,65536\n");
  assert.match(await downloaded("Parquet"), /^PAR1[^]*cgroup[^]*PAR1$/);

  await run(session, "SELECT * FROM generate_series(1, 1500)");
  await assertText(result, /^The first 1,000 rows/);
  assert.equal((await downloaded("CSV")).trimEnd().split("\n").length, 1501);

  await run(session, "SELECT q2c_nz FROM io");
  await assertText(result.getByRole("alert"), /q2c_nz/);
  await session.picture("sql-error");
  assert.match(String(session.problems.pop()), /status of 4\d\d/);
  await session.back();
  await session.back();
  await assertText(page.getByRole("textbox", { name: "SQL" }), /^SELECT DISTINCT/);
  await assertText(result, /^2 rows/);
});
