//! Reads that went to the disk, where the page cache should have served them.

use std::collections::{BTreeMap, BTreeSet};

use iorec_schema::activity::{CallCount, FileCall};
use iorec_schema::subject;
use iorec_segment::ReadError;

use super::filesystem_wait::long_sleep_ns;
use crate::diagnosis::advice::{Advice, command, text};
use crate::diagnosis::case::{Case, Phrases};
use crate::diagnosis::cause::Cause;
use crate::diagnosis::confidence::Confidence;
use crate::diagnosis::episode::Episode;
use crate::diagnosis::evidence::figures::time;
use crate::diagnosis::evidence::{EvidenceQuery, shared};
use crate::diagnosis::harm::{Harm, Harms};
use crate::diagnosis::inputs::{Call, ReadOrder, SegmentData};
use crate::diagnosis::need::Need;
use crate::diagnosis::profile::{Blames, Class, Profile};
use crate::diagnosis::scope::Scope;
use crate::diagnosis::thresholds::{
    BETTER_ONE_IN, CACHE_CHANGE_FACTOR, CACHE_MISS_NS, ENOUGH_READS, LEAST_SHARE_OF_MISSES,
};
use crate::text::shell_word;

const SLOW_READS: &str = "\
SELECT CASE WHEN ts < {since} - INTERVAL '1 second' THEN 'before'
            WHEN ts <= {until} THEN 'during' ELSE 'after' END AS period,
       sum(count) AS reads,
       round(100.0 * sum(CASE WHEN gt_ns >= {miss} THEN count ELSE 0 END) / sum(count), 1) AS over_1ms_pct
FROM {thinned}vfs_histogram
WHERE {scope} AND {victim_cgroup} AND op IN ('read', 'fault') AND {around}
GROUP BY 1 ORDER BY min(ts_ns)";

/// That is a second, or more where windows are longer, so that memory does not grow.
const WINDOWS_IN_A_PERIOD: i64 = 4;

/// The reads of one cgroup on one disk.
type Reader = (Scope, Option<String>);

#[derive(Default)]
pub struct CacheMiss {
    /// By the number of each period.
    reads: BTreeMap<Reader, BTreeMap<i64, Reads>>,
    period_ns: i64,
    /// Then reads are under the period in which their window began.
    is_thinned: bool,
    /// Those whose misses were not a file being read from end to end.
    scattered: BTreeSet<Reader>,
}

impl Cause for CacheMiss {
    fn profile(&self) -> Profile {
        const NEEDS: &[Need] = &[
            Need::to_find(subject::VFS, "cache_miss"),
            Need::to_find(subject::FAULTS, "misses of mapped files"),
            Need::LIBAIO,
        ];
        Profile {
            name: "cache_miss",
            class: Class::CallDelay,
            blames: Blames::File,
            needs: NEEDS,
            is_wait_for_io: true,
        }
    }

    /// Learns how well the cache served each reader, from the counts of all calls.
    fn detect(&mut self, segment: &SegmentData, _: &mut Harms) -> Result<(), ReadError> {
        let names = &segment.traffic.names;
        self.period_ns = WINDOWS_IN_A_PERIOD * segment.baselines.window_ns;
        self.is_thinned = segment.is_thinned();
        for count in segment.unit.activity::<CallCount>(names)? {
            let context = names.context(count.context as u32);
            if is_read(&context.row.op) {
                let reader = (Scope::of(names, context), context.cgroup().map(str::to_owned));
                let into_ns = if self.is_thinned { 0 } else { count.dur_ns / 2 };
                let period =
                    (count.ts_ns + into_ns + names.wall_drift_ns).div_euclid(self.period_ns);
                self.reads
                    .entry(reader)
                    .or_default()
                    .entry(period)
                    .or_default()
                    .add(Reads::of(&count));
            }
        }
        Ok(())
    }

    fn claim_call(&mut self, call: &mut Call, harms: &mut Harms) -> bool {
        let explained = call.explained;
        let is_miss = is_read(&call.context.row.op)
            && explained.call.flags & FileCall::DIRECT == 0
            && explained.waited_for == Some("device")
            && call.read_order.is_some()
            && long_sleep_ns(call).is_none();
        if is_miss {
            let harm = call.take(explained.io_wait_ns.unwrap_or(0));
            if call.read_order == Some(ReadOrder::Scattered) {
                self.scattered.insert((call.scope(), harm.victim.cgroup.clone()));
            }
            harms.add(call.scope(), None, harm);
        }
        is_miss
    }

    fn merge(&mut self, next: Self) {
        for (reader, periods) in next.reads {
            let all = self.reads.entry(reader).or_default();
            periods
                .into_iter()
                .for_each(|(period, reads)| all.entry(period).or_default().add(reads));
        }
        self.period_ns = self.period_ns.max(next.period_ns);
        self.is_thinned |= next.is_thinned;
        self.scattered.extend(next.scattered);
    }

    /// Reading from disk is no incident unless the cache served the task before, or the
    /// task does little else.
    fn is_significant(&self, episode: &Episode) -> bool {
        let (victim, sum) = episode.main_victim();
        let reader = (episode.scope.clone(), victim.cgroup);
        let has_changed = self.has_changed(&reader, episode.harms);
        let does_little_else = sum.blocked_ns >= LEAST_SHARE_OF_MISSES * sum.length_ns() as f64
            && !episode.has_other_cause
            && self.scattered.contains(&reader);
        episode.is_costly() && (has_changed || does_little_else)
    }

    fn evidence(&self, _: &Case) -> Vec<EvidenceQuery> {
        let misses = "op IN ('read', 'fault') AND NOT is_direct AND waited_for = 'device'";
        vec![
            shared::calls("The reads that went to the disk", misses),
            shared::victims_calls(misses),
            EvidenceQuery::new("The share of its cgroup's reads that were slow", SLOW_READS)
                .with("miss", CACHE_MISS_NS),
        ]
    }

    /// A cache that never served the task better may just have been cold.
    fn confidence(&self, case: &Case) -> Confidence {
        let reader = (case.scope.clone(), case.victim.cgroup.clone());
        Confidence::high_if(self.has_changed(&reader, case.incident.worst_episode()))
    }

    fn summary(&self, case: &Case) -> String {
        let Phrases { victim, place, file, .. } = case.phrases();
        let figures = case.rows(shared::VICTIMS_CALLS).first().and_then(|row| {
            Some((row["calls"].to_string(), time(row, "mean_io_wait_ns")? + " on average "))
        });
        let (count, mean) = figures.unwrap_or(("Some".into(), String::new()));
        format!(
            "{count} reads by {victim} missed the page cache and waited {mean}for {place}. \
             Most were of {file}."
        )
    }

    fn advice(&self, case: &Case) -> Vec<Advice> {
        let file = case.file.as_deref().unwrap_or("the file");
        let files = case.rows(shared::CALLS).iter().filter_map(|row| row["file"].as_str());
        let files: Vec<_> = files.take(3).collect();
        let files = if files.is_empty() { file.to_owned() } else { files.join(", ") };
        let room = text(format!(
            "Leave room in memory for {files}: check the cgroup's memory.max, protect it with \
             memory.low, and look for a scan that evicts it."
        ));
        // A path with a byte spelled out is no longer the file's.
        let path =
            case.file.as_deref().filter(|path| path.starts_with('/') && !path.contains('\\'));
        let look = path.map(|path| {
            [text("To see how much is cached:"), command(format!("fincore {}", shell_word(path)))]
        });
        [room].into_iter().chain(look.into_iter().flatten()).collect()
    }
}

impl CacheMiss {
    /// Whether the cache served the reader far better before than in the periods that hold the worse
    /// half of the harm. A cache that only gets better is warming up.
    fn has_changed(&self, reader: &Reader, harms: &[Harm]) -> bool {
        let Some(reads) = self.reads.get(reader) else { return false };
        let mut lost_ns = BTreeMap::<i64, f64>::new();
        for harm in harms.iter().filter(|harm| harm.victim.cgroup == reader.1) {
            let middle = harm.since_ns.midpoint(harm.until_ns).div_euclid(self.period_ns);
            let of_window = reads.range(..=middle).next_back().filter(|_| self.is_thinned);
            let period = of_window.map(|(&period, _)| period);
            *lost_ns
                .entry(period.unwrap_or(harm.since_ns.div_euclid(self.period_ns)))
                .or_default() += harm.blocked_ns;
        }
        let mut by_loss = Vec::from_iter(lost_ns);
        by_loss.sort_by(|a, b| b.1.total_cmp(&a.1));
        let mut left_ns = by_loss.iter().map(|one| one.1).sum::<f64>() / 2.0;
        let worst = by_loss.into_iter().take_while(|&(_, ns)| {
            left_ns -= ns;
            left_ns + ns > 0.0
        });
        let worst = BTreeSet::from_iter(worst.map(|(period, _)| period));
        let Some(&first) = worst.first() else { return false };
        let mut during = Reads::default();
        worst.iter().filter_map(|period| reads.get(period)).for_each(|&reads| during.add(reads));
        let before = reads.range(..first).map(|(_, reads)| reads);
        let before = Vec::from_iter(before.filter(|reads| reads.count >= ENOUGH_READS));
        let better = before.iter().filter(|reads| reads.is_far_better_than(during)).count();
        better > 0 && better * BETTER_ONE_IN >= before.len()
    }
}

fn is_read(op: &str) -> bool {
    matches!(op, "read" | "fault")
}

/// Those of one reader in a period.
#[derive(Clone, Copy, Default)]
struct Reads {
    count: f64,
    misses: f64,
    total_ns: f64,
}

impl Reads {
    fn of(bucket: &CallCount) -> Self {
        let count = bucket.count as f64;
        let misses = if bucket.gt_ns >= CACHE_MISS_NS { count } else { 0.0 };
        Self { count, misses, total_ns: count * bucket.le_ns as f64 }
    }

    fn add(&mut self, other: Self) {
        self.count += other.count;
        self.misses += other.misses;
        self.total_ns += other.total_ns;
    }

    /// In both the share of misses and the mean latency.
    fn is_far_better_than(&self, other: Self) -> bool {
        [(self.misses, other.misses), (self.total_ns, other.total_ns)]
            .iter()
            .all(|(own, others)| CACHE_CHANGE_FACTOR * own / self.count < others / other.count)
    }
}
