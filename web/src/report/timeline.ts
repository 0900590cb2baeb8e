// The charts, under a bar with the time axis and its controls.
import { listenToKeys, zoomKeys } from "../draw/keys";
import { Ruler } from "../draw/ruler";
import { button, element, visible } from "../draw/text";
import { widened } from "../draw/time";
import { counted, span } from "../draw/units";
import type { Finding } from "./data";
import { diskPanels } from "./disk-panels";
import { heldPanels } from "./held-panels";
import { hostPanels } from "./host-panels";
import { disks } from "./ios";
import { layOut } from "./layout";
import { axis, bins, clock, follow, lead, leadingFinding, report } from "./report";

const HELP = "Drag sideways to zoom, and double-click to reset. Keys: + and − zoom, ← and → pan, 0 resets. A gap means that nothing was observed.";

const panels = [...disks.flatMap(diskPanels), ...heldPanels(), ...report.host_charts.flatMap(hostPanels)];
const [charts, ruler] = [element("div", "charts"), new Ruler(axis)];
export const hasCharts = panels.length > 0;

/** Lets a finding decide the layout, and zooms to it. */
export function showFinding(finding: Finding): void {
  lead(finding);
  arrange();
  // The margin shows what normal looked like.
  axis.zoomTo(widened(finding, 1 / 8, 2 * bins.bin_us));
  charts.closest("section")?.scrollIntoView();
}

/** Call it once the timeline is on the page. */
export function arrange(): void {
  layOut(charts, panels);
  ruler.setFlags(report.findings.map((finding, index) => ({
    since_us: finding.since_us, until_us: finding.until_us, kind: "finding", label: `${index + 1}. ${finding.title}`,
    isChosen: finding === leadingFinding(), onClick: () => showFinding(finding),
  })));
}

function toolbar(): HTMLElement {
  const range = element("span", "");
  const [zoomIn, zoomOut, reset] = [button("+", axis.zoomIn), button("−", axis.zoomOut), button("Reset zoom", axis.reset)];
  [range.id, zoomIn.id, zoomOut.id, reset.id] = ["range", "zoom-in", "zoom-out", "reset"];
  [range.ariaLive, zoomIn.ariaLabel, zoomOut.ariaLabel] = ["polite", "Zoom in", "Zoom out"];
  follow(() => {
    range.textContent = visible(`${clock.period(axis.shown, { withZone: true })}, in bins of ${span(bins.bin_us)}`);
    // A button that is really disabled would swallow the keys while it has the focus.
    zoomIn.ariaDisabled = String(axis.isNarrowest);
    zoomOut.ariaDisabled = reset.ariaDisabled = String(axis.isWhole);
  });
  listenToKeys(zoomKeys(axis));
  return element("div", "toolbar", element("div", "controls", range, element("span", "actions", zoomIn, zoomOut, reset)), ruler.element);
}

/** The toolbar stays in view above whatever follows the zoom. */
export function timeline(...following: HTMLElement[]): HTMLElement[] {
  const leftOut = [
    report.more_devices && counted(report.more_devices, "more device"),
    report.more_hosts && `the waits of ${counted(report.more_hosts, "more host")}`,
  ].filter(Boolean);
  const lack = leftOut.length ? `Not shown: ${leftOut.join(", and ")}.` : !report.devices.length && "No I/O was recorded in this period.";
  const parts = hasCharts ? [element("p", "muted help", HELP), toolbar(), charts] : [];
  return [...parts, element("p", "muted", lack), ...following];
}
