//! I/O that waited behind a flusher's writes.

use super::queue_wait::QueueWait;
use crate::diagnosis::advice::{Advice, command, limit_culprit, text, whole_pages};
use crate::diagnosis::case::{Case, Phrases};
use crate::diagnosis::cause::Cause;
use crate::diagnosis::episode::Episode;
use crate::diagnosis::evidence::{EvidenceQuery, shared};
use crate::diagnosis::harm::Harms;
use crate::diagnosis::inputs::DiskWaits;
use crate::diagnosis::need::Need;
use crate::diagnosis::profile::{Blames, Class, Profile};
use crate::diagnosis::symptom::Symptom;
use crate::text::size;

const PASSES: &str = "\
SELECT device, reason, cgroup, count(*) AS passes, sum(bytes) AS bytes, sum(coalesce(dur_ns, open_ns)) AS total_ns
FROM writeback
WHERE {stack} AND coalesce(pages, 1) > 0 AND {around}
GROUP BY 1, 2, 3 ORDER BY bytes DESC NULLS LAST, 1, 2, 3 LIMIT 5";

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

    fn is_significant(&self, episode: &Episode) -> bool {
        episode.is_costly() && episode.is_slower_than_alone()
    }

    fn explains(&self, symptom: &Symptom) -> bool {
        symptom.follows_from_slow_io() || symptom.is::<QueueWait>()
    }

    fn evidence(&self, _: &Case) -> Vec<EvidenceQuery> {
        vec![
            shared::victims_periods("The victim's latency during the bursts and outside them"),
            shared::shares(),
            shared::dirtiers(),
            EvidenceQuery::new("The flushers' passes", PASSES),
        ]
    }

    fn summary(&self, case: &Case) -> String {
        let Phrases { ios_took, place, excess, culprit, .. } = case.phrases();
        format!(
            "{ios_took} on {place}, and waited {excess} of that behind a flusher that was writing \
             the data of {culprit}."
        )
    }

    fn advice(&self, case: &Case) -> Vec<Advice> {
        let Some(rate) = case.figure(shared::DIRTIERS, "disk_bytes_per_s") else {
            return vec![text(
                "Lower vm.dirty_background_bytes, so that writeback starts earlier.",
            )];
        };
        let start_earlier = vec![
            text(format!(
                "Start background writeback earlier. At the measured {}/s, this is a burst of a \
                 tenth of a second:",
                size(rate)
            )),
            command(format!("sysctl vm.dirty_background_bytes={}", whole_pages(rate / 10.0))),
        ];
        let limit = format!("wbps={}", whole_pages(rate / 2.0));
        let pace = limit_culprit(case, "If the writer never pauses, pace it too", &limit);
        [start_earlier, pace].concat()
    }
}
