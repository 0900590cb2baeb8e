// Commands and SQL, each with where to run it.
import { codeBlock } from "../draw/code";
import type { Patch } from "../draw/patch";
import { element } from "../draw/text";
import type { Period } from "../draw/time";
import type { Device } from "./data";
import { edge } from "./ios";
import { isThinned, report } from "./report";

const PATH = report.path ?? "RECORDING";
const WHERE = report.path ? "Run in a shell, on the machine that made this report" : "Run in a shell, with this report's folder or bundle in place of RECORDING";

export const sqlBlock = (sql: string): HTMLElement => codeBlock(sql.trim(), `Save it as q.sql and run: ioquery sql ${PATH} - <q.sql`);
export const explainBlock = (id: string): HTMLElement => codeBlock(`ioquery explain ${PATH} --io ${id}`, WHERE);

const instant = (us: number) => new Date(Math.floor(us / 1e3)).toISOString().replace("Z", `${String(us % 1e3).padStart(3, "0")}Z`);
const instants = ({ since_us, until_us }: Period) => [Math.max(since_us, report.since_us), Math.min(until_us, report.until_us)].map(instant);

export function viewBlock(period: Period): HTMLElement {
  const [since, until] = instants(period);
  return codeBlock(`ioquery view ${PATH} --since ${since} --until ${until}`, WHERE);
}

/** The queries for all that the recording has of a patch. */
export function patchBlocks(device: Device, patch: Patch): HTMLElement[] {
  const [since, until] = instants(patch);
  const narrowed = (sql: string) => sqlBlock(
    `SELECT * FROM (\n${sql.trim()})\nWHERE ts >= '${since}' AND ts < '${until}'\n  AND felt_ns > ${edge(patch.low)} AND felt_ns <= ${edge(patch.high + 1)}\nORDER BY felt_ns DESC`);
  const hasOnlyThinned = report.thinned.some((span) =>
    span.host === device.host && span.since_us <= patch.since_us && patch.until_us <= span.until_us);
  const thinned = isThinned(device.host, patch) && device.thinned_ios_sql;
  return [
    ...(hasOnlyThinned ? [] : [narrowed(device.ios_sql)]),
    ...(thinned ? [element("p", "muted", "The thinned past keeps only the slowest:"), narrowed(thinned)] : []),
  ];
}
