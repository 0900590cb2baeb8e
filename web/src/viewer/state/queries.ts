// What the view asks of the server.
import { computed, effect, signal } from "@preact/signals";
import { clamp } from "../../draw/numbers";
import type { Period } from "../../draw/time";
import { type Fields, queryString, type Tab, view } from "./address";
import type { Above, Catalog, Explanation, Finding, Findings, Flame, Picture, Rows, Selection, Waits } from "./answers";
import { outage, recording, shown } from "./recording";
import { ask, Query, type Question } from "./server";

const PIXELS_A_BIN = 4;
const PROGRESS_MS = 400;
/** How long the first picture may wait for segments to be read. */
const DRAFT_MS = 1000;

export const chartWidth = signal(0);
/** In steps, so that resizing the window seldom asks again. */
const bins = computed(() => clamp(40 * Math.round(chartWidth.value / PIXELS_A_BIN / 40), 80, 600));

/** The diagnosis is slow, so it waits for the first picture. */
const hasFirstPicture = signal(false);

export const findings = new Query<Findings>(() =>
  hasFirstPicture.value ? { path: "findings", generation: recording.value?.generation } : null,
);

export const nameOf = ({ cause, device, host }: Finding): string => [cause, device, host].filter(Boolean).join(" ");

/** The findings that the filters for host and device leave, each with its rank among all. */
export const ranked = computed(() => {
  const isAmong = (name: string | null, names: string[]) => name === null || !names.length || names.includes(name);
  return (findings.latest.value?.findings ?? [])
    .map((finding, index) => ({ finding, rank: index + 1 }))
    .filter(({ finding }) => isAmong(finding.host, view.value.host) && isAmong(finding.device, view.value.device));
});

/** The one chosen, or else the first. It decides what is drawn first and large. */
export const leading = computed((): Finding | undefined => {
  const [all, chosen] = [ranked.value.map(({ finding }) => finding), view.value.finding];
  const distance = ({ since_us }: Finding) => Math.abs(since_us - (chosen?.us ?? 0));
  return all.filter((finding) => nameOf(finding) === chosen?.name).sort((a, b) => distance(a) - distance(b))[0] ?? all[0];
});

export const grouping = computed(() => 
  view.value.by ?? (recording.value?.has_cgroups === false ? "process" : (leading.value?.by ?? "cgroup")),
);

function scoped(route: string, more: Fields = {}, period: Period | null = shown.value): Question | null {
  if (!period) return null;
  const { host, device, owner, op, last_us } = view.value;
  const scope = {
    host,
    device,
    owner,
    op,
    by: grouping.value,
    keep: [leading.value?.culprit_key, leading.value?.victim_key],
    ...more,
  };
  return {
    path: `${route}?${queryString({ ...period, ...scope })}`,
    key: JSON.stringify([scope, view.value.period, last_us]),
    generation: recording.value?.generation,
  };
}

const isOn = (tab: Tab) => view.value.tab === tab;
const isBeside = (side: "patch" | "io") => view.value.side === side && !isOn("sql");

export const picture = new Query<Picture>(
  () => {
    const whole = chartWidth.value && !isOn("sql") && scoped("io", { bins: bins.value, first: leading.value?.device });
    return whole ? { ...whole, draftPath: `${whole.path}&wait_ms=${DRAFT_MS}` } : null;
  },
  ({ unread }) => unread.length > 0,
);
export const above = new Query<Above>(() =>
  isOn("timeline") && hasFirstPicture.value ? scoped("above", { bins: bins.value }) : null,
);
export const slowest = new Query<Selection>(() => (isOn("slowest") ? scoped("patch") : null));
export const blame = new Query<Waits>(() => (isOn("blame") ? scoped("blame") : null));
export const flame = new Query<Flame>(() => (isOn("flame") ? scoped("flame") : null));
export const catalog = new Query<Catalog>(() => (isOn("sql") ? { path: "tables" } : null));
export const rows = new Query<Rows>(() => (isOn("sql") && view.value.sql ? { path: "sql", body: view.value.sql } : null));

export const patch = new Query<Selection>(() => {
  if (!view.value.patch || !shown.value || !(isBeside("patch") || isBeside("io"))) return null;
  const { host, device, since_us, until_us, low, high } = view.value.patch;
  // A patch stays whole when the view is zoomed into it or moved off it.
  const around = { since_us: Math.min(since_us, shown.value.since_us), until_us: Math.max(until_us, shown.value.until_us) };
  return scoped("patch", { host, device, patch_since_us: since_us, patch_until_us: until_us, low, high }, around);
});

export const explanation = new Query<Explanation>(() => {
  const { io } = view.value;
  return io && isBeside("io") ? { path: `explain?${queryString({ io: io.id, ts_us: io.us })}` } : null;
});

const ALL = [findings, picture, above, slowest, blame, flame, catalog, rows, patch, explanation];

/** The diagnosis has a loading state of its own. */
export const isBusy = computed(() => ALL.some((query) => query !== findings && query.isLoading.value));

/** Segments read for a picture that is slow to come. */
export const progress = signal<{ read: number; total: number } | null>(null);

effect(() => {
  if (picture.latest.value?.unread.length === 0 || picture.error.value) hasFirstPicture.value = true;
});

effect(() => {
  if (!picture.isLoading.value) return;
  const left = new AbortController();
  // If this fails so does the picture, which says why.
  const look = () =>
    ask("progress", left.signal)
      .then(async (response) => (progress.value = await response.json()))
      .catch(() => {});
  const timer = setInterval(look, PROGRESS_MS);
  return () => {
    clearInterval(timer);
    left.abort();
    progress.value = null;
  };
});

// What failed while the server was away is asked again.
effect(() => {
  if (!outage.value) for (const query of ALL) if (query.error.peek()) queueMicrotask(query.retry);
});
