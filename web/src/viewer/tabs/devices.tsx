// The stack of devices, with the time that an I/O spends in each.
import { highest, sum } from "../../draw/numbers";
import { count, duration, size } from "../../draw/units";
import { Term } from "../parts/drawn";
import { Swatch } from "../parts/ios";
import { Answered, Nothing, Panel } from "../parts/states";
import { go } from "../state/address";
import type { Disk, Layer, Picture } from "../state/answers";
import { picture } from "../state/queries";
import { hasSeveralHosts, opened, place } from "../state/recording";

export const PARTS = [
  { field: "held_ns", name: "held", colour: "held" },
  { field: "own_ns", name: "in this layer", colour: "queue" },
  { field: "below_ns", name: "below", colour: "device" },
] as const;

const described = ({ host, device }: Disk) => opened().disks.find((disk) => disk.host === host && disk.device === device);

/** Each volume is followed by the disks beneath it. A disk that several share comes under each. */
function inOrder(layers: Layer[]): { layer: Layer; depth: number }[] {
  const beneath = (upper: Layer) =>
    layers.filter(({ host, device }) => host === upper.host && described(upper)?.lower.includes(device));
  // A name that was used again can make a circle.
  const from = (layer: Layer, uppers: Layer[]): { layer: Layer; depth: number }[] =>
    uppers.includes(layer)
      ? []
      : [{ layer, depth: uppers.length }, ...beneath(layer).flatMap((lower) => from(lower, [...uppers, layer]))];
  const lowers = new Set(layers.flatMap(beneath));
  const rows = layers.filter((layer) => !lowers.has(layer)).flatMap((layer) => from(layer, []));
  return [...rows, ...layers.filter((layer) => !rows.some((row) => row.layer === layer)).map((layer) => ({ layer, depth: 0 }))];
}

function Stack({ stack, stack_sql }: Picture) {
  if (!stack.length) return <Nothing>No I/O was recorded</Nothing>;
  const parts = PARTS.filter(({ field }) => field !== "held_ns" || stack.some(({ held_ns }) => held_ns));
  const felt = (layer: Layer) => (layer.mean_ns === null ? null : sum([layer.held_ns, layer.mean_ns]));
  const longest = highest(stack.map(felt)) || 1;
  const row = ({ layer, depth }: { layer: Layer; depth: number }) => (
    <tr>
      <td style={{ paddingLeft: `${8 + 16 * Math.max(0, depth - 1)}px` }}>
        {depth > 0 && <span class="muted">└ </span>}
        <button
          class="link"
          title="Show only this disk"
          onClick={() => go({ tab: "timeline", device: [layer.device], host: hasSeveralHosts() ? [layer.host] : [] })}
        >
          {place(layer)}
        </button>{" "}
        <bdi class="name muted">{described(layer)?.label}</bdi>
      </td>
      <td class="number">{count(layer.ios)}</td>
      <td class="number">{size(layer.bytes)}</td>
      <td class="number">
        <b>{duration(felt(layer))}</b>
      </td>
      {parts.map(({ field }) => (
        <td class="number">{duration(layer[field])}</td>
      ))}
      <td class="bar-cell">
        <div class="bar">
          {parts.map(({ field, colour }) => (
            <i style={{ width: `${(100 * (layer[field] ?? 0)) / longest}%`, background: `var(--${colour})` }} />
          ))}
        </div>
      </td>
    </tr>
  );
  return (
    <Panel title="The stack of devices" about="the mean time of an I/O in each" sql={stack_sql}>
      <div class="scroll">
        <table class="ios stack">
          <thead>
            <tr>
              <th>device</th>
              <th class="number">I/Os</th>
              <th class="number">data</th>
              <th class="number">
                <Term text="felt" />
              </th>
              {parts.map(({ name, colour }) => (
                <th class="number">
                  <Swatch colour={colour} />
                  <Term text={name} />
                </th>
              ))}
              <td />
            </tr>
          </thead>
          <tbody>{inOrder(stack).map(row)}</tbody>
        </table>
      </div>
    </Panel>
  );
}

export const Devices = () => (
  <Answered query={picture} doing="Reading the recording…">
    {(answer) => <Stack {...answer} />}
  </Answered>
);
