import type { TimeAxis } from "./axis";

const TEXT_INPUTS = "input:not([type=checkbox], [type=radio]), textarea, select, [contenteditable=true]";

/** The keys work wherever the focus is, except in a text input or where a control has used them. */
export function listenToKeys(actions: Record<string, () => void>): void {
  addEventListener("keydown", (event) => {
    const isTyping = event.target instanceof Element && event.target.closest(TEXT_INPUTS);
    if (isTyping || event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
    // With Shift, the arrows still scroll a wide table.
    if (!Object.hasOwn(actions, event.key) || (event.shiftKey && event.key.startsWith("Arrow"))) return;
    event.preventDefault();
    actions[event.key]();
  });
}

/** For `listenToKeys`. W, A, S and D are as in Perfetto. */
export const zoomKeys = ({ zoomIn, zoomOut, earlier, later, reset }: TimeAxis): Record<string, () => void> => ({
  "+": zoomIn,
  "=": zoomIn,
  w: zoomIn,
  "-": zoomOut,
  s: zoomOut,
  0: reset,
  ArrowLeft: earlier,
  a: earlier,
  ArrowRight: later,
  d: later,
});
