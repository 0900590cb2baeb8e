// The period shown, the buttons that change it, and the ruler with findings and snapshots.
import { useLayoutEffect } from "preact/hooks";
import { type Flag, Ruler } from "../../draw/ruler";
import { lengthOf } from "../../draw/time";
import { span } from "../../draw/units";
import { around, goToFinding } from "../state/actions";
import { go, view } from "../state/address";
import { leading, ranked } from "../state/queries";
import { axis, opened, place, showPeriod, shown } from "../state/recording";
import { Drawn, usePlot } from "./drawn";
import { IconButton } from "./icon";

const FOLLOWED_US = 60e6;

export function toggleFollowing(): void {
  if (view.value.last_us) go({ last_us: null, period: axis().shown });
  else if (opened().is_growing) go({ last_us: axis().isWhole ? FOLLOWED_US : lengthOf(axis().shown), period: null });
}

function flags(): Flag[] {
  const { host } = view.value;
  const findings = ranked.value.map(({ finding, rank }): Flag => ({
    since_us: finding.since_us,
    until_us: finding.until_us,
    kind: "finding",
    isChosen: finding === leading.value,
    label: [`${rank}. ${finding.title}`, place(finding)].filter(Boolean).join(" · "),
    detail: finding.summary,
    onClick: () => goToFinding(finding),
  }));
  const snapshots = opened()
    .snapshots.filter((snapshot) => !host.length || host.includes(snapshot.host))
    .map((snapshot): Flag => ({
      since_us: snapshot.since_us,
      until_us: snapshot.until_us,
      kind: "snapshot",
      label: ["Snapshot", snapshot.rule].filter(Boolean).join(": "),
      detail: [snapshot.name, snapshot.detail].filter(Boolean).join(": "),
      onClick: () => showPeriod(around(snapshot)),
    }));
  return [...findings, ...snapshots];
}

export function TimeBar() {
  const ruler = usePlot(Ruler);
  const marked = flags();
  useLayoutEffect(() => void ruler.setFlags(marked), [JSON.stringify(marked)]);
  const { clock, whole, isWhole, isNarrowest, earlier, later, zoomIn, zoomOut, reset } = axis();
  const period = shown.value ?? whole;
  const isFollowing = view.value.last_us !== null;
  return (
    <div class="timebar">
      <div class="period">
        <p>
          <b id="period">{clock.period(period, { withDate: true, withZone: true })}</b>{" "}
          <span class="muted">{span(lengthOf(period))}</span>
        </p>
        {(opened().is_growing || isFollowing) && (
          <button class="follow" aria-pressed={isFollowing} title="Keep the newest in view (l)" onClick={toggleFollowing}>
            <i />
            Follow
          </button>
        )}
        <div class="joined">
          <IconButton
            icon="earlier"
            label="Earlier"
            shortcut="←"
            onClick={earlier}
            disabled={period.since_us <= whole.since_us}
          />
          <IconButton icon="minus" label="Zoom out" shortcut="-" onClick={zoomOut} disabled={isWhole} />
          <IconButton icon="whole" label="Whole recording" shortcut="0" onClick={reset} disabled={isWhole} />
          <IconButton icon="plus" label="Zoom in" shortcut="+" onClick={zoomIn} disabled={isNarrowest} />
          <IconButton icon="later" label="Later" shortcut="→" onClick={later} disabled={period.until_us >= whole.until_us} />
        </div>
      </div>
      <Drawn make={() => ruler.element} from={[ruler]} />
    </div>
  );
}
