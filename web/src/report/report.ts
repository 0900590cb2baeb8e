// The page's data, and what all of its parts share: the time axis, and the finding that leads.
import { TimeAxis } from "../draw/axis";
import { concerns, placeName } from "../draw/finding";
import type { Measure } from "../draw/numbers";
import { Palette } from "../draw/theme";
import { Clock, overlaps, type Period } from "../draw/time";
import { type Finding, OTHERS, type Owner, type Report, type Sparse } from "./data";

/** Single I/Os can be told apart well within a bin. */
const SHORTEST_ZOOM_US = 1000;

export const report: Report = JSON.parse(document.getElementById("data")?.textContent ?? "");
export const { bins } = report;
export const hasSeveralHosts = report.hosts.length > 1;
export const clock = new Clock(report.zone_abbreviation, report.offset_minutes, report.since_us, report.zone);

const hasEveryIo = report.devices.some(({ ios, listed }) => listed.id.length >= ios);
export const axis = new TimeAxis(clock, { since_us: report.since_us, until_us: report.until_us }, hasEveryIo ? SHORTEST_ZOOM_US : 4 * bins.bin_us);

let leading: Finding | undefined = report.findings[0];
const followers: (() => void)[] = [];

/** It decides which charts are large, and who is called culprit and victim. */
export const leadingFinding = (): Finding | undefined => leading;

export function lead(finding: Finding): void {
  leading = finding;
}

/** Calls it now, and whenever the zoom or the leading finding has changed. */
export function follow(update: () => void): void {
  followers.push(update);
  update();
}

axis.onZoom = () => followers.forEach((update) => update());

export const nameOf = (owner: Owner): string => (owner === OTHERS ? "all the others" : report.owners[owner]);
export const placeOf = (place: { host: string; device: string | null }): string => placeName(place, hasSeveralHosts) || place.host;

/** In the leading finding: "culprit", "victim", both, or nothing. */
export function roleOf(owner: Owner, host: string): string {
  if (!leading || !concerns(leading, host)) return "";
  return [leading.culprits.includes(owner) && "culprit", leading.victims.includes(owner) && "victim"].filter(Boolean).join(" and ");
}

const palette = new Palette();
export const coloursOf = (owners: Owner[]): string[] => palette.colours(owners.map((owner) => (owner === OTHERS ? null : String(owner))));
// The first victim is blue, and the first culprit orange.
coloursOf([...new Set([leading?.victims[0], leading?.culprits[0]])].filter((owner) => owner !== undefined));

export const isThinned = (host: string, period: Period): boolean => report.thinned.some((span) => span.host === host && overlaps(span, period));

/** A value for every bin. */
export function dense<Field extends string>(sparse: Sparse<Field>, field: Field, factor = 1): Measure[] {
  const values = Array<Measure>(bins.count).fill(null);
  for (const [index, bin] of sparse.bin.entries()) {
    const value = sparse[field][index];
    values[bin] = value === null ? null : value * factor;
  }
  return values;
}

/** For `dense`: from a bin's nanoseconds to how many were busy at once, and from its sum to a rate. */
export const AT_ONCE = 1 / (bins.bin_us * 1e3);
export const PER_SECOND = 1e6 / bins.bin_us;
