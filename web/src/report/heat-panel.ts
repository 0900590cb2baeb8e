// A disk's heat map, with the patch that is selected in it.
import { type Dot, HeatMap } from "../draw/heat";
import { grouped } from "../draw/numbers";
import type { Patch } from "../draw/patch";
import { element } from "../draw/text";
import { periodOf } from "../draw/time";
import { duration, size } from "../draw/units";
import { type DiskIos, edge, type Io, iosIn, queuedIn } from "./ios";
import { type Panel, panel } from "./panel";
import { patchPanel } from "./patch";
import { axis, bins, coloursOf, follow, nameOf, report } from "./report";

/** With no more I/Os than this in view, each is drawn by itself. */
const MOST_DOTS = 300;

export function heatPanel(ios: DiskIos): Panel {
  const { host, device, series } = ios.disk;
  const cells = [...grouped(ios.cells, ({ bin, bucket }) => `${bin} ${bucket}`).values()].flatMap((own) => [own[0].bin, own[0].bucket, iosIn(own)]);
  const holder = element("div", "");
  holder.ariaLive = "polite";
  let selected: { patch: Patch; io?: Io } | null = null;
  let wasLarge = false;

  const select = (next: typeof selected) => {
    selected = next;
    update();
    holder.scrollIntoView({ block: "nearest" });
  };
  const dotOf = (io: Io, colour: string): Dot => ({
    us: io.us, ns: io.felt_ns, colour, isChosen: io === selected?.io,
    readings: [[io.process, duration(io.felt_ns), colour], [io.op, size(io.bytes)]],
    onClick: () => select({ io, patch: { ...periodOf(bins, io.bin), low: io.bucket, high: io.bucket } }),
  });
  const singly = () => {
    const near = ios.listed.filter(queuedIn(axis.shown));
    const stuck = ios.open.filter(queuedIn(axis.shown)).slice(0, MOST_DOTS).map(({ us, felt_ns, process }): Dot =>
      ({ us, ns: felt_ns, colour: "bad", isOpen: true, readings: [[process, `≥ ${duration(felt_ns)}`, "bad"]] }));
    // A dot's tail runs on from where it was queued, and a hold lies before that.
    if (!near.length || near.length > MOST_DOTS || near.some(({ held_ns }) => held_ns) || !ios.hasAll(axis.shown)) return { dots: stuck };
    const owners = [...new Set(near.map(({ owner }) => owner))];
    const colours = coloursOf(owners);
    const legend = owners.map((owner, index) => ({ label: nameOf(owner), colour: colours[index] }));
    return { hasEveryDot: true, legend, dots: [...stuck, ...near.map((io) => dotOf(io, colours[owners.indexOf(io.owner)]))] };
  };

  const title = series.held_ns.some(Boolean) ? `Latency that tasks felt (held by io.max + ${report.stage})` : `Latency (${report.stage})`;
  const made = panel({ kind: "heat", host, device, title, note: "Click a cell or drag a box to see whose I/Os they are" }, new HeatMap(axis), (isLarge) => {
    wasLarge = isLarge;
    return { height: isLarge ? 250 : 150, bins, cells, edge, ...singly(), patch: selected?.patch, onPatch: (patch) => select({ patch }) };
  });
  function update(): void {
    made.draw(wasLarge);
    holder.replaceChildren(...(selected ? [patchPanel(ios, selected.patch, selected.io, () => select(null))] : []));
  }
  made.figure.append(holder);
  follow(update);
  return made;
}
