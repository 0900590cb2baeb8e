//! Syncs that waited for journal commits far longer than a commit's I/O takes.

use iorec_schema::subject;

use super::filesystem_wait::FilesystemWait;
use crate::diagnosis::advice::{Advice, text};
use crate::diagnosis::case::{Case, Phrases};
use crate::diagnosis::cause::Cause;
use crate::diagnosis::evidence::figures::time;
use crate::diagnosis::evidence::{EvidenceQuery, shared};
use crate::diagnosis::harm::Harms;
use crate::diagnosis::inputs::Call;
use crate::diagnosis::need::Need;
use crate::diagnosis::profile::{Blames, Class, Profile};
use crate::diagnosis::symptom::Symptom;
use crate::model::link::is_durable;

const COMMITS: &str = "\
SELECT device, kind, {count} AS commits, CAST({mean_ns} AS BIGINT) AS mean_ns, max(dur_ns) AS max_ns
FROM {thinned}journal
WHERE {stack} AND {during}
GROUP BY 1, 2 ORDER BY 1, 2";

#[derive(Default)]
pub struct SlowJournal;

impl Cause for SlowJournal {
    fn profile(&self) -> Profile {
        const NEEDS: &[Need] = &[
            Need::to_find(subject::VFS, "waits for the journal"),
            Need::to_find(subject::JOURNAL, "waits for the journal"),
        ];
        Profile {
            name: "slow_flush",
            class: Class::CallDelay,
            blames: Blames::Scope,
            needs: NEEDS,
            is_wait_for_io: true,
        }
    }

    fn claim_call(&mut self, call: &mut Call, harms: &mut Harms) -> bool {
        let wait_ns = call.explained.journal_ns.unwrap_or(0);
        let is_slow = call.is_long(wait_ns) && is_durable(&call.explained.call, call.context);
        if is_slow {
            harms.add(call.scope(), None, call.take(wait_ns));
        }
        is_slow
    }

    fn explains(&self, symptom: &Symptom) -> bool {
        symptom.is::<FilesystemWait>()
    }

    fn evidence(&self, _: &Case) -> Vec<EvidenceQuery> {
        vec![
            shared::syncs(),
            shared::victims_calls(shared::IS_SYNC),
            EvidenceQuery::new("The commits", COMMITS),
            shared::disks_periods("The device's load and latency"),
        ]
    }

    fn summary(&self, case: &Case) -> String {
        let Phrases { victim, place, .. } = case.phrases();
        let figures = case.rows(shared::VICTIMS_CALLS).first().and_then(|row| {
            let (mean, journal) = (time(row, "mean_ns")?, time(row, "mean_journal_ns")?);
            Some(format!(" They took {mean} on average, and the commits {journal} of that."))
        });
        format!(
            "The syncs of {victim} waited for journal commits on {place}, far longer than a \
             commit's I/O usually takes.{}",
            figures.unwrap_or_default()
        )
    }

    fn advice(&self, _: &Case) -> Vec<Advice> {
        vec![text(
            "A commit waits for every writer on its file system. Give the syncing workload a file \
             system of its own, or use fdatasync on preallocated files. If the journal has its \
             own device, record that too.",
        )]
    }
}
