//! I/O that is off the disk's physical blocks.

use iorec_segment::ReadError;

use crate::contention::{Disk, Io, Op, RequestKind, is_misaligned_sql};
use crate::diagnosis::advice::{Advice, text};
use crate::diagnosis::case::Case;
use crate::diagnosis::cause::Cause;
use crate::diagnosis::episode::Episode;
use crate::diagnosis::evidence::EvidenceQuery;
use crate::diagnosis::harm::{Harm, Harms};
use crate::diagnosis::inputs::SegmentData;
use crate::diagnosis::need::Need;
use crate::diagnosis::profile::{Blames, Class, Profile};
use crate::diagnosis::scope::Scope;
use crate::diagnosis::thresholds::{LEAST_MISALIGNED_IOS, MISALIGNED_ONE_IN};
use crate::text::size;

const OFFSETS: &str = "\
SELECT io.\"partition\", start_sector, op, count(*) AS ios,
       count(*) FILTER (WHERE (sector * 512 - {offset}) % {block} <> 0) AS off_at_start,
       count(*) FILTER (WHERE bytes % {block} <> 0) AS off_in_size,
       CAST(avg(q2c_ns) AS BIGINT) AS mean_ns, {block} AS block_bytes,
       sum(count(*) FILTER (WHERE {is_misaligned})) OVER () AS all_misaligned
FROM (SELECT * FROM io WHERE {scope} AND op IN ('read', 'write') AND {during}) io
LEFT JOIN (SELECT DISTINCT device AS name, start_sector FROM devices WHERE {host}) ON name = io.\"partition\"
GROUP BY 1, 2, 3 ORDER BY off_at_start DESC, off_in_size DESC, 1, 3 LIMIT 5";

const THINNED_OFFSETS: &str = "\
SELECT io.\"partition\", start_sector, op, sum(count) AS ios, sum(unaligned) AS misaligned,
       sum(total_ns) / sum(count) AS mean_ns, {block} AS block_bytes, sum(sum(unaligned)) OVER () AS all_misaligned
FROM (SELECT * FROM thinned.io_totals WHERE {scope} AND op IN ('read', 'write') AND count > 0 AND {during}) io
LEFT JOIN (SELECT DISTINCT device AS name, start_sector FROM thinned.devices WHERE {host}) ON name = io.\"partition\"
GROUP BY 1, 2, 3 ORDER BY misaligned DESC, 1, 3 LIMIT 5";

/// Partitions begin at multiples of 1 MiB, which suit every block size.
const PARTITION_STEP_SECTORS: i64 = 2048;

#[derive(Default)]
pub struct Misaligned;

impl Cause for Misaligned {
    fn profile(&self) -> Profile {
        Profile {
            name: "misaligned",
            class: Class::Misconfiguration,
            blames: Blames::Scope,
            needs: &[Need::BLOCK],
            is_wait_for_io: true,
        }
    }

    fn detect(&mut self, segment: &SegmentData, harms: &mut Harms) -> Result<(), ReadError> {
        let may_be = |disk: &&Disk| disk.extremes.has_misaligned || segment.is_thinned();
        for disk in segment.traffic.disks.iter().filter(may_be) {
            let is_asked = |io: &&Io| segment.period.contains(io.queue_ns) && !segment.is_thinned();
            let ios = disk.ios.iter().filter(is_asked).filter_map(|io| Some((io, io.kind?)));
            let kinds = ios.clone().map(|(_, kind)| (kind, 1));
            let summed = disk.sums.iter().map(|sum| (sum.kind, sum.total.count as usize));
            if !are_often_misaligned(kinds.chain(summed)) {
                continue;
            }
            let ios = ios.filter(|(_, kind)| kind.is_misaligned);
            let sums = disk.sums.iter().filter(|sum| sum.kind.is_misaligned);
            let ios = ios.map(|(io, kind)| (Harm::of_io(disk, io), kind));
            let usual = &segment.baselines.disk(&disk.name).usual;
            for (whole, kind) in ios.chain(sums.map(|sum| (Harm::of_sum(disk, sum), sum.kind))) {
                // The cost is known only where aligned I/O of the same kind shows it.
                let aligned = RequestKind { is_misaligned: false, ..kind };
                let times_ns = usual.time_ns(kind).zip(usual.time_ns(aligned));
                let part = times_ns.map_or(0.0, |(own, aligned)| 1.0 - aligned / own).max(0.0);
                let (blocked_ns, excess_ns) = (whole.blocked_ns * part, whole.total_ns * part);
                let harm = Harm { blocked_ns, excess_ns, ..whole };
                harms.add(Scope::Disk(disk.name.clone()), None, harm);
            }
        }
        Ok(())
    }

    fn is_significant(&self, episode: &Episode) -> bool {
        episode.total().count >= LEAST_MISALIGNED_IOS
    }

    fn evidence(&self, case: &Case) -> Vec<EvidenceQuery> {
        let (block, offset) = block_and_offset(case);
        let query = EvidenceQuery::new("I/Os that are off the physical block size", OFFSETS)
            .or_thinned(THINNED_OFFSETS);
        let is_misaligned = is_misaligned_sql(&block.to_string(), &offset.to_string());
        vec![query.with("block", block).with("offset", offset).with("is_misaligned", is_misaligned)]
    }

    fn summary(&self, case: &Case) -> String {
        let count = case.figure(OFFSETS, "all_misaligned").map_or("Some".into(), |n| n.to_string());
        let place = case.phrases().place;
        let block = size(case.device.physical_block_size.unwrap_or(0) as f64);
        format!(
            "{count} I/Os were off the {block} physical blocks of {place}. To write part of a \
             block, a disk must read it first."
        )
    }

    fn advice(&self, case: &Case) -> Vec<Advice> {
        let (block, offset) = block_and_offset(case);
        let partition = case.rows(OFFSETS).first().and_then(|row| {
            let (name, start) = (row["partition"].as_str()?, row["start_sector"].as_i64()?);
            Some((name, start, (start * 512 - offset).rem_euclid(block)))
        });
        vec![text(match partition {
            Some((name, start, into @ 1..)) => format!(
                "{name} starts at sector {start}, which is {into} bytes into a physical block. \
                 Copy its data off, and make it again at sector {}.",
                (start / PARTITION_STEP_SECTORS + 1) * PARTITION_STEP_SECTORS + offset / 512
            ),
            _ => format!(
                "No partition's offset is to blame. Make the file system's blocks, any volume's \
                 data offset and the application's direct I/O multiples of {block} bytes."
            ),
        })]
    }
}

/// Among all of them, or among the writes. Each kind comes with a number of I/Os.
fn are_often_misaligned(kinds: impl Iterator<Item = (RequestKind, usize)>) -> bool {
    // How many there are, and how many of those are misaligned.
    let (mut all, mut writes) = ((0, 0), (0, 0));
    for (kind, ios) in kinds {
        let count =
            |(total, misaligned)| (total + ios, misaligned + ios * usize::from(kind.is_misaligned));
        all = count(all);
        if matches!(kind.op, Op::Write | Op::DurableWrite) {
            writes = count(writes);
        }
    }
    let is_often = |(total, misaligned)| misaligned > 0 && misaligned * MISALIGNED_ONE_IN >= total;
    is_often(all) || is_often(writes)
}

/// The size of a physical block, and where the first one begins, in bytes.
fn block_and_offset(case: &Case) -> (i64, i64) {
    let device = &case.device;
    (device.physical_block_size.unwrap_or(512), device.alignment_offset_bytes.unwrap_or(0))
}
