// The scales of charts' values.
import { duration, type Unit, withoutZeros } from "./units";

/** The range is in the units that are plotted, which for a logarithmic scale are powers of ten. */
export interface Scale {
  range: [number, number];
  ticks: { at: number; label: string }[];
}

export const NO_SCALE: Scale = { range: [0, 1], ticks: [] };

const TICK_ROOM = 26;

export function linearScale(most: number, unit: Unit, height: number): Scale {
  if (!(most > 0)) return NO_SCALE;
  const rough = most / Math.max(2, Math.floor(height / TICK_ROOM) - 1);
  const prefix = unit.base ** Math.max(0, Math.floor(Math.log(rough) / Math.log(unit.base)));
  const decade = prefix * 10 ** Math.floor(Math.log10(rough / prefix));
  const round = decade * ([1, 2, 5].find((multiple) => multiple * decade >= rough) ?? 10);
  // Multiples of 500 MiB would not be round in GiB.
  const wide = unit.base === 1024 && round >= 100 * prefix ? 2 ** Math.ceil(Math.log2(round)) : round;
  const top = most * 1.06;
  const step = wide / 2 ** Math.max(0, Math.ceil(Math.log2(wide / top)));
  const ticks = Array.from({ length: Math.floor(top / step) + 1 }, (_, index) => ({
    at: index * step,
    label: index ? withoutZeros(unit.format(index * step)) : "0",
  }));
  return { range: [0, top], ticks };
}

/** Where a value lies on a logarithmic scale. */
export const plotted = (value: number): number => Math.log10(Math.max(1, value));

export function logScale(least: number, most: number, height: number, format: (value: number) => string = duration): Scale {
  const range: Scale["range"] = [Math.log10(least), Math.log10(most)];
  const decadeHeight = height / (range[1] - range[0]);
  const multiples = decadeHeight > 66 ? [1, 2, 5] : decadeHeight > 44 ? [1, 3] : [1];
  const ticks = [];
  for (let power = Math.floor(range[0]); power <= range[1]; power += Math.ceil(16 / decadeHeight))
    ticks.push(...multiples.map((multiple) => multiple * 10 ** power).filter((tick) => tick >= least && tick <= most));
  return { range, ticks: ticks.map((tick) => ({ at: Math.log10(tick), label: withoutZeros(format(tick)) })) };
}
