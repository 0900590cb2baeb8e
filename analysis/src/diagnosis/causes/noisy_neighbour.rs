//! I/O that waited behind that of an owner who asked far more of the disk.

use super::dirty_throttle::DirtyThrottle;
use super::queue_wait::QueueWait;
use crate::diagnosis::advice::{Advice, limit_culprit, text};
use crate::diagnosis::case::{Case, Phrases};
use crate::diagnosis::cause::Cause;
use crate::diagnosis::episode::Episode;
use crate::diagnosis::evidence::{EvidenceQuery, shared};
use crate::diagnosis::harm::Harms;
use crate::diagnosis::inputs::DiskWaits;
use crate::diagnosis::need::Need;
use crate::diagnosis::profile::{Blames, Class, Profile};
use crate::diagnosis::symptom::Symptom;

#[derive(Default)]
pub struct NoisyNeighbour;

impl Cause for NoisyNeighbour {
    fn profile(&self) -> Profile {
        Profile {
            name: "noisy_neighbour",
            class: Class::DiskDelay,
            blames: Blames::Aggressor,
            needs: &[Need::BLOCK],
            is_wait_for_io: true,
        }
    }

    fn claim_disk_waits(&mut self, at_disk: &DiskWaits, harms: &mut Harms) -> bool {
        let neighbours = at_disk.aggressors.iter().filter(|aggressor| !aggressor.is_writeback);
        neighbours.clone().for_each(|neighbour| at_disk.blame(neighbour, harms));
        // If a flusher is to blame too, its share is left for a later cause.
        !at_disk.aggressors.is_empty() && neighbours.count() == at_disk.aggressors.len()
    }

    fn is_significant(&self, episode: &Episode) -> bool {
        episode.is_costly() && episode.is_slower_than_alone()
    }

    fn explains(&self, symptom: &Symptom) -> bool {
        symptom.follows_from_slow_io()
            || symptom.is::<QueueWait>()
            || (symptom.is::<DirtyThrottle>() && symptom.culprit != symptom.roots_culprit)
    }

    fn evidence(&self, _: &Case) -> Vec<EvidenceQuery> {
        vec![
            shared::victims_periods("The victim's latency with the neighbour and without"),
            shared::shares(),
            shared::load("The neighbour's load"),
        ]
    }

    fn summary(&self, case: &Case) -> String {
        let Phrases { ios_took, place, excess, culprit, .. } = case.phrases();
        format!("{ios_took} on {place}, and waited {excess} of that behind those of {culprit}.")
    }

    fn advice(&self, case: &Case) -> Vec<Advice> {
        let limits = case.rows(shared::LOAD).iter().map(|row| {
            let letter = if row["op"] == "read" { 'r' } else { 'w' };
            let half = |column: &str| (row[column].as_i64().unwrap_or(0) / 2).max(2);
            format!("{letter}bps={} {letter}iops={}", half("bytes_per_s"), half("iops"))
        });
        let limits: Vec<_> = limits.collect();
        if limits.is_empty() {
            return vec![text("Give the neighbour a lower io.weight, or run it at another time.")];
        }
        limit_culprit(case, "Hold the neighbour to half of what it took", &limits.join(" "))
    }
}
