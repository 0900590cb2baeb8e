// Who waited for whom. Only harm to others is shaded, on one scale for all disks.
import { placeName } from "./finding";
import { term } from "./glossary";
import { grouped, highest, type Measure, sum } from "./numbers";
import { cell, scrollingTable } from "./table";
import { element } from "./text";
import { duration, UNOBSERVED } from "./units";

export interface Blame {
  host: string;
  device: string;
  victim: string | null;
  aggressor: string | null;
  /** "neighbour", "others", "itself" or "nobody". */
  kind: string;
  wait_ns: Measure;
  /** What that cost the victim's threads. If the rows have it, it decides the shade: a deep queue waits much and loses little. */
  blocked_ns?: Measure;
}

/** In the order of their columns, which follow those of the neighbours. */
const UNNAMED = ["others", "itself", "nobody"];

const isHarm = ({ kind }: Blame) => kind !== "itself" && kind !== "nobody";
const waited = (waits: Blame[]) => sum(waits.map(({ wait_ns }) => wait_ns));
const total = (waits: Blame[]) => sum(waits.map(({ wait_ns, blocked_ns }) => blocked_ns ?? wait_ns));
const hasBlocked = (waits: Blame[]) => waits.some(({ blocked_ns }) => typeof blocked_ns === "number");
const harm = (waits: Blame[]) => total(waits.filter(isHarm));
const ranked = (groups: Map<string, Blame[]>) => [...groups.values()].sort((a, b) => harm(b) - harm(a) || total(b) - total(a));
// The kind is part of the key, because a cgroup may be called "itself".
const columnKey = ({ kind, aggressor }: Blame) => (UNNAMED.includes(kind) ? kind : `${kind} ${aggressor}`);
const diskKey = ({ host, device }: Blame) => JSON.stringify([host, device]);

function matrix(waits: Blame[], worst: number): HTMLElement {
  const columns = ranked(grouped(waits, columnKey))
    .map(([first]) => first)
    .sort((a, b) => UNNAMED.indexOf(a.kind) - UNNAMED.indexOf(b.kind));
  const rows = ranked(grouped(waits, ({ victim }) => victim ?? UNOBSERVED)).map((own) => {
    const byColumn = grouped(
      own.filter(({ wait_ns }) => wait_ns !== null),
      columnKey,
    );
    return element(
      "tr",
      "",
      cell("th", "", own[0].victim ?? "unknown"),
      ...columns.map((column) => {
        const shares = byColumn.get(columnKey(column));
        const node = cell(
          "td",
          harm(shares ?? []) ? "number harm" : "number muted",
          shares && (total(shares) ? duration(total(shares)) : "none"),
          shares && hasBlocked(shares) && element("small", "", `I/Os waited ${duration(waited(shares))}`),
        );
        const strength = 60 * Math.sqrt(Math.max(0, harm(shares ?? [])) / worst);
        if (strength) node.style.background = `color-mix(in srgb, var(--harm) ${strength.toFixed(1)}%, transparent)`;
        return node;
      }),
    );
  });
  const headings = columns.map(({ kind, aggressor }) =>
    UNNAMED.includes(kind) ? cell("th", "number muted", term(kind)) : cell("th", "number", aggressor ?? "unknown"),
  );
  return scrollingTable("matrix", [cell("th", "muted", "who waited ↓ for whom →"), ...headings], rows);
}

/** A matrix for each disk, the most harmed first. */
export function blameMatrices(waits: Blame[], hasSeveralHosts: boolean): HTMLElement {
  const worst = highest(
    [...grouped(waits, (wait) => JSON.stringify([diskKey(wait), wait.victim, columnKey(wait)])).values()].map(harm),
  );
  const figure = hasBlocked(waits) ? "Each figure is how long threads were blocked." : "Each figure is a wait, summed over I/Os.";
  const shading = worst
    ? `Only time lost to others is shaded, on one scale for all disks, up to ${duration(worst)}.`
    : "Nobody lost time to anyone else.";
  return element(
    "div",
    "blame",
    ...ranked(grouped(waits, diskKey)).flatMap((own) => [
      element("h4", "", placeName(own[0], hasSeveralHosts)),
      matrix(own, worst || 1),
    ]),
    element("p", "muted key", `${figure} ${shading}`),
  );
}
