// What a patch of a heat map holds: who sent its I/Os, the slowest of each, and how to get the rest.
import { grouped } from "../draw/numbers";
import type { Patch } from "../draw/patch";
import { table } from "../draw/table";
import { button, element } from "../draw/text";
import { widened } from "../draw/time";
import { count, counted, duration, percent } from "../draw/units";
import { patchBlocks, viewBlock } from "./commands";
import { ioList, ownerLabel } from "./io-list";
import { type Cell, type DiskIos, edge, inBinsOf, type Io, iosIn, type Placed } from "./ios";
import { axis, clock, isThinned, nameOf } from "./report";

const MOST_ROWS = 10;
const LEAST_OF_EACH = 2;

function senders(inside: Cell[], outside: Cell[], host: string): HTMLElement {
  const [all, rest] = [iosIn(inside), iosIn(outside)];
  const rows = [...grouped(inside, ({ owner }) => String(owner)).values()]
    .map((own) => ({ owner: own[0].owner, ios: iosIn(own) })).sort((a, b) => b.ios - a.ios);
  const cells = rows.map(({ owner, ios }) =>
    [nameOf(owner), count(ios), percent(ios / all), rest ? percent(iosIn(outside.filter((cell) => cell.owner === owner)) / rest) : null]);
  const render = (row: number, column: string) => column === "owner" && ownerLabel(nameOf(rows[row].owner), rows[row].owner, host);
  return element("div", "senders", table({ columns: ["owner", "ios", "share of the patch", "share of the rest in view"], cells }, { render }));
}

/** The slowest of each sender, so that a flood does not hide its victim. */
function slowestOfEach(held: Io[], chosen: Io | undefined): Io[] {
  const groups = [...grouped(held, ({ owner }) => String(owner)).values()];
  const each = Math.max(LEAST_OF_EACH, Math.floor(MOST_ROWS / groups.length));
  const shown = new Set([...groups.flatMap((own) => own.slice(0, each)), chosen]);
  return held.filter((io) => shown.has(io));
}

export function patchPanel(ios: DiskIos, patch: Patch, chosen: Io | undefined, close: () => void): HTMLElement {
  const [isNear, isInView] = [inBinsOf(patch), inBinsOf(axis.shown)];
  const isInside = (placed: Placed) => isNear(placed) && placed.bucket >= patch.low && placed.bucket <= patch.high;
  const [inside, held] = [ios.cells.filter(isInside), ios.listed.filter(isInside)];
  const [{ host }, total, shown] = [ios.disk, iosIn(inside), slowestOfEach(held, chosen)];
  const isEstimate = isThinned(host, patch);
  const title = `${isEstimate ? "About " : ""}${counted(total, "I/O")} that took ${duration(edge(patch.low))} – ${duration(edge(patch.high + 1))}`;
  const header = element("header", "",
    element("h4", "", title, " ", element("span", "muted", clock.period(patch, { withZone: true }))),
    element("div", "actions", button("Zoom to it", () => axis.zoomTo(widened(patch, 0.1))), button("Close", close)));
  if (!total) return element("div", "card patch-panel", header, element("p", "muted", "This patch is empty."));

  const extent = ios.hasAll(patch, isInside)
    ? (shown.length < total ? `The slowest of each sender: ${count(shown.length)} of ${count(total)}.` : "All of them.")
    : `This page holds only a sample of ${count(held.length)} of these${held.length ? ", so there may be slower ones" : ""}. `
      + (isEstimate ? "The thinned past shares its counts out over each window." : "The counts above are exact.");
  const rest = element("details", "rest", element("summary", "", "All of them, by SQL or in the viewer"), ...patchBlocks(ios.disk, patch), viewBlock(widened(patch, 0.1, edge(patch.high + 1) / 1e3)));
  rest.open = !held.length;
  return element("div", "card patch-panel", header,
    element("h5", "", "Who sent them"), senders(inside, ios.cells.filter((cell) => isInView(cell) && !isInside(cell)), host),
    element("h5", "", "Its I/Os"), element("p", "muted extent", extent), shown.length > 0 && ioList(shown, chosen),
    rest);
}
