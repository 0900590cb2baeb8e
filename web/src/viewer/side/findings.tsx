// The findings: the leading one in full, and the others as lines.
import { codeBlock, whereToRunSql } from "../../draw/code";
import { findingCard } from "../../draw/finding";
import { healthCard } from "../../draw/health";
import { button } from "../../draw/text";
import { counted, duration } from "../../draw/units";
import { Drawn } from "../parts/drawn";
import { Answered } from "../parts/states";
import { goToFinding, listIosOf, openSql } from "../state/actions";
import type { Finding, Findings as Diagnosis } from "../state/answers";
import { findings, leading, ranked } from "../state/queries";
import { axis, hasSeveralHosts, opened, place } from "../state/recording";

function card(finding: Finding, rank: number): HTMLElement {
  const { culprit_key, victim_key } = finding;
  return findingCard(finding, {
    rank,
    clock: axis().clock,
    hasSeveralHosts: hasSeveralHosts(),
    isOpen: true,
    isNarrow: true,
    showSql: (sql) =>
      codeBlock(
        sql,
        whereToRunSql(opened().path),
        button("Run here", () => openSql(sql)),
      ),
    actions: [
      button("Go to its time", () => goToFinding(finding), "primary"),
      culprit_key !== null && button("Culprit's I/Os", () => listIosOf(culprit_key, finding)),
      victim_key !== null && button("Victim's I/Os", () => listIosOf(victim_key, finding)),
    ],
  });
}

const Line = ({ finding, rank }: { finding: Finding; rank: number }) => (
  <button class="finding-line" onClick={() => goToFinding(finding)}>
    <span class="rank">{rank}</span>
    <span>
      <b>{finding.title}</b> <bdi class="muted">{place(finding)}</bdi>
      <small class="muted">
        {axis().clock.period(finding)}
        {finding.blocked_ns !== null && ` · blocked ${duration(finding.blocked_ns)}`} · <bdi>{finding.culprit}</bdi>
      </small>
    </span>
  </button>
);

function Listing({ findings: all, health, notes }: Diagnosis) {
  const hidden = all.length - ranked.value.length;
  const chosen = ranked.value.find(({ finding }) => finding === leading.value);
  return (
    <>
      {!all.length && <Drawn make={() => healthCard(health, hasSeveralHosts())} from={[JSON.stringify(health)]} />}
      {ranked.value.length > 1 && (
        <nav class="finding-lines" aria-label="Findings">
          {ranked.value.map((one) => (
            <div aria-current={one === chosen}>
              <Line {...one} />
            </div>
          ))}
        </nav>
      )}
      {chosen && <Drawn make={() => card(chosen.finding, chosen.rank)} from={[JSON.stringify(chosen)]} />}
      {hidden > 0 && <p class="muted footnote">The filters hide {counted(hidden, "finding")}.</p>}
      {notes.length > 0 && (
        <section class="notes">
          <h4>Notes</h4>
          {notes.map((note) => (
            <p class="muted">{note}</p>
          ))}
        </section>
      )}
    </>
  );
}

export const Findings = () => (
  <Answered query={findings} doing="Diagnosing…">
    {(answer) => <Listing {...answer} />}
  </Answered>
);
