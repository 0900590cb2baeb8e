//! I/O that a suspended volume or a frozen queue held. Unlike stuck I/O, it was held on purpose.

use iorec_schema::readings::{DeviceState, state};
use iorec_schema::subject;
use iorec_segment::ReadError;
use rustc_hash::FxHashMap;

use super::cache_miss::CacheMiss;
use super::dirty_throttle::DirtyThrottle;
use super::stuck_io::StuckIo;
use crate::contention::Disk;
use crate::diagnosis::advice::{Advice, text};
use crate::diagnosis::case::{Case, Phrases};
use crate::diagnosis::cause::Cause;
use crate::diagnosis::confidence::Confidence;
use crate::diagnosis::episode::Episode;
use crate::diagnosis::evidence::figures::time;
use crate::diagnosis::evidence::{EvidenceQuery, sleeps};
use crate::diagnosis::harm::{Harm, Harms};
use crate::diagnosis::inputs::{QueueFreezes, SegmentData, Stall};
use crate::diagnosis::need::Need;
use crate::diagnosis::profile::{Blames, Class, Profile};
use crate::diagnosis::scope::Scope;
use crate::diagnosis::symptom::Symptom;
use crate::diagnosis::thresholds::{COVERED_ONE_IN, LEAST_HELD_NS, LEAST_LOST_NS};
use crate::model::owner::Owner;
use crate::model::periods::Periods;
use crate::model::readings::setter;
use crate::model::waits::Kind;

const HELD: &str = "\
SELECT op, count(*) AS ios, max({latency}) AS longest_ns, nullif(count(*) - count({latency}), 0) AS not_ended
FROM io
WHERE {scope} AND {during} AND coalesce({latency}, {least}) >= {least}
GROUP BY 1 ORDER BY longest_ns DESC, 1";

const THINNED_HELD: &str = "\
SELECT op, max(dur_ns) AS longest_ns, nullif(count(open_ns), 0) AS not_ended
FROM thinned.slow_io
WHERE {scope} AND {during} AND coalesce(dur_ns, open_ns) >= {least}
GROUP BY 1 ORDER BY longest_ns DESC, 1";

/// Its state is that of one segment.
#[derive(Default)]
pub struct SuspendedDevice {
    /// By thread, the sleeps that are counted, so that its I/Os do not count again.
    slept: FxHashMap<i64, Vec<(i64, i64)>>,
    freezes: QueueFreezes,
}

impl Cause for SuspendedDevice {
    fn profile(&self) -> Profile {
        const NEEDS: &[Need] = &[Need::to_find(subject::WAITS, "frozen")];
        Profile {
            name: "frozen",
            class: Class::Throttle,
            blames: Blames::Aggressor,
            needs: NEEDS,
            is_wait_for_io: true,
        }
    }

    fn prepare(&mut self, segment: &SegmentData) {
        self.freezes = QueueFreezes::of(segment);
    }

    fn claim_stall(&mut self, stall: &Stall, harms: &mut Harms) -> bool {
        let Some((scope, process)) = by_suspension(stall).or_else(|| self.freezes.behind(stall))
        else {
            return false;
        };
        self.slept.entry(stall.sleep.task.tid).or_default().push(stall.sleep.period());
        harms.add(scope, process.as_ref().map(Owner::group), Harm { process, ..stall.harm() });
        true
    }

    /// Asynchronous I/O is held with no task asleep in the kernel.
    fn detect(&mut self, segment: &SegmentData, harms: &mut Harms) -> Result<(), ReadError> {
        let slept = self.slept.drain().map(|(tid, periods)| (tid, Periods::from_iter(periods)));
        let slept = FxHashMap::from_iter(slept);
        for suspension in suspensions(segment, (i64::MIN, i64::MAX)) {
            let is_it = |disk: &&Disk| disk.name.device == suspension.device;
            let Some(disk) = segment.traffic.disks.iter().find(is_it) else { continue };
            let process = setter(suspension);
            for io in disk.ios.iter().filter(|io| covers(suspension, (io.queue_ns, io.end_ns))) {
                let tid = segment.traffic.names.context(io.context).row.tid;
                let counted = tid.and_then(|tid| slept.get(&tid));
                let counted_ns =
                    counted.map_or(0, |periods| periods.within(io.queue_ns, io.end_ns));
                let harm = Harm {
                    process: process.clone(),
                    blocked_ns: (io.blocked_ns - counted_ns).max(0) as f64,
                    ..Harm::of_io(disk, io)
                };
                if segment.period.touches(io.queue_ns, io.end_ns) {
                    harms.add(
                        Scope::Disk(disk.name.clone()),
                        process.as_ref().map(Owner::group),
                        harm,
                    );
                }
            }
        }
        Ok(())
    }

    /// If only the kernel's own I/O waited, the finding is left to be stuck I/O.
    fn is_significant(&self, episode: &Episode) -> bool {
        episode.is_costly() && episode.total().blocked_ns >= LEAST_LOST_NS
    }

    fn counts_sleeps(&self) -> bool {
        true
    }

    fn explains(&self, symptom: &Symptom) -> bool {
        matches!(symptom.class, Class::DiskDelay | Class::Held)
            || (symptom.class == Class::CallDelay && !symptom.is::<CacheMiss>())
            || (symptom.is::<Self>() && symptom.is_above)
            || symptom.is::<StuckIo>()
            || symptom.is::<DirtyThrottle>()
    }

    fn reaches_others(&self, _: &Symptom) -> bool {
        true
    }

    fn evidence(&self, case: &Case) -> Vec<EvidenceQuery> {
        let states = sleeps::states(case, "The suspension", "name = 'suspended' AND value = '1'");
        let mut all = vec![states.alias("place", "scope")];
        if case.scope.device().is_some() {
            all.push(
                EvidenceQuery::new("The I/O that was held", HELD)
                    .or_thinned(THINNED_HELD)
                    .with("least", LEAST_LOST_NS),
            );
        }
        let on_device = format!(
            "(kind <> 'sync' AND coalesce(dur_ns, open_ns) > {LEAST_HELD_NS} AND device IS NOT NULL OR {})",
            sleeps::of_kinds(&[Kind::FrozenQueue])
        );
        all.into_iter().chain(sleeps::sleeps(&on_device)).collect()
    }

    fn confidence(&self, case: &Case) -> Confidence {
        Confidence::high_if(sleeps::longest_state(case).is_some() || case.scope.device().is_some())
    }

    fn culprit_place(&self, case: &Case) -> Option<String> {
        case.scope.device().is_none().then(|| "unknown".into())
    }

    fn summary(&self, case: &Case) -> String {
        let Phrases { place, victim, culprit, .. } = case.phrases();
        let suspension = sleeps::longest_state(case);
        let length = suspension.and_then(|row| time(row, "dur_ns"));
        let length = length.map(|time| format!(" for {time}")).unwrap_or_default();
        let what = match (suspension, &case.culprit, case.scope) {
            (Some(_), Some(_), _) => format!("{place} was suspended{length} by {culprit}"),
            (Some(_), None, _) => format!("{place} was suspended{length}"),
            (None, _, Scope::Host(_)) => "The queue of a disk was frozen".into(),
            (None, Some(_), _) => {
                format!("The queue of {place} was frozen by {culprit}")
            }
            (None, None, _) => format!("The queue of {place} was frozen"),
        };
        let held = case.rows(HELD).first().and_then(|row| time(row, "longest_ns"));
        let held = held.map(|time| format!(", and held I/O for up to {time}")).unwrap_or_default();
        format!(
            "{what}{held}. Meanwhile {victim} {}.{}",
            sleeps::waited(case),
            sleeps::still_waiting(case)
        )
    }

    fn advice(&self, case: &Case) -> Vec<Advice> {
        let Some(suspension) = sleeps::longest_state(case) else {
            return vec![text(
                "A queue is frozen while its scheduler or limits are changed, an array is reshaped or a \
                 controller is reset, and stays so until all I/O under way has ended. Make such changes \
                 when the disk is quiet.",
            )];
        };
        let name = case.device.mapper_name.as_deref().unwrap_or(case.scope.name());
        let now = match time(suspension, "dur_ns") {
            Some(length) => format!("{name} was suspended for {length}."),
            None => format!(
                "If {name} is still suspended and no change is under way, run dmsetup resume on it."
            ),
        };
        vec![text(format!(
            "{now} LVM suspends a volume to snapshot, resize or move it, and the time grows with its dirty \
             data. Sync first, and make such changes when it is quiet."
        ))]
    }
}

fn suspensions<'a>(
    segment: &'a SegmentData,
    period: (i64, i64),
) -> impl Iterator<Item = &'a DeviceState> {
    segment.readings.states_during(state::SUSPENDED, period).filter(|one| one.value == "1")
}

fn covers(suspension: &DeviceState, (since_ns, until_ns): (i64, i64)) -> bool {
    let overlap_ns = until_ns.min(suspension.end_ns()) - since_ns.max(suspension.ts_ns);
    // The flush with which a suspension begins is still let through.
    overlap_ns * COVERED_ONE_IN > until_ns - since_ns && until_ns - since_ns > LEAST_HELD_NS
}

/// The lowest volume beneath the call that was suspended for most of the sleep, and who did that.
fn by_suspension(stall: &Stall) -> Option<(Scope, Option<Owner>)> {
    let (stacks, period) = (stall.segment.stacks, stall.sleep.period());
    let mut held = suspensions(stall.segment, period).filter(|one| covers(one, period)).peekable();
    held.peek()?;
    let scope = stall.chain().find_map(|sleep| stall.scope_of(sleep))?;
    let beneath = stacks.beneath(scope.device()?);
    let held = held.filter(|one| beneath.contains(&stall.disk(&one.device)));
    let lowest = held.min_by_key(|one| stacks.beneath(&stall.disk(&one.device)).len())?;
    Some((Scope::Disk(stall.disk(&lowest.device)), setter(lowest)))
}
