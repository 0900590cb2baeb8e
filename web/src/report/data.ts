// What `ioquery report` puts into the page.
import type { Finding as Card } from "../draw/finding";
import type { Health } from "../draw/health";
import type { Measure } from "../draw/numbers";
import type { Bins, Period } from "../draw/time";

/** A position in `Report.owners`, or `OTHERS`. */
export type Owner = number;
export const OTHERS: Owner = -1;

export type PanelKind = "heat" | "percentiles" | "stages" | "throughput" | "syncs" | "throttle" | "writeback" | "waits" | "pressure" | "notices";

export interface Finding extends Card {
  title: string;
  /** Those that show it, the most telling first. */
  panels: PanelKind[];
  culprits: Owner[];
  victims: Owner[];
}

/** Each field has a value for each of the bins in `bin`. */
export type Sparse<Field extends string> = Record<Field, Measure[]> & { bin: number[] };
export type Percentile = "p50_ns" | "p99_ns" | "max_ns";
export type Stage = "held_ns" | "request_ns" | "queue_ns" | "device_ns" | "other_ns";

export interface Lane extends Sparse<"busy_ns"> {
  name: string;
}

/** A flusher's passes, or one owner's waits of the kind `name`. */
export interface HeldLane extends Lane {
  host: string;
  device: string | null;
  owner: Owner;
  /** For a writer it has the thread's name too. */
  who: string | null;
}

/** Single I/Os. `op`, `process` and `file` are positions in `texts`. */
export interface Listed extends Record<"offset_us" | "bytes" | "felt_ns" | "owner" | "is_top" | "op" | "process", number[]>,
  Record<"held_ns" | "q2d_ns" | "device_ns" | "file", Measure[]> {
  id: (string | null)[];
  texts: string[];
  /** The positions of those that never completed. */
  open: number[];
}

export interface Device {
  host: string;
  device: string;
  label: string | null;
  ios: number;
  /** Flat: bin, bucket, owner, I/Os. */
  heat: number[];
  series: Sparse<Percentile | Stage | "ios" | "bytes">;
  throughput: Sparse<"read_bytes" | "write_bytes"> & { owners: (Sparse<"bytes"> & { owner: Owner })[] };
  syncs: Sparse<Percentile | "per_s"> & { step_ms: number };
  listed: Listed;
  /** Queries for its I/Os, which end in their conditions. */
  ios_sql: string;
  thinned_ios_sql: string | null;
}

export interface Notices {
  notices: { since_ms: number; until_ms: Measure; place: string | null; text: string }[];
  left_out: number;
}

export interface Host {
  host: string;
  blocked: Lane[];
  pressure: { cgroup: string | null; lanes: Lane[] }[];
  states: Notices;
  log: Notices;
}

export interface Pair {
  host: string;
  device: string;
  victim: Owner;
  aggressor: Owner | null;
  kind: string;
  /** Flat: step, wait, time blocked. */
  sums: number[];
}

export interface Report extends Period {
  hosts: string[];
  /** The flags that chose a part of those hosts' I/O, if any. */
  filters: string;
  /** The recording, as one word to a shell. Null in a bundle. */
  path: string | null;
  zone: string;
  zone_abbreviation: string;
  offset_minutes: number;
  stage: string;
  notes: string[];
  selects_nothing: boolean;
  findings: Finding[];
  health: Health;
  owners: string[];
  bins: Bins;
  thinned: (Period & { host: string })[];
  devices: Device[];
  more_devices: number;
  lanes: HeldLane[];
  host_charts: Host[];
  more_hosts: number;
  blame: { start_us: number; step_us: number; most_victims: number; pairs: Pair[] };
  queries: { title: string; sql: string }[];
}
