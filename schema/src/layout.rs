//! File and folder names: `HOUR/START_END_RUN_SEQUENCE.TABLE.parquet`, in UTC.

use std::path::PathBuf;

use jiff::{Timestamp, civil::DateTime, tz::Offset};

use crate::rows::{Segment, Summary, Trigger};
use crate::table::Row;
use crate::thinned::PIECE;

/// Folders for the files that stand alone, and for snapshots, each of which is a recording.
pub const SUMMARIES: &str = "summaries";
pub const TRIGGERS: &str = "triggers";
pub const THINNED: &str = "thinned";
pub const SNAPSHOTS: &str = "snapshots";

/// The tables by whose files a reader finds all that a recording has.
pub const LISTED: [&str; 4] = [Segment::TABLE, Summary::TABLE, Trigger::TABLE, PIECE];

const MILLISECOND: i64 = 1_000_000;
const TIME_FORMAT: &str = "%Y%m%dT%H%M%S%.3fZ";
const EXTENSION: &str = ".parquet";
/// Ends the name of a file that is still being written.
pub const TEMPORARY_SUFFIX: &str = ".iorec-tmp";

/// What a segment's file names tell about it. The order is by start time.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SegmentName {
    /// Wall-clock Unix nanoseconds, widened to whole milliseconds.
    pub start_ns: i64,
    pub end_ns: i64,
    pub run: String,
    pub sequence: i64,
}

impl SegmentName {
    pub fn new(start_ns: i64, end_ns: i64, run: &str, sequence: i64) -> Self {
        Self {
            start_ns: start_ns.div_euclid(MILLISECOND) * MILLISECOND,
            end_ns: (end_ns + MILLISECOND - 1).div_euclid(MILLISECOND) * MILLISECOND,
            run: run.to_owned(),
            sequence,
        }
    }

    /// For pieces of the thinned past: whether it was made from the other, and so holds its time.
    pub fn replaces(&self, other: &Self) -> bool {
        self.run == other.run
            && self.start_ns <= other.start_ns
            && self.end_ns >= other.end_ns
            && (self.sequence, self.end_ns - self.start_ns)
                > (other.sequence, other.end_ns - other.start_ns)
    }

    pub fn folder(&self) -> PathBuf {
        format_time(self.start_ns, "%Y-%m-%dT%H").into()
    }

    /// Where a table's file lies within a recording.
    pub fn path(&self, table: &str) -> PathBuf {
        let folder = match table {
            Summary::TABLE => SUMMARIES.into(),
            Trigger::TABLE => TRIGGERS.into(),
            PIECE => THINNED.into(),
            _ => self.folder(),
        };
        folder.join(self.file_name(table))
    }

    pub fn file_name(&self, table: &str) -> String {
        let start = format_time(self.start_ns, TIME_FORMAT);
        let end = format_time(self.end_ns, TIME_FORMAT);
        format!("{start}_{end}_{}_{:08}.{table}{EXTENSION}", self.run, self.sequence)
    }

    /// The segment and table that a file belongs to, if iorec named it.
    pub fn parse(file_name: &str) -> Option<(Self, &str)> {
        let (stem, table) = file_name.strip_suffix(EXTENSION)?.rsplit_once('.')?;
        let [start, end, run, sequence] = stem.split('_').collect::<Vec<_>>()[..] else {
            return None;
        };
        let name = Self {
            start_ns: parse_time(start)?,
            end_ns: parse_time(end)?,
            run: run.to_owned(),
            sequence: sequence.parse::<u32>().ok()?.into(),
        };
        (name.file_name(table) == file_name).then_some((name, table))
    }
}

fn format_time(ns: i64, format: &str) -> String {
    let time = Timestamp::from_nanosecond(ns.into()).expect("every i64 is within jiff's range");
    time.strftime(format).to_string()
}

fn parse_time(text: &str) -> Option<i64> {
    let time = DateTime::strptime(TIME_FORMAT, text).ok()?;
    Offset::UTC.to_timestamp(time).ok()?.as_nanosecond().try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_covers_its_segment_and_parses_back() {
        let name =
            SegmentName::new(1_798_179_300_000_400_000, 1_798_179_310_000_400_000, "ab12", 7);
        let file = name.file_name("block");
        assert_eq!(file, "20261225T061500.000Z_20261225T061510.001Z_ab12_00000007.block.parquet");
        assert_eq!(name.folder(), PathBuf::from("2026-12-25T06"));
        assert_eq!(SegmentName::parse(&file), Some((name, "block")));
    }

    #[test]
    fn other_files_are_not_claimed() {
        let apple_double =
            "._20261225T061500.000Z_20261225T061510.001Z_ab12_00000007.block.parquet";
        for file in ["data.parquet", "a_b_c_1.block.parquet", "notes.txt", apple_double] {
            assert_eq!(SegmentName::parse(file), None);
        }
    }
}
