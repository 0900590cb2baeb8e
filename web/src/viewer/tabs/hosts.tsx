// A host's panels: what happened above the block layer.
import { LANE_HEIGHT, Lanes, NoticeLanes } from "../../draw/lanes";
import { highest } from "../../draw/numbers";
import { SeriesChart } from "../../draw/series";
import { table } from "../../draw/table";
import { counted, duration, NUMBER, SHARE } from "../../draw/units";
import { Chart, Drawn } from "../parts/drawn";
import { Panel } from "../parts/states";
import type { Above, HostAbove, Lane, Subject } from "../state/answers";
import { coloursOf, kindPalette, labelOf } from "../state/owners";
import { axis, hasSeveralHosts, opened } from "../state/recording";
import { backdrop, type Track } from "./track";

const LARGE_LANES_HEIGHT = 220;
const TALLEST_LANE = 96;

const SUBJECTS: Record<Subject, { title: string; about: string }> = {
  throttle: { title: "Throttling", about: "mean tasks or I/Os held back" },
  writeback: { title: "Writeback", about: "mean passes of the flusher under way" },
  waits: { title: "Waits", about: "mean tasks blocked, without kernel threads" },
  pressure: { title: "Pressure", about: "share of the time that some task was stalled" },
};

const MEANINGS: Partial<Record<Subject, Map<string, string>>> = {
  throttle: new Map([
    ["dirty", "paused for dirty pages"],
    ["io_max", "held by io.max"],
    ["qos", "held by wbt, iolatency or iocost"],
    ["tag", "waited for a free request"],
  ]),
  pressure: new Map([
    ["io", "waited for I/O"],
    ["memory", "waited for memory"],
    ["cpu", "waited for a CPU"],
    ["quota", "held by its CPU quota"],
  ]),
};

interface Props {
  above: Above;
  host: HostAbove;
  isLarge: boolean;
}

const titled = (title: string, { host }: HostAbove) => (hasSeveralHosts() ? `${title} on ${host}` : title);

function seriesOf(subject: Subject, lanes: Lane[], host: string) {
  const ofKinds = kindPalette.colours(lanes.map(({ name }) => (name === "others" ? null : name)));
  const ofOwners = coloursOf(lanes.map(({ owner }) => owner));
  return lanes.map(({ name, owner, device, total_ns, values }, index) => {
    const who = owner ? labelOf(owner, host) : subject === "pressure" && name !== "others" && "the host";
    const label = [who, MEANINGS[subject]?.get(name) ?? name, device].filter(Boolean).join(" · ");
    return {
      label,
      values,
      note: `${duration(total_ns)} in all`,
      colour: subject === "throttle" ? ofOwners[index] : ofKinds[index],
    };
  });
}

function SubjectPanel({ subject, above, host, isLarge }: Props & { subject: Subject }) {
  const title = titled(SUBJECTS[subject].title, host);
  const sql = above[`${subject}_sql`];
  const series = seriesOf(subject, host[subject], host.host);
  if (!series.length) {
    const wasRecorded = opened().hosts.find(({ name }) => name === host.host)?.has[subject];
    return (
      <Panel
        kind={subject}
        title={title}
        about={wasRecorded ? "none in this period" : "not recorded"}
        sql={wasRecorded ? sql : null}
      />
    );
  }
  const common = { title, bins: above.bins, ...backdrop(host.host) };
  if (subject === "waits") {
    const options = { ...common, series, unit: NUMBER, kind: "stack", leastTop: 1, height: isLarge ? 180 : 96 } as const;
    return (
      <Panel kind={subject} title={title} about={SUBJECTS[subject].about} sql={sql}>
        <Chart kind={SeriesChart} options={options} />
      </Panel>
    );
  }
  const unit = subject === "pressure" ? SHARE : NUMBER;
  const full = subject === "pressure" ? 1 : Math.max(1, Math.ceil(highest(series.flatMap(({ values }) => values)) - 0.01));
  const rowHeight = isLarge ? Math.min(TALLEST_LANE, Math.max(LANE_HEIGHT + 8, LARGE_LANES_HEIGHT / series.length)) : LANE_HEIGHT;
  const options = { ...common, lanes: series, unit, full, height: 12 + Math.round(rowHeight) * series.length };
  return (
    <Panel kind={subject} title={title} about={SUBJECTS[subject].about} sql={sql}>
      <Chart kind={Lanes} options={options} />
    </Panel>
  );
}

function Notices({ above, host, isLarge }: Props) {
  const title = titled("Device states and the kernel's log", host);
  if (!host.notices.length)
    return <Panel kind="notices" title={title} about="nothing recorded in this period" sql={above.notices_sql} />;
  const notices = host.notices.map((notice) => ({ ...notice, until_us: notice.until_us ?? notice.since_us }));
  const rows = [
    { label: "state", colour: "request" },
    { label: "log", colour: "bad" },
  ]
    .map((row) => ({ ...row, notices: notices.filter(({ source }) => source === row.label) }))
    .filter((row) => row.notices.length);
  const listed = () =>
    table({
      columns: ["time", "where", "what"],
      cells: notices.map((notice) => [axis().clock.period(notice), notice.place, notice.text]),
    });
  return (
    <Panel kind="notices" title={title} sql={above.notices_sql}>
      <Chart kind={NoticeLanes} options={{ title, rows, height: 12 + LANE_HEIGHT * rows.length, ...backdrop(host.host) }} />
      <details class="notices" open={isLarge}>
        <summary>{counted(notices.length, "line")}</summary>
        <Drawn make={listed} from={[host.notices]} />
      </details>
    </Panel>
  );
}

export const hostTracks = (host: HostAbove, above: Above): Track[] => [
  ...(Object.keys(SUBJECTS) as Subject[]).map((subject): Track => ({
    kind: subject,
    host: host.host,
    draw: (isLarge) => <SubjectPanel subject={subject} above={above} host={host} isLarge={isLarge} />,
  })),
  { kind: "notices", host: host.host, draw: (isLarge) => <Notices above={above} host={host} isLarge={isLarge} /> },
];
