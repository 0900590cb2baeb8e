// The recording, which may be growing, and the time axis over it.
import { computed, effect, signal } from "@preact/signals";
import { TimeAxis } from "../../draw/axis";
import { placeName } from "../../draw/finding";
import type { Gap } from "../../draw/plot";
import { Clock, lengthOf, type Period } from "../../draw/time";
import { go, view } from "./address";
import type { Recording } from "./answers";
import { ask, messageOf } from "./server";

const POLL_MS = 2000;
const NARROWEST_US = 20;
/** Zooms this close together are one step for Back. */
const GESTURE_MS = 250;

export const recording = signal<Recording | null>(null);
/** Why the last look at the recording failed. */
export const outage = signal<string | null>(null);

export async function watchRecording(): Promise<void> {
  for (;;) {
    try {
      const seen: Recording = await (await ask("recording")).json();
      if (JSON.stringify(seen) !== JSON.stringify(recording.value)) recording.value = seen;
      outage.value = null;
    } catch (error) {
      outage.value = messageOf(error);
    }
    await new Promise((due) => setTimeout(due, POLL_MS));
  }
}

/** Only for what is drawn once there is a recording. */
export function opened(): Recording {
  if (!recording.value) throw new Error("the recording is not open yet");
  return recording.value;
}

let madeAxis: TimeAxis | undefined;

export function axis(): TimeAxis {
  if (madeAxis) return madeAxis;
  const { zone, zone_abbreviation, offset_minutes, since_us, until_us } = opened();
  madeAxis = new TimeAxis(new Clock(zone_abbreviation, offset_minutes, since_us, zone), { since_us, until_us }, NARROWEST_US);
  let lastZoomMs = -Infinity;
  // A drag is a step of its own, however quickly it follows another.
  addEventListener("pointerup", () => (lastZoomMs = -Infinity), { capture: true });
  madeAxis.onZoom = (period) => {
    showPeriod(period, performance.now() - lastZoomMs < GESTURE_MS);
    lastZoomMs = performance.now();
  };
  return madeAxis;
}

export function showPeriod(period: Period, continues = false): void {
  go({ period: lengthOf(period) < lengthOf(opened()) ? axis().fitted(period) : null, last_us: null }, { continues });
}

export const shown = computed((): Period | null => {
  if (!recording.value) return null;
  const { since_us, until_us } = recording.value;
  const { period, last_us } = view.value;
  axis().whole = { since_us, until_us };
  return axis().fitted(last_us ? { since_us: until_us - last_us, until_us } : (period ?? axis().whole));
});

effect(() => {
  if (shown.value && JSON.stringify(shown.value) !== JSON.stringify(axis().shown)) axis().show(shown.value);
});

export const hasSeveralHosts = (): boolean => opened().hosts.length > 1;
export const place = (where: { host: string | null; device: string | null }): string => placeName(where, hasSeveralHosts());

/** Where a host's charts do not show all that happened. */
export function gapsOf(hostName: string): Gap[] {
  const { hosts, since_us, until_us } = opened();
  const host = hosts.find(({ name }) => name === hostName);
  if (!host) return [];
  const edges = [since_us, ...host.recorded.flat(), until_us];
  const unrecorded = Array.from({ length: edges.length / 2 }, (_, index) => edges.slice(2 * index, 2 * index + 2)).filter(
    ([from, to]) => from < to,
  );
  const gaps = (spans: number[][], reason: string, isFaint = false) =>
    spans.map(([since_us, until_us]) => ({ since_us, until_us, reason, isFaint }));
  return [
    ...gaps(unrecorded, "Nothing was recorded here."),
    ...gaps(host.lost, "Events were lost here."),
    ...gaps(host.thinned, "The thinned past: only sums over windows, and the slowest, are kept here.", true),
  ];
}
