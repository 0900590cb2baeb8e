// From the first page to the culprit's single I/O. What is expected is what each incident's script planted.
import assert from "node:assert/strict";
import { assertText, distinctTexts, incident, milliseconds, viewerTest } from "./session.mjs";

/** @typedef {import("./session.mjs").Session} Session */

/** @param {Session} session @param {string} step */
const took = async ({ side }, step) =>
  milliseconds(await side.locator(".waterfall li", { hasText: step }).first().locator(".took").innerText());

/** @param {Session} session */
const firstPanel = ({ main }) => main.locator(".panel").first();

viewerTest("a patch leads to the noisy neighbour's 64 KiB read", incident("noisy_neighbour"), async (session) => {
  const { side } = session;
  await assertText(side, /Noisy neighbour nullb0[^]*Culprit\s+backup\.service\s+Victim\s+database\.service/);
  await session.picture("first-page");

  await session.drag(session.panel("heat"), [0.5, 0.01], [0.9, 0.45]);
  await assertText(side.locator(".sender").first(), /^backup\.service\s+culprit\s+9\d%/);
  await assertText(side.getByLabel("How they differ"), /size 64\.0 KiB\s+9\d%/);
  await session.picture("patch");
  await side.locator(".sender summary", { hasText: "database.service" }).click();
  assert.deepEqual(await distinctTexts(side.locator(".sender[open] tbody td:nth-child(4)")), ["4.00 KiB"]);

  await session.click(side.getByLabel("Its I/Os").getByRole("button").first());
  await assertText(side, /read I\/O by backup \(pid \d+\) in backup\.service[^]*64\.0 KiB/);
  // The disk takes 2 ms, and 32 are queued for its two slots.
  assert((await took(session, "in the device")) >= 2);
  assert((await took(session, "in the queue")) > 10 * (await took(session, "in the device")));
  await assertText(side.getByLabel("Other I/O"), /backup\.service\s+ahead/);

  await session.click(session.button("Zoom to it"));
  await assertText(session.panel("heat"), /each dot is one/);
  await session.picture("single-io");
});

viewerTest(
  "the matrix shades the backup's harm, and the lists have the victim's I/Os",
  incident("noisy_neighbour"),
  async (session) => {
    const { main } = session;
    await session.click(session.tab("Who waited"));
    assert.deepEqual(
      (await main.locator(".matrix thead th").allInnerTexts()).slice(1, 2).map((name) => name.replace("/", "")),
      ["backup.service"],
    );
    await assertText(main.locator(".matrix tbody tr").first(), /database\.service/);
    const shades = await main.locator(".matrix td:not(.harm)").evaluateAll((cells) => cells.map(({ style }) => style.background));
    assert(shades.length > 0 && shades.every((shade) => !shade));
    await session.picture("blame");

    await session.click(session.tab("Slowest I/Os"));
    assert.deepEqual(await distinctTexts(session.panel("owners").locator("td .owner")), ["backup.service", "database.service"]);
    await session.picture("slowest");

    // The backup had ended by the last tenth.
    await session.drag(main.locator(".timebar"), [0.9, 0.9], [0.98, 0.9]);
    assert.deepEqual(await distinctTexts(main.locator("td .owner")), ["database.service"]);
    await session.click(session.tab("Who waited"));
    assert.doesNotMatch(await main.locator(".main-body").innerText(), /backup/);
  },
);

viewerTest(
  "the finding leads to a write of the import's, which the flusher sent",
  incident("writeback_burst"),
  async (session) => {
    const { side, main } = session;
    await assertText(side, /Writeback burst[^]*Culprit\s+import\.service/);
    const whole = await session.period();
    await session.click(main.locator(".flag.finding"));
    assert.notEqual(await session.period(), whole);
    await assertText(session.panel("writeback"), /periodic|background/);
    await session.picture("writeback");

    await session.click(session.button("Victim's I/Os"));
    assert.deepEqual(await distinctTexts(main.locator("td .owner")), ["database.service"]);
    await session.click(session.button("Culprit's I/Os"));
    assert.deepEqual(await distinctTexts(main.locator("td .owner")), ["import.service"]);
    await session.click(main.locator("tbody tr", { hasText: "/srv/archive" }).first());
    await assertText(side, /write I\/O by import \(pid \d+\) in import\.service[^]*cached/);
    // The disk takes 4 ms.
    assert((await took(session, "in the device")) >= 4);
    await session.picture("culprits-ios");
  },
);

viewerTest("under io.max the page shows the hold that the task felt", incident("cgroup_limit"), async (session) => {
  const { side, main } = session;
  await assertText(side, /Held by a cgroup limit[^]*Culprit\s+report\.service/);
  await assertText(session.panel("throttle"), /report\.service.*held by io\.max/);
  await session.picture("io-max");

  // The disk takes 1 ms, and the limit of 50 reads a second holds some for most of a slice of 100 ms.
  await session.drag(session.panel("heat"), [0.01, 0.01], [0.99, 0.25]);
  await assertText(side.locator(".sender").first(), /^report\.service[^]*100%/);
  const slowest = side.getByLabel("Its I/Os").getByRole("button").first();
  assert(milliseconds(await slowest.innerText()) > 80);
  await session.click(slowest);
  await assertText(side, /in report\.service/);
  assert((await took(session, "io_max")) > 80 && (await took(session, "in the device")) < 20);
  await session.picture("held-io");

  await session.click(session.tab("Devices"));
  await assertText(main.locator("thead"), /held/);
});

viewerTest("dirty throttling comes first and large, and names its writers", incident("dirty_throttle"), async (session) => {
  assert.equal(await firstPanel(session).getAttribute("data-kind"), "throttle");
  await assertText(firstPanel(session), /import\.service.*paused for dirty pages[^]*logger\.service/);
  assert(Number((await firstPanel(session).locator(".plot-area").boundingBox())?.height) > 150);
  assert(Number((await session.panel("pressure").boundingBox())?.height) < 30);
  await assertText(session.panel("pressure"), /not recorded/);
  await session.picture("dirty-throttle");

  await session.click(session.button("Culprit's I/Os"));
  await session.click(session.main.locator("tbody tr", { hasText: "/srv/archive" }).first());
  await assertText(session.side, /write I\/O by import \(pid \d+\) in import\.service/);
});

viewerTest(
  "a healthy recording says what was checked, what is usual and that nothing was lost",
  incident("healthy_busy"),
  async (session) => {
    await assertText(session.side, /No finding[^]*Usual latency[^]*read[^]*ms[^]*Lost events\s+No[^]*Checked[^]*Noisy neighbour/);
    await session.picture("healthy");
  },
);

viewerTest("the time of a slow volume is in the volume, and not in the disk beneath", incident("slow_flush"), async (session) => {
  await session.click(session.tab("Devices"));
  const [volume, disk] = await Promise.all(
    [0, 1].map((row) => session.main.locator("tbody tr").nth(row).locator("td").allInnerTexts()),
  );
  assert.match(`${volume[0]} ${disk[0]}`, /^dm-0[^]*└ nullb0/);
  assert(milliseconds(volume[4]) > 3 * milliseconds(disk[3]));
  await session.picture("devices");
});

viewerTest("a snapshot is on the axis, and an I/O that never ended is drawn", incident("stuck_io"), async (session) => {
  await assertText(session.main.locator(".flag.snapshot").first(), /stuck/);
  await assertText(session.main.locator(".panel", { hasText: "Latency of dm-0" }), /never completed/);
  await session.picture("stuck");
});

viewerTest(
  "the flame graph has the logger asleep on a frozen file system",
  "query/tests/cases/frozen_filesystem",
  async (session) => {
    await session.picture("frozen");
    await session.click(session.tab("Flame graph"));
    const frames = session.main.locator(".flame button");
    const logger = frames.filter({ hasText: /^logger/ }).first();
    const blocked = milliseconds(await logger.innerText());
    assert(blocked > 2000 && blocked < 3500, `${blocked} ms`);
    await session.picture("flame");
    await session.click(logger);
    assert.equal(await logger.evaluate(({ style }) => style.width), "100%");
    await assertText(session.main.locator(".flame"), /percpu_rwsem_wait/);
    assert.match(String(session.fields.get("frame")), /^logger/);
  },
);
