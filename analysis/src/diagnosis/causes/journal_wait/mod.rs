//! Tasks that waited for a commit, or for room in the journal, which another owner's work held up.

mod work;

use iorec_schema::subject;
use iorec_segment::ReadError;

use self::work::Work;
use super::filesystem_wait::FilesystemWait;
use super::slow_journal::SlowJournal;
use crate::diagnosis::advice::{Advice, text};
use crate::diagnosis::case::{Case, Phrases};
use crate::diagnosis::cause::Cause;
use crate::diagnosis::confidence::Confidence;
use crate::diagnosis::evidence::figures::time;
use crate::diagnosis::evidence::{EvidenceQuery, shared, sleeps};
use crate::diagnosis::harm::{Harm, Harms};
use crate::diagnosis::inputs::{SegmentData, Stall};
use crate::diagnosis::need::Need;
use crate::diagnosis::profile::{Blames, Class, Profile};
use crate::diagnosis::symptom::Symptom;
use crate::diagnosis::thresholds::LEAST_LONG_COMMIT_NS;
use crate::model::waits::Kind;
use crate::sql::literal;
use crate::text::size;

const COMMITS: &str = "\
SELECT CASE WHEN ts < {since} - INTERVAL '100 milliseconds' THEN 'before' WHEN ts <= {until} THEN 'during' ELSE 'after' END AS period,
       kind, {count} AS commits, CAST({mean_ns} AS BIGINT) AS mean_ns, max(dur_ns) AS max_ns
FROM {thinned}journal
WHERE {scope} AND {around}
GROUP BY 1, 2 ORDER BY min(ts_ns)";

const WRITES: &str = "\
SELECT cgroup, owner_comm, content, nullif(is_blamed, false) AS is_culprit, count(*) AS ios, sum(bytes) AS bytes
FROM (SELECT *, coalesce({culprit}, false) AS is_blamed FROM io WHERE {scope} AND op = 'write' AND bytes > 0 AND {during})
GROUP BY cgroup, owner_comm, content, is_blamed ORDER BY bytes DESC, 1, 2, 3 LIMIT 5";

const THINNED_WRITES: &str = "\
SELECT cgroup, owner_comm, content, nullif(is_blamed, false) AS is_culprit, sum(count) AS ios, sum(bytes) AS bytes
FROM (SELECT *, coalesce({culprit}, false) AS is_blamed FROM thinned.io_totals WHERE {scope} AND op = 'write' AND bytes > 0 AND {during})
GROUP BY cgroup, owner_comm, content, is_blamed ORDER BY bytes DESC, 1, 2, 3 LIMIT 5";

const LIMITED: &str = "\
SELECT kind, {count} AS waits, max(coalesce(dur_ns, open_ns)) AS max_ns
FROM {thinned}throttle
WHERE {host} AND kind = 'io_max' AND cgroup = {cgroup} AND {around}
GROUP BY 1";

/// Its state is that of one segment.
#[derive(Default)]
pub struct JournalWait(Work);

impl Cause for JournalWait {
    fn profile(&self) -> Profile {
        const NEEDS: &[Need] = &[Need::to_find(subject::WAITS, "journal_wait"), Need::OWNERS];
        Profile {
            name: "journal_wait",
            class: Class::Held,
            blames: Blames::Aggressor,
            needs: NEEDS,
            is_wait_for_io: false,
        }
    }

    fn claim_stall(&mut self, stall: &Stall, harms: &mut Harms) -> bool {
        let sleep = stall.find(|kind| kind == Kind::Journal).filter(|sleep| !sleep.is_short());
        let Some((sleep, (scope, volume))) =
            sleep.zip(sleep.and_then(|_| work::file_system(stall)))
        else {
            return false;
        };
        let is_long = stall.is_long(&scope, LEAST_LONG_COMMIT_NS);
        let Some(process) = self.0.holding_up(stall, sleep, &volume, is_long) else { return false };
        harms.add(scope, Some(process.group()), Harm { process: Some(process), ..stall.harm() });
        true
    }

    fn detect(&mut self, _: &SegmentData, _: &mut Harms) -> Result<(), ReadError> {
        std::mem::take(&mut self.0).failure.map_or(Ok(()), Err)
    }

    fn counts_sleeps(&self) -> bool {
        true
    }

    fn explains(&self, symptom: &Symptom) -> bool {
        symptom.is::<SlowJournal>() || symptom.is::<FilesystemWait>()
    }

    /// A commit is as slow for the culprit's own syncs.
    fn reaches_others(&self, symptom: &Symptom) -> bool {
        symptom.is::<SlowJournal>()
    }

    fn evidence(&self, case: &Case) -> Vec<EvidenceQuery> {
        let cgroup =
            case.culprit.as_ref().and_then(|owner| owner.cgroup.as_deref()).unwrap_or_default();
        let mut all = sleeps::sleeps(&format!(
            "({} OR holder_pid IS NOT NULL)",
            sleeps::of_kinds(&[Kind::Journal])
        ));
        all.extend([
            EvidenceQuery::new("The commits", COMMITS),
            EvidenceQuery::new("What the file system wrote meanwhile", WRITES)
                .or_thinned(THINNED_WRITES),
            EvidenceQuery::new("The culprit's slow calls", shared::CALLS)
                .alias("calls", "culprit_task"),
            EvidenceQuery::new("The culprit's I/O that its own limit held", LIMITED)
                .with("cgroup", literal(cgroup)),
        ]);
        all
    }

    /// Only data leads back to its owner. Whose metadata filled a commit is inferred.
    fn confidence(&self, case: &Case) -> Confidence {
        Confidence::high_if(culprits_bytes(case).is_some())
    }

    fn blocked_ns(&self, case: &Case) -> Option<f64> {
        sleeps::blocked_ns(case)
    }

    fn summary(&self, case: &Case) -> String {
        let Phrases { victim, place, whole_culprit, .. } = case.phrases();
        let work = match culprits_bytes(case) {
            Some(bytes) => format!(
                "the data of {whole_culprit}, of which {} were written meanwhile",
                size(bytes)
            ),
            None => format!("the many changes of {whole_culprit}"),
        };
        let period = |name| case.rows(COMMITS).iter().find(|row| row["period"] == name);
        let commits = period("during").and_then(|row| {
            let before = period("before").and_then(|row| time(row, "mean_ns"));
            let before = before
                .map(|mean| format!(", against {mean} on average before"))
                .unwrap_or_default();
            Some(format!(" Commits took up to {}{before}.", time(row, "max_ns")?))
        });
        let limited = if case.rows(LIMITED).is_empty() {
            ""
        } else {
            " The culprit's own io.max held that work back."
        };
        format!(
            "For the journal on {place}, {victim} {}. It was held up by {work}.{}{limited}{}",
            sleeps::waited(case),
            commits.unwrap_or_default(),
            sleeps::still_waiting(case)
        )
    }

    fn advice(&self, case: &Case) -> Vec<Advice> {
        let apart = "A journal serves its whole file system, so the sure cure is to give the two a file system each.";
        let rest = match culprits_bytes(case) {
            _ if !case.rows(LIMITED).is_empty() => {
                "Until then lift the culprit's io.max, as all who commit wait at its pace, or have it write with O_DIRECT.".into()
            }
            Some(bytes) => format!(
                "Until then have the culprit write its {} with O_DIRECT, or sync every few MiB, so that little is dirty at a time.",
                size(bytes)
            ),
            None => "Until then pace the culprit's changes, or make the journal larger.".into(),
        };
        vec![text(format!("{apart} {rest}"))]
    }
}

/// What was written of its cached data, if that was the largest part of all.
fn culprits_bytes(case: &Case) -> Option<f64> {
    let largest = case.rows(WRITES).first()?;
    largest["bytes"]
        .as_f64()
        .filter(|_| largest["is_culprit"] == true && largest["content"] == "cached")
}
