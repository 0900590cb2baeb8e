// The times of the axis, with findings and snapshots marked above them.
import { type Hover, Plot, type PlotOptions, type Spot } from "./plot";
import { button, element, visible } from "./text";
import { lengthOf, overlaps, type Period, widened } from "./time";
import type { Reading } from "./tooltip";

const ROW_HEIGHT = 21;
const MOST_ROWS = 3;
const NARROWEST_FLAG = 22;
/** About how much of the axis that covers. */
const NARROWEST_FLAG_SHARE = 0.03;

export interface Flag extends Period {
  label: string;
  kind: "finding" | "snapshot";
  /** More about it, for the tooltip. */
  detail?: string;
  isChosen?: boolean;
  onClick(): void;
}

export class Ruler extends Plot<PlotOptions & { flags: Flag[] }> {
  private readonly strip = this.area.appendChild(element("div", "flags"));
  private placed: { flag: Flag; node: HTMLElement; row: number }[] = [];

  /** Use this in place of `set`: it works out the height. Flags that overlap get rows of their own. */
  setFlags(flags: Flag[]): this {
    const focused = this.placed.findIndex(({ node }) => node === document.activeElement);
    const reachUs = NARROWEST_FLAG_SHARE * lengthOf(this.axis.whole);
    this.placed = [];
    for (const flag of flags) {
      const isFree = (row: number) =>
        !this.placed.some((other) => other.row === row && overlaps(other.flag, widened(flag, 0, reachUs)));
      const row = Array.from({ length: MOST_ROWS }, (_, index) => index).find(isFree) ?? MOST_ROWS - 1;
      const node = button(flag.label, flag.onClick, `flag ${flag.kind}${flag.isChosen ? " chosen" : ""}`);
      node.ariaLabel = visible(flag.label);
      node.style.top = `${row * ROW_HEIGHT}px`;
      this.placed.push({ flag, node, row });
    }
    // The first is the most important, so it lies on top.
    for (const [index, { node }] of this.placed.entries()) node.style.zIndex = String(flags.length - index);
    this.strip.replaceChildren(...this.placed.map(({ node }) => node));
    this.set({
      title: "Time axis",
      height: ROW_HEIGHT * Math.max(0.3, ...this.placed.map(({ row }) => row + 1)),
      hasTimes: true,
      flags,
    });
    this.area.role = "group";
    this.area.style.bottom = "0";
    this.placed[focused]?.node.focus({ preventScroll: true });
    return this;
  }

  protected override get margin(): number {
    return 0;
  }

  protected override paint(): void {
    for (const { flag, node } of this.placed) {
      node.hidden = !overlaps(flag, this.axis.shown);
      this.axis.place(node, flag);
      node.style.left = `min(${node.style.left}, 100% - ${NARROWEST_FLAG}px)`;
      node.style.minWidth = `${NARROWEST_FLAG}px`;
    }
  }

  protected read(_spot: Spot): Hover | null {
    const flag = this.placed.find(({ node }) => node.matches(":hover"))?.flag;
    const readings: Reading[] = flag ? [[flag.label, "", flag.kind]] : [];
    return flag ? { period: flag, readings, hint: flag.detail } : null;
  }
}
