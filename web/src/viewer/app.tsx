// The page's frame: the bar, the tabs and the side panel.
import type { ComponentChildren, FunctionComponent } from "preact";
import { useErrorBoundary, useLayoutEffect, useRef } from "preact/hooks";
import { toggleTheme } from "./keys";
import { Filters } from "./parts/filters";
import { Help, toggleHelp } from "./parts/help";
import { Icon, IconButton } from "./parts/icon";
import { Failure, Loading, Warnings } from "./parts/states";
import { TimeBar } from "./parts/timebar";
import { Explain } from "./side/explain";
import { Findings } from "./side/findings";
import { Patch } from "./side/patch";
import { Tables } from "./side/tables";
import { toggleSide } from "./state/actions";
import { linkTo, type Tab, TABS, view, type View } from "./state/address";
import { chartWidth, findings, isBusy, leading, nameOf, ranked } from "./state/queries";
import { outage, recording } from "./state/recording";
import { messageOf } from "./state/server";
import { Blame } from "./tabs/blame";
import { Devices } from "./tabs/devices";
import { Flame } from "./tabs/flame";
import { Slowest } from "./tabs/slowest";
import { Sql } from "./tabs/sql";
import { Timeline } from "./tabs/timeline";

const PAGES: Record<Tab, [string, FunctionComponent]> = {
  timeline: ["Timeline", Timeline],
  slowest: ["Slowest I/Os", Slowest],
  blame: ["Who waited", Blame],
  flame: ["Flame graph", Flame],
  devices: ["Devices", Devices],
  sql: ["SQL", Sql],
};

const TabLink = ({ to, isCurrent, children }: { to: Partial<View>; isCurrent: boolean; children: ComponentChildren }) =>
  <a href={linkTo(to)} aria-current={isCurrent}>{children}</a>;

/** A fault in one part leaves the others working. */
function Guarded({ children }: { children: ComponentChildren }) {
  const [error, retry] = useErrorBoundary(reportError);
  return error ? <Failure message={`This could not be drawn: ${messageOf(error)}`} retry={retry} /> : <>{children}</>;
}

function Splitter() {
  const resize = ({ currentTarget, pointerId, clientX }: PointerEvent) =>
    (currentTarget as Element).hasPointerCapture(pointerId) && document.body.style.setProperty("--side", `${innerWidth - clientX}px`);
  return <div class="splitter" onPointerDown={({ currentTarget, pointerId }) => currentTarget.setPointerCapture(pointerId)} onPointerMove={resize} />;
}

function Side() {
  const { tab, side, patch, io } = view.value;
  const shown = tab === "sql" ? "tables" : (side === "patch" && patch) || (side === "io" && io) ? side : "findings";
  return (
    <aside aria-label="Details">
      <Splitter />
      <nav class="tabs" aria-label="Details">
        {shown === "tables" ? <span aria-current>Tables</span> : (
          <>
            <TabLink to={{ side: "findings" }} isCurrent={shown === "findings"}>Findings{findings.latest.value && <span class="count">{ranked.value.length}</span>}</TabLink>
            {patch && <TabLink to={{ side: "patch" }} isCurrent={shown === "patch"}>Patch</TabLink>}
            {io && <TabLink to={{ side: "io" }} isCurrent={shown === "io"}>I/O</TabLink>}
          </>
        )}
      </nav>
      <div class="side-body" key={shown}>
        <Guarded>
          {shown === "tables" && <Tables />}
          {shown === "findings" && <Findings />}
          {shown === "patch" && patch && <Patch patch={patch} />}
          {shown === "io" && io && <Explain io={io} />}
        </Guarded>
      </div>
    </aside>
  );
}

function Main() {
  const { tab } = view.value;
  const Page = PAGES[tab][1];
  const [main, body] = [useRef<HTMLElement>(null), useRef<HTMLDivElement>(null)];
  useLayoutEffect(() => {
    const resizing = new ResizeObserver(([{ contentRect }]) => (chartWidth.value = contentRect.width));
    if (main.current) resizing.observe(main.current);
    return () => resizing.disconnect();
  }, []);
  useLayoutEffect(() => void body.current?.scrollTo(0, 0), [tab, leading.value && nameOf(leading.value)]);
  return (
    <main ref={main} aria-busy={isBusy.value}>
      <nav class="tabs" aria-label="Views">{TABS.map((name) => <TabLink to={{ tab: name }} isCurrent={name === tab}>{PAGES[name][0]}</TabLink>)}</nav>
      {tab !== "sql" && <TimeBar />}
      <div class="main-body" ref={body}><Guarded key={tab}>{tab === "timeline" && <Warnings of={[recording.value]} />}<Page /></Guarded></div>
    </main>
  );
}

export function App() {
  const path = recording.value?.path;
  const { side, tab } = view.value;
  return (
    <>
      <header class="top">
        <h1><Icon name="logo" />ioquery</h1>
        <bdi class="path" title={path}>{path}</bdi>
        {recording.value && tab !== "sql" && <Filters />}
        <div class="tools">
          <IconButton icon="side" label={side === "closed" ? "Show the side panel" : "Hide the side panel"} shortcut="b" onClick={toggleSide} />
          <IconButton icon="theme" label="Light or dark" shortcut="t" onClick={toggleTheme} />
          <IconButton icon="help" label="Keys" shortcut="?" onClick={toggleHelp} />
        </div>
        {isBusy.value && <i class="busy" />}
      </header>
      {outage.value && <p class="outage" role="alert">{outage.value} This page keeps trying.</p>}
      {recording.value ? <div class="columns"><Main />{side !== "closed" && <Side />}</div> : !outage.value && <Loading>Opening the recording…</Loading>}
      <Help />
    </>
  );
}
