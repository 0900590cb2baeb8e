// A disk's I/Os: counted in cells, which are exact, and listed singly, which may be a sample.
import { clamp, type Measure, sum } from "../draw/numbers";
import { binAt, type Period } from "../draw/time";
import type { Device, Owner } from "./data";
import { bins, isThinned, report } from "./report";

/** Where both are: a cell of the heat map, and an owner. */
export interface Placed {
  bin: number;
  bucket: number;
  owner: Owner;
}

export interface Cell extends Placed {
  ios: number;
}

export interface Io extends Placed {
  disk: Device;
  /** Null in the thinned past. */
  id: string | null;
  us: number;
  op: string;
  bytes: number | null;
  felt_ns: number;
  held_ns: Measure;
  q2d_ns: Measure;
  device_ns: Measure;
  process: string;
  file: string | null;
  /** It is not also counted on a volume above. */
  isTop: boolean;
  /** It never completed, so it took at least `felt_ns`, and is in no cell. */
  isOpen: boolean;
}

/** A bucket has the latencies above its edge, up to the next. */
export const edge = (bucket: number): number => 2 ** Math.floor(bucket / 2) * (bucket % 2 ? 1.5 : 1);

function bucketOf(ns: number): number {
  let bucket = Math.max(0, 2 * Math.floor(Math.log2(Math.max(1, ns))) - 2);
  while (edge(bucket + 1) < ns) bucket++;
  return bucket;
}

/** Whether it is in a bin that the period touches. */
export function inBinsOf({ since_us, until_us }: Period): (placed: Placed) => boolean {
  const [first, last] = [binAt(bins, since_us), binAt(bins, until_us - 1)];
  return ({ bin }) => bin >= first && bin <= last;
}

export const iosIn = (cells: Cell[]): number => sum(cells.map(({ ios }) => ios));

export class DiskIos {
  readonly cells: Cell[];
  /** The slowest first. */
  readonly listed: Io[];
  readonly open: Io[];

  constructor(readonly disk: Device) {
    const { heat, listed } = disk;
    this.cells = Array.from({ length: heat.length / 4 }, (_, n) =>
      ({ bin: heat[4 * n], bucket: heat[4 * n + 1], owner: heat[4 * n + 2], ios: heat[4 * n + 3] }));
    const open = new Set(listed.open);
    const all = listed.id.map((id, n) => {
      const [us, felt_ns, file] = [bins.start_us + listed.offset_us[n], listed.felt_ns[n], listed.file[n]];
      return {
        disk, id, us, felt_ns, bin: clamp(binAt(bins, us), 0, bins.count - 1), bucket: bucketOf(felt_ns), owner: listed.owner[n],
        op: listed.texts[listed.op[n]], process: listed.texts[listed.process[n]], file: file === null ? null : listed.texts[file],
        bytes: listed.bytes[n], held_ns: listed.held_ns[n], q2d_ns: listed.q2d_ns[n], device_ns: listed.device_ns[n],
        isTop: listed.is_top[n] === 1, isOpen: open.has(n),
      };
    }).sort((a, b) => b.felt_ns - a.felt_ns);
    [this.listed, this.open] = [all.filter(({ isOpen }) => !isOpen), all.filter(({ isOpen }) => isOpen)];
  }

  /** Whether the page lists every such I/O of the period. */
  hasAll(period: Period, isWanted: (placed: Placed) => boolean = () => true): boolean {
    const isNear = inBinsOf(period);
    const fits = (placed: Placed) => isNear(placed) && isWanted(placed);
    return !isThinned(this.disk.host, period) && this.listed.filter(fits).length >= iosIn(this.cells.filter(fits));
  }
}

export const disks: DiskIos[] = report.devices.map((device) => new DiskIos(device));
/** One that never completed counts for as long as it was seen. */
export const queuedIn = ({ since_us, until_us }: Period) => ({ us, felt_ns, isOpen }: Io): boolean =>
  us + (isOpen ? felt_ns / 1e3 : 0) >= since_us && us < until_us;
