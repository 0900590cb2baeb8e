// How values become text.
import type { Measure } from "./numbers";

export const UNOBSERVED = "–";

/** Three significant digits. */
function scaled(value: Measure, base: number, units: string[]): string {
  if (value === null) return UNOBSERVED;
  let unit = 0;
  for (; Math.abs(value) >= 999.5 && unit < units.length - 1; unit++) value /= base;
  const isWhole = Math.abs(value) >= 999.5 || (unit === 0 && Number.isInteger(value));
  return `${isWhole ? Math.round(value) : value.toPrecision(3)}${units[unit]}`;
}

export const duration = (ns: Measure): string => scaled(ns, 1000, [" ns", " µs", " ms", " s"]);
export const size = (bytes: Measure): string => scaled(bytes, 1024, [" B", " KiB", " MiB", " GiB", " TiB"]);
export const count = (value: Measure): string => (value === null ? UNOBSERVED : Math.round(value).toLocaleString("en-US"));
export const counted = (value: number, noun: string): string => `${count(value)} ${noun}${Math.round(value) === 1 ? "" : "s"}`;

/** Of a share from 0 to 1. It never rounds to none or to all. */
export function percent(share: Measure): string {
  if (share === null) return UNOBSERVED;
  if (share > 0 && share < 0.001) return "<0.1%";
  if (share > 0.999 && share < 1) return ">99.9%";
  return `${Number((100 * share).toFixed(share < 0.1 || share > 0.99 ? 1 : 0))}%`;
}

/** A length of the time axis, for which thousands of seconds would say little. */
export function span(us: number): string {
  const long = (
    [
      [86400e6, "d"],
      [3600e6, "h"],
      [60e6, "min"],
    ] as const
  ).find(([length]) => us >= 2 * length);
  return long ? `${Number((us / long[0]).toPrecision(3))} ${long[1]}` : withoutZeros(duration(us * 1e3));
}

/** For ticks, which are round. */
export const withoutZeros = (text: string): string => text.replace(/(\.\d*?[1-9])0+(?!\d)|\.0+(?!\d)/, "$1");

/** What a chart's values are. With `base` 1024, its ticks are round in KiB, MiB and so on. */
export interface Unit {
  format(value: number): string;
  base: 1000 | 1024;
}

export const NANOSECONDS: Unit = { format: duration, base: 1000 };
export const BYTES_A_SECOND: Unit = { format: (bytes) => `${size(bytes)}/s`, base: 1024 };
export const SHARE: Unit = { format: percent, base: 1000 };
export const NUMBER: Unit = { format: (value) => scaled(value, 1000, ["", "k", "M", "G"]), base: 1000 };
export const A_SECOND: Unit = { format: (value) => `${NUMBER.format(value)}/s`, base: 1000 };
