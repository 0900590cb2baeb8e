//! Tasks that waited for a lock on a file, a page or a memory map.

use iorec_schema::subject;
use rustc_hash::FxHashMap;

use super::filesystem_wait::FilesystemWait;
use crate::diagnosis::advice::{Advice, text};
use crate::diagnosis::case::{Case, Phrases};
use crate::diagnosis::cause::Cause;
use crate::diagnosis::confidence::Confidence;
use crate::diagnosis::episode::Episode;
use crate::diagnosis::evidence::figures::time;
use crate::diagnosis::evidence::{EvidenceQuery, sleeps};
use crate::diagnosis::finding::RunnerUp;
use crate::diagnosis::harm::{Harm, Harms};
use crate::diagnosis::inputs::{SegmentData, Stall, stalls};
use crate::diagnosis::need::Need;
use crate::diagnosis::profile::{Blames, Class, Profile};
use crate::diagnosis::symptom::Symptom;
use crate::diagnosis::thresholds::{
    BYSTANDER_FACTOR, LEAST_DELAY_NS, LEAST_LONG_WAIT_NS, LEAST_SHARE_STALLED,
};
use crate::model::owner::{Owner, Relation};
use crate::model::waits::{Kind, Task};
use crate::sql::literal;

const HOLDERS_CALLS: &str = "\
SELECT op, file, comm, count(*) AS calls, max(bytes) AS most_bytes, max(coalesce(dur_ns, open_ns)) AS longest_ns,
       sum(io_wait_ns) AS io_wait_ns
FROM vfs
WHERE {host} AND {holder} AND ts BETWEEN {since} - INTERVAL '10 seconds' AND {until}
  AND CAST(ts AS BIGINT) * 1000 + coalesce(dur_ns, open_ns) >= {since_ns}
GROUP BY 1, 2, 3
ORDER BY sum(least(CAST(ts AS BIGINT) * 1000 + coalesce(dur_ns, open_ns), {until_ns})
             - greatest(CAST(ts AS BIGINT) * 1000, {since_ns})) DESC, 1, 2, 3 LIMIT 3";

const THINNED_HOLDERS_CALLS: &str = "\
SELECT op, file, comm, sum(stands_for) AS calls, max(coalesce(dur_ns, open_ns)) AS longest_ns
FROM thinned.vfs
WHERE {host} AND {holder} AND ts BETWEEN {since} - INTERVAL '10 seconds' AND {until}
  AND CAST(ts AS BIGINT) * 1000 + coalesce(dur_ns, open_ns) >= {since_ns}
GROUP BY 1, 2, 3 ORDER BY sum(total_ns) DESC, 1, 2, 3 LIMIT 3";

const HOLDERS_CPU: &str = "\
SELECT cgroup, sum(dur_ns) AS dur_ns, sum(cpu_some_ns) AS waiting_ns, sum(cpu_throttled_ns) AS throttled_ns
FROM {thinned}pressure
WHERE {host} AND coalesce(cgroup, '/') = {holders_cgroup} AND ts BETWEEN {since} - INTERVAL '1 second' AND {until}
GROUP BY 1 HAVING sum(cpu_some_ns) >= {stalled} * sum(dur_ns) ORDER BY 1 LIMIT 1";

/// The calls that look a name up, or change it, under its folder's lock.
const FOLDER_OPS: &str = "open stat unlink rename mkdir create";
const KINDS: [Kind; 4] = [Kind::FileLock, Kind::PageLock, Kind::MappingLock, Kind::AdvisoryLock];

/// Another process kept it from the victim.
pub type LockHeld = LockWait<true>;
/// Equals, or the threads of one process, queued for it. Whatever slows them can be the reason.
pub type LockQueue = LockWait<false>;

#[derive(Default)]
pub struct LockWait<const BY_OTHER: bool> {
    /// In the segment, how long each party waited for each other, and for anyone.
    waited_ns: FxHashMap<(Party, Option<Party>), i64>,
}

/// A program or, among those of one name, a process.
type Party = Owner;

fn parties(victim: &Task, holder: &Task) -> (Party, Party) {
    let is_alike = victim.owner.at(Relation::Name) == holder.owner.at(Relation::Name);
    let level = if is_alike { Relation::Process } else { Relation::Name };
    (victim.owner.at(level), holder.owner.at(level))
}

/// Such as "1.9 s of 3.3 s", if that could be why the lock was held: no sleep of the holder's accounts for it.
fn holders_cpu_wait(case: &Case) -> Option<String> {
    let was_awake = case.rows(sleeps::SLEEPS).first()?["root_site"].is_null();
    let row = case.rows(HOLDERS_CPU).first().filter(|_| was_awake)?;
    Some(format!("{} of {}", time(row, "waiting_ns")?, time(row, "dur_ns")?))
}

impl<const BY_OTHER: bool> LockWait<BY_OTHER> {
    /// Whether the holder made the victim wait far longer than it had to itself.
    fn is_one_sided(&self, victim: &Task, holder: &Task) -> bool {
        let (victim, holder) = parties(victim, holder);
        let waited_ns = |key| self.waited_ns.get(&key).copied().unwrap_or(0) as f64;
        // In a queue of equals each waits for the one before it, and for no other.
        let for_whom = holder.pid.is_none().then(|| victim.clone());
        victim != holder
            && waited_ns((victim, Some(holder.clone())))
                >= BYSTANDER_FACTOR * waited_ns((holder, for_whom))
    }
}

impl<const BY_OTHER: bool> Cause for LockWait<BY_OTHER> {
    fn profile(&self) -> Profile {
        const NEEDS: &[Need] = &[Need::to_find(subject::WAITS, "lock_wait")];
        Profile {
            name: "lock_wait",
            class: if BY_OTHER { Class::Held } else { Class::CallDelay },
            blames: if BY_OTHER { Blames::Aggressor } else { Blames::HeaviestUser },
            needs: NEEDS,
            is_wait_for_io: false,
        }
    }

    fn prepare(&mut self, segment: &SegmentData) {
        for stall in stalls(segment).filter(|_| BY_OTHER) {
            let Some(holder) = stall.holder() else { continue };
            let (victim, holder) = parties(&stall.sleep.task, holder);
            for key in [(victim.clone(), None), (victim, Some(holder))] {
                *self.waited_ns.entry(key).or_default() += stall.sleep.row.blocked_ns();
            }
        }
    }

    fn claim_stall(&mut self, stall: &Stall, harms: &mut Harms) -> bool {
        let (sleep, kind) = (stall.sleep, stall.sleep.kind());
        if !kind.is_lock() || (sleep.row.length_ns() as f64) < LEAST_DELAY_NS {
            return false;
        }
        let (holder, scope) = (stall.holder(), stall.scope_of(sleep).unwrap_or(stall.host_scope()));
        let is_long = stall.is_long(&scope, LEAST_LONG_WAIT_NS);
        let is_claimed = match holder {
            Some(holder) if BY_OTHER => {
                let is_other_program = parties(&sleep.task, holder).1.pid.is_none();
                self.is_one_sided(&sleep.task, holder) && (is_long || is_other_program)
            }
            // Equals that take turns with flock mean to, and so do syncs of one file.
            _ => {
                let is_sync = sleep.call.as_ref().is_some_and(|call| call.op.contains("sync"));
                !BY_OTHER && is_long && kind != Kind::AdvisoryLock && !is_sync
            }
        };
        if is_claimed {
            let process = holder.map(|holder| holder.owner.clone());
            harms.add(scope, process.as_ref().map(Owner::group), Harm { process, ..stall.harm() });
        }
        is_claimed
    }

    /// Short waits for a lock are in every workload, and count only if a task does little else.
    fn is_significant(&self, episode: &Episode) -> bool {
        let long =
            episode.harms.iter().filter(|harm| harm.total_ns >= LEAST_LONG_WAIT_NS * harm.count);
        let is_mostly_long =
            2.0 * long.map(|harm| harm.total_ns).sum::<f64>() >= episode.total().total_ns;
        episode.is_costly()
            && (is_mostly_long || (episode.is_mostly_blocked() && !episode.is_sporadic()))
    }

    fn counts_sleeps(&self) -> bool {
        true
    }

    fn explains(&self, symptom: &Symptom) -> bool {
        symptom.is::<FilesystemWait>() || (BY_OTHER && symptom.is::<LockQueue>())
    }

    fn evidence(&self, case: &Case) -> Vec<EvidenceQuery> {
        let mut all = sleeps::sleeps(&sleeps::of_kinds(&KINDS));
        if let Some(pid) = case.process.as_ref().and_then(|process| process.pid) {
            let calls = EvidenceQuery::new("What the holder was doing", HOLDERS_CALLS)
                .or_thinned(THINNED_HOLDERS_CALLS);
            let (first, last) = (case.stretches[0], case.stretches[case.stretches.len() - 1]);
            let calls = calls.with("since_ns", first.since_ns).with("until_ns", last.until_ns);
            all.push(calls.with("holder", format!("pid = {pid}")));
        }
        if let Some(cgroup) = case.process.as_ref().and_then(|process| process.cgroup.as_deref()) {
            let cpu = EvidenceQuery::new("The waits for a CPU in the holder's cgroup", HOLDERS_CPU);
            all.push(
                cpu.with("holders_cgroup", literal(cgroup)).with("stalled", LEAST_SHARE_STALLED),
            );
        }
        all
    }

    /// A sleep that has not ended has no waker to say who held the lock.
    fn confidence(&self, case: &Case) -> Confidence {
        let has_ended =
            case.rows(sleeps::SLEEPS).first().is_some_and(|row| row["waker_comm"].is_string());
        match case.culprit {
            Some(_) => Confidence::high_if(BY_OTHER && has_ended),
            None => Confidence::Low,
        }
    }

    fn runner_up(&self, case: &Case) -> Option<RunnerUp> {
        holders_cpu_wait(case).map(|_| RunnerUp {
            cause: "cpu_starved",
            culprit: "unknown".into(),
            in_words: "unknown".into(),
        })
    }

    fn culprit_place(&self, case: &Case) -> Option<String> {
        Some(case.file.clone().unwrap_or("unknown".into()))
    }

    fn blocked_ns(&self, case: &Case) -> Option<f64> {
        sleeps::blocked_ns(case)
    }

    fn summary(&self, case: &Case) -> String {
        let Phrases { victim, culprit, .. } = case.phrases();
        let main = case.rows(sleeps::SLEEPS).first();
        let of_file = case.file.as_ref().map_or("a file".into(), String::clone);
        let lock = match main.and_then(|row| row["kind"].as_str()) {
            Some("mapping_lock") => "the lock on its memory map".into(),
            Some("page_lock") => format!("a locked page of {of_file}"),
            Some("advisory_lock") => format!("a lock that programs take on {of_file}"),
            _ if main.is_some_and(|row| FOLDER_OPS.split(' ').any(|op| row["op"] == op)) => {
                format!("a lock of {of_file} or its folder")
            }
            _ => format!("a lock of {of_file}"),
        };
        let holder = match case.culprit {
            Some(_) if BY_OTHER => format!("which {culprit} held"),
            Some(_) => format!("which it and its equals took in turn, {culprit} most"),
            None => "whose holder was not seen".into(),
        };
        let call = case.rows(HOLDERS_CALLS).first().and_then(|row| {
            Some(format!(
                " The holder's {} took up to {}.",
                row["op"].as_str()?,
                time(row, "longest_ns")?
            ))
        });
        let root = main.and_then(|row| {
            Some(format!(
                " The chain of waits behind that ends in {} ({}).",
                row["root_site"].as_str()?,
                row["root_kind"].as_str()?
            ))
        });
        let cpu = holders_cpu_wait(case).map(|waited| {
            format!(
                " The holder may have been kept from a CPU: its cgroup waited for one for {waited}."
            )
        });
        format!(
            "For {lock}, {holder}, {victim} {}.{}{}{}{}",
            sleeps::waited(case),
            call.unwrap_or_default(),
            root.unwrap_or_default(),
            cpu.unwrap_or_default(),
            sleeps::still_waiting(case)
        )
    }

    fn advice(&self, case: &Case) -> Vec<Advice> {
        let call = case.rows(HOLDERS_CALLS).first();
        let held = call.and_then(|row| {
            Some(format!(
                "One {} by the holder took {}. ",
                row["op"].as_str()?,
                time(row, "longest_ns")?
            ))
        });
        let what = match case.rows(sleeps::SLEEPS).first().and_then(|row| row["kind"].as_str()) {
            Some("mapping_lock") => {
                "A thread that keeps the map locked, as in a long page fault, mlock or mmap with \
                 MAP_POPULATE, holds up each other one that maps or unmaps memory. Map less at a time."
            }
            Some("advisory_lock") => {
                "The programs take this lock themselves. Have the holder do its slow work outside it."
            }
            _ if BY_OTHER => {
                "A write, truncate or change to a folder keeps its lock until it returns. Have the holder work in \
                 smaller steps or on a file of its own, and do not limit its I/O, which makes it hold the lock longer."
            }
            _ => {
                "Writes to one file, and changes to one folder, go one at a time. Spread them over more, or use direct I/O to space that is allocated already."
            }
        };
        vec![text(format!("{}{what}", held.unwrap_or_default()))]
    }
}
