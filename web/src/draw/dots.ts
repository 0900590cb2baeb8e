// Single I/Os on a heat map.
import { clamp, grouped } from "./numbers";
import type { Pen } from "./pen";
import type { Spot } from "./plot";
import { plotted } from "./scales";
import type { Period } from "./time";
import type { Reading } from "./tooltip";

const REACH = 7;

/** One I/O: a dot where it was queued, with a tail for as long as it took. */
export interface Dot {
  us: number;
  /** It is drawn at this latency. */
  ns: number;
  /** The part of that which came before `us`. */
  earlyNs?: number;
  colour: string;
  /** It never completed, so `ns` is a lower bound. */
  isOpen?: boolean;
  isChosen?: boolean;
  readings: Reading[];
  onClick?: () => void;
}

const tailOf = ({ us, ns, earlyNs = 0 }: Dot): Period => ({ since_us: us - earlyNs / 1e3, until_us: us + (ns - earlyNs) / 1e3 });

export function paintDots(pen: Pen, dots: Dot[]): void {
  const y = (ns: number) => pen.y(plotted(ns));
  // Many tails of one colour would be a smear.
  const alike = grouped(dots, ({ colour }) => colour);
  for (const dot of dots) {
    const { ns, colour, isOpen, isChosen } = dot;
    pen.colour(isOpen ? "bad" : colour, isOpen || isChosen ? 1 : clamp(30 / (alike.get(colour)?.length ?? 1), 0.14, 0.7));
    pen.bar(tailOf(dot), y(ns) - 0.5, y(ns) + 0.5);
  }
  for (const { us, ns, colour, isOpen, isChosen } of [...dots].sort(
    (a, b) => Number(a.isChosen ?? 0) - Number(b.isChosen ?? 0),
  )) {
    const rings: [string, number][] = isChosen
      ? [
          ["ink", 7],
          ["paper", 5.5],
        ]
      : [];
    for (const [ring, radius] of [...rings, [isOpen ? "bad" : colour, isChosen ? 4 : dots.length > 400 ? 2.2 : 3] as const]) {
      pen.colour(ring);
      pen.dot(pen.x(us), y(ns), radius);
    }
  }
}

/** The one that is pointed at, by its dot or else by its tail. */
export function nearestDot(
  dots: Dot[],
  { x, y }: Spot,
  xOf: (us: number) => number,
  yOf: (ns: number) => number,
): Dot | undefined {
  const distance = (dot: Dot) => {
    const [right, below] = [x - xOf(dot.us), y - yOf(dot.ns)];
    const isOnTail = x >= xOf(tailOf(dot).since_us) && x <= xOf(tailOf(dot).until_us) && Math.abs(below) < 2;
    return Math.min(Math.hypot(right, below), isOnTail ? REACH - 2 + Math.abs(below) : Infinity);
  };
  const near = dots.map((dot) => ({ dot, away: distance(dot) })).filter(({ away }) => away <= REACH);
  return near.sort((a, b) => a.away - b.away)[0]?.dot;
}
