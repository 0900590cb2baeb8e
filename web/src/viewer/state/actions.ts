// Steps that several parts of the page can take.
import { type Period, widened } from "../../draw/time";
import { go, NO_FILTERS, view } from "./address";
import type { Finding, Io } from "./answers";
import { nameOf } from "./queries";
import { axis, hasSeveralHosts } from "./recording";

const LEAST_MARGIN_US = 50e3;

export const around = (period: Period): Period => axis().fitted(widened(period, 0.2, LEAST_MARGIN_US));

const chosen = (finding: Finding) =>
  ({ finding: { name: nameOf(finding), us: finding.since_us }, side: "findings", last_us: null }) as const;

/** Filters that would hide its culprit or victim are dropped. */
export function goToFinding(finding: Finding): void {
  go({ ...chosen(finding), owner: [], op: [], tab: "timeline", period: around(finding), by: null });
}

export function listIosOf(owner: string, finding: Finding): void {
  const host = finding.host !== null && hasSeveralHosts() ? [finding.host] : [];
  const period = axis().fitted(finding);
  go({
    ...chosen(finding),
    ...NO_FILTERS,
    host,
    device: finding.device === null ? [] : [finding.device],
    owner: [owner],
    tab: "slowest",
    period,
  });
}

export function explain({ id, ts_us }: Pick<Io, "id" | "ts_us">): void {
  if (id !== null) go({ io: { id, us: ts_us }, side: "io" });
}

export const openSql = (sql: string): void => go({ tab: "sql", sql });

export function closeSelection(): void {
  const { side, patch } = view.value;
  if (side === "io") go({ io: null, side: patch ? "patch" : "findings" });
  else if (side === "patch") go({ patch: null, side: "findings" });
}

export const toggleSide = (): void => go({ side: view.value.side === "closed" ? "findings" : "closed" });
