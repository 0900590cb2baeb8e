// The side panel.
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { TabLink } from "../parts/link";
import { Guarded } from "../parts/states";
import { view } from "../state/address";
import { findings, ranked } from "../state/queries";
import { Explain } from "./explain";
import { Findings } from "./findings";
import { Patch } from "./patch";
import { Tables } from "./tables";

function Splitter() {
  const resize = ({ currentTarget, pointerId, clientX }: PointerEvent) =>
    (currentTarget as Element).hasPointerCapture(pointerId) &&
    document.body.style.setProperty("--side", `${innerWidth - clientX}px`);
  return (
    <div
      class="splitter"
      onPointerDown={({ currentTarget, pointerId }) => currentTarget.setPointerCapture(pointerId)}
      onPointerMove={resize}
    />
  );
}

/** While it is behind another it keeps its place and its focus, so that a list can be worked through. */
function Sheet({ isShown, children }: { isShown: boolean; children: ComponentChildren }) {
  const sheet = useRef<HTMLDivElement>(null);
  const lastFocused = useRef<HTMLElement | null>(null);
  useLayoutEffect(() => {
    const focused = document.activeElement;
    const next = focused?.closest(".behind") ? sheet.current : focused === document.body ? lastFocused.current : null;
    if (isShown) next?.focus({ preventScroll: true });
  }, [isShown]);
  return (
    <div
      ref={sheet}
      class={`side-body ${isShown ? "" : "behind"}`}
      tabIndex={-1}
      onFocusIn={({ target }) => (lastFocused.current = target as HTMLElement)}
    >
      <Guarded>{children}</Guarded>
    </div>
  );
}

export function Side() {
  const { tab, side, patch, io } = view.value;
  const shown = tab === "sql" ? "tables" : (side === "patch" && patch) || (side === "io" && io) ? side : "findings";
  return (
    <aside aria-label="Details">
      <Splitter />
      <nav class="tabs" aria-label="Details">
        {shown === "tables" ? (
          <span aria-current>Tables</span>
        ) : (
          <>
            <TabLink to={{ side: "findings" }} isCurrent={shown === "findings"}>
              Findings{findings.latest.value && <span class="count">{ranked.value.length}</span>}
            </TabLink>
            {patch && (
              <TabLink to={{ side: "patch" }} isCurrent={shown === "patch"}>
                Patch
              </TabLink>
            )}
            {io && (
              <TabLink to={{ side: "io" }} isCurrent={shown === "io"}>
                I/O
              </TabLink>
            )}
          </>
        )}
      </nav>
      <div class="sheets">
        {shown === "tables" && (
          <Sheet isShown>
            <Tables />
          </Sheet>
        )}
        {shown === "findings" && (
          <Sheet isShown>
            <Findings />
          </Sheet>
        )}
        {(shown === "patch" || shown === "io") && patch && (
          <Sheet isShown={shown === "patch"}>
            <Patch patch={patch} />
          </Sheet>
        )}
        {shown === "io" && io && (
          <Sheet isShown>
            <Explain io={io} />
          </Sheet>
        )}
      </div>
    </aside>
  );
}
