//! I/O that waited behind that of an owner who asked far more of the disk.

use serde_json::Value;

use super::device_limit::DeviceLimit;
use super::dirty_throttle::DirtyThrottle;
use super::queue_wait::QueueWait;
use super::stuck_io::StuckIo;
use crate::diagnosis::advice::{Advice, Limit, limit_culprit, text};
use crate::diagnosis::case::Case;
use crate::diagnosis::cause::Cause;
use crate::diagnosis::confidence::Confidence;
use crate::diagnosis::contended;
use crate::diagnosis::episode::Episode;
use crate::diagnosis::evidence::figures::behind;
use crate::diagnosis::evidence::{EvidenceQuery, shared};
use crate::diagnosis::finding::RunnerUp;
use crate::diagnosis::harm::Harms;
use crate::diagnosis::inputs::DiskWaits;
use crate::diagnosis::need::Need;
use crate::diagnosis::profile::{Blames, Class, Profile};
use crate::diagnosis::symptom::Symptom;
use crate::diagnosis::thresholds::BYSTANDER_FACTOR;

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
        // A volume may wait for I/O of its own beneath, as an array does for its superblock.
        (symptom.is::<StuckIo>() && symptom.is_above)
            || symptom.follows_from_slow_io()
            || symptom.is::<DeviceLimit>()
            || symptom.is::<QueueWait>()
            || (symptom.is::<DirtyThrottle>() && symptom.culprit != symptom.roots_culprit)
    }

    fn blames_shares(&self) -> bool {
        true
    }

    fn evidence(&self, case: &Case) -> Vec<EvidenceQuery> {
        vec![
            shared::victims_periods("The victim's latency with the neighbour and without"),
            shared::shares(case),
            shared::load("The neighbour's load"),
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
        behind(case, &format!("the I/O of {}", case.phrases().whole_culprit))
            + &contended::how_it_was_felt(case)
    }

    fn advice(&self, case: &Case) -> Vec<Advice> {
        let rows = case.rows(shared::LOAD);
        let figure = |row: &Value, column: &str| row[column].as_f64().unwrap_or(0.0);
        // Half of a writer's few reads would be next to nothing, and would stop its writes too.
        let is_heavy = |row: &&Value| {
            let most = |column| rows.iter().map(|row| figure(row, column)).fold(0.0, f64::max);
            let is_much = |column| figure(row, column) * BYSTANDER_FACTOR >= most(column);
            is_much("bytes") || is_much("pieces")
        };
        let half = |row: &Value| Limit {
            op: if row["op"] == "read" { "read" } else { "write" },
            bytes_per_s: figure(row, "bytes_per_s") / 2.0,
            pieces_per_s: figure(row, "pieces_per_s") / 2.0,
            pieces_per_io: figure(row, "pieces") / figure(row, "ios"),
        };
        let limits = Vec::from_iter(rows.iter().filter(is_heavy).map(half));
        if limits.is_empty() {
            return vec![text("Give the neighbour a lower io.weight, or run it at another time.")];
        }
        limit_culprit(case, "Hold the neighbour to half of what it took", &limits)
    }
}
