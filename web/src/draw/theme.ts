// Colours are named after the variables of theme.css, without their dashes.
import { element } from "./text";

const OWNER_COLOURS = Array.from({ length: 10 }, (_, index) => `series-${index + 1}`);
export const HEAT_COLOURS = Array.from({ length: 8 }, (_, index) => `heat-${index + 1}`);

const darkness = matchMedia("(prefers-color-scheme: dark)");
const resolved = new Map<string, string>();

/** A colour of the current theme, as a canvas needs it. */
export function themed(colour: string, opacity = 1): string {
  const key = `${colour} ${darkness.matches} ${document.documentElement.dataset.theme}`;
  if (!resolved.has(key)) {
    const probe = document.body.appendChild(element("i", ""));
    probe.style.color = `var(--${colour})`;
    resolved.set(key, getComputedStyle(probe).color);
    probe.remove();
  }
  return String(resolved.get(key)).replace(")", `, ${opacity})`);
}

/** Null follows the system. Charts follow by themselves; before printing, call `TimeAxis.redraw` too. */
export function setTheme(theme: "light" | "dark" | null): void {
  if (theme) document.documentElement.dataset.theme = theme;
  else delete document.documentElement.dataset.theme;
}

export function onThemeChange(listener: () => void): void {
  darkness.addEventListener("change", listener);
  new MutationObserver(listener).observe(document.documentElement, { attributeFilter: ["data-theme"] });
}

export function swatch(colour: string): HTMLElement {
  const node = element("i", "swatch");
  node.style.background = `var(--${colour})`;
  return node;
}

/** Gives each owner a colour, which it keeps from chart to chart unless it meets another that has the same. */
export class Palette {
  private readonly given = new Map<string, string>();
  private turn = 0;

  /** For keys that are drawn together. Null, for "all the others", is grey. */
  colours(keys: readonly (string | null)[]): string[] {
    const taken = new Map<string, string>();
    for (const key of keys) {
      const colour = key === null ? undefined : this.given.get(key);
      if (key !== null && colour && !taken.has(colour)) taken.set(colour, key);
    }
    return keys.map((key) => {
      if (key === null) return "others";
      let colour = this.given.get(key);
      if (!colour || taken.get(colour) !== key) {
        do colour = OWNER_COLOURS[this.turn++ % OWNER_COLOURS.length];
        while (taken.has(colour) && taken.size < OWNER_COLOURS.length);
        this.given.set(key, colour);
        taken.set(colour, key);
      }
      return colour;
    });
  }
}
