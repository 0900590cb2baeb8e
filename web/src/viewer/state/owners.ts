// How owners look, wherever they appear.
import { Palette } from "../../draw/theme";
import type { Owner } from "./answers";
import { leading } from "./queries";

const palette = new Palette();

/** For kinds of wait, writeback and pressure. */
export const kindPalette = new Palette();

/** For owners that are shown together. Null is all the others. */
export function coloursOf(owners: (Owner | null)[]): string[] {
  return palette.colours(owners.map((owner) => (owner && owner.key !== "unknown" ? owner.key : null)));
}

/** Its part in the leading finding. */
export function roleOf({ key }: Owner, host: string): string | null {
  if ((leading.value?.host ?? host) !== host) return null;
  const roles = [key === leading.value?.culprit_key && "culprit", key === leading.value?.victim_key && "victim"];
  return roles.filter(Boolean).join(" and ") || null;
}

export const labelOf = (owner: Owner | null, host: string): string =>
  owner ? [owner.name, roleOf(owner, host) && `(${roleOf(owner, host)})`].filter(Boolean).join(" ") : "all others";
