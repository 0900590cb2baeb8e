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
use crate::diagnosis::harm::Harms;
use crate::diagnosis::inputs::{Call, ReadOrder, SegmentData};
use crate::diagnosis::need::Need;
use crate::diagnosis::profile::{Blames, Class, Profile};
use crate::diagnosis::scope::Scope;
use crate::diagnosis::thresholds::{
    CACHE_CHANGE_FACTOR, CACHE_MISS_NS, ENOUGH_READS, LEAST_SHARE_OF_MISSES,
};
use crate::text::shell_word;

const SLOW_READS: &str = "\
SELECT CASE WHEN ts < {since} - INTERVAL '1 second' THEN 'before'
            WHEN ts <= {until} THEN 'during' ELSE 'after' END AS period,
       sum(count) AS reads,
       round(100.0 * sum(CASE WHEN gt_ns >= {miss} THEN count ELSE 0 END) / sum(count), 1) AS over_1ms_pct
FROM vfs_histogram
WHERE {scope} AND {victim_cgroup} AND op IN ('read', 'fault') AND {around}
GROUP BY 1 ORDER BY min(ts_ns)";

/// The reads of one cgroup on one disk.
type Reader = (Scope, Option<String>);

#[derive(Default)]
pub struct CacheMiss {
    ranges: BTreeMap<Reader, CacheRange>,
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
        let (names, mut periods) = (&segment.traffic.names, BTreeMap::<_, Reads>::new());
        for count in segment.unit.activity::<CallCount>(names)? {
            let context = names.context(count.context as u32);
            if is_read(&context.row.op) {
                let key = (Scope::of(names, context), context.cgroup(), count.ts_ns);
                periods.entry(key).or_default().add(&count);
            }
        }
        for ((scope, cgroup, _), reads) in periods {
            if reads.count >= ENOUGH_READS {
                self.widen((scope, cgroup.map(str::to_owned)), CacheRange::of(reads));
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
        next.ranges.into_iter().for_each(|(reader, range)| self.widen(reader, range));
        self.scattered.extend(next.scattered);
    }

    /// Reading from disk is no incident unless the cache served the task at another time, or the
    /// task does little else.
    fn is_significant(&self, episode: &Episode) -> bool {
        let (victim, sum) = episode.main_victim();
        let reader = (episode.scope.clone(), victim.cgroup);
        let has_changed = self.ranges.get(&reader).is_some_and(|range| range.has_changed());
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
        let range = self.ranges.get(&(case.scope.clone(), case.victim.cgroup.clone()));
        Confidence::high_if(range.is_some_and(|range| range.has_changed()))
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
    fn widen(&mut self, reader: Reader, range: CacheRange) {
        self.ranges.entry(reader).and_modify(|known| known.add(range)).or_insert(range);
    }
}

fn is_read(op: &str) -> bool {
    matches!(op, "read" | "fault")
}

/// Those of one reader in about a second.
#[derive(Clone, Copy, Default)]
struct Reads {
    count: f64,
    misses: f64,
    total_ns: f64,
}

impl Reads {
    fn add(&mut self, bucket: &CallCount) {
        let calls = bucket.count as f64;
        self.count += calls;
        self.misses += if bucket.gt_ns >= CACHE_MISS_NS { calls } else { 0.0 };
        self.total_ns += calls * bucket.le_ns as f64;
    }
}

/// The lowest and highest share of misses, and mean latency, in any such period.
#[derive(Clone, Copy)]
struct CacheRange([(f64, f64); 2]);

impl CacheRange {
    fn of(reads: Reads) -> Self {
        Self([reads.misses, reads.total_ns].map(|sum| (sum / reads.count, sum / reads.count)))
    }

    fn add(&mut self, other: Self) {
        for ((low, high), other) in self.0.iter_mut().zip(other.0) {
            (*low, *high) = (low.min(other.0), high.max(other.1));
        }
    }

    /// Whether the cache served these reads far better at another time.
    fn has_changed(self) -> bool {
        self.0.iter().all(|&(low, high)| low * CACHE_CHANGE_FACTOR < high)
    }
}
