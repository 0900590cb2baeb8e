// The page's keys and the wheel. parts/help.tsx lists them.
import { listenToKeys, zoomKeys } from "../draw/keys";
import { setTheme } from "../draw/theme";
import { toggleHelp } from "./parts/help";
import { toggleFollowing } from "./parts/timebar";
import { closeSelection, goToFinding, toggleSide } from "./state/actions";
import { go, TABS, view } from "./state/address";
import { leading, ranked } from "./state/queries";
import { axis } from "./state/recording";

/** The wheel's pixels that double the period. */
const WHEEL_DOUBLING = 240;

export function restoreTheme(): void {
  const kept = localStorage.getItem("theme");
  setTheme(kept === "light" || kept === "dark" ? kept : null);
}

/** Going back to the system's theme follows the system again. */
export function toggleTheme(): void {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const wanted = (document.documentElement.dataset.theme ?? system) === "dark" ? "light" : "dark";
  localStorage.setItem("theme", wanted === system ? "" : wanted);
  restoreTheme();
}

function stepFinding(step: number): void {
  const all = ranked.value.map(({ finding }) => finding);
  if (!leading.value) return;
  // The first leads before any is chosen, and has not been gone to yet.
  goToFinding(view.value.finding ? all[(all.indexOf(leading.value) + step + all.length) % all.length] : leading.value);
}

/** The first that there is of `selectors`, or the next of its kind. */
function focusNext(...selectors: string[]): void {
  const all =
    selectors
      .map((selector) =>
        [...document.querySelectorAll<HTMLElement>(selector)].filter((node) =>
          node.checkVisibility({ visibilityProperty: true }),
        ),
      )
      .find(({ length }) => length) ?? [];
  all[(all.findIndex((node) => node === document.activeElement) + 1) % all.length]?.focus();
}

function zoomWithWheel(event: WheelEvent): void {
  const area = event.target instanceof Element && event.target.closest(".plot-area")?.getBoundingClientRect();
  if (!area || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  const [share, growth] = [(event.clientX - area.left) / area.width, 2 ** (event.deltaY / WHEEL_DOUBLING) - 1];
  axis().moveEnds(-growth * share, growth * (1 - share));
}

export function listenToUser(): void {
  listenToKeys({
    ...zoomKeys(axis()),
    ...Object.fromEntries(TABS.map((tab, index) => [index + 1, () => go({ tab })])),
    n: () => stepFinding(1),
    p: () => stepFinding(-1),
    h: () => focusNext(".heat .plot-area"),
    i: () => focusNext("aside .ios button", "main .ios button"),
    "/": () => focusNext(".picker > button", ".cm-content"),
    l: toggleFollowing,
    b: toggleSide,
    t: toggleTheme,
    "?": toggleHelp,
    Escape: closeSelection,
  });
  addEventListener("wheel", zoomWithWheel, { passive: false });
}
