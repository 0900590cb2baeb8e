/** Null means not observed. */
export type Measure = number | null;

export const clamp = (value: number, least: number, most: number): number => Math.max(least, Math.min(most, value));

export const sum = (values: readonly Measure[]): number => values.reduce<number>((total, value) => total + (value ?? 0), 0);

/** At least 0. Unlike `Math.max`, it takes any number of values. */
export const highest = (values: readonly Measure[]): number =>
  values.reduce<number>((most, value) => Math.max(most, value ?? 0), 0);

/** In the order in which their keys first appear. */
export function grouped<Item>(items: readonly Item[], keyOf: (item: Item) => string): Map<string, Item[]> {
  const groups = new Map<string, Item[]>();
  for (const item of items) groups.get(keyOf(item))?.push(item) ?? groups.set(keyOf(item), [item]);
  return groups;
}
