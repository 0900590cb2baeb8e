// Puts the charts that show the leading finding first and large, and folds away those with little in them.
import { grouped } from "../draw/numbers";
import { type Child, element } from "../draw/text";
import { counted } from "../draw/units";
import type { Finding } from "./data";
import type { Panel } from "./panel";
import { leadingFinding, placeOf, report } from "./report";

/** Charts of fewer I/Os than this are mostly empty. */
const FEW_IOS = 100;
const OF_IOS = ["heat", "percentiles", "stages", "throughput"];
const THROTTLES = new Map([["dirty_throttle", "dirty"], ["cgroup_limit", "io_max"]]);
/** They add little to the chart of their kind that comes before them. */
const LESSER = ["directions", "sync-rate"];

function shows({ kind, name = kind, host, device }: Panel, finding: Finding): boolean {
  if (host !== finding.host || LESSER.includes(name)) return false;
  if (kind === "throttle" && name !== THROTTLES.get(finding.cause)) return false;
  return device === null || device === finding.device;
}

const section = (className: string, title: Child[], ...content: Child[]) => element("div", `card ${className}`, element("h3", "", ...title), ...content);
const figures = (panels: Panel[]) => panels.map(({ figure }) => figure);
const aside = (text: string) => element("bdi", "muted", ` ${text}`);

function placeSection(own: Panel[], hasLead: boolean): HTMLElement {
  const [{ host, device }] = own;
  if (device === null) return section("host", ["Waits", aside(`on ${host}`)], ...figures(own));
  const disk = report.devices.find((other) => other.host === host && other.device === device);
  const isSparse = ({ kind }: Panel) => disk !== undefined && disk.ios < FEW_IOS && OF_IOS.includes(kind) && (hasLead || kind !== "heat");
  const sparse = own.filter(isSparse);
  const about = [disk?.label, disk && counted(disk.ios, "I/O")].filter(Boolean).join(" · ");
  return section("device", [element("bdi", "", placeOf({ host, device })), aside(about)],
    ...figures(own.filter((panel) => !isSparse(panel))),
    sparse.length > 0 && element("details", "sparse",
      element("summary", "", `${counted(sparse.length, "more chart")}, with only ${counted(disk?.ios ?? 0, "I/O")} to show`), ...figures(sparse)));
}

export function layOut(holder: HTMLElement, panels: Panel[]): void {
  const finding = leadingFinding();
  const first = finding?.panels.flatMap((kind) => panels.filter((panel) => panel.kind === kind && shows(panel, finding))) ?? [];
  const places = [...grouped(panels.filter((panel) => !first.includes(panel)), ({ host, device }) => JSON.stringify([host, device])).values()];
  const isOwn = ([{ host, device }]: Panel[]) => Number(host === finding?.host && device === finding.device);
  places.sort((a, b) => isOwn(b) - isOwn(a));
  const lead = finding && first.length > 0 && section("lead",
    [element("span", "rank", String(report.findings.indexOf(finding) + 1)), ` ${finding.title}`, aside(placeOf({ ...first[0], device: finding.device }))],
    ...figures(first));
  holder.replaceChildren(...(lead ? [lead] : []), ...places.map((own) => placeSection(own, first.length > 0)));
  for (const panel of panels) panel.draw(first.includes(panel));
}
