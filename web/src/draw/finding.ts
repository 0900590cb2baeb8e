// A finding's card, with its advice and evidence.
import { codeBlock } from "./code";
import { term } from "./glossary";
import type { Measure } from "./numbers";
import { table, type Table } from "./table";
import { type Child, element } from "./text";
import type { Clock, Period } from "./time";
import { duration } from "./units";

export interface Finding extends Period {
  cause: string;
  title: string;
  confidence: string;
  host: string | null;
  device: string | null;
  culprit: string | null;
  victim: string | null;
  other_victims: number;
  episodes: number;
  blocked_ns: Measure;
  summary: string;
  /** An indented line is a command. */
  advice: string;
  evidence: (Table & { text: string; sql: string })[];
}

/** The host is named only if there are several. */
export const placeName = ({ host, device }: { host: string | null; device: string | null }, hasSeveralHosts: boolean): string =>
  [device, hasSeveralHosts && host].filter(Boolean).join(" on ");

/** Whether it is about this disk, or about a host as a whole. Without `device`, whether it is on this host. */
export const concerns = (finding: Finding, host: string, device?: string): boolean =>
  (finding.host ?? host) === host && (device === undefined || (finding.device ?? device) === device);

export interface CardOptions {
  /** From 1. */
  rank: number;
  clock: Clock;
  hasSeveralHosts: boolean;
  /** Whether the evidence starts unfolded. */
  isOpen: boolean;
  /** Whether the card is too narrow for wide tables, which are then turned. */
  isNarrow?: boolean;
  /** Shows an item's SQL, usually with `codeBlock`. */
  showSql(sql: string): HTMLElement;
  /** Buttons, beside the title or beneath it. */
  actions?: Child[];
}

function adviceBlock({ advice, host }: Finding): HTMLElement {
  const parts = advice.match(/(?: {2}[^\n]*\n?)+|[^\n]+/g) ?? [];
  const commands = (part: string) => {
    const text = part.replace(/(^|\n) {2}/g, "$1").trimEnd();
    return codeBlock(
      text,
      text.startsWith("ioquery ") ? "Run where the recording is" : `Run as root on ${host ?? "the recorded host"}`,
    );
  };
  return element(
    "div",
    "advice",
    element("h4", "", "What to do"),
    ...parts.map((part) => (part.startsWith("  ") ? commands(part) : element("p", "", part))),
  );
}

/** Names and values, side by side. Those without a value are left out. */
export const facts = (entries: Record<string, Child>): HTMLElement =>
  element(
    "dl",
    "facts",
    ...Object.entries(entries).map(
      ([name, value]) => value && element("div", "", element("dt", "", term(name)), element("dd", "", value)),
    ),
  );

export function findingCard(
  finding: Finding,
  { rank, clock, hasSeveralHosts, isOpen, isNarrow, showSql, actions = [] }: CardOptions,
): HTMLElement {
  const evidence = finding.evidence.map((item) => {
    const sql = item.sql && element("details", "sql", element("summary", "", "SQL"), showSql(item.sql));
    const details = element(
      "details",
      "evidence",
      element("summary", "", item.text),
      item.cells.length > 0 && table(item, { isNarrow }),
      sql,
    );
    details.open = isOpen;
    return details;
  });
  const title = element(
    "h3",
    "",
    element("span", "rank", String(rank)),
    ` ${finding.title} `,
    element("bdi", "muted", placeName(finding, hasSeveralHosts)),
  );
  return element(
    "article",
    "card finding",
    element("header", "", title, element("div", "actions", ...actions)),
    element("p", "summary", finding.summary),
    facts({
      Culprit: finding.culprit,
      Victim: finding.victim,
      "Other victims": finding.other_victims > 0 && String(finding.other_victims),
      Blocked: finding.blocked_ns !== null && duration(finding.blocked_ns),
      Confidence: finding.confidence,
      Episodes: finding.episodes > 1 && String(finding.episodes),
      Period: clock.period(finding, { withZone: true }),
    }),
    finding.advice && adviceBlock(finding),
    evidence.length > 0 && element("div", "evidences", element("h4", "", "Evidence"), ...evidence),
  );
}
