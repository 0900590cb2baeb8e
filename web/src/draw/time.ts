// Times are microseconds since 1970 on the wall clock, which a number holds exactly. Durations are nanoseconds.
import { clamp } from "./numbers";

export interface Period {
  since_us: number;
  until_us: number;
}

/** Equal bins. A series has one value for each. */
export interface Bins {
  start_us: number;
  bin_us: number;
  count: number;
}

export const lengthOf = ({ since_us, until_us }: Period): number => until_us - since_us;
export const overlaps = (a: Period, b: Period): boolean => a.since_us <= b.until_us && b.since_us <= a.until_us;
export const binAt = (bins: Bins, us: number): number => Math.floor((us - bins.start_us) / bins.bin_us);

/** From the start of bin `first` to the end of bin `last`. */
export const periodOf = ({ start_us, bin_us }: Bins, first: number, last = first): Period => ({
  since_us: start_us + first * bin_us,
  until_us: start_us + (last + 1) * bin_us,
});

/** With a margin on each side, as a share of its length, which shows what normal looked like. */
export function widened(period: Period, share: number, leastUs = 0): Period {
  const margin = Math.ceil(Math.max(leastUs, share * lengthOf(period)));
  return { since_us: period.since_us - margin, until_us: period.until_us + margin };
}

const TICK_STEPS_US = [
  ...[1, 10, 100, 1e3, 1e4, 1e5].flatMap((decade) => [decade, 2 * decade, 5 * decade]),
  ...[1e6, 60e6].flatMap((unit) => [1, 2, 5, 10, 15, 30].map((n) => n * unit)),
  ...[1, 2, 3, 6, 12, 24, 48, 168, 672, 8736].map((hours) => hours * 3600e6),
];

/** Tells the time in the recording's zone, whatever the browser's is. */
export class Clock {
  private readonly rules: Intl.DateTimeFormat | null;

  /**
   * @param zone Its abbreviation, for people.
   * @param dayUs A time on the day that goes without saying.
   * @param ianaName With it, times follow daylight saving. Without, `offsetMinutes` always holds.
   */
  constructor(
    private readonly zone: string,
    private readonly offsetMinutes: number,
    private readonly dayUs: number,
    ianaName = "",
  ) {
    try {
      this.rules = new Intl.DateTimeFormat("en-US", { timeZone: ianaName, timeZoneName: "longOffset" });
    } catch {
      this.rules = null;
    }
  }

  private offsetAt(us: number): number {
    if (!this.rules) return this.offsetMinutes;
    const [, sign, hours = 0, minutes = 0] = this.rules.format(us / 1e3).match(/GMT([+-])(\d\d):(\d\d)/) ?? [];
    return (sign === "-" ? -1 : 1) * (60 * Number(hours) + Number(minutes));
  }

  /** The abbreviation, or the offset where daylight saving has changed that. */
  zoneAt(us: number): string {
    const offset = this.offsetAt(us);
    if (offset === this.offsetMinutes) return this.zone;
    return `${offset < 0 ? "-" : "+"}${new Date(Math.abs(offset) * 60e3).toISOString().slice(11, 16)}`;
  }

  /** Precise enough to tell times `stepUs` apart. */
  parts(us: number, stepUs: number): { date: string; time: string } {
    const digits = clamp(Math.ceil(6 - Math.log10(stepUs)), 0, 6);
    const local = Math.round(us) + this.offsetAt(us) * 60e6;
    const seconds = Math.floor(local / 1e6);
    const iso = new Date(seconds * 1e3).toISOString();
    const fraction = String(local - seconds * 1e6)
      .padStart(6, "0")
      .slice(0, digits);
    return { date: iso.slice(0, 10), time: iso.slice(11, 19) + (fraction && `.${fraction}`) };
  }

  /** To the microsecond, with the date if it is another day's. */
  time(us: number): string {
    return this.period({ since_us: us, until_us: us });
  }

  period(period: Period, { withDate = false, withZone = false } = {}): string {
    const stepUs = lengthOf(period) / 10 || 1;
    const [first, last, usual] = [period.since_us, period.until_us, this.dayUs].map((us) => this.parts(us, stepUs));
    const from = withDate || first.date !== usual.date || first.date !== last.date ? `${first.date} ${first.time}` : first.time;
    if (!lengthOf(period)) return withZone ? `${from} ${this.zoneAt(period.since_us)}` : from;
    const to = last.date === first.date ? last.time : `${last.date} ${last.time}`;
    const [early, late] = [this.zoneAt(period.since_us), this.zoneAt(period.until_us)];
    return withZone ? `${from}${early === late ? "" : ` ${early}`} – ${to} ${late}` : `${from} – ${to}`;
  }

  /** Round times, as many as have room in `width` pixels. */
  ticks(period: Period, width: number): { us: number; label: string }[] {
    const hasRoom = (step: number) => (step / lengthOf(period)) * width >= (step < 1e3 ? 124 : step < 1e6 ? 100 : 80);
    const step = TICK_STEPS_US.find(hasRoom);
    if (!step) return [];
    const offset = this.offsetAt(period.since_us) * 60e6;
    const first = Math.ceil((period.since_us + offset) / step) * step - offset;
    return Array.from({ length: Math.floor((period.until_us - first) / step) + 1 }, (_, index) => {
      const us = first + index * step;
      const { date, time } = this.parts(us, step);
      return { us, label: step < 60e6 ? time : time === "00:00:00" || step >= 86400e6 ? date : time.slice(0, 5) };
    });
  }
}
