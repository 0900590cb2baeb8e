// The page's frame: the bar, the tabs and the side panel.
import type { FunctionComponent } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { toggleTheme } from "./keys";
import { Filters } from "./parts/filters";
import { Help, toggleHelp } from "./parts/help";
import { Icon, IconButton } from "./parts/icon";
import { Guarded, Loading, Warnings } from "./parts/states";
import { TabLink } from "./parts/link";
import { TimeBar } from "./parts/timebar";
import { Side } from "./side/side";
import { toggleSide } from "./state/actions";
import { type Tab, TABS, view } from "./state/address";
import { chartWidth, isBusy, leading, nameOf } from "./state/queries";
import { outage, recording } from "./state/recording";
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
      <nav class="tabs" aria-label="Views">
        {TABS.map((name) => (
          <TabLink to={{ tab: name }} isCurrent={name === tab}>
            {PAGES[name][0]}
          </TabLink>
        ))}
      </nav>
      {tab !== "sql" && <TimeBar />}
      <div class="main-body" ref={body}>
        <Guarded key={tab}>
          {tab === "timeline" && <Warnings of={[recording.value]} />}
          <Page />
        </Guarded>
      </div>
    </main>
  );
}

export function App() {
  const path = recording.value?.path;
  const { side, tab } = view.value;
  return (
    <>
      <header class="top">
        <h1>
          <Icon name="logo" />
          ioquery
        </h1>
        <bdi class="path" title={path}>
          {path}
        </bdi>
        {recording.value && tab !== "sql" && <Filters />}
        <div class="tools">
          <IconButton
            icon="side"
            label={side === "closed" ? "Show the side panel" : "Hide the side panel"}
            shortcut="b"
            onClick={toggleSide}
          />
          <IconButton icon="theme" label="Light or dark" shortcut="t" onClick={toggleTheme} />
          <IconButton icon="help" label="Keys" shortcut="?" onClick={toggleHelp} />
        </div>
        {isBusy.value && <i class="busy" />}
      </header>
      {outage.value && (
        <p class="outage" role="alert">
          {outage.value} This page keeps trying.
        </p>
      )}
      {recording.value ? (
        <div class="columns">
          <Main />
          {side !== "closed" && <Side />}
        </div>
      ) : (
        !outage.value && <Loading>Opening the recording…</Loading>
      )}
      <Help />
    </>
  );
}
