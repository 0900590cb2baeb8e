// The charts of a disk's I/O, and of the syncs of the files on it. One with no data is left out.
import type { Measure } from "../draw/numbers";
import { type Series, SeriesChart, type SeriesOptions } from "../draw/series";
import { A_SECOND, BYTES_A_SECOND, count, NANOSECONDS, size, span } from "../draw/units";
import { OTHERS, type Percentile, type Sparse, type Stage } from "./data";
import { heatPanel } from "./heat-panel";
import type { DiskIos } from "./ios";
import { type About, chartHeight, type Panel, panel } from "./panel";
import { axis, bins, coloursOf, dense, nameOf, PER_SECOND } from "./report";

/** From the bottom of the stack up. */
const STAGES: [Stage, string, string][] = [
  ["device_ns", "in the driver and device", "device"],
  ["queue_ns", "in the queue", "queue"],
  ["request_ns", "waiting for a request", "request"],
  ["held_ns", "held by io.max", "held"],
  ["other_ns", "the rest", "others"],
];

const percentiles = (sparse: Sparse<Percentile>): Series[] =>
  (["p50", "p99", "max"] as const).map((name) => ({ label: name, colour: name, values: dense(sparse, `${name}_ns`) }));

export function seriesPanel(about: About, options: Pick<SeriesOptions, "series" | "unit" | "kind" | "leastTop" | "readMore">): Panel[] {
  const drawn = options.series.filter(({ values }) => values.some(Boolean));
  // A layer of a stack needs one to stand on.
  const floored = (values: Measure[]) => values.map((value, bin) => value ?? (drawn.some((other) => other.values[bin] !== null) ? 0 : null));
  const series = options.kind === "stack" ? drawn.map((own) => ({ ...own, values: floored(own.values) })) : drawn;
  return series.length ? [panel(about, new SeriesChart(axis), (isLarge) => ({ ...options, series, bins, height: chartHeight(isLarge) }))] : [];
}

export function diskPanels(ios: DiskIos): Panel[] {
  const { host, device, series, throughput, syncs } = ios.disk;
  const [counts, bytes, syncRates] = [dense(series, "ios"), dense(series, "bytes"), dense(syncs, "per_s")];
  const owners = [...throughput.owners].sort((a, b) => Number(a.owner === OTHERS) - Number(b.owner === OTHERS));
  const colours = coloursOf(owners.map(({ owner }) => owner));
  const byOwner = owners.map((own, index) => ({ label: nameOf(own.owner), colour: colours[index], values: dense(own, "bytes", PER_SECOND) }));
  return [
    ...(ios.cells.length + ios.open.length ? [heatPanel(ios)] : []),
    ...seriesPanel({ kind: "percentiles", host, device, title: series.held_ns.some(Boolean) ? "Percentiles of the latency that tasks felt" : "Latency percentiles" }, {
      kind: "log-lines", unit: NANOSECONDS, series: percentiles(series), readMore: (bin) => [["I/Os", count(counts[bin])], ["data", size(bytes[bin])]],
    }),
    ...seriesPanel({ kind: "stages", host, device, title: "Mean time in each stage" }, {
      kind: "stack", unit: NANOSECONDS, series: STAGES.map(([field, label, colour]) => ({ label, colour, values: dense(series, field) })),
    }),
    ...seriesPanel({ kind: "throughput", name: "owners", host, device, title: "Throughput by owner" }, {
      kind: "stack", unit: BYTES_A_SECOND, series: byOwner,
    }),
    ...seriesPanel({ kind: "throughput", name: "directions", host, device, title: "Throughput, read and written" }, {
      kind: "stack", unit: BYTES_A_SECOND, series: [
        { label: "read", colour: "series-6", values: dense(throughput, "read_bytes", PER_SECOND) },
        { label: "written", colour: "series-4", values: dense(throughput, "write_bytes", PER_SECOND) },
      ],
    }),
    ...seriesPanel({ kind: "syncs", host, device, title: "Sync latency", note: `Every fsync and fdatasync, in steps of ${span(syncs.step_ms * 1e3)}` }, {
      kind: "log-lines", unit: NANOSECONDS, series: percentiles(syncs), readMore: (bin) => [["syncs", A_SECOND.format(syncRates[bin] ?? 0)]],
    }),
    ...seriesPanel({ kind: "syncs", name: "sync-rate", host, device, title: "Syncs a second" }, {
      kind: "stack", unit: A_SECOND, series: [{ label: "syncs", colour: "p50", values: syncRates }],
    }),
  ];
}
