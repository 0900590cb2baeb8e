// The view, which is all in the address's fragment, so that Back, reloading and links work.
import { signal } from "@preact/signals";
import type { Patch } from "../../draw/patch";
import type { Period } from "../../draw/time";
import type { Disk, Grouping } from "./answers";

export const TABS = ["timeline", "slowest", "blame", "flame", "devices", "sql"] as const;
export const FILTERS = ["host", "device", "owner", "op"] as const;
export type Tab = (typeof TABS)[number];
export type Filter = (typeof FILTERS)[number];

export interface View extends Record<Filter, string[]> {
  tab: Tab;
  /** Null is the whole recording, however it grows. */
  period: Period | null;
  /** In place of `period`: so many microseconds before the recording's end. */
  last_us: number | null;
  by: Grouping | null;
  rate: "bytes" | "ios";
  /** Its rank may change as the recording grows, so it goes by what it is and when it began. */
  finding: { name: string; us: number } | null;
  patch: (Patch & Disk) | null;
  io: { id: string; us: number } | null;
  side: "findings" | "patch" | "io" | "closed";
  /** The flame graph's root. */
  frame: string[];
  hasKernelThreads: boolean;
  sql: string;
}

export const NO_FILTERS: Record<Filter, string[]> = { host: [], device: [], owner: [], op: [] };

/** What is missing or malformed has its default. */
function parse(fragment: string): View {
  const fields = new URLSearchParams(fragment.slice(1));
  const oneOf = <Word extends string>(name: string, words: readonly Word[]) => words.find((word) => word === fields.get(name));
  const whole = (name: string) => (/^\d{1,16}$/.test(fields.get(name) ?? "") ? Number(fields.get(name)) : null);
  const period = (prefix: string) => {
    const [since_us, until_us] = [whole(`${prefix}since`), whole(`${prefix}until`)];
    const isValid = since_us !== null && until_us !== null && since_us < until_us && until_us <= 8e15;
    return isValid ? { since_us, until_us } : null;
  };
  const [finding, io, host, device] = ["finding", "io", "patch_host", "patch_device"].map((name) => fields.get(name));
  const [patched, low, high] = [period("patch_"), whole("low"), whole("high")];
  const isPatch = patched && host !== null && device !== null && low !== null && high !== null;
  return {
    tab: oneOf("tab", TABS) ?? "timeline",
    period: period(""),
    last_us: whole("last"),
    host: fields.getAll("host"),
    device: fields.getAll("device"),
    owner: fields.getAll("owner"),
    op: fields.getAll("op"),
    by: oneOf("by", ["cgroup", "process"]) ?? null,
    rate: oneOf("rate", ["ios"]) ?? "bytes",
    finding: finding === null ? null : { name: finding, us: whole("finding_at") ?? 0 },
    patch: isPatch ? { ...patched, host, device, low, high } : null,
    io: io === null ? null : { id: io, us: whole("io_at") ?? 0 },
    side: oneOf("side", ["patch", "io", "closed"]) ?? "findings",
    frame: fields.getAll("frame"),
    hasKernelThreads: fields.has("kernel_threads"),
    sql: fields.get("sql") ?? "",
  };
}

export type Fields = Record<string, string | number | null | undefined | false | (string | null | undefined)[]>;

/** Lists repeat their name, and what has no value is left out. */
export const queryString = (fields: Fields): string =>
  String(
    new URLSearchParams(
      Object.entries(fields).flatMap(([name, values]) =>
        [values]
          .flat()
          .filter((value) => typeof value === "string" || typeof value === "number")
          .map((value) => [name, String(value)]),
      ),
    ),
  );

function format({
  tab,
  period,
  last_us,
  host,
  device,
  owner,
  op,
  by,
  rate,
  finding,
  patch,
  io,
  side,
  frame,
  hasKernelThreads,
  sql,
}: View): string {
  return queryString({
    tab: tab !== "timeline" && tab,
    since: period?.since_us,
    until: period?.until_us,
    last: last_us,
    host,
    device,
    owner,
    op,
    by,
    rate: rate !== "bytes" && rate,
    finding: finding?.name,
    finding_at: finding?.us,
    patch_host: patch?.host,
    patch_device: patch?.device,
    patch_since: patch?.since_us,
    patch_until: patch?.until_us,
    low: patch?.low,
    high: patch?.high,
    io: io?.id,
    io_at: io?.us,
    side: side !== "findings" && side,
    frame,
    kernel_threads: hasKernelThreads && 1,
    sql: sql || null,
  });
}

export const view = signal(parse(location.hash));
addEventListener("popstate", () => (view.value = parse(location.hash)));

export const linkTo = (change: Partial<View>): string => `#${format({ ...view.value, ...change })}`;

/** Each change is a step for Back, unless it `continues` the last. */
export function go(change: Partial<View>, { continues = false } = {}): void {
  const link = linkTo(change);
  if (link === linkTo({})) return;
  view.value = parse(link);
  history[continues ? "replaceState" : "pushState"](null, "", link);
}
