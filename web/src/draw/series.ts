// Stacked areas and lines.
import type uPlot from "uplot";
import { highest, type Measure, sum } from "./numbers";
import type { Pen } from "./pen";
import { type Drawing, type Hover, Plot, type PlotOptions, type Spot } from "./plot";
import { linearScale, logScale, NO_SCALE, plotted, type Scale } from "./scales";
import { button, element } from "./text";
import { swatch, themed } from "./theme";
import { type Bins, periodOf } from "./time";
import type { Reading } from "./tooltip";
import type { Unit } from "./units";

export interface Series {
  label: string;
  /** A variable of theme.css, or from a `Palette`. */
  colour: string;
  /** One for each bin. Null leaves a gap in a line. */
  values: Measure[];
}

export interface SeriesOptions extends PlotOptions {
  bins: Bins;
  /** A stack's are from the bottom up. */
  series: Series[];
  unit: Unit;
  kind: "stack" | "lines" | "log-lines";
  /** The scale reaches at least this, so that a trifle looks like one. */
  leastTop?: number;
  /** More lines for a bin's tooltip. */
  readMore?: (bin: number) => Reading[];
}

/** It has a legend beneath it, in which a click shows one series alone. */
export class SeriesChart extends Plot<SeriesOptions> {
  private readonly legend = this.element.appendChild(element("div", "legend"));
  private alone: string | null = null;
  private drawn: Series[] = [];
  /** For each series that is drawn, how high it reaches. */
  private tops: Measure[][] = [];

  protected override prepare(): Drawing {
    const { bins, series, kind } = this.options;
    const chosen = series.filter(({ label }) => label === this.alone);
    this.drawn = chosen.length ? chosen : series;
    this.tops = [];
    for (const { values } of this.drawn) {
      // A layer is filled down to the one beneath, which so can have no gap.
      const below = this.tops.at(-1);
      this.tops.push(kind === "stack" ? values.map((value, bin) => (value ?? 0) + (below?.[bin] ?? 0)) : values);
    }
    this.fillLegend();
    const placed = (value: Measure) => (value !== null && kind === "log-lines" ? plotted(value) : value);
    const look = ({ colour }: Series): uPlot.Series => ({
      stroke: () => themed(colour),
      fill: kind === "stack" ? () => themed(colour, 0.55) : undefined,
      width: kind === "stack" ? 1 : 1.5,
      points: { show: false },
    });
    // Each bin is a level step. The highest series comes first, so that where it adds nothing its line is covered.
    const edges = Array.from({ length: 2 * bins.count }, (_, index) => Math.ceil(index / 2) * bins.bin_us);
    const steps = this.tops.map((values) => values.map(placed).flatMap((value) => [value, value])).reverse();
    return {
      origin_us: bins.start_us,
      data: [edges, ...steps],
      series: [{}, ...this.drawn.map(look).reverse()],
      bands: kind === "stack" ? steps.slice(1).map((_, index) => ({ series: [index + 1, index + 2] })) : [],
    };
  }

  private fillLegend(): void {
    const focused = [...this.legend.children].findIndex((entry) => entry === document.activeElement);
    const entries = this.options.series.map((series) => {
      const entry = button(
        "",
        () => {
          this.alone = this.alone === series.label ? null : series.label;
          this.set(this.options);
        },
        this.drawn.includes(series) ? "" : "off",
      );
      entry.append(swatch(series.colour), element("bdi", "", series.label));
      entry.ariaPressed = String(this.alone === series.label);
      entry.title = "Show only this, or all again";
      return entry;
    });
    this.legend.replaceChildren(...entries);
    entries[focused]?.focus({ preventScroll: true });
  }

  protected override fit(): Scale {
    const { bins, kind, unit, height, leastTop = 0 } = this.options;
    const [first, last] = this.shownBins(bins);
    const shown = this.tops.flatMap((values) => values.slice(first, Math.max(0, last + 1))).filter((value) => value !== null);
    const most = Math.max(leastTop, highest(shown));
    if (kind !== "log-lines") return linearScale(most, unit, height);
    const least = shown.reduce((a, b) => Math.min(a, b), most);
    return shown.length ? logScale(Math.max(1, least / 1.6), Math.max(4, most) * 1.6, height, unit.format) : NO_SCALE;
  }

  /** Where a stack is empty, its lowest line would pass for a trickle. */
  protected override paint(pen: Pen): void {
    const { bins, kind } = this.options;
    const [first, last] = this.shownBins(bins);
    pen.colour("rule");
    for (let bin = first; kind === "stack" && bin <= last; bin++)
      if (!this.tops.at(-1)?.[bin]) pen.bar(periodOf(bins, bin), pen.height - 0.5, pen.height + 1.5);
  }

  protected read({ us }: Spot): Hover | null {
    const { bins, kind, unit, readMore } = this.options;
    const bin = this.binNear(bins, us, (bin) => highest(this.tops.map((values) => values[bin])));
    if (bin === null) return null;
    const present = this.drawn.filter(({ values }) => (kind === "stack" ? values[bin] : values[bin] !== null));
    const readings = present.map(({ label, values, colour }): Reading => [label, unit.format(values[bin] ?? 0), colour]);
    if (kind === "stack") readings.reverse();
    if (kind === "stack" && present.length > 1)
      readings.push(["together", unit.format(sum(present.map(({ values }) => values[bin])))]);
    if (!present.length) return { period: periodOf(bins, bin), readings, hint: "nothing observed" };
    return { period: periodOf(bins, bin), readings: [...readings, ...(readMore?.(bin) ?? [])] };
  }
}
