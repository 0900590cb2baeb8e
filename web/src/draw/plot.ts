// What every chart on the time axis has: a uPlot canvas, the shared cursor, a tooltip, and dragging to zoom.
import uPlot from "uplot";
import type { Follower, TimeAxis } from "./axis";
import { clamp } from "./numbers";
import { Pen } from "./pen";
import { NO_SCALE, type Scale } from "./scales";
import { element, visible } from "./text";
import { themed } from "./theme";
import { binAt, type Bins, lengthOf, type Period } from "./time";
import { hideTooltip, type Reading, readingList, showTooltip } from "./tooltip";
import { span } from "./units";

/** The room for the values' labels. theme.css has it too, as --gutter. */
const GUTTER = 72;
const FONT = "11px system-ui, sans-serif";
const DIGIT_WIDTH = 6.5;
const SHORTEST_DRAG = 5;
const TIME_LABELS_HEIGHT = 22;

/** A period in which a chart does not show all that happened. */
export interface Gap extends Period {
  reason: string;
  /** Tinted and not hatched, as it may be long and still has data. */
  isFaint?: boolean;
}

export interface PlotOptions {
  /** For screen readers. */
  title: string;
  /** In CSS pixels. */
  height: number;
  /** Findings' periods, which are tinted. */
  marks?: Period[];
  /** They are hatched. */
  gaps?: Gap[];
  /** Whether it has times beneath it, and so needs no `Ruler`. */
  hasTimes?: boolean;
}

/** A place in the plot's area: `x` and `y` in CSS pixels from its top left corner. */
export interface Spot {
  x: number;
  y: number;
  us: number;
}

export interface Hover {
  period: Period;
  readings: Reading[];
  hint?: string;
}

/** What uPlot itself draws. Its times count from `origin_us`, as it loses precision with large ones. */
export interface Drawing extends Pick<uPlot.Options, "series" | "bands"> {
  origin_us: number;
  data: uPlot.AlignedData;
}

const NO_DRAWING: Drawing = {
  origin_us: 0,
  series: [{}, {}],
  data: [
    [0, 1],
    [null, null],
  ],
};

/** Make one with `new`, put its `element` on the page, and give it data with `set`, as often as that changes. */
export abstract class Plot<Options extends PlotOptions> implements Follower {
  /** It lies over the plot's area and takes the pointer. */
  protected readonly area = element("div", "plot-area");
  private readonly holder = element("div", "plot-canvas", this.area);
  readonly element = element("div", "plot", this.holder);
  protected options!: Options;
  protected scale = NO_SCALE;
  private readonly cursor = this.area.appendChild(element("div", "plot-cursor"));
  private readonly resizing = new ResizeObserver(() => this.holder.clientWidth !== this.plot?.width && this.redraw());
  private plot: uPlot | null = null;
  private drawing = NO_DRAWING;
  private anchor: Spot | null = null;

  constructor(protected readonly axis: TimeAxis) {
    axis.followers.add(this);
    this.cursor.hidden = true;
    this.area.role = "img";
    this.resizing.observe(this.holder);
    this.listenToPointer();
  }

  set(options: Options): this {
    this.options = options;
    this.area.ariaLabel = visible(options.title);
    this.holder.style.height = `${options.height + (options.hasTimes ? TIME_LABELS_HEIGHT : 0)}px`;
    this.area.style.inset = `${this.margin}px 0 ${this.margin + (options.hasTimes ? TIME_LABELS_HEIGHT : 0)}px ${GUTTER}px`;
    this.drawing = this.prepare() ?? NO_DRAWING;
    this.plot?.destroy();
    this.plot = null;
    this.redraw();
    return this;
  }

  destroy(): void {
    this.axis.followers.delete(this);
    this.resizing.disconnect();
    this.plot?.destroy();
    if (this.area.matches(":hover")) this.leave();
  }

  redraw(): void {
    const width = this.holder.clientWidth;
    if (!this.options || width <= GUTTER) return;
    this.scale = this.fit();
    const plot = (this.plot ??= this.create(width));
    const { since_us, until_us } = this.axis.shown;
    plot.batch(() => {
      plot.setSize({ width, height: this.holder.clientHeight });
      plot.setScale("x", { min: since_us - this.drawing.origin_us, max: until_us - this.drawing.origin_us });
      plot.setScale("y", { min: this.scale.range[0], max: this.scale.range[1] });
    });
  }

  point(at: Period | null): void {
    this.cursor.hidden = !at;
    if (at) this.axis.place(this.cursor, at);
  }

  /** The room above and below the area, into which the labels of the scale reach. */
  protected get margin(): number {
    return 6;
  }
  /** Called when the options have changed. */
  protected prepare(): Drawing | void {}
  /** The scale for the period shown. */
  protected fit(): Scale {
    return NO_SCALE;
  }
  protected paint(_pen: Pen): void {}
  protected abstract read(spot: Spot): Hover | null;
  protected click(_spot: Spot): void {}

  protected drag(from: Spot, to: Spot, event: PointerEvent, isDone: boolean): void {
    const period = { since_us: Math.min(from.us, to.us), until_us: Math.max(from.us, to.us) };
    if (isDone) return Math.abs(to.x - from.x) < SHORTEST_DRAG ? undefined : this.axis.zoomTo(period);
    this.axis.point(period);
    showTooltip(event.clientX, event.clientY, element("b", "", `Zoom to ${span(Math.round(lengthOf(period)))}`));
  }

  protected leave(): void {
    this.axis.point(null);
    hideTooltip();
  }

  /** The plotted value at a height in the area. */
  protected valueAt(y: number): number {
    const [bottom, top] = this.scale.range;
    return top - (y / this.area.clientHeight) * (top - bottom);
  }

  protected yOf(value: number): number {
    const [bottom, top] = this.scale.range;
    return ((top - value) / (top - bottom)) * this.area.clientHeight;
  }

  /** The first and last bin in view. */
  protected shownBins(bins: Bins): [number, number] {
    return [
      Math.max(0, binAt(bins, this.axis.shown.since_us)),
      Math.min(bins.count - 1, binAt(bins, this.axis.shown.until_us - 1)),
    ];
  }

  /** Where bins are too thin to aim at, the heaviest nearby, so that a spike can be read. */
  protected binNear(bins: Bins, us: number, weight: (bin: number) => number): number | null {
    const pixelUs = lengthOf(this.axis.shown) / this.area.clientWidth;
    const reach = bins.bin_us < 3 * pixelUs ? 1.5 * pixelUs : 0;
    let best = binAt(bins, us);
    if (best < 0 || best >= bins.count) return null;
    for (let bin = Math.max(0, binAt(bins, us - reach)); bin <= Math.min(bins.count - 1, binAt(bins, us + reach)); bin++)
      if (weight(bin) > weight(best)) best = bin;
    return best;
  }

  private create(width: number): uPlot {
    const { origin_us, data, series, bands } = this.drawing;
    const look = {
      font: FONT,
      stroke: () => themed("muted"),
      grid: { stroke: () => themed("grid"), width: 1 },
      ticks: { show: false },
    };
    const times = () => this.axis.clock.ticks(this.axis.shown, this.holder.clientWidth - GUTTER);
    const hasRoom = (us: number, label: string) =>
      (1 - this.axis.shareOf(us)) * (this.holder.clientWidth - GUTTER) > (label.length * DIGIT_WIDTH) / 2;
    const asSet = { auto: false, time: false, range: (_: uPlot, min: number, max: number): uPlot.Range.MinMax => [min, max] };
    return new uPlot(
      {
        width,
        height: this.holder.clientHeight,
        series,
        bands,
        padding: [this.margin, 0, this.margin, 0],
        legend: { show: false },
        cursor: { show: false },
        scales: { x: asSet, y: asSet },
        axes: [
          {
            ...look,
            size: this.options.hasTimes ? TIME_LABELS_HEIGHT : 0,
            gap: 6,
            space: 1,
            splits: () => times().map(({ us }) => us - origin_us),
            values: () => times().map(({ us, label }) => (this.options.hasTimes && hasRoom(us, label) ? label : null)),
          },
          {
            ...look,
            size: GUTTER,
            gap: 6,
            space: 1,
            splits: () => this.scale.ticks.map(({ at }) => at),
            values: () => this.scale.ticks.map(({ label }) => label),
          },
        ],
        hooks: {
          drawAxes: [(plot) => new Pen(plot, this.axis).within((pen) => this.paintPeriods(pen))],
          draw: [(plot) => new Pen(plot, this.axis).within((pen) => this.paint(pen))],
        },
      },
      data,
      this.holder,
    );
  }

  private paintPeriods(pen: Pen): void {
    for (const mark of this.options.marks ?? []) {
      pen.colour("finding", 0.06);
      pen.bar(mark, 0, pen.height);
      pen.colour("finding", 0.7);
      // Just outside the period, or they would hide a spike of one bin.
      for (const x of [pen.x(mark.since_us) - 2, pen.x(mark.until_us) + 1])
        for (let top = 0; top < pen.height; top += 6) pen.box(x, top, x + 1, top + 3);
    }
    for (const gap of this.options.gaps ?? []) {
      pen.colour("muted", gap.isFaint ? 0.1 : 0.35);
      if (gap.isFaint) pen.bar(gap, 0, pen.height);
      else pen.hatch(gap);
    }
  }

  private hover(spot: Spot, event: PointerEvent): void {
    this.axis.point({ since_us: spot.us, until_us: spot.us });
    const { period, readings, hint } = this.read(spot) ?? { period: { since_us: spot.us, until_us: spot.us }, readings: [] };
    const reasons = new Set(
      this.options.gaps?.filter((gap) => gap.since_us <= spot.us && spot.us <= gap.until_us).map((gap) => gap.reason),
    );
    showTooltip(
      event.clientX,
      event.clientY,
      element("b", "", this.axis.clock.period(period, { withZone: true })),
      readings.length > 0 && readingList(readings),
      ...[...reasons, hint].map((note) => note && element("p", "muted", note)),
    );
  }

  private listenToPointer(): void {
    const spotOf = ({ clientX, clientY }: PointerEvent): Spot => {
      const { left, top, width, height } = this.area.getBoundingClientRect();
      const x = clamp(clientX - left, 0, width);
      return { x, y: clamp(clientY - top, 0, height), us: this.axis.timeAt(x / width) };
    };
    const isFar = (from: Spot, to: Spot) => Math.hypot(to.x - from.x, to.y - from.y) >= SHORTEST_DRAG;
    this.area.onpointerdown = (event) => {
      if (event.button !== 0 || (event.target as Element).closest("button")) return;
      this.area.setPointerCapture(event.pointerId);
      this.anchor = spotOf(event);
      this.hover(this.anchor, event);
    };
    this.area.onpointermove = (event) => {
      const spot = spotOf(event);
      if (this.anchor && isFar(this.anchor, spot)) this.drag(this.anchor, spot, event, false);
      else this.hover(spot, event);
    };
    this.area.onpointerup = (event) => {
      const [anchor, spot] = [this.anchor, spotOf(event)];
      this.anchor = null;
      if (!anchor) return;
      if (!isFar(anchor, spot)) return this.click(spot);
      this.leave();
      this.drag(anchor, spot, event, true);
    };
    this.area.onpointercancel = () => {
      this.anchor = null;
      this.leave();
    };
    // A finger leaves as soon as it lifts, which is when its tooltip can be read.
    this.area.onpointerleave = (event) => event.pointerType === "touch" || this.leave();
    this.area.ondblclick = (event) => this.doubleClick(event);
  }

  protected doubleClick(event: MouseEvent): void {
    if (!(event.target as Element).closest("button")) this.axis.reset();
  }
}
