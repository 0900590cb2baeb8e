// One I/O, as `ioquery explain` follows it.
import { codeBlock } from "../../draw/code";
import { highest } from "../../draw/numbers";
import { table } from "../../draw/table";
import { widened } from "../../draw/time";
import { count, duration, size } from "../../draw/units";
import { Drawn } from "../parts/drawn";
import { IconButton } from "../parts/icon";
import { Answered, SqlButton } from "../parts/states";
import { closeSelection, openSql } from "../state/actions";
import { go, type View } from "../state/address";
import type { Explanation, Step } from "../state/answers";
import { explanation } from "../state/queries";
import { axis } from "../state/recording";

type Chosen = NonNullable<View["io"]>;

const COLOURS = [
  [/throttle/, "held"],
  [/request/, "request"],
  [/queue/, "queue"],
  [/device/, "device"],
  [/journal/, "series-4"],
] as const;
const WHERE = [
  {
    term: "where",
    meaning:
      "Ahead: sent to the driver while this one queued. Beside: in the driver together with it. During: under way meanwhile.",
  },
];

const endOf = ({ offset_ns, dur_ns }: Step) => (offset_ns ?? 0) + (dur_ns ?? 0);

function Waterfall({ steps }: { steps: Step[] }) {
  const start = Math.min(0, ...steps.map(({ offset_ns }) => offset_ns ?? 0));
  const length = highest(steps.map(endOf)) - start || 1;
  const row = ({ step, depth, device, offset_ns, dur_ns, is_open, owner, detail }: Step, index: number) => {
    const colour = COLOURS.find(([pattern]) => pattern.test(step))?.[1] ?? "others";
    const about = [device !== steps[index - 1]?.device && device, owner !== steps[0].owner && owner, detail]
      .filter(Boolean)
      .join(" · ");
    const left = `min(${(100 * ((offset_ns ?? 0) - start)) / length}%, 100% - 2px)`;
    return (
      <li style={{ "--depth": depth }} title={offset_ns === null ? "" : `Began at ${duration(offset_ns)}`}>
        <span class="step">{step}</span>
        <span class="took">
          {is_open && "≥ "}
          {duration(dur_ns)}
        </span>
        <span class="bar">
          {offset_ns !== null && dur_ns !== null && (
            <i style={{ marginLeft: left, width: `${(100 * dur_ns) / length}%`, background: `var(--${colour})` }} />
          )}
        </span>
        {about && <bdi class="muted">{about}</bdi>}
      </li>
    );
  };
  return (
    <>
      {start < 0 && (
        <p>
          The task felt <b>{duration(length)}</b>, of which {duration(-start)} came before the I/O was queued.
        </p>
      )}
      <ol class="waterfall" aria-label="Steps">
        {steps.map(row)}
      </ol>
    </>
  );
}

function zoomTo({ id, us }: Chosen, steps: Step[]): void {
  const start = us - (steps.find(({ io_id }) => io_id === id)?.offset_ns ?? 0) / 1e3;
  const period = widened({ since_us: start, until_us: start + highest(steps.map(endOf)) / 1e3 }, 0.5);
  go({ tab: "timeline", period: axis().fitted(period), last_us: null });
}

function Chain({ io, answer: { title, file, steps, others, chain, command, sql, queries } }: { io: Chosen; answer: Explanation }) {
  const cells = others.map(({ owner, step, detail, device, ios, bytes }) => [
    owner,
    step,
    [count(ios), detail, device !== steps[0]?.device && device && `on ${device}`].filter(Boolean).join(" "),
    size(bytes),
  ]);
  return (
    <>
      <p class="summary">{title}</p>
      {file && (
        <p>
          <span class="muted">File</span> <bdi>{file}</bdi>
        </p>
      )}
      <div class="actions">
        <button onClick={() => zoomTo(io, steps)}>Zoom to it</button>
        <SqlButton sql={sql} of="the I/O" />
      </div>
      <section>
        <h4>Where its time went</h4>
        <Waterfall steps={steps} />
      </section>
      {chain.length > 0 && (
        <section aria-label="Chain">
          <h4>Why</h4>
          {chain.map((sentence) => (
            <p>{sentence}</p>
          ))}
        </section>
      )}
      {others.length > 0 && (
        <section aria-label="Other I/O">
          <h4>Other I/O in its way</h4>
          <Drawn make={() => table({ columns: ["owner", "where", "I/Os", "data"], cells, terms: WHERE })} from={[others]} />
        </section>
      )}
      <Drawn make={() => codeBlock(command, "Run where the recording is")} from={[command]} />
      <details>
        <summary class="muted">The queries behind it</summary>
        <div class="actions">
          {queries.map((query, index) => (
            <button onClick={() => openSql(query)}>
              Query {index + 1} <span class="muted">{query.match(/FROM (\w+)/)?.[1]}</span>
            </button>
          ))}
        </div>
      </details>
    </>
  );
}

export const Explain = ({ io }: { io: Chosen }) => (
  <article class="card">
    <header>
      <h3>
        I/O <bdi class="muted">{io.id}</bdi>
      </h3>
      <IconButton icon="close" label="Close the I/O" shortcut="Esc" onClick={closeSelection} />
    </header>
    <Answered query={explanation} doing="Following the I/O…">
      {(answer) => <Chain io={io} answer={answer} />}
    </Answered>
  </article>
);
