// Puts the page together and handles the pointer, the keyboard and printing.

const SHORTEST_DRAG = 5;
const HOVER_REACH = 1.5;

/** @type {Map<string | null, HTMLElement | null>} */
const hostSections = new Map(report.host_charts.map((host) => [host.host, hostCharts(host)]));

/** Appends to a section, or hides it if there is nothing to show. @param {string} id @param {HTMLElement[]} nodes */
function fill(id, nodes) {
  byId(id).append(...nodes);
  byId(id).hidden = !nodes.length;
}

function redraw() {
  if (!charts.size) return;
  const isPrinting = document.documentElement.classList.contains("printing");
  drawCharts(isPrinting ? 3 : devicePixelRatio);
  const shown = period(msOfBin(axis.from), msOfBin(axis.to));
  byId("range").textContent = visible(`${shown} ${report.zone}, in bins of ${duration(report.bin_ms * 1e6)}`);
  byId("zoom-in").toggleAttribute("disabled", axis.span === FEWEST_BINS);
  for (const id of ["zoom-out", "reset"]) byId(id).toggleAttribute("disabled", axis.span === BIN_COUNT);
}

/** @param {number} from @param {number} to */
function zoomTo(from, to) {
  axis.show(from, to);
  hideHover();
  redraw();
}

const resetZoom = () => zoomTo(0, BIN_COUNT);
/** Moves each end of the view by a share of its span. @param {number} start @param {number} end */
const moveEnds = (start, end) => zoomTo(axis.from + start * axis.span, axis.to + end * axis.span);
const zoomIn = () => moveEnds(0.25, -0.25);
const zoomOut = () => moveEnds(-0.5, 0.5);

/** @param {Finding} finding */
function zoomButton(finding) {
  const bins = binsOf(finding);
  if (!bins || !charts.size) return null;
  const button = element("button", "", "Show in charts");
  button.onclick = () => {
    // The margin shows what normal looked like.
    const margin = Math.max(2, (bins.to - bins.from) / 8);
    zoomTo(bins.from - margin, bins.to + margin);
    const index = report.devices.findIndex((device) => concerns(finding, device));
    byId("charts").focus({ preventScroll: true });
    const isOfDisk = index >= 0 && finding.device !== null;
    const ofHost = isOfDisk ? null : hostSections.get(finding.host);
    (ofHost ?? document.querySelectorAll(".device")[Math.max(0, index)] ?? byId("charts")).scrollIntoView();
  };
  return button;
}

/** @param {MouseEvent} event */
const plotX = (event) => clamp(event.clientX - byId("plot-area").getBoundingClientRect().left, 0, axis.width);

function hideHover() {
  byId("tooltip").hidden = byId("crosshair").hidden = true;
}

/** @param {PointerEvent} event */
function showHover(event) {
  const canvas = /** @type {HTMLCanvasElement} */ (event.target);
  const chart = charts.get(canvas);
  if (!chart) return hideHover();
  const x = plotX(event);
  const distance = (/** @type {number} */ bin) => Math.abs(axis.x(bin + 0.5) - x);
  const [{ bin }] = axis.binsNear(x, axis.width / axis.span < 3 ? HOVER_REACH : 1e-6)
    .map((bin) => ({ bin, weight: chart.weight(bin) }))
    .sort((a, b) => b.weight - a.weight || distance(a.bin) - distance(b.bin));
  const share = 1 - (event.clientY - canvas.getBoundingClientRect().top - PLOT_MARGIN) / (chart.height - 2 * PLOT_MARGIN);
  const readings = chart.read(bin, share).flatMap(([label, value, colour]) =>
    [element("dt", "", colour ? swatch(colour) : null, label), element("dd", "", value)]);

  const [tooltip, crosshair] = [byId("tooltip"), byId("crosshair")];
  tooltip.replaceChildren(
    element("b", "", `${period(msOfBin(bin), msOfBin(bin + 1))} ${report.zone}`),
    readings.length || chart === timeChart ? element("dl", "", ...readings) : element("p", "muted", "nothing observed"));
  tooltip.hidden = crosshair.hidden = false;
  crosshair.style.left = `${Math.min(axis.x(bin + 0.5), axis.width - 1)}px`;
  const beside = (/** @type {number} */ pointer, /** @type {number} */ length, /** @type {number} */ room) =>
    Math.max(4, pointer + length + 20 > room ? pointer - length - 14 : pointer + 14);
  const { clientWidth, clientHeight } = document.documentElement;
  tooltip.style.translate =
    `${beside(event.clientX, tooltip.offsetWidth, clientWidth)}px ${beside(event.clientY, tooltip.offsetHeight, clientHeight)}px`;
}

function listenToPointer() {
  const [area, selection] = [byId("charts"), byId("selection")];
  /** @type {number | null} */
  let anchor = null;
  const dragged = (/** @type {PointerEvent} */ event) =>
    anchor !== null && Math.abs(plotX(event) - anchor) >= SHORTEST_DRAG ? [anchor, plotX(event)].sort((a, b) => a - b) : null;
  const endDrag = () => {
    anchor = null;
    selection.hidden = true;
  };
  area.onpointerdown = (event) => {
    if (event.button !== 0 || !(event.target instanceof HTMLCanvasElement)) return;
    event.target.setPointerCapture(event.pointerId);
    anchor = plotX(event);
    showHover(event);
  };
  area.onpointermove = (event) => {
    const ends = dragged(event);
    selection.hidden = !ends;
    if (ends) Object.assign(selection.style, { left: `${ends[0]}px`, width: `${ends[1] - ends[0]}px` });
    showHover(event);
  };
  area.onpointerup = (event) => {
    const ends = dragged(event);
    endDrag();
    if (ends) zoomTo(Math.floor(axis.binAt(ends[0])), Math.ceil(axis.binAt(ends[1])));
  };
  area.onpointercancel = endDrag;
  // A finger leaves as soon as it lifts, which is when its tooltip can be read.
  area.onpointerleave = (event) => event.pointerType === "touch" || hideHover();
  area.ondblclick = resetZoom;
  addEventListener("scroll", hideHover);
}

function listenToControls() {
  byId("zoom-in").onclick = zoomIn;
  byId("zoom-out").onclick = zoomOut;
  byId("reset").onclick = resetZoom;
  const actions = new Map(Object.entries({
    "+": zoomIn, "=": zoomIn, "-": zoomOut, 0: resetZoom, Escape: resetZoom,
    ArrowLeft: () => moveEnds(-0.25, -0.25), ArrowRight: () => moveEnds(0.25, 0.25),
  }));
  addEventListener("keydown", (event) => {
    // The browser's shortcuts and a wide table's scrolling keep their keys.
    const isOurs = event.target === document.body || byId("timeline").contains(/** @type {Node} */ (event.target));
    if (isOurs && !event.ctrlKey && !event.metaKey && !event.altKey) actions.get(event.key)?.();
  });
}

function listenToMedium() {
  new ResizeObserver(redraw).observe(byId("plot-area"));
  matchMedia("(prefers-color-scheme: dark)").onchange = redraw;
  // Moving to another screen can change the pixel ratio and not the size.
  const watchRatio = () => matchMedia(`(resolution: ${devicePixelRatio}dppx)`).addEventListener("change", () => {
    redraw();
    watchRatio();
  }, { once: true });
  watchRatio();

  /** Paper cannot be clicked, so evidence is opened for it. @type {Element[]} */
  let folded = [];
  const setPrinting = (/** @type {boolean} */ isPrinting) => {
    if (isPrinting) folded = [...document.querySelectorAll(".card > details:not([open])")];
    for (const details of folded) details.toggleAttribute("open", isPrinting);
    document.documentElement.classList.toggle("printing", isPrinting);
    redraw();
  };
  addEventListener("beforeprint", () => setPrinting(true));
  addEventListener("afterprint", () => setPrinting(false));
}

function buildPage() {
  const hosts = visible(report.hosts.join(", "));
  byId("hosts").textContent = hosts;
  if (hosts) document.title += `: ${hosts}`;
  if (report.bins) byId("period").textContent = visible(`${period(msOfBin(0), msOfBin(report.bins), { withDate: true })} ${report.zone}`);

  fill("charts", [...[...hostSections.values()].filter((section) => section !== null), ...report.devices.map(deviceCharts)]);
  const cards = report.findings.map((finding, index) => findingCard(finding, index, zoomButton(finding)));
  const instead = report.selects_nothing
    ? element("p", "card", `${report.notes[0]}.`)
    : element("p", "card clear", "No finding: nothing in what was recorded matches a known cause of slow I/O.");
  fill("cards", cards.length ? cards : [instead]);
  fill("notes", report.notes.map((note) => element("p", "", note)));
  byId("toolbar").hidden = byId("help").hidden = !charts.size;
  const leftOut = [
    report.more_devices && counted(report.more_devices, "more device"),
    report.more_hosts && `the waits of ${counted(report.more_hosts, "more host")}`,
  ].filter(Boolean);
  if (leftOut.length) byId("left-out").textContent = `Not shown: ${leftOut.join(", and ")}.`;
  else if (!report.devices.length) byId("left-out").textContent = "No I/O was recorded in this period.";
  fill("blame", [...grouped(report.blame, ({ host, device }) => JSON.stringify([host, device])).values()]
    .flatMap((waits) => [element("h3", "", placeName(waits[0])), blameMatrix(waits)]));
  fill("slowest", report.slowest.cells.length ? [plainTable(report.slowest)] : []);
  fill("queries", report.sql.flatMap(({ title, sql }) => [element("h3", "", title), codeBlock(sql)]));
  document.querySelector("main")?.removeAttribute("hidden");
}

buildPage();
redraw();
listenToPointer();
listenToControls();
listenToMedium();
