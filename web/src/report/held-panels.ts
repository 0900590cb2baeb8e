// Whom each throttle held, and when the flushers were at work.
import { LANE_HEIGHT, Lanes } from "../draw/lanes";
import { grouped, highest, sum } from "../draw/numbers";
import { duration, percent, type Unit } from "../draw/units";
import type { HeldLane } from "./data";
import { type Panel, panel } from "./panel";
import { AT_ONCE, axis, bins, coloursOf, dense, nameOf, report } from "./report";

const LARGE_HEIGHT = 220;
const TITLES = new Map([
  ["dirty", "Writers stalled for dirty pages"],
  ["io_max", "I/O held by io.max"],
  ["qos", "I/O held by wbt, iolatency or iocost"],
  ["tag", "I/O waiting for a free request"],
  ["writeback", "Writeback"],
]);
const AT_ONCE_UNIT: Unit = { base: 1000, format: (value) => (value > 1 ? `${value.toFixed(1)} at once` : percent(value)) };

function heldPanel(own: HeldLane[]): Panel {
  const [{ host, device, name }] = own;
  const ranked = own.map((lane) => ({ lane, ns: sum(lane.busy_ns) })).sort((a, b) => b.ns - a.ns);
  const colours = name === "writeback" ? ["series-6"] : coloursOf(ranked.map(({ lane }) => lane.owner));
  const lanes = ranked.map(({ lane, ns }, index) => ({
    label: name === "writeback" ? "the flushers' passes" : lane.who ?? nameOf(lane.owner),
    note: `${duration(ns)} in all`,
    colour: colours[index],
    values: dense(lane, "busy_ns", AT_ONCE),
  }));
  const full = Math.max(1, ...lanes.map(({ values }) => Number(highest(values).toFixed(1))));
  const note = full > 1 ? "The share of the time, or how many at once" : "The share of the time";
  const kind = name === "writeback" ? name : "throttle";
  return panel({ kind, name, host, device, title: TITLES.get(name) ?? name, note }, new Lanes(axis), (isLarge) => {
    const height = LANE_HEIGHT * lanes.length;
    return { bins, lanes, full, unit: AT_ONCE_UNIT, height: isLarge ? Math.max(1.5 * height, kind === "throttle" ? Math.min(LARGE_HEIGHT, 4 * height) : 0) : height };
  });
}

export const heldPanels = (): Panel[] =>
  [...grouped(report.lanes, ({ host, device, name }) => JSON.stringify([host, device, name])).values()].map(heldPanel);
