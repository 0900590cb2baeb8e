// Who waited for whom, in the period in view.
import { type Blame, blameMatrices } from "../draw/blame";
import { grouped, sum } from "../draw/numbers";
import { element } from "../draw/text";
import { span } from "../draw/units";
import { axis, clock, follow, hasSeveralHosts, nameOf, report } from "./report";

const MOST_NEIGHBOURS = 5;
const { start_us, step_us, most_victims, pairs } = report.blame;

function waitsIn(first: number, last: number): Blame[] {
  return pairs.flatMap(({ host, device, victim, aggressor, kind, sums }) => {
    let [wait_ns, blocked_ns] = [0, 0];
    for (let at = 0; at < sums.length; at += 3) {
      if (sums[at] < first || sums[at] > last) continue;
      wait_ns += sums[at + 1];
      blocked_ns += sums[at + 2];
    }
    return wait_ns ? [{ host, device, kind, wait_ns, blocked_ns, victim: nameOf(victim), aggressor: aggressor === null ? null : nameOf(aggressor) }] : [];
  });
}

/** Leaves a column to each of a disk's worst neighbours, and counts the rest as others. */
function narrowed(waits: Blame[]): Blame[] {
  return [...grouped(waits, ({ host, device }) => JSON.stringify([host, device])).values()].flatMap((own) => {
    const neighbours = [...grouped(own.filter(({ aggressor }) => aggressor !== null), ({ aggressor }) => String(aggressor)).values()];
    const harm = (shares: Blame[]) => sum(shares.map(({ blocked_ns }) => blocked_ns ?? 0));
    const lesser = new Set(neighbours.sort((a, b) => harm(b) - harm(a)).slice(MOST_NEIGHBOURS).flat());
    return own.map((wait) => (lesser.has(wait) ? { ...wait, kind: "others", aggressor: null } : wait));
  });
}

export function blameInView(): HTMLElement | null {
  if (!pairs.length) return null;
  const holder = element("div", "card");
  follow(() => {
    const [first, last] = [axis.shown.since_us, axis.shown.until_us - 1].map((us) => Math.floor((us - start_us) / step_us));
    const summed = { since_us: start_us + first * step_us, until_us: start_us + (last + 1) * step_us };
    const when = axis.isWhole ? "In the whole period" : `In ${clock.period(summed, { withZone: true })}, which is the zoom rounded out to ${span(step_us)}`;
    const waits = narrowed(waitsIn(first, last));
    holder.replaceChildren(
      element("p", "muted", `${when}. Each row waited for each column. A disk shows up to ${most_victims} who waited, chosen over the whole period.`),
      ...(report.findings.length ? [] : [element("p", "", "None of this amounts to a finding: on a shared disk, everyone waits a little.")]),
      waits.length ? blameMatrices(waits, hasSeveralHosts) : element("p", "", "No wait was charged to anyone in this period."));
  });
  return holder;
}
