//! Cache flushes or durable writes that were slow, while the disk's other I/O was not.

use super::journal_wait::JournalWait;
use super::queue_wait::QueueWait;
use crate::diagnosis::advice::{Advice, check_device, text};
use crate::diagnosis::case::{Case, Phrases};
use crate::diagnosis::cause::Cause;
use crate::diagnosis::episode::Episode;
use crate::diagnosis::evidence::figures::its_flushes;
use crate::diagnosis::evidence::{EvidenceQuery, shared};
use crate::diagnosis::harm::{Harm, Harms};
use crate::diagnosis::inputs::DiskWaits;
use crate::diagnosis::need::Need;
use crate::diagnosis::profile::{Blames, Class, Profile};
use crate::diagnosis::symptom::Symptom;
use crate::diagnosis::thresholds::SLOW_FLUSH_SHARE;

#[derive(Default)]
pub struct SlowFlush;

impl Cause for SlowFlush {
    fn profile(&self) -> Profile {
        Profile {
            name: "slow_flush",
            class: Class::DiskDelay,
            blames: Blames::Scope,
            needs: &[Need::BLOCK],
            is_wait_for_io: true,
        }
    }

    fn claim_disk_waits(&mut self, at_disk: &DiskWaits, harms: &mut Harms) -> bool {
        let lost = at_disk.waits.to_slow_flushes;
        let is_slow = lost.total_ns >= SLOW_FLUSH_SHARE * at_disk.waits.latency_ns as f64;
        if is_slow {
            let harm = Harm { blocked_ns: lost.blocked_ns, ..at_disk.harm(lost.total_ns) };
            harms.add(at_disk.scope(), None, harm);
        }
        is_slow
    }

    fn is_significant(&self, episode: &Episode) -> bool {
        episode.is_costly() && !episode.is_sporadic() && !episode.is_wandering()
    }

    fn explains(&self, symptom: &Symptom) -> bool {
        symptom.follows_from_slow_io() || symptom.is::<JournalWait>() || symptom.is::<QueueWait>()
    }

    fn evidence(&self, _: &Case) -> Vec<EvidenceQuery> {
        vec![shared::disks_periods("Flushes beside the device's other I/O"), shared::syncs()]
    }

    fn summary(&self, case: &Case) -> String {
        let Phrases { place, victim, .. } = case.phrases();
        format!(
            "Cache flushes or durable writes were slow on {place}, and its other I/O was not.{} \
             It cost {victim} most.",
            its_flushes(case)
        )
    }

    fn advice(&self, case: &Case) -> Vec<Advice> {
        let sync_less = text(
            "Sync less often, as by group commit, or put the log on a disk with a power-safe \
             cache. Do not switch flushes off: a power cut would lose data.",
        );
        [vec![sync_less], check_device(case)].concat()
    }
}
