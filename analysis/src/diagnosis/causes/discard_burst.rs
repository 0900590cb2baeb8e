//! I/O that was delayed by the discards of an fstrim or a mass delete.

use std::collections::{BTreeMap, BTreeSet};

use iorec_schema::subject;

use super::device_limit::DeviceLimit;
use super::journal_wait::JournalWait;
use super::noisy_neighbour::NoisyNeighbour;
use super::queue_wait::QueueWait;
use super::slow_device::SlowDevice;
use super::slow_flush::SlowFlush;
use super::too_few_requests::TooFewRequests;
use crate::diagnosis::advice::{Advice, text};
use crate::diagnosis::case::{Case, Phrases};
use crate::diagnosis::cause::Cause;
use crate::diagnosis::confidence::Confidence;
use crate::diagnosis::episode::Episode;
use crate::diagnosis::evidence::figures::its_latency;
use crate::diagnosis::evidence::{EvidenceQuery, shared};
use crate::diagnosis::harm::{Harm, Harms};
use crate::diagnosis::inputs::{Burst, Deleters, DiskWaits, FREEING_CALLS, SegmentData, bursts};
use crate::diagnosis::interference::Interference;
use crate::diagnosis::need::Need;
use crate::diagnosis::profile::{Blames, Class, Profile};
use crate::diagnosis::symptom::Symptom;
use crate::diagnosis::thresholds::{DISCARDS_FOLLOW_NS, DISCARDS_LINGER_NS};
use crate::model::owner::Owner;
use crate::model::recording::DiskName;
use crate::sql::{literal, timestamp};
use crate::text::size;

const DISCARDS: &str = "\
SELECT cgroup, comm, count(*) AS discards, sum(bytes) AS bytes, CAST(avg({latency}) AS BIGINT) AS mean_ns,
       sum(sum(bytes)) OVER () AS all_bytes
FROM io
WHERE {scope} AND op IN ('discard', 'secure_erase') AND ts BETWEEN {lead} AND {until}
GROUP BY 1, 2 ORDER BY bytes DESC, 1, 2 LIMIT 5";

const THINNED_DISCARDS: &str = "\
SELECT cgroup, comm, sum(count) AS discards, sum(bytes) AS bytes, sum(total_ns) / sum(count) AS mean_ns,
       sum(sum(bytes)) OVER () AS all_bytes
FROM thinned.io_totals
WHERE {scope} AND op IN ('discard', 'secure_erase') AND count > 0 AND ts BETWEEN {lead} AND {until}
GROUP BY 1, 2 ORDER BY bytes DESC, 1, 2 LIMIT 5";

const DELETIONS: &str = "\
SELECT cgroup, comm, op, {count} AS calls, {total_ns} AS total_ns, min(file) AS a_file
FROM {thinned}vfs
WHERE {stack} AND op IN ({ops}) AND ts BETWEEN {lead} AND {until}
GROUP BY 1, 2, 3 ORDER BY total_ns DESC, 1, 2, 3 LIMIT 5";

#[derive(Default)]
pub struct DiscardBurst {
    /// Those of the segment.
    bursts: BTreeMap<DiskName, Vec<Burst>>,
    interference: Interference,
    /// The culprits that are known by what they deleted.
    deleters: BTreeSet<Owner>,
}

impl Cause for DiscardBurst {
    fn profile(&self) -> Profile {
        Profile {
            name: "discard_burst",
            class: Class::DiskDelay,
            blames: Blames::Aggressor,
            needs: &[Need::BLOCK],
            is_wait_for_io: true,
        }
    }

    fn prepare(&mut self, segment: &SegmentData) {
        let mut deleters = None;
        for disk in &segment.traffic.disks {
            let mut bursts = bursts(segment, disk);
            for burst in bursts.iter_mut().filter(|burst| !burst.sender.is_known()) {
                // The pass reads the same files, and reports what is wrong with them.
                let read = || Deleters::read(segment.unit).unwrap_or_default();
                let found =
                    deleters.get_or_insert_with(read).main_one(&disk.name.device, burst.until_ns);
                (burst.sender, burst.is_inferred) = (found.unwrap_or_default(), true);
            }
            self.bursts.insert(disk.name.clone(), bursts);
        }
    }

    /// It claims nothing, so that a wait still has a cause if the discards were only a coincidence.
    fn claim_disk_waits(&mut self, at_disk: &DiskWaits, harms: &mut Harms) -> bool {
        let waits = at_disk.waits;
        if waits.blocked_ns == 0 {
            return false;
        }
        let bursts = self.bursts.get(&at_disk.disk.name).map_or(&[][..], Vec::as_slice);
        let begun = &bursts[..bursts.partition_point(|burst| burst.since_ns <= waits.until_ns)];
        let Some(burst) = begun.last().filter(|burst| burst.until_ns >= waits.since_ns) else {
            self.interference.without_work(|| at_disk.scope(), at_disk);
            return false;
        };
        if let Some(harm) =
            self.interference.with_work(at_disk.scope(), at_disk, at_disk.discards_ns)
        {
            let process = Some(burst.sender.clone()).filter(Owner::is_known);
            let culprit = process.as_ref().map(|process| match process.group() {
                group if group == harm.victim.group() => {
                    process.at(process.relation_to(&harm.victim))
                }
                group => group,
            });
            self.deleters.extend(culprit.clone().filter(|_| burst.is_inferred));
            harms.add(at_disk.scope(), culprit, Harm { process, ..harm });
        }
        false
    }

    fn merge(&mut self, next: Self) {
        self.interference.merge(next.interference);
        self.deleters.extend(next.deleters);
    }

    fn is_significant(&self, episode: &Episode) -> bool {
        self.interference.is_significant(episode) && episode.is_slower_than_alone()
    }

    fn explains(&self, symptom: &Symptom) -> bool {
        let [own, other] =
            [symptom.roots_culprit, symptom.culprit].map(|one| one.map(Owner::group));
        symptom.follows_from_slow_io()
            || symptom.is::<JournalWait>()
            || symptom.is::<SlowDevice>()
            || symptom.is::<SlowFlush>()
            || symptom.is::<DeviceLimit>()
            || symptom.is::<TooFewRequests>()
            || symptom.is::<QueueWait>()
            || (symptom.is::<NoisyNeighbour>() && own == other)
    }

    fn evidence(&self, case: &Case) -> Vec<EvidenceQuery> {
        let before = |ns: i64| timestamp(case.stretches[0].since_ns - ns);
        let mut all = vec![
            shared::victims_periods("The victim's latency with the discards and without"),
            EvidenceQuery::new("The discards", DISCARDS)
                .or_thinned(THINNED_DISCARDS)
                .with("lead", before(DISCARDS_LINGER_NS)),
        ];
        if case.marker().is_some_and(|marker| marker.has_recorded(subject::VFS)) {
            all.push(
                EvidenceQuery::new("The calls that freed blocks", DELETIONS)
                    .with("ops", FREEING_CALLS.map(literal).join(", "))
                    .with("lead", before(DISCARDS_FOLLOW_NS)),
            );
        }
        all
    }

    fn confidence(&self, case: &Case) -> Confidence {
        Confidence::high_if(self.interference.is_outright(case) && !self.is_by_kernel(case))
    }

    fn summary(&self, case: &Case) -> String {
        let Phrases { place, victim, whole_culprit, .. } = case.phrases();
        let amount = case.figure(DISCARDS, "all_bytes").map_or("blocks".into(), size);
        let whose = match (&case.culprit, self.is_by_kernel(case)) {
            (None, _) => "The kernel sent the discards, and who freed the blocks is unknown".into(),
            (_, true) => format!("The kernel sent the discards after deletions by {whole_culprit}"),
            (_, false) => format!("The discards came from {whole_culprit}"),
        };
        format!(
            "{victim} was held up while {place} discarded {amount}.{} {whose}.",
            its_latency(case)
        )
    }

    fn advice(&self, case: &Case) -> Vec<Advice> {
        let amount = case.figure(DISCARDS, "all_bytes").map_or("as much".into(), size);
        vec![text(match self.is_by_kernel(case) {
            true => format!(
                "Delete less than {amount} at a time, with pauses. Or mount the file system without \
                 the discard option, and run fstrim at a quiet time."
            ),
            false => format!(
                "Trim at a quiet time, or in steps far smaller than {amount} with pauses between \
                 them (fstrim --offset and --length). fstrim --minimum skips the small extents, \
                 which cost most for what they free."
            ),
        })]
    }
}

impl DiscardBurst {
    fn is_by_kernel(&self, case: &Case) -> bool {
        case.incident.suspect.culprit.as_ref().is_none_or(|culprit| self.deleters.contains(culprit))
    }
}
