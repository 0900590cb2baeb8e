// What the server's routes answer.
import type { Blame } from "../../draw/blame";
import type { Finding as CardFinding } from "../../draw/finding";
import type { Health } from "../../draw/health";
import type { Measure } from "../../draw/numbers";
import type { Table } from "../../draw/table";
import type { Bins, Period } from "../../draw/time";

export interface Warned {
  warnings?: string[];
}

export interface Disk {
  host: string;
  device: string;
}

export interface Owner {
  /** What the filter takes. */
  key: string;
  name: string;
}

export type Grouping = "cgroup" | "process";
export type Subject = "writeback" | "throttle" | "waits" | "pressure";
type Spans = [since_us: number, until_us: number][];

export interface Host {
  name: string;
  has: Record<Subject, boolean>;
  recorded: Spans;
  thinned: Spans;
  lost: Spans;
}

export interface Recording extends Period, Warned {
  generation: number;
  path: string;
  zone: string;
  zone_abbreviation: string;
  offset_minutes: number;
  is_growing: boolean;
  stage: "Q2C" | "D2C";
  hosts: Host[];
  has_cgroups: boolean;
  disks: (Disk & { label: string | null; lower: string[] })[];
  snapshots: (Period & { host: string; name: string; rule: string | null; detail: string | null })[];
}

export interface Finding extends CardFinding {
  culprit_key: string | null;
  victim_key: string | null;
  by: Grouping;
  /** The kinds of panel that show it best, the most telling first. */
  panels: string[];
}

export interface Findings extends Warned {
  findings: Finding[];
  notes: string[];
  health: Health;
}

export interface Io extends Disk {
  /** Null in the thinned past. */
  id: string | null;
  ts_us: number;
  /** "unknown" where an imported trace lacks it. */
  op: string;
  bytes: Measure;
  felt_ns: Measure;
  held_ns: Measure;
  state: "complete" | "in_flight" | "partial";
  error: number | null;
  owner: Owner;
  process: string | null;
  file: string | null;
}

export interface DiskIo extends Disk {
  ios: number;
  heat: number[];
  owners: { owner: Owner | null; ios: number[]; read_bytes: number[]; write_bytes: number[]; depth: number[] }[];
  errors: number[];
  open: Io[];
  points: Io[] | null;
  heat_sql: string;
  owners_sql: string;
}

export interface Times {
  held_ns: Measure;
  own_ns: Measure;
  below_ns: Measure;
}

export interface Layer extends Disk, Times {
  ios: number;
  bytes: Measure;
  mean_ns: Measure;
}

export interface Picture extends Warned {
  bins: Bins;
  /** What a draft lacks. */
  unread: Spans;
  disks: DiskIo[];
  stack: Layer[];
  stack_sql: string;
  owners: (Owner & { ios: number })[];
  ops: { name: string; ios: number }[];
}

export interface Means extends Times {
  felt_ns: Measure;
  bytes: Measure;
}

export interface Shares {
  share: number;
  rest_share: Measure;
}

export interface Selection extends Warned {
  ios: number;
  rest_ios: number;
  is_estimated: boolean;
  slowest: Io[];
  senders: (Shares & { host: string; owner: Owner; ios: number; slowest: Io[] })[];
  differences: (Shares & { facet: string; value: string })[];
  means: { patch: Means | null; rest: Means | null };
  sql: string;
}

export interface Step {
  step: string;
  depth: number;
  device: string | null;
  offset_ns: Measure;
  dur_ns: Measure;
  is_open: boolean;
  owner: string | null;
  detail: string | null;
  io_id: string | null;
}

export interface Explanation extends Warned {
  title: string;
  file?: string | null;
  command: string;
  /** Its own row, and all that were made to explain it. */
  sql: string;
  queries: string[];
  steps: Step[];
  others: { step: string; device: string | null; owner: string | null; detail: string | null; ios: Measure; bytes: Measure }[];
  chain: string[];
}

export interface Lane {
  name: string;
  owner: Owner | null;
  device: string | null;
  total_ns: number;
  values: number[];
}

export interface HostAbove extends Record<Subject, Lane[]> {
  host: string;
  notices: { since_us: number; until_us: Measure; source: "state" | "log"; place: string | null; text: string }[];
}

export interface Above extends Warned, Record<`${Subject | "notices"}_sql`, string> {
  bins: Bins;
  more_hosts: number;
  hosts: HostAbove[];
}

export interface Flame extends Warned {
  stacks: { frames: string[]; kind: string; is_kernel_thread: boolean; blocked_ns: number }[];
  left_out_ns: Measure;
  sql: string;
}

/** Its period is rounded out to the windows in which waits are shared. */
export interface Waits extends Period, Warned {
  rows: Blame[];
  sql: string;
}

export interface Catalog extends Warned {
  tables: { name: string; meaning: string; columns: { name: string; type: string; meaning: string }[] }[];
  functions: string;
}

export interface Rows extends Table, Warned {
  numeric: boolean[];
  is_cut: boolean;
}
