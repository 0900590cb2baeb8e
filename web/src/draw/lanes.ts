// Rows that are each named: of values in bins, or of notices.
import { clamp, type Measure } from "./numbers";
import type { Pen } from "./pen";
import { type Hover, Plot, type PlotOptions, type Spot } from "./plot";
import type { Scale } from "./scales";
import type { Series } from "./series";
import { element } from "./text";
import { swatch } from "./theme";
import { type Bins, lengthOf, overlaps, type Period, periodOf } from "./time";
import type { Reading } from "./tooltip";
import { count, type Unit, withoutZeros } from "./units";

const LABEL_HEIGHT = 17;
const MOST_NOTICES_IN_A_TOOLTIP = 5;

/** A good height for each row. `height` is that of all rows together. */
export const LANE_HEIGHT = 36;

export interface Lane extends Series {
  /** Beside its name, such as its total. */
  note?: string;
}

export interface LanesOptions extends PlotOptions {
  bins: Bins;
  lanes: Lane[];
  unit: Unit;
  /** The value that fills a row. */
  full: number;
}

function rowLabels(rows: Pick<Lane, "label" | "colour" | "note">[]): HTMLElement[] {
  return rows.map(({ label, colour, note }) =>
    element("div", "", swatch(colour), element("bdi", "", label), note && element("span", "muted", note)),
  );
}

export class Lanes extends Plot<LanesOptions> {
  private readonly labels = this.area.appendChild(element("div", "lane-labels"));

  protected override prepare(): void {
    this.labels.replaceChildren(...rowLabels(this.options.lanes));
  }

  /** It counts rows from the bottom. Each has its own 0 and `full`. */
  protected override fit(): Scale {
    const { lanes, full, unit } = this.options;
    const room = 1 - (LABEL_HEIGHT * lanes.length) / this.area.clientHeight;
    return {
      range: [0, lanes.length],
      ticks: lanes.map((_, row) => ({ at: row + room, label: withoutZeros(unit.format(full)) })),
    };
  }

  protected override paint(pen: Pen): void {
    const { bins, lanes, full } = this.options;
    const [first, last] = this.shownBins(bins);
    const rowHeight = pen.height / lanes.length;
    for (const [row, { colour, values }] of lanes.entries()) {
      const [bottom, room] = [(row + 1) * rowHeight, rowHeight - LABEL_HEIGHT];
      pen.colour("rule");
      pen.box(0, bottom - 1, pen.width, bottom);
      pen.colour(colour);
      for (let bin = first; bin <= last; bin++) {
        const value = values[bin];
        if (value) pen.bar(periodOf(bins, bin), bottom - clamp((value / full) * room, 2, room), bottom);
      }
    }
  }

  protected read({ us, y }: Spot): Hover | null {
    const { bins, lanes, unit } = this.options;
    const pointed: Measure[] = lanes[Math.floor((y / this.area.clientHeight) * lanes.length)]?.values ?? [];
    const bin = this.binNear(bins, us, (bin) => pointed[bin] ?? 0);
    if (bin === null) return null;
    const readings = lanes
      .filter(({ values }) => values[bin])
      .map(({ label, values, colour }): Reading => [label, unit.format(values[bin] ?? 0), colour]);
    return { period: periodOf(bins, bin), readings, hint: readings.length ? undefined : "nothing observed" };
  }
}

/** A state that held for a period, or a line of the log, whose period has no length. */
export interface Notice extends Period {
  place: string | null;
  text: string;
}

export interface NoticesOptions extends PlotOptions {
  rows: { label: string; colour: string; notices: Notice[] }[];
}

export class NoticeLanes extends Plot<NoticesOptions> {
  private readonly labels = this.area.appendChild(element("div", "lane-labels"));

  protected override prepare(): void {
    this.labels.replaceChildren(...rowLabels(this.options.rows));
  }

  protected override paint(pen: Pen): void {
    const rowHeight = pen.height / this.options.rows.length;
    for (const [row, { colour, notices }] of this.options.rows.entries()) {
      const [top, bottom] = [row * rowHeight + LABEL_HEIGHT, (row + 1) * rowHeight];
      pen.colour(colour);
      for (const notice of notices.filter((notice) => overlaps(notice, this.axis.shown))) {
        const left = Math.min(pen.x(notice.since_us), pen.width - 2);
        pen.bar(notice, (top + bottom) / 2 - 2, (top + bottom) / 2 + 2);
        pen.box(left, top, left + 2, bottom);
      }
    }
  }

  protected read({ us }: Spot): Hover {
    const reach = (3 * lengthOf(this.axis.shown)) / this.area.clientWidth;
    const near = { since_us: us - reach, until_us: us + reach };
    const readings = this.options.rows.flatMap(({ label, colour, notices }) =>
      notices.filter((notice) => overlaps(notice, near)).map(({ place, text }): Reading => [place ?? label, text, colour]),
    );
    const more = readings.splice(MOST_NOTICES_IN_A_TOOLTIP).length;
    return { period: near, readings: more ? [...readings, ["and", `${count(more)} more`]] : readings };
  }
}
