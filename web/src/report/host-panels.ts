// The charts of a host: what its tasks slept for, pressure, states and the kernel's log.
import { LANE_HEIGHT, Lanes, type Notice, NoticeLanes } from "../draw/lanes";
import { sum } from "../draw/numbers";
import type { Series } from "../draw/series";
import { table } from "../draw/table";
import { element } from "../draw/text";
import { count, NUMBER, SHARE } from "../draw/units";
import type { Host, Lane, Notices } from "./data";
import { seriesPanel } from "./disk-panels";
import { type Panel, panel } from "./panel";
import { AT_ONCE, axis, bins, clock, dense } from "./report";

/** The other kinds are drawn as one. */
const MOST_KINDS = 7;
/** From top to bottom. */
const RESOURCES = [
  { name: "io", label: "some task waited for I/O", colour: "device" },
  { name: "memory", label: "some task waited for memory", colour: "p99" },
  { name: "cpu", label: "some task waited for a CPU", colour: "queue" },
  { name: "quota", label: "held by its CPU quota", colour: "held" },
];

const laneHeight = (rows: number, isLarge: boolean) => rows * LANE_HEIGHT * (isLarge ? 1.5 : 1);

/** The kinds that took most, from the bottom of the stack up. */
function kinds(blocked: Lane[]): Series[] {
  const ranked = [...blocked].sort((a, b) => sum(b.busy_ns) - sum(a.busy_ns))
    .map((lane, index) => ({ label: lane.name, colour: `series-${index + 1}`, values: dense(lane, "busy_ns", AT_ONCE) }));
  const rest = ranked.splice(MOST_KINDS);
  const values = Array.from({ length: bins.count }, (_, bin) => sum(rest.map((kind) => kind.values[bin])) || null);
  return [...ranked, { label: "the rest", colour: "others", values }];
}

function pressurePanels({ host, pressure }: Host): Panel[] {
  return pressure.filter(({ lanes }) => lanes.length).map(({ cgroup, lanes: own }) => {
    const lanes = RESOURCES.flatMap(({ name, label, colour }) =>
      own.filter((lane) => lane.name === name).map((lane) => ({ label, colour, values: dense(lane, "busy_ns", AT_ONCE) })));
    const about = { host, device: null, title: `Pressure on ${cgroup ?? "the host"}`, note: "The share of the time" };
    return panel({ kind: "pressure", ...about }, new Lanes(axis), (isLarge) => ({ bins, lanes, unit: SHARE, full: 1, height: laneHeight(lanes.length, isLarge) }));
  });
}

const placed = ({ notices }: Notices): Notice[] =>
  notices.map(({ since_ms, until_ms, place, text }) => ({ since_us: since_ms * 1e3, until_us: (until_ms ?? since_ms) * 1e3, place, text }));

function noticePanels({ host, states, log }: Host): Panel[] {
  const rows = [{ label: "state", colour: "request", notices: placed(states) }, { label: "log", colour: "max", notices: placed(log) }]
    .filter(({ notices }) => notices.length);
  if (!rows.length) return [];
  const made = panel({ kind: "notices", host, device: null, title: "States of devices, and the kernel's log" }, new NoticeLanes(axis),
    (isLarge) => ({ rows, height: laneHeight(rows.length, isLarge) }));
  // Their text, for paper and for searching.
  const cells = rows.flatMap(({ notices }) => notices).sort((a, b) => a.since_us - b.since_us)
    .map((notice) => [clock.period(notice), notice.place, notice.text]);
  const leftOut = states.left_out + log.left_out;
  made.figure.append(element("details", "notice-list",
    element("summary", "", `States and log lines (${count(cells.length)}${leftOut ? `, and ${count(leftOut)} not shown` : ""})`),
    table({ columns: ["time", "place", "what"], cells })));
  return [made];
}

export const hostPanels = (host: Host): Panel[] => [
  ...seriesPanel({ kind: "waits", host: host.host, device: null, title: "Threads asleep", note: "The mean number, by what they waited for, without kernel threads" },
    { kind: "stack", unit: NUMBER, leastTop: 1, series: kinds(host.blocked) }),
  ...pressurePanels(host),
  ...noticePanels(host),
];
