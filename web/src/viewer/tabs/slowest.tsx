// The slowest I/Os of each owner, so that a culprit's do not crowd out its victim's.
import { counted, percent } from "../../draw/units";
import { explainHint, IoList, OwnerName } from "../parts/ios";
import { Answered, Nothing, Panel } from "../parts/states";
import { go, view } from "../state/address";
import type { Selection } from "../state/answers";
import { roleOf } from "../state/owners";
import { slowest } from "../state/queries";
import { hasSeveralHosts, opened } from "../state/recording";

function Lists({ ios, senders, slowest, sql, is_estimated }: Selection) {
  // The victim of a lock may have sent no I/O at all.
  const canBeAsleep = view.value.owner.length > 0 && opened().hosts.some(({ has }) => has.waits);
  const offer = canBeAsleep && <button onClick={() => go({ tab: "flame" })}>See where its tasks slept</button>;
  if (!ios) return <Nothing offer={offer}>No I/O was recorded</Nothing>;
  const involvedFirst = [...senders].sort((a, b) => Number(!!roleOf(b.owner, b.host)) - Number(!!roleOf(a.owner, a.host)));
  const among = `${is_estimated ? "about " : ""}${counted(ios, "I/O")}`;
  return (
    <>
      {senders.length > 1 && (
        <Panel kind="owners" title="Each owner's slowest" about={explainHint(slowest)} sql={sql}>
          {involvedFirst.map(({ host, owner, ios, share, slowest }) => (
            <div class="group" key={`${host} ${owner.key}`}>
              <h3>
                <OwnerName owner={owner} host={host} />
                {hasSeveralHosts() && <bdi class="muted">on {host}</bdi>}
                <span class="muted">
                  {counted(ios, "I/O")}, {percent(share)} of all
                </span>
              </h3>
              {slowest.length > 0 && <IoList ios={slowest} isWide />}
            </div>
          ))}
        </Panel>
      )}
      <Panel
        kind="slowest"
        title="The slowest of all"
        about={`${slowest.length} of ${among} · ${explainHint(slowest)}`}
        sql={sql}
      >
        <IoList ios={slowest} isWide />
      </Panel>
    </>
  );
}

export const Slowest = () => (
  <Answered query={slowest} doing="Finding the slowest I/Os…">
    {(answer) => <Lists {...answer} />}
  </Answered>
);
