// A patch of a heat map: who sent its I/Os, how they differ from the rest, and the I/Os themselves.
import type { ComponentChildren } from "preact";
import { table } from "../../draw/table";
import { widened } from "../../draw/time";
import { count, counted, duration, percent, size } from "../../draw/units";
import { Drawn } from "../parts/drawn";
import { IconButton } from "../parts/icon";
import { explainHint, IoList, OwnerName } from "../parts/ios";
import { Answered, SqlButton } from "../parts/states";
import { closeSelection } from "../state/actions";
import type { View } from "../state/address";
import type { Means, Selection, Shares } from "../state/answers";
import { patch as query } from "../state/queries";
import { axis, place, showPeriod } from "../state/recording";
import { PARTS } from "../tabs/devices";
import { edge } from "../tabs/disks";

function Compared({ share, rest_share, hasRest, children }: Shares & { hasRest: boolean; children: ComponentChildren }) {
  const bar = (value: number | null, kind: string) => (
    <>
      <span class="bar">
        <i class={kind} style={{ width: `${100 * (value ?? 0)}%` }} />
      </span>
      <span class={kind}>{percent(value)}</span>
    </>
  );
  return (
    <span class="compared">
      <span>{children}</span>
      <span class="bars">
        {bar(share, "of-patch")}
        {hasRest && bar(rest_share, "of-rest")}
      </span>
    </span>
  );
}

function meansTable({ patch, rest }: Selection["means"]): HTMLElement {
  const parts = PARTS.filter(({ field }) => field !== "held_ns" || patch?.held_ns || rest?.held_ns);
  const row = (name: string, means: Means | null) =>
    means ? [[name, duration(means.felt_ns), ...parts.map(({ field }) => duration(means[field])), size(means.bytes)]] : [];
  return table({
    columns: ["mean", "felt", ...parts.map(({ name }) => name), "size"],
    cells: [...row("patch", patch), ...row("rest", rest)],
  });
}

function Contents({ ios, rest_ios, is_estimated, senders, differences, means, slowest }: Selection) {
  if (!ios)
    return (
      <div class="state empty">
        <p>No I/O lies in this patch. Drag a box over coloured cells or dots.</p>
      </div>
    );
  const hasRest = rest_ios > 0;
  // What the patch has less of mostly repeats what it has more of.
  const commoner = differences.filter(({ share, rest_share }) => share > (rest_share ?? 0));
  return (
    <>
      <p class="legend flush">
        <span>
          <i class="swatch of-patch" />
          <b>
            {is_estimated && "about "}
            {counted(ios, "I/O")} in the patch
          </b>
        </span>
        {hasRest && (
          <span>
            <i class="swatch of-rest" />
            the other {count(rest_ios)} in view
          </span>
        )}
      </p>
      <section aria-label="Who sent them">
        <h4>Who sent them</h4>
        {senders.map((sender) => (
          <details class="sender" key={sender.owner.key}>
            <summary>
              <Compared {...sender} hasRest={hasRest}>
                <OwnerName owner={sender.owner} host={sender.host} />
              </Compared>
            </summary>
            {sender.slowest.length ? <IoList ios={sender.slowest} /> : <p class="muted">None of its I/Os can be listed here.</p>}
          </details>
        ))}
      </section>
      <section aria-label="How they differ">
        <h4>How they differ from the rest</h4>
        {(commoner.length ? commoner : differences).map((one) => (
          <Compared {...one} hasRest>
            <span class="muted">{one.facet}</span> <bdi title={one.value}>{one.value}</bdi>
          </Compared>
        ))}
        {!differences.length && (
          <p class="muted">
            {hasRest ? "Nothing that is known of them stands out." : "There is no other I/O in view to compare them with."}
          </p>
        )}
        {means.patch && <Drawn make={() => meansTable(means)} from={[means]} />}
      </section>
      <section aria-label="Its I/Os">
        <h4>
          {slowest.length < ios ? `The ${slowest.length} slowest` : "The I/Os"} <span class="muted">{explainHint(slowest)}</span>
        </h4>
        <IoList ios={slowest} />
      </section>
    </>
  );
}

export const Patch = ({ patch }: { patch: NonNullable<View["patch"]> }) => (
  <article class="card">
    <header>
      <h3>
        {duration(edge(patch.low))} – {duration(edge(patch.high + 1))} <bdi class="muted">{place(patch)}</bdi>
      </h3>
      <IconButton icon="close" label="Close the patch" shortcut="Esc" onClick={closeSelection} />
    </header>
    <div class="actions">
      <span class="about">{axis().clock.period(patch, { withZone: true })}</span>
      <button onClick={() => showPeriod(widened(patch, 0.2))}>Zoom to it</button>
      <SqlButton sql={query.current.value?.sql} of="the patch" />
    </div>
    <Answered query={query} doing="Listing its I/Os…">
      {(answer) => <Contents {...answer} />}
    </Answered>
  </article>
);
