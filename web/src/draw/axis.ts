// The time axis that all of a page's charts share.
import { clamp } from "./numbers";
import { onThemeChange } from "./theme";
import { type Clock, lengthOf, type Period } from "./time";

/** What an axis keeps in step. */
export interface Follower {
  redraw(): void;
  /** Null hides it. A period of no length is the cursor, and a longer one what is being dragged over. */
  point(at: Period | null): void;
}

export class TimeAxis {
  shown: Period;
  /** Called when the user has zoomed or moved, but not by `show`. */
  onZoom: (shown: Period) => void = () => {};
  readonly followers = new Set<Follower>();

  /** @param whole The most that can be shown. @param leastUs The least. */
  constructor(
    readonly clock: Clock,
    public whole: Period,
    readonly leastUs: number,
  ) {
    this.shown = whole;
    onThemeChange(() => this.redraw());
  }

  get isWhole(): boolean {
    return lengthOf(this.shown) >= lengthOf(this.whole);
  }

  get isNarrowest(): boolean {
    return lengthOf(this.shown) <= this.leastUs;
  }

  /** The nearest period that can be shown. */
  fitted(period: Period): Period {
    const length = Math.min(Math.max(Math.round(lengthOf(period)), this.leastUs), lengthOf(this.whole));
    const since_us = clamp(
      Math.round(period.since_us + (lengthOf(period) - length) / 2),
      this.whole.since_us,
      this.whole.until_us - length,
    );
    return { since_us, until_us: since_us + length };
  }

  show(period: Period): void {
    this.shown = this.fitted(period);
    this.point(null);
    this.redraw();
  }

  zoomTo(period: Period): void {
    this.show(period);
    this.onZoom(this.shown);
  }

  /** Moves each end by a share of the period shown. */
  moveEnds(start: number, end: number): void {
    const length = lengthOf(this.shown);
    this.zoomTo({ since_us: this.shown.since_us + start * length, until_us: this.shown.until_us + end * length });
  }

  readonly zoomIn = (): void => this.moveEnds(0.25, -0.25);
  readonly zoomOut = (): void => this.moveEnds(-0.5, 0.5);
  readonly earlier = (): void => this.moveEnds(-0.25, -0.25);
  readonly later = (): void => this.moveEnds(0.25, 0.25);
  readonly reset = (): void => this.zoomTo(this.whole);

  /** Where a time lies: 0 at the left edge and 1 at the right. */
  shareOf(us: number): number {
    return (us - this.shown.since_us) / (lengthOf(this.shown) || 1);
  }

  timeAt(share: number): number {
    return this.shown.since_us + share * lengthOf(this.shown);
  }

  /** Puts an absolutely positioned element over a period. */
  place(node: HTMLElement, { since_us, until_us }: Period): void {
    const [left, right] = [since_us, until_us].map((us) => 100 * clamp(this.shareOf(us), 0, 1));
    Object.assign(node.style, { left: `${left}%`, width: `${right - left}%` });
  }

  /** Draws every chart at once, at its present width. */
  redraw(): void {
    for (const follower of this.followers) follower.redraw();
  }

  point(at: Period | null): void {
    for (const follower of this.followers) follower.point(at);
  }
}
