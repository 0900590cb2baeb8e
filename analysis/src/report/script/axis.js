// The time axis that all charts share, and the scales of their values.

const BIN_COUNT = Math.max(1, report.bins);
const FEWEST_BINS = Math.min(4, BIN_COUNT);
const TICK_STEPS_MS = [
  ...[1e-3, 0.01, 0.1, 1, 10, 100].flatMap((decade) => [decade, 2 * decade, 5 * decade]),
  ...[1e3, 60e3].flatMap((unit) => [1, 2, 5, 10, 15, 30].map((n) => n * unit)),
  ...[1, 2, 3, 6, 12, 24, 48, 168, 672, 8736].map((hours) => hours * 3600e3),
];

/** @param {number} bin */
const msOfBin = (bin) => report.start_ms + bin * report.bin_ms;
/** @param {number} ms */
const binOfMs = (ms) => (ms - report.start_ms) / report.bin_ms;

/** Shows the whole bins from `from` up to `to` across `width` CSS pixels. */
const axis = {
  from: 0,
  to: BIN_COUNT,
  width: 1,

  get span() {
    return this.to - this.from;
  },
  /** @param {number} from @param {number} to */
  show(from, to) {
    const span = clamp(Math.round(to - from), FEWEST_BINS, BIN_COUNT);
    this.from = clamp(Math.round((from + to - span) / 2), 0, BIN_COUNT - span);
    this.to = this.from + span;
  },
  /** @param {number} bin */
  shows(bin) {
    return bin >= this.from && bin < this.to;
  },
  /** @param {number} bin */
  x(bin) {
    return ((bin - this.from) * this.width) / this.span;
  },
  /** @param {number} x */
  binAt(x) {
    return this.from + (x * this.span) / this.width;
  },
  /** A bin's left edge and width, in whole pixels and at least one. @param {number} bin */
  column(bin) {
    const left = Math.floor(this.x(bin));
    return { left, width: Math.max(1, Math.floor(this.x(bin + 1)) - left) };
  },
  /** The bins drawn within `reach` pixels of `x`. @param {number} x @param {number} reach */
  binsNear(x, reach) {
    const first = Math.max(this.from, Math.floor(this.binAt(x - reach)));
    const last = Math.min(this.to - 1, Math.floor(this.binAt(x + reach)));
    return Array.from({ length: last - first + 1 }, (_, index) => first + index);
  },
  /** Round times in the report's zone, as many as have room. */
  ticks() {
    const [since, until] = [msOfBin(this.from), msOfBin(this.to)];
    const hasRoom = (/** @type {number} */ step) => (step / (until - since)) * this.width >= (step < 1 ? 124 : step < 1e3 ? 96 : 76);
    const step = TICK_STEPS_MS.find(hasRoom) ?? until - since;
    const offset = report.offset_minutes * 60e3;
    const first = Math.ceil((since + offset) / step) * step - offset;
    return Array.from({ length: Math.floor((until - first) / step) + 1 }, (_, index) => {
      const ms = first + index * step;
      const { date, time } = wallClock(ms, step);
      return { x: Math.round(this.x(binOfMs(ms))), label: step < 60e3 ? time : time === "00:00:00" ? date : time.slice(0, 5) };
    });
  },
};

/** @typedef {{share: (ns: number) => number, ticks: number[], label?: (tick: number) => string}} Scale
 * `share` is 0 at the bottom and 1 at the top. Without `label`, the ticks are durations. */

/** @type {Scale} */
const EMPTY_SCALE = { share: () => 0, ticks: [] };

/** @param {number} least @param {number} most @returns {Scale} */
function logScale(least, most) {
  const decades = Math.log10(most / least);
  const ticks = [];
  for (let power = 0; 10 ** power <= most; power += decades > 7 ? 2 : 1)
    for (const multiple of decades < 2 ? [1, 2, 5] : [1]) ticks.push(multiple * 10 ** power);
  return {
    share: (ns) => Math.max(0, Math.log10(Math.max(1, ns) / least) / decades),
    ticks: ticks.filter((tick) => tick >= least && tick <= most),
  };
}

/** @param {number} most @returns {Scale} */
function linearScale(most) {
  const decade = 10 ** Math.floor(Math.log10(most / 4));
  const step = decade * ([1, 2, 5].find((multiple) => multiple * decade * 4 >= most) ?? 10);
  const steps = Math.ceil(most / step);
  return { share: (ns) => ns / (steps * step), ticks: Array.from({ length: steps + 1 }, (_, index) => index * step) };
}
