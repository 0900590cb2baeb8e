// A disk's panels: its heat map, and throughput and depth by owner.
import { GLOSSARY } from "../../draw/glossary";
import { type Dot, HeatMap, type HeatOptions } from "../../draw/heat";
import { grouped, sum } from "../../draw/numbers";
import { SeriesChart, type SeriesOptions } from "../../draw/series";
import type { Bins } from "../../draw/time";
import type { Reading } from "../../draw/tooltip";
import { A_SECOND, BYTES_A_SECOND, counted, duration, NUMBER, size, type Unit } from "../../draw/units";
import { Chart, Term } from "../parts/drawn";
import { feltText, troubleOf } from "../parts/ios";
import { Panel, Switch } from "../parts/states";
import { explain } from "../state/actions";
import { go, view } from "../state/address";
import type { DiskIo, Io } from "../state/answers";
import { coloursOf, labelOf } from "../state/owners";
import { opened, place } from "../state/recording";
import { backdrop, type Track } from "./track";

/** The server's buckets: two to each doubling. */
export const edge = (bucket: number): number => 2 ** Math.floor(bucket / 2) * (bucket % 2 ? 1.5 : 1);

interface Props {
  disk: DiskIo;
  bins: Bins;
  isLarge: boolean;
}

/** A trace may lack the completions. */
const hasLatencies = ({ ios, heat, open }: DiskIo): boolean => !ios || heat.length > 0 || open.length > 0;

function readingsOf(io: Io): Reading[] {
  const entries = {
    felt: feltText(io),
    "held by io.max": io.held_ns ? duration(io.held_ns) : null,
    [io.op]: size(io.bytes),
    owner: io.owner.name,
    process: io.process,
    file: io.file,
    state: troubleOf(io),
  };
  return Object.entries(entries).flatMap(([name, value]): Reading[] => (value === null ? [] : [[name, value]]));
}

function Heat({ disk, bins, isLarge }: Props) {
  const { host, device, points } = disk;
  const { patch, io: chosen } = view.value;
  const owners = disk.owners.map(({ owner }) => owner);
  const colours = coloursOf(owners);
  const dotOf = (io: Io): Dot => ({
    us: io.ts_us,
    ns: io.felt_ns ?? 0,
    earlyNs: io.held_ns ?? 0,
    colour: colours[owners.findIndex((owner) => owner?.key === io.owner.key)] ?? "others",
    isOpen: io.state === "in_flight",
    isChosen: io.id !== null && io.id === chosen?.id,
    readings: readingsOf(io),
    onClick: io.id === null ? undefined : () => explain(io),
  });
  const ios = [...(points ?? []), ...disk.open.filter(({ id }) => !points?.some((point) => point.id === id))];
  // The dots of those who sent few are drawn last, on top.
  const sent = grouped(ios, ({ owner }) => owner.key);
  const inOrder = [...sent.values()].sort((a, b) => b.length - a.length).flat();
  const title = `Latency of ${place(disk)}`;
  if (!hasLatencies(disk)) return <Panel kind="heat" title={title} about={`not known for any of ${counted(disk.ios, "I/O")}`} />;
  const options: HeatOptions = {
    title,
    bins,
    edge,
    height: isLarge ? 208 : 132,
    ...backdrop(host, device),
    cells: disk.heat,
    errors: disk.errors,
    dots: inOrder.filter(({ felt_ns }) => felt_ns !== null).map(dotOf),
    hasEveryDot: points !== null,
    legend: points ? owners.map((owner, index) => ({ label: labelOf(owner, host), colour: colours[index] })) : [],
    patch: patch?.host === host && patch.device === device ? patch : null,
    onPatch: (selected) => go({ patch: { ...selected, host, device }, io: null, side: "patch" }),
  };
  const label = opened().disks.find((other) => other.host === host && other.device === device)?.label;
  const measure = opened().stage === "D2C" ? <Term text="D2C" /> : <Term text="as felt" meaning={GLOSSARY.get("felt")} />;
  const hint = points ? "each dot is one: click it, or drag a box" : "drag a box to list them";
  const about = (
    <>
      {measure}
      <bdi>{["", label, counted(disk.ios, "I/O"), hint].filter((part) => part !== null && part !== undefined).join(" · ")}</bdi>
    </>
  );
  return (
    <Panel kind="heat" title={title} about={about} sql={disk.heat_sql}>
      <Chart kind={HeatMap} options={options} />
    </Panel>
  );
}

function byOwner(
  { disk, bins, isLarge }: Props,
  title: string,
  unit: Unit,
  valuesOf: (series: DiskIo["owners"][number]) => number[],
): SeriesOptions {
  const colours = coloursOf(disk.owners.map(({ owner }) => owner));
  const series = disk.owners.map((one, index) => ({ label: labelOf(one.owner, disk.host), colour: colours[index], values: valuesOf(one) }));
  // The smallest lies at the bottom, where it can still be read.
  series.sort((a, b) => sum(a.values) - sum(b.values));
  return { title, bins, unit, series, kind: "stack", height: isLarge ? 132 : 88, ...backdrop(disk.host, disk.device) };
}

function Throughput(props: Props) {
  const { disk, bins } = props;
  const title = `Throughput of ${place(disk)}`;
  const rate = (amount: number) => (amount * 1e6) / bins.bin_us;
  const options =
    view.value.rate === "ios"
      ? byOwner(props, title, A_SECOND, ({ ios }) => ios.map(rate))
      : byOwner(props, title, BYTES_A_SECOND, ({ read_bytes, write_bytes }) =>
          read_bytes.map((bytes, bin) => rate(bytes + write_bytes[bin])),
        );
  const total = (field: "read_bytes" | "write_bytes", bin: number) =>
    BYTES_A_SECOND.format(rate(sum(disk.owners.map((one) => one[field][bin]))));
  options.readMore = (bin) => [
    ["all reads", total("read_bytes", bin)],
    ["all writes", total("write_bytes", bin)],
  ];
  const tools = (
    <Switch
      label="Throughput in"
      choices={[
        ["bytes", "Bytes"],
        ["ios", "I/Os"],
      ]}
      value={view.value.rate}
      onChoose={(rate) => go({ rate })}
    />
  );
  return (
    <Panel kind="throughput" title={title} about="by owner" tools={tools} sql={disk.owners_sql}>
      <Chart kind={SeriesChart} options={options} />
    </Panel>
  );
}

function Depth(props: Props) {
  const title = `Queue depth of ${place(props.disk)}`;
  if (!hasLatencies(props.disk)) return <Panel kind="depth" title={title} about="not known" />;
  const options = { ...byOwner(props, title, NUMBER, ({ depth }) => depth), leastTop: 1 };
  return (
    <Panel kind="depth" title={title} about="mean I/Os under way, by owner" sql={props.disk.owners_sql}>
      <Chart kind={SeriesChart} options={options} />
    </Panel>
  );
}

export const diskTracks = (disk: DiskIo, bins: Bins): Track[] =>
  Object.entries({ heat: Heat, throughput: Throughput, depth: Depth }).map(([kind, Drawing]) => ({
    kind,
    host: disk.host,
    device: disk.device,
    draw: (isLarge) => <Drawing disk={disk} bins={bins} isLarge={isLarge} />,
  }));
