// The slowest I/Os in view. The leading finding's victim and culprit each get their own.
import { grouped } from "../draw/numbers";
import { element } from "../draw/text";
import { viewBlock } from "./commands";
import { ioList } from "./io-list";
import { disks, type Io, queuedIn } from "./ios";
import { axis, clock, follow, leadingFinding, report, roleOf } from "./report";

const MOST_ROWS = 15;
const ROLES = ["victim", "culprit and victim", "culprit", ""];

/** Whether an I/O that the page does not hold could be among them. */
function isSample(shown: Io[], role: string, room: number): boolean {
  const least = shown.length < room ? 0 : shown[shown.length - 1].bucket;
  return disks.some((ios) => !ios.hasAll(axis.shown, ({ bucket, owner }) => bucket >= least && roleOf(owner, ios.disk.host) === role));
}

function slowest(): HTMLElement[] {
  const all = disks.flatMap(({ open, listed }) => [...open, ...listed].filter(queuedIn(axis.shown)))
    .filter(({ isTop }) => isTop).sort((a, b) => b.felt_ns - a.felt_ns);
  const byRole = grouped(all, ({ owner, disk }) => roleOf(owner, disk.host));
  const room = Math.floor(MOST_ROWS / Math.max(1, byRole.size));
  const groups = ROLES.map((role) => ({ role, shown: byRole.get(role)?.slice(0, room) ?? [] }));
  const hasMore = groups.some(({ role, shown }) => isSample(shown, role, room));

  const [finding, when] = [leadingFinding(), axis.isWhole ? "the whole period" : clock.period(axis.shown, { withZone: true })];
  const whose = groups.filter(({ shown }) => shown.length).map(({ role }) => (role ? `the ${role}` : "everyone else"));
  const sentences = [
    all.length ? `The slowest that were queued in ${when}${whose.length > 1 ? `: those of ${whose.join(", then of ")}` : ""}.` : `This page holds no I/O that was queued in ${when}.`,
    all.length > 0 && finding?.victim && !groups.some(({ role, shown }) => role.endsWith("victim") && shown.length) && `None is of the victim, ${finding.victim}.`,
    all.some(({ isOpen }) => isOpen) && "≥ marks one that never completed.",
    report.more_devices > 0 && "Only the disks that are drawn count.",
    hasMore && "They come from a sample, so slower ones may be missing. The viewer has all that the recording has:",
  ];
  return [
    element("p", "muted extent", sentences.filter(Boolean).join(" ")),
    ...(hasMore ? [viewBlock(axis.shown)] : []),
    ...(all.length ? [ioList(groups.flatMap(({ shown }) => shown))] : []),
  ];
}

export function slowestInView(): HTMLElement | null {
  if (!disks.some(({ open, listed }) => open.length + listed.length)) return null;
  const holder = element("div", "card");
  follow(() => holder.replaceChildren(...slowest()));
  return holder;
}
