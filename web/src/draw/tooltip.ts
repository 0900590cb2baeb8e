// The page's one tooltip.
import { type Child, element } from "./text";
import { swatch } from "./theme";

export type Reading = [label: string, value: string, colour?: string];

const tooltip = element("div", "tooltip");
tooltip.id = "tooltip";
tooltip.role = "tooltip";
tooltip.hidden = true;
addEventListener("scroll", hideTooltip, { capture: true, passive: true });
addEventListener("keydown", ({ key }) => key === "Escape" && hideTooltip());

/** Beside a point of the window, on whichever side has room. */
export function showTooltip(x: number, y: number, ...content: Child[]): void {
  if (!tooltip.isConnected) document.body.append(tooltip);
  tooltip.replaceChildren(element("div", "", ...content));
  tooltip.hidden = false;
  const beside = (point: number, length: number, room: number) =>
    Math.max(4, point + length + 20 > room ? point - length - 14 : point + 14);
  const { clientWidth, clientHeight } = document.documentElement;
  tooltip.style.translate = `${beside(x, tooltip.offsetWidth, clientWidth)}px ${beside(y, tooltip.offsetHeight, clientHeight)}px`;
}

export function hideTooltip(): void {
  tooltip.hidden = true;
}

export const readingList = (readings: Reading[]): HTMLElement =>
  element(
    "dl",
    "",
    ...readings.flatMap(([label, value, colour]) => [
      element("dt", "", colour && swatch(colour), label),
      element("dd", "", value),
    ]),
  );

/** Explains `node` on hover and on focus. */
export function explained<Node extends HTMLElement>(node: Node, meaning: string): Node {
  const show = () => {
    const { left, bottom } = node.getBoundingClientRect();
    showTooltip(left - 14, bottom - 8, meaning);
  };
  node.setAttribute("aria-description", meaning);
  node.onpointerenter = show;
  // Focus may scroll, which hides the tooltip.
  node.onfocus = () => requestAnimationFrame(() => document.activeElement === node && show());
  node.onpointerleave = node.onblur = hideTooltip;
  return node;
}
