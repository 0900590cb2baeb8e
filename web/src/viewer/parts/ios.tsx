// Owners and lists of I/Os.
import { duration, size, UNOBSERVED } from "../../draw/units";
import { explain } from "../state/actions";
import { view } from "../state/address";
import type { Io, Owner } from "../state/answers";
import { coloursOf, roleOf } from "../state/owners";
import { axis, place } from "../state/recording";
import { Term } from "./drawn";

export const Swatch = ({ colour }: { colour: string }) => <i class="swatch" style={{ background: `var(--${colour})` }} />;

/** With its host, it also shows its part in the leading finding. */
export const OwnerName = ({ owner, host }: { owner: Owner; host?: string }) => (
  <span class="owner">
    <Swatch colour={coloursOf([owner])[0]} />
    <bdi title={owner.name}>{owner.name}</bdi>
    {host !== undefined && roleOf(owner, host) && <span class="role">{roleOf(owner, host)}</span>}
  </span>
);

export const feltText = ({ felt_ns, state }: Io): string =>
  `${state === "in_flight" && felt_ns !== null ? "≥ " : ""}${duration(felt_ns)}`;

export const troubleOf = ({ state, error }: Io): string | null =>
  error ? `failed with errno ${error}` : { complete: null, in_flight: "never completed", partial: "an event is missing" }[state];

export const explainHint = (ios: Io[]): string =>
  ios.some(({ id }) => id !== null) ? "click one to explain it" : "the thinned past keeps too little to explain them";

function Row({ io, isWide, hasHolds }: { io: Io; isWide: boolean; hasHolds: boolean }) {
  const time = axis().clock.time(io.ts_us);
  const isChosen = io.id !== null && io.id === view.value.io?.id;
  return (
    <tr class={io.id === null ? "" : "clickable"} aria-current={isChosen} onClick={() => explain(io)}>
      <td>
        <OwnerName owner={io.owner} />
      </td>
      <td class="number">
        {io.id === null ? (
          <span title="Its events are gone, so it cannot be explained">{feltText(io)}</span>
        ) : (
          <button class="link" aria-label={`Explain the ${io.op} at ${time}, ${feltText(io)}`}>
            {feltText(io)}
          </button>
        )}
      </td>
      {isWide && hasHolds && <td class="number">{duration(io.held_ns)}</td>}
      <td>
        {io.op}
        {troubleOf(io) && <div class="bad">{troubleOf(io)}</div>}
      </td>
      <td class="number">{size(io.bytes)}</td>
      <td>{time}</td>
      {isWide &&
        [place(io), io.process, io.file].map((name) => (
          <td>
            <bdi class="name" title={name ?? ""}>
              {name ?? UNOBSERVED}
            </bdi>
          </td>
        ))}
    </tr>
  );
}

export function IoList({ ios, isWide = false }: { ios: Io[]; isWide?: boolean }) {
  const hasHolds = ios.some(({ held_ns }) => held_ns);
  const columns = [
    "owner",
    "felt",
    ...(isWide && hasHolds ? ["held"] : []),
    "op",
    "size",
    "queued",
    ...(isWide ? ["device", "process", "file"] : []),
  ];
  return (
    <div class="scroll">
      <table class="ios">
        <thead>
          <tr>
            {columns.map((name) => (
              <th class={["felt", "held", "size"].includes(name) ? "number" : ""}>
                <Term text={name} />
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {ios.map((io) => (
            <Row io={io} isWide={isWide} hasHolds={hasHolds} />
          ))}
        </tbody>
      </table>
    </div>
  );
}
