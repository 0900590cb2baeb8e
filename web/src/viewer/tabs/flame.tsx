// Blocked time by task and kernel stack, with the root at the top.
import { hierarchy, partition } from "d3-hierarchy";
import { useMemo, useState } from "preact/hooks";
import { grouped, sum } from "../../draw/numbers";
import { element } from "../../draw/text";
import { hideTooltip, readingList, showTooltip } from "../../draw/tooltip";
import { duration, percent } from "../../draw/units";
import { Swatch } from "../parts/ios";
import { Answered, Nothing, Panel } from "../parts/states";
import { go, view } from "../state/address";
import type { Flame as Stacks } from "../state/answers";
import { kindPalette } from "../state/owners";
import { flame } from "../state/queries";
import { opened } from "../state/recording";

const ROW_HEIGHT = 20;
const NARROWEST_SHARE = 0.002;
const NARROWEST_LABELLED_SHARE = 0.035;
/** A frame with less than this of one kind of wait is grey. */
const LEAST_COLOURED_SHARE = 0.8;

/** The stacks that begin with `path`. */
interface Frame {
  path: string[];
  stacks: Stacks["stacks"];
}

const blocked = (stacks: Stacks["stacks"]) => sum(stacks.map(({ blocked_ns }) => blocked_ns));
const byKind = (stacks: Stacks["stacks"]) =>
  [...grouped(stacks, ({ kind }) => kind)].map(([kind, own]) => ({ kind, ns: blocked(own) })).sort((a, b) => b.ns - a.ns);

const calleesOf = ({ path, stacks }: Frame): Frame[] =>
  [
    ...grouped(
      stacks.filter(({ frames }) => frames.length > path.length),
      ({ frames }) => frames[path.length],
    ),
  ].map(([name, own]) => ({ path: [...path, name], stacks: own }));

function layOut(stacks: Stacks["stacks"], root: string[]) {
  const within = stacks.filter(({ frames }) => root.every((name, depth) => frames[depth] === name));
  const tree = hierarchy<Frame>(within.length ? { path: root, stacks: within } : { path: [], stacks }, calleesOf)
    .sum(({ path, stacks }) => blocked(stacks.filter(({ frames }) => frames.length === path.length)))
    .sort((a, b) => (b.value ?? 0) - (a.value ?? 0));
  const frames: (Frame & { left: number; width: number })[] = [];
  partition<Frame>()(tree).eachBefore(
    ({ data, x0, x1 }) => x1 - x0 >= NARROWEST_SHARE && frames.push({ ...data, left: x0, width: x1 - x0 }),
  );
  const callers = tree.data.path.map((_, depth) => ({
    ...tree.data,
    path: root.slice(0, depth),
    left: 0,
    width: 1,
    isCaller: true,
  }));
  return [...callers, ...frames.map((frame) => ({ ...frame, isCaller: false }))];
}

function Graph({ stacks, search }: { stacks: Stacks["stacks"]; search: string }) {
  const frames = useMemo(() => layOut(stacks, view.value.frame), [stacks, JSON.stringify(view.value.frame)]);
  const kinds = byKind(stacks);
  const colours = kindPalette.colours(kinds.map(({ kind }) => kind));
  const colourOf = (kind: string) => colours[kinds.findIndex((other) => other.kind === kind)];
  const all = blocked(stacks);
  const box = ({ path, stacks: own, left, width, isCaller }: (typeof frames)[number]) => {
    const name = path.at(-1) ?? "all";
    const shares = byKind(own);
    const describe = (x: number, y: number) =>
      showTooltip(
        x,
        y,
        element("b", "", name),
        !isCaller &&
          readingList([
            ["blocked", `${duration(blocked(own))}, ${percent(blocked(own) / all)} of all`],
            ...shares.map(({ kind, ns }): [string, string, string] => [kind, duration(ns), colourOf(kind)]),
          ]),
      );
    const isDim = isCaller || !name.toLowerCase().includes(search.toLowerCase());
    const style = {
      left: `${100 * left}%`,
      width: `${100 * width}%`,
      top: `${path.length * ROW_HEIGHT}px`,
      "--hue": `var(--${shares[0].ns >= LEAST_COLOURED_SHARE * blocked(own) && !isCaller ? colourOf(shares[0].kind) : "others"})`,
    };
    return (
      <button
        key={JSON.stringify(path)}
        class={`${isDim ? "dim" : ""} ${width < NARROWEST_LABELLED_SHARE ? "thin" : ""}`}
        style={style}
        onClick={() => go({ frame: path })}
        onPointerMove={({ clientX, clientY }) => describe(clientX, clientY)}
        onPointerLeave={hideTooltip}
        onBlur={hideTooltip}
        onFocus={({ currentTarget }) =>
          describe(currentTarget.getBoundingClientRect().left, currentTarget.getBoundingClientRect().bottom)
        }
      >
        {name}
        {!isCaller && <span> {duration(blocked(own))}</span>}
      </button>
    );
  };
  return (
    <>
      <div class="legend flush">
        {kinds.map(({ kind, ns }) => (
          <span>
            <Swatch colour={colourOf(kind)} />
            {kind} {duration(ns)}
          </span>
        ))}
      </div>
      <div class="flame" style={{ height: `${ROW_HEIGHT * (1 + Math.max(...frames.map(({ path }) => path.length)))}px` }}>
        {frames.map(box)}
      </div>
    </>
  );
}

function Blocked({ answer }: { answer: Stacks }) {
  const [search, setSearch] = useState("");
  const { hasKernelThreads } = view.value;
  const stacks = useMemo(
    () => answer.stacks.filter((stack) => hasKernelThreads || !stack.is_kernel_thread),
    [answer, hasKernelThreads],
  );
  if (!opened().hosts.some(({ has }) => has.waits))
    return (
      <div class="state empty">
        <p>Sleeps in the kernel were not recorded, so there are no stacks to draw.</p>
      </div>
    );
  const tools = (
    <>
      <label>
        <input type="checkbox" checked={hasKernelThreads} onChange={() => go({ hasKernelThreads: !hasKernelThreads })} /> Kernel
        threads
      </label>
      <input
        type="text"
        placeholder="Find a function"
        aria-label="Find a function"
        value={search}
        onInput={({ currentTarget }) => setSearch(currentTarget.value)}
      />
    </>
  );
  return (
    <Panel title="Blocked time" about="by task and kernel stack · click to enlarge" tools={tools} sql={answer.sql}>
      {stacks.length ? <Graph stacks={stacks} search={search} /> : <Nothing>No task was recorded asleep</Nothing>}
      {Boolean(answer.left_out_ns) && (
        <p class="muted footnote">Shorter stacks, of {duration(answer.left_out_ns)} in all, are left out.</p>
      )}
    </Panel>
  );
}

export const Flame = () => (
  <Answered query={flame} doing="Summing the stacks…">
    {(answer) => <Blocked answer={answer} />}
  </Answered>
);
