// What to say when there is no finding: what was checked, what is usual, and whether anything was lost.
import { placeName } from "./finding";
import { grouped, type Measure } from "./numbers";
import { table } from "./table";
import { element } from "./text";
import { count, duration } from "./units";

interface Check {
  title: string;
  state: "found" | "checked" | "partly" | "unchecked";
  why: string | null;
}

interface Usual {
  host: string;
  device: string;
  op: string;
  ios: number;
  p50_ns: Measure;
  p99_ns: Measure;
  max_ns: Measure;
  is_estimate: boolean;
}

export interface Health {
  checks: Check[];
  loss: "none" | "some" | "unknown";
  loss_in_words: string;
  lost: string[];
  usual?: { rows: Usual[]; sql: string } | null;
}

const section = (title: string, ...content: HTMLElement[]) =>
  content.length > 0 && element("section", "", element("h4", "", title), ...content);
const checkList = (checks: Check[]) => element("ul", "checks", ...checks.map(({ title }) => element("li", "", title)));

function usualTable(rows: Usual[], hasSeveralHosts: boolean): HTMLElement {
  const cells = rows.map((row) => [
    placeName(row, hasSeveralHosts),
    row.op,
    count(row.ios),
    ...[row.p50_ns, row.p99_ns, row.max_ns].map((ns) => (row.is_estimate && ns !== null ? `≈${duration(ns)}` : duration(ns))),
  ]);
  return table(
    { columns: ["device", "op", "ios", "p50", "p99", "max"], cells },
    { numeric: [false, false, true, true, true, true] },
  );
}

export function healthCard({ checks, loss, loss_in_words, lost, usual }: Health, hasSeveralHosts: boolean, filters = ""): HTMLElement {
  const inState = (...states: Check["state"][]) => checks.filter(({ state }) => states.includes(state));
  const byReason = (some: Check[]) =>
    [...grouped(some, ({ why }) => why ?? "")].flatMap(([why, group]) => [checkList(group), element("p", "muted key", why)]);
  const checked = inState("checked");
  const [mark, title, summary] = !checked.length && !inState("partly").length
    ? ["?", "Nothing could be checked", "The recording lacks what a diagnosis needs."]
    : filters
      ? ["?", "No finding with these filters", `Nothing that ${filters} selects was held up by a known cause. Others may have been.`]
      : [checked.length ? "✓" : "?", "No finding", "Nothing in what was recorded matches a known cause of slow I/O."];
  return element(
    "article",
    `card healthy ${mark === "✓" ? "" : "doubtful"}`,
    element("h3", "", element("span", "rank", mark), ` ${title}`),
    element("p", "summary", summary),
    section("Usual latency", ...(usual?.rows.length ? [usualTable(usual.rows, hasSeveralHosts)] : [])),
    section(
      "Lost events",
      element("p", loss === "none" ? "" : "unsure", loss_in_words),
      ...lost.map((line) => element("p", "muted key", line)),
    ),
    section("Checked, and not found", ...(checked.length ? [checkList(checked)] : [])),
    section("Checked in part", ...byReason(inState("partly"))),
    section("Not checked", ...byReason(inState("unchecked"))),
  );
}
