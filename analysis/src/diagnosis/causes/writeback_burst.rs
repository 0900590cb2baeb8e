//! I/O that waited behind the writeback of cached data, and commits that a burst of it held up.

use iorec_schema::subject;

use super::device_limit::DeviceLimit;
use super::queue_wait::QueueWait;
use super::stuck_io::StuckIo;
use crate::contention::Party;
use crate::diagnosis::advice::{Advice, Limit, command, limit_culprit, text, whole_pages};
use crate::diagnosis::case::Case;
use crate::diagnosis::cause::Cause;
use crate::diagnosis::confidence::Confidence;
use crate::diagnosis::contended;
use crate::diagnosis::episode::Episode;
use crate::diagnosis::evidence::figures::behind;
use crate::diagnosis::evidence::{EvidenceQuery, shared};
use crate::diagnosis::finding::RunnerUp;
use crate::diagnosis::harm::{Harm, Harms};
use crate::diagnosis::inputs::{Call, DiskWaits};
use crate::diagnosis::need::Need;
use crate::diagnosis::profile::{Blames, Class, Profile};
use crate::diagnosis::scope::Scope;
use crate::diagnosis::symptom::Symptom;
use crate::model::owner::{Owner, Relation};
use crate::text::size;

const PASSES: &str = "\
SELECT device, reason, cgroup, count(*) AS passes, sum(bytes) AS bytes, sum(coalesce(dur_ns, open_ns)) AS total_ns
FROM writeback
WHERE {stack} AND coalesce(pages, 1) > 0 AND {around}
GROUP BY 1, 2, 3 ORDER BY bytes DESC NULLS LAST, 1, 2, 3 LIMIT 5";

const THINNED_PASSES: &str = "\
SELECT device, reason, cgroup, sum(stands_for) AS passes, sum(total_ns) AS total_ns
FROM thinned.writeback
WHERE {stack} AND coalesce(pages, 1) > 0 AND {during}
GROUP BY 1, 2, 3 ORDER BY total_ns DESC, 1, 2, 3 LIMIT 5";

#[derive(Default)]
pub struct WritebackBurst;

impl Cause for WritebackBurst {
    fn profile(&self) -> Profile {
        Profile {
            name: "writeback_burst",
            class: Class::DiskDelay,
            blames: Blames::Aggressor,
            needs: &[Need::BLOCK, Need::OWNERS],
            is_wait_for_io: true,
        }
    }

    fn claim_disk_waits(&mut self, at_disk: &DiskWaits, harms: &mut Harms) -> bool {
        let flushers = at_disk.aggressors.iter().filter(|aggressor| aggressor.is_writeback);
        flushers.clone().for_each(|flusher| at_disk.blame(flusher, harms));
        flushers.count() > 0
    }

    /// A commit waits for data that is no I/O of the caller's, so that time shows at no disk.
    fn claim_call(&mut self, call: &mut Call, harms: &mut Harms) -> bool {
        let journal_ns = call.explained.journal_ns.filter(|&ns| call.is_long(ns));
        let Some((journal_ns, (disk, burst))) = journal_ns.and_then(|ns| Some((ns, call.burst()?)))
        else {
            return false;
        };
        let victim = Owner::of(call.context);
        let relation = |writer: &Party| writer.owner.relation_by_work_to(&victim);
        let is_own = burst.writers.iter().any(|(writer, _)| relation(writer) == Relation::Itself);
        let heaviest = burst.writers.iter().max_by(|one, other| one.1.total_cmp(&other.1));
        let Some((writer, _)) = heaviest.filter(|_| !is_own) else { return false };
        let harm = call.take(journal_ns.min(call.time_without_io_ns(disk)));
        let after_burst_ns = if burst.is_over { harm.excess_ns } else { 0.0 };
        let process = Some(writer.owner.clone());
        let harm = Harm { process, after_burst_ns, in_calls_ns: harm.blocked_ns, ..harm };
        harms.add(Scope::Disk(disk.name.clone()), Some(writer.owner.at(relation(writer))), harm);
        true
    }

    fn is_significant(&self, episode: &Episode) -> bool {
        episode.is_costly() && episode.is_slower_than_alone()
    }

    fn explains(&self, symptom: &Symptom) -> bool {
        // A volume may wait for I/O of its own beneath, as an array does for its superblock.
        (symptom.is::<StuckIo>() && symptom.is_above)
            || symptom.follows_from_slow_io()
            || symptom.is::<DeviceLimit>()
            || symptom.is::<QueueWait>()
    }

    fn blames_shares(&self) -> bool {
        true
    }

    fn evidence(&self, case: &Case) -> Vec<EvidenceQuery> {
        vec![
            shared::victims_periods("The victim's latency during the bursts and outside them"),
            shared::shares(case),
            shared::dirtiers(),
            EvidenceQuery::new("The flushers' passes", PASSES).or_thinned(THINNED_PASSES),
            contended::victims_calls(),
        ]
    }

    fn blocked_ns(&self, case: &Case) -> Option<f64> {
        contended::blocked_ns(case)
    }

    fn confidence(&self, case: &Case) -> Confidence {
        contended::confidence(case)
    }

    fn runner_up(&self, case: &Case) -> Option<RunnerUp> {
        contended::runner_up(case)
    }

    fn summary(&self, case: &Case) -> String {
        let culprit = case.phrases().whole_culprit;
        behind(case, &format!("the writeback of data from {culprit}"))
            + &contended::how_it_was_felt(case)
    }

    fn advice(&self, case: &Case) -> Vec<Advice> {
        let Some(rate) = case.figure(shared::DIRTIERS, "disk_bytes_per_s") else {
            return vec![text(
                "Lower vm.dirty_background_bytes, so that writeback starts earlier.",
            )];
        };
        let (mut advice, start_bytes) = (Vec::new(), whole_pages(rate / 10.0));
        // A program that starts its own writeback does not wait for the kernel's threshold.
        let is_of_flusher =
            !case.rows(PASSES).is_empty() || !case.recording.has_any(subject::WRITEBACK);
        if is_of_flusher
            && case
                .dirty_setting("dirty_background_bytes")
                .is_none_or(|now| now > start_bytes as f64)
        {
            advice.push(text(format!(
                "Start background writeback earlier. At the measured {}/s, a steady writer's \
                 bursts then last a tenth of a second:",
                size(rate)
            )));
            advice.push(command(format!("sysctl vm.dirty_background_bytes={start_bytes}")));
        }
        if !case.can_limit_writeback() {
            advice
                .push(text("Under cgroup v1 only the writer can pace its writeback, by syncing."));
            return advice;
        }
        let figure = |column| case.figure(shared::DIRTIERS, column).unwrap_or(0.0);
        // A limit lets writes through in bursts, and a scheduler sends each burst as one batch. At
        // half the rate those still cost a reader two thirds of what it lost.
        let quarter = Limit {
            op: "write",
            bytes_per_s: rate / 4.0,
            pieces_per_s: figure("disk_pieces_per_s") / 4.0,
            pieces_per_io: figure("pieces") / figure("ios"),
        };
        let intro = "If the writer outruns the disk, hold it to a quarter of what the disk wrote";
        [advice, limit_culprit(case, intro, &[quarter])].concat()
    }
}
