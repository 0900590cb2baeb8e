// The latency heat map. A level drag zooms, and a box selects a patch.
import type { TimeAxis } from "./axis";
import { type Dot, nearestDot, paintDots } from "./dots";
import { clamp, highest, sum } from "./numbers";
import { type Cells, type Patch, PATCH_KEYS, steered } from "./patch";
import type { Pen } from "./pen";
import { type Hover, Plot, type PlotOptions, type Spot } from "./plot";
import { logScale, NO_SCALE, plotted, type Scale } from "./scales";
import { element } from "./text";
import { HEAT_COLOURS, swatch } from "./theme";
import { binAt, type Bins, overlaps, periodOf } from "./time";
import { type Reading, readingList, showTooltip } from "./tooltip";
import { count, counted, duration } from "./units";

const LOWEST_BOX = 14;
const FEWEST_BUCKETS = 6;

export type { Dot };

export interface HeatOptions extends PlotOptions {
  bins: Bins;
  /** Flat triples: bin, bucket, I/Os. */
  cells: number[];
  /** A bucket holds the latencies from `edge(bucket)` to `edge(bucket + 1)` nanoseconds. */
  edge(bucket: number): number;
  /** Flat pairs: bin, failed I/Os. */
  errors?: number[];
  dots?: Dot[];
  /** Whether the dots are all the I/Os, and so are drawn in place of the cells. */
  hasEveryDot?: boolean;
  /** More for the legend, such as the dots' colours. */
  legend?: { label: string; colour: string }[];
  /** It is outlined. The map never changes it: answer `onPatch` with `set`. */
  patch?: Patch | null;
  /** Without it, nothing can be selected. */
  onPatch?: (patch: Patch) => void;
}

interface Cell {
  bin: number;
  bucket: number;
  ios: number;
}

export class HeatMap extends Plot<HeatOptions> {
  private readonly outline = this.area.appendChild(element("div", "patch"));
  private readonly legend = this.element.appendChild(element("div", "legend"));
  private readonly ramp = element("span", "ramp");
  private cells: Cell[] = [];
  private shown: Cell[] = [];
  private errors = new Map<number, number>();
  private bounds: Cells = { first: 0, last: 0, low: 0, high: 0 };
  /** The patch that is being dragged or steered. */
  private draft: Cells | null = null;

  constructor(axis: TimeAxis) {
    super(axis);
    this.element.classList.add("heat");
    this.area.onkeydown = (event) => this.steer(event);
    this.area.onblur = () => this.leave();
  }

  protected override prepare(): void {
    const { cells, errors = [], dots = [], legend = [], onPatch } = this.options;
    this.cells = Array.from({ length: cells.length / 3 }, (_, n) => ({
      bin: cells[3 * n],
      bucket: cells[3 * n + 1],
      ios: cells[3 * n + 2],
    }))
      .filter(({ bucket, ios }) => bucket !== null && ios > 0)
      .sort((a, b) => a.ios - b.ios); // The busiest cell of a pixel is painted last.
    this.errors = new Map(Array.from({ length: errors.length / 2 }, (_, n) => [errors[2 * n], errors[2 * n + 1]]));
    const entries = [
      ...legend,
      ...(this.errors.size ? [{ label: "failed", colour: "bad" }] : []),
      ...(dots.some(({ isOpen }) => isOpen) ? [{ label: "never completed", colour: "bad" }] : []),
    ];
    this.legend.replaceChildren(
      ...entries.map(({ label, colour }) => element("span", "", swatch(colour), element("bdi", "", label))),
      this.ramp,
    );
    if (!onPatch) return;
    this.area.tabIndex = 0;
    this.area.role = "application";
    this.area.setAttribute("aria-description", `Enter starts a patch. ${PATCH_KEYS}.`);
  }

  private bucketOf(ns: number): number {
    let bucket = 0;
    while (this.options.edge(bucket + 1) < ns) bucket++;
    return bucket;
  }

  protected override fit(): Scale {
    const { bins, edge, height, dots = [], hasEveryDot } = this.options;
    const [first, last] = this.shownBins(bins);
    this.shown = this.cells.filter(({ bin }) => bin >= first && bin <= last);
    this.ramp.replaceChildren(
      element("span", "", "1", element("i", ""), `${count(Math.max(2, this.shown.at(-1)?.ios ?? 0))} I/Os in a cell`),
    );
    this.ramp.hidden = !this.shown.length || Boolean(hasEveryDot);
    const buckets = [...new Set([...this.shown.map(({ bucket }) => bucket), ...dots.map(({ ns }) => this.bucketOf(ns))])];
    this.bounds = { first, last, low: 0, high: 0 };
    if (!buckets.length) return NO_SCALE;
    const margin = Math.max(1, Math.ceil((FEWEST_BUCKETS - Math.max(...buckets) + Math.min(...buckets)) / 2));
    this.bounds = { first, last, low: Math.max(0, Math.min(...buckets) - margin), high: Math.max(...buckets) + margin };
    return logScale(edge(this.bounds.low), edge(this.bounds.high + 1), height);
  }

  protected override paint(pen: Pen): void {
    const { bins, edge, dots = [], hasEveryDot } = this.options;
    const y = (ns: number) => pen.y(plotted(ns));
    const busiest = Math.max(2, this.shown.at(-1)?.ios ?? 0);
    let shade = -1;
    for (const { bin, bucket, ios } of hasEveryDot ? [] : this.shown) {
      const wanted = Math.round((Math.log(Math.max(1, ios)) / Math.log(busiest)) * (HEAT_COLOURS.length - 1));
      if (wanted !== shade) pen.colour(HEAT_COLOURS[(shade = wanted)]);
      pen.bar(periodOf(bins, bin), y(edge(bucket + 1)), y(edge(bucket)));
    }
    paintDots(pen, dots);
    pen.colour("bad");
    for (const bin of this.errors.keys()) {
      const { since_us, until_us } = periodOf(bins, bin);
      pen.box(pen.x(since_us) - 1, 0, pen.x(until_us) + 1, 7);
    }
    this.drawOutline();
  }

  private patchOf({ first, last, low, high }: Cells): Patch {
    return { ...periodOf(this.options.bins, first, last), low, high };
  }

  private drawOutline(): void {
    const patch = this.draft ? this.patchOf(this.draft) : this.options.patch;
    this.outline.hidden = !patch || !overlaps(patch, this.axis.shown) || this.scale === NO_SCALE;
    if (!patch) return;
    const [top, bottom] = [patch.high + 1, patch.low].map((bucket) =>
      clamp(this.yOf(plotted(this.options.edge(bucket))), 0, this.area.clientHeight),
    );
    this.axis.place(this.outline, patch);
    Object.assign(this.outline.style, { top: `${top}px`, height: `${bottom - top}px` });
  }

  private cellsBetween(from: Spot, to: Spot): Cells {
    const { first, last, low, high } = this.bounds;
    const bins = [from, to].map(({ us }) => clamp(binAt(this.options.bins, us), first, last));
    const buckets = [from, to].map(({ y }) => clamp(this.bucketOf(10 ** this.valueAt(y)), low, high));
    return { first: Math.min(...bins), last: Math.max(...bins), low: Math.min(...buckets), high: Math.max(...buckets) };
  }

  private describe({ first, last, low, high }: Cells): Reading {
    const inside = this.shown.filter(({ bin, bucket }) => bin >= first && bin <= last && bucket >= low && bucket <= high);
    return [
      `${duration(this.options.edge(low))} – ${duration(this.options.edge(high + 1))}`,
      counted(sum(inside.map(({ ios }) => ios)), "I/O"),
    ];
  }

  private dotNear(spot: Spot): Dot | undefined {
    return nearestDot(
      this.options.dots ?? [],
      spot,
      (us) => this.axis.shareOf(us) * this.area.clientWidth,
      (ns) => this.yOf(plotted(ns)),
    );
  }

  private cellAt(spot: Spot): Cells | null {
    const { low } = this.cellsBetween(spot, spot);
    const bin = this.binNear(
      this.options.bins,
      spot.us,
      (bin) => this.shown.find((cell) => cell.bin === bin && cell.bucket === low)?.ios ?? 0,
    );
    return bin === null || !this.shown.length ? null : { first: bin, last: bin, low, high: low };
  }

  protected read(spot: Spot): Hover | null {
    const [dot, cell] = [this.dotNear(spot), this.cellAt(spot)];
    this.area.style.cursor = dot?.onClick ? "pointer" : "";
    if (dot)
      return {
        period: { since_us: dot.us, until_us: dot.us },
        readings: dot.readings,
        hint: dot.onClick && "Click to explain it",
      };
    if (!cell) return null;
    const failed = this.errors.get(cell.first);
    const readings: Reading[] = [
      this.describe(cell),
      ["any latency", this.describe({ ...cell, low: 0, high: this.bounds.high })[1]],
    ];
    if (failed) readings.push(["failed", counted(failed, "I/O"), "bad"]);
    return {
      period: this.patchOf(cell),
      readings,
      hint: this.options.onPatch && "Drag a box to list its I/Os, or sideways to zoom",
    };
  }

  protected override click(spot: Spot): void {
    const [dot, cell] = [this.dotNear(spot), this.cellAt(spot)];
    if (dot?.onClick) dot.onClick();
    else if (cell && this.shown.some(({ bin, bucket }) => bin === cell.first && bucket === cell.low))
      this.options.onPatch?.(this.patchOf(cell));
  }

  protected override drag(from: Spot, to: Spot, event: PointerEvent, isDone: boolean): void {
    const isBox = this.options.onPatch && this.scale !== NO_SCALE && (event.shiftKey || Math.abs(to.y - from.y) >= LOWEST_BOX);
    const cells = isBox ? this.cellsBetween(from, to) : null;
    this.setDraft(isDone ? null : cells, event.clientX, event.clientY);
    if (!cells) super.drag(from, to, event, isDone);
    else if (isDone) this.options.onPatch?.(this.patchOf(cells));
  }

  private setDraft(cells: Cells | null, x = 0, y = 0, hint?: string): void {
    this.draft = cells;
    this.drawOutline();
    if (!cells) return;
    this.axis.point(null);
    showTooltip(
      x,
      y,
      element("b", "", `Select ${this.axis.clock.period(this.patchOf(cells))}`),
      readingList([this.describe(cells)]),
      hint && element("p", "muted", hint),
    );
  }

  protected override leave(): void {
    super.leave();
    this.setDraft(null);
  }

  /** It starts around the slowest I/Os in view. */
  private firstDraft(): Cells {
    const high = highest(this.shown.map(({ bucket }) => bucket));
    const bins = this.shown.filter(({ bucket }) => bucket >= high - 1).map(({ bin }) => bin);
    return { first: Math.min(...bins), last: Math.max(...bins), low: Math.max(0, high - 1), high };
  }

  private steer(event: KeyboardEvent): void {
    const { draft } = this;
    if (!this.shown.length || (!draft && event.key !== "Enter")) return;
    const next = draft ? steered(draft, this.bounds, event) : this.firstDraft();
    if (next) {
      this.setDraft(next);
      const { left, bottom } = this.outline.getBoundingClientRect();
      this.setDraft(next, left, bottom, PATCH_KEYS);
    } else if (event.key === "Enter" || event.key === "Escape") {
      this.leave();
      if (draft && event.key === "Enter") this.options.onPatch?.(this.patchOf(draft));
    } else return;
    event.preventDefault();
  }
}
