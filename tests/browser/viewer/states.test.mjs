// Loading, empty and error states, a growing recording, and hostile names.
import assert from "node:assert/strict";
import { once } from "node:events";
import { cpSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { assertText, incident, ROOT, viewerTest, withViewer } from "./session.mjs";

const NOISY = incident("noisy_neighbour");
/** A disk is 15 times slower for six seconds. It has eight segments of two, and a thinned past. */
const YESTERDAY = join(ROOT, "query/tests/cases/yesterday");

/** @param {(folder: string) => Promise<void>} use */
async function withFolder(use) {
  const folder = mkdtempSync(join(tmpdir(), "iorec-viewer-"));
  await use(folder).finally(() => rmSync(folder, { recursive: true }));
}

test("a slow answer shows as loading, and is aborted when the user moves on", () =>
  withViewer(NOISY, async (session) => {
    const { page, main, side } = session;
    const neverAnswer = () => {};
    await page.route(/api\/(io|findings)/, neverAnswer);
    await page.route("**/api/progress", (route) => route.fulfill({ json: { read: 3, total: 8 } }));
    await page.goto(session.url);
    await main.getByText("3 of 8 segments").waitFor();
    await assertText(side, /Diagnosing/);
    await session.picture("loading");

    const [left] = await Promise.all([
      page.waitForEvent("requestfailed", (request) => request.url().includes("api/io")),
      page.keyboard.press("+"),
    ]);
    assert.equal(left.failure()?.errorText, "net::ERR_ABORTED");

    await page.route("**/api/sql", neverAnswer);
    await session.tab("SQL").click();
    await Promise.all([page.waitForRequest("**/api/sql"), session.button("Latency by owner").click()]);
    await Promise.all([
      page.waitForEvent("requestfailed", (request) => request.url().endsWith("api/sql")),
      session.button("Cancel").click(),
    ]);
    await assertText(page.getByLabel("Result"), /Cancelled/);
  }));

test("a draft says what has not been read, and gives way to the whole", () =>
  withViewer(YESTERDAY, async (session) => {
    const { page, main } = session;
    const gate = new EventTarget();
    const opened = once(gate, "open");
    // One segment is read beforehand, and the page is given no time to read more.
    const { since_us } = await (await page.request.get(`${session.url}api/recording`)).json();
    await page.request.get(`${session.url}api/io?since_us=${since_us + 1e6}&until_us=${since_us + 1.1e6}`);
    await page.route("**/api/io?*", async (route) => {
      const url = route.request().url();
      if (!url.includes("wait_ms")) await opened;
      await route.continue({ url: url.replace(/wait_ms=\d+/, "wait_ms=0") });
    });
    await Promise.all([page.waitForRequest(/api\/io\?(?!.*wait_ms)/), page.goto(session.url)]);
    await session.panel("heat").locator(".plot-area").hover();
    await assertText(page.getByRole("tooltip"), /Not read yet/);
    await assertText(main, /Reading the recording/);
    const ios = async () => Number((await session.panel("heat").innerText()).match(/([\d,]+) I\/Os/)?.[1].replaceAll(",", ""));
    const few = await ios();
    await session.picture("draft");

    gate.dispatchEvent(new Event("open"));
    await session.settle();
    assert.doesNotMatch(await main.innerText(), /Reading the recording/);
    assert((await ios()) > few);
  }));

viewerTest("an empty period says so, and offers the way back", NOISY, async (session) => {
  // Nothing ran for the first five seconds.
  await session.drag(session.panel("heat"), [0.05, 0.5], [0.25, 0.5]);
  await assertText(session.main, /No I\/O was recorded in this period/);
  await session.picture("empty");
  for (const [tab, words] of Object.entries({ Slowest: /No I\/O/, Who: /No wait/, Flame: /not recorded/, Devices: /No I\/O/ })) {
    await session.click(session.tab(tab));
    await assertText(session.main.locator(".empty"), words);
  }
  await session.click(session.button("Show the whole recording"));
  await assertText(session.main, /nullb0/);

  await session.open("#op=write");
  await session.click(session.button("Clear the filters"));
  await session.drag(session.panel("heat"), [0.05, 0.1], [0.25, 0.6]);
  await assertText(session.side, /No I\/O lies in this patch/);
});

viewerTest("failures are shown, and so is a server that has gone", NOISY, async (session) => {
  const { page, main, server } = session;
  await session.open("#side=io&io=99999999&io_at=1798211675570848");
  await assertText(session.side.getByRole("alert"), /99999999/);

  await page.route("**/api/io?*", (route) =>
    route.fulfill({ status: 500, json: { error: "synthetic <b>failure</b>\nits second line" } }),
  );
  await session.press("+");
  await assertText(main.getByRole("alert"), /synthetic <b>failure<\/b>\s+its second line/);
  await session.picture("error");
  await page.unroute("**/api/io?*");
  await session.click(main.getByRole("button", { name: "Try again" }));
  await assertText(main, /Latency of nullb0/);

  await page.context().setOffline(true);
  await session.press("0");
  await page.locator(".outage").waitFor();
  await page.context().setOffline(false);
  await main.getByText("Latency of nullb0").waitFor();

  server.kill();
  await once(server, "exit");
  await page.locator(".outage", { hasText: "The server does not answer" }).waitFor();
  await assertText(main, /Latency of nullb0/);
  await session.picture("server-gone");
  await page.close();
  session.problems = session.problems.filter((problem) => !problem.startsWith("Failed to load resource"));
});

test("it follows a recording that grows", () =>
  withFolder(async (folder) => {
    /** A segment's own file comes last, as it does from the recorder. @param {string} numbers */
    const seal = (numbers) => {
      for (const kind of ["(?!segment)", "segment"]) {
        const wanted = new RegExp(`(T05|_0000000[${numbers}]\\.${kind}.*)$`);
        cpSync(join(YESTERDAY, "2027-01-02T05"), join(folder, "2027-01-02T05"), {
          recursive: true,
          filter: (path) => wanted.test(path),
        });
      }
    };
    seal("0");
    await withViewer(folder, async (session) => {
      const { page, side } = session;
      /** @param {RegExp} hasText */
      const awaitPeriod = async (hasText) => {
        await page.locator("#period", { hasText }).waitFor();
        await session.settle();
      };
      await session.open();
      await assertText(side, /No finding/);
      seal("1-5");
      await awaitPeriod(/05:52:03.* – 05:52:15/);
      await side.getByText("Slow device").first().waitFor();

      await session.press("+", "+");
      const fixed = new URL(page.url()).hash;
      await session.click(session.button("Follow"));
      await awaitPeriod(/05:52:12\.7 – 05:52:15\.7/);
      seal("6");
      await awaitPeriod(/05:52:14\.7 – 05:52:17\.8/);
      await assertText(session.main, /Latency of sda/);
      await session.picture("following");

      await session.back();
      const period = await session.period();
      await Promise.all([page.waitForResponse("**/api/io?*"), seal("7")]);
      assert.deepEqual([new URL(page.url()).hash, await session.period()], [fixed, period]);
    });
  }));

test("the thinned past is drawn, and called an estimate", () =>
  withFolder(async (folder) => {
    cpSync(join(YESTERDAY, "thinned"), join(folder, "thinned"), { recursive: true });
    await withViewer(folder, async (session) => {
      await session.open();
      await session.panel("heat").locator(".plot-area").hover();
      await assertText(session.page.getByRole("tooltip"), /thinned past/);
      await session.drag(session.panel("heat"), [0.1, 0.01], [0.9, 0.5]);
      await assertText(session.side, /about [\d,]+ I\/Os in the patch/);
      await session.picture("thinned");
    });
  }));

/** A synthetic line of ftrace's. @param {number} seconds @param {string} event @param {number} sector */
const traceLine = (seconds, event, sector) =>
  `reader-7 [000] ..... ${seconds.toFixed(6)}: block_rq_${event}: 8,0 R ${event === "issue" ? "4096 " : ""}() ${sector} + 8 [${event === "issue" ? "reader" : 0}]\n`;

test("a trace without completions is not called healthy", () =>
  withFolder(async (folder) => {
    writeFileSync(join(folder, "trace.txt"), [1, 2, 3].map((n) => traceLine(n, "issue", n * 8)).join(""));
    await withViewer(join(folder, "trace.txt"), async (session) => {
      await session.open();
      await assertText(session.side, /Nothing could be checked/);
      await assertText(session.side, /the ftrace trace does not show the time before the driver/);
      await assertText(session.panel("heat"), /not known for any of 3 I\/Os/);
      await assertText(session.panel("depth"), /not known/);
      await assertText(session.panel("throughput"), /reader/);
      await session.picture("no-completions");
    });
  }));

test("times follow daylight saving in a zone that is known by an alias", () =>
  withFolder(async (folder) => {
    const noons = ["2026-03-07T12:00:00-05:00", "2026-03-09T12:00:00-04:00"].map((time) => Date.parse(time) / 1e3);
    const lines = noons.map((at, n) => traceLine(at, "issue", 8) + traceLine(at + 0.002 / (n + 1), "complete", 8));
    writeFileSync(join(folder, "trace.txt"), lines.join(""));
    const look = async (/** @type {import("./session.mjs").Session} */ session) => {
      await session.open("#tab=slowest");
      await assertText(session.panel("slowest"), /12:00:00\.000000[^]*2026-03-09 12:00:00\.000000/);
    };
    await withViewer(join(folder, "trace.txt"), look, { TZ: "US/Eastern" });
  }));

// tests/scenarios/hostile.sh made it, on Linux 6.12.
viewerTest("hostile names stay text", join(ROOT, "tests/browser/viewer/hostile"), async (session) => {
  const { page, main } = session;
  /** @param {string[]} names */
  const assertOnlyText = async (...names) => {
    const text = String(await page.locator("body").textContent());
    for (const name of names) assert(text.includes(name), `${name} is not shown`);
    assert.doesNotMatch(
      text + (await page.locator("[title]").evaluateAll((all) => all.map((node) => node.getAttribute("title")))),
      /[\x1b\u202e]/,
    );
    assert.equal(await page.locator("body :is(img, script, iframe), b:text-matches('^planted')").count(), 0);
  };
  const cgroup = "<img src=x onerror=alert(1)>planted-cgroup\\x1b[2J";
  await assertOnlyText(cgroup);
  await session.picture("hostile");
  await session.button(/^Host /).click();
  await session.click(page.getByRole("checkbox", { name: "=planted-host</title>{who}/../.." }));
  await session.button(/^Owner /).click();
  await session.click(session.button("cgroup"));
  await session.click(page.getByRole("checkbox", { name: "planted-cgroup" }));
  await session.press("Escape");
  await session.open(new URL(page.url()).hash);

  await session.drag(session.panel("heat"), [0, 0.01], [0.999, 0.99]);
  await assertOnlyText(cgroup);
  await session.click(session.tab("Slowest I/Os"));
  await session.click(main.locator("tbody tr", { hasText: "DROP TABLE" }).first());
  await assertOnlyText("<b>planted*", `</script><!--"'); DROP TABLE io;\\u{202e}`);
  await session.picture("hostile-io");
  await session.click(session.tab("Flame graph"));
  await main.locator(".flame button", { hasText: "<b>planted*" }).hover();
  await assertOnlyText("<b>planted*");
  await session.click(session.tab("Who waited"));
  await assertOnlyText();
  await session.click(session.tab("Slowest I/Os"));
  await session.click(session.button("SQL of The slowest of all"));
  await assertText(page.getByLabel("Result"), /^\d+ rows/);
  await assertOnlyText("DROP TABLE io");
});
