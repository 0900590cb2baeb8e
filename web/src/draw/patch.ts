// A patch of a heat map, and choosing one with the keyboard.
import { clamp } from "./numbers";
import type { Period } from "./time";

/** A period and the buckets from `low` to `high`, both included. */
export interface Patch extends Period {
  low: number;
  high: number;
}

/** The same in bins, from `first` to `last`. */
export interface Cells {
  first: number;
  last: number;
  low: number;
  high: number;
}

export const PATCH_KEYS = "Arrows move it, Shift and arrows resize it, Enter selects it, Escape leaves it";

const STEPS_ACROSS = 40;
const ARROWS = new Map([
  ["ArrowLeft", [-1, 0]],
  ["ArrowRight", [1, 0]],
  ["ArrowUp", [0, 1]],
  ["ArrowDown", [0, -1]],
]);

/** Moved or resized within `bounds`, or null if the key is no arrow. */
export function steered(cells: Cells, bounds: Cells, { key, shiftKey }: KeyboardEvent): Cells | null {
  const arrow = ARROWS.get(key);
  if (!arrow) return null;
  const [across, up] = [arrow[0] * Math.ceil((bounds.last - bounds.first + 1) / STEPS_ACROSS), arrow[1]];
  const { first, last, low, high } = cells;
  if (shiftKey) return { first, high, last: clamp(last + across, first, bounds.last), low: clamp(low + up, bounds.low, high) };
  const [right, higher] = [
    clamp(across, bounds.first - first, bounds.last - last),
    clamp(up, bounds.low - low, bounds.high - high),
  ];
  return { first: first + right, last: last + right, low: low + higher, high: high + higher };
}
