//! What a reader must know, so that no finding is not read as no problem.

use std::fmt;

use iorec_schema::subject;

use crate::model::recording::DiskName;
use crate::text::duration;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Note {
    /// `subject` is one of [`subject::ALL`], and `effect` says what follows for the diagnosis.
    NotRecorded {
        host: String,
        subject: &'static str,
        effect: String,
    },
    OnlyCgroup {
        host: String,
        path: String,
    },
    OnlyPartition {
        host: String,
        partition: String,
    },
    /// So many of all of a volume's reads and writes had no clone on the devices beneath it.
    NotFollowed {
        volume: DiskName,
        lower: String,
        alone: usize,
        all: usize,
    },
    NoDiskIo,
    Thinned,
    /// It is of another tool's trace that does not show who waited in a queue.
    MayHideWaits,
    /// It does not show who waited for a cache flush. The longest flush is given if it has a latency.
    MayHideFlushes {
        longest_ns: Option<i64>,
    },
    /// That many findings ranked too low to be given.
    FindingsLeftOut(usize),
}

impl fmt::Display for Note {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotRecorded { host, subject, effect } => {
                write!(formatter, "not recorded on {host}: {}; {effect}", subject::meaning(subject))
            }
            Self::OnlyCgroup { host, path } => write!(
                formatter,
                "only {path} was recorded on {host}, so a neighbour outside it looks like a slow \
                 disk or queue"
            ),
            Self::OnlyPartition { host, partition } => write!(
                formatter,
                "only the partition {partition} was recorded on {host}, so a neighbour on another \
                 looks like a slow disk or queue"
            ),
            Self::NotFollowed { volume: DiskName { host, device }, lower, alone, all } => write!(
                formatter,
                "{alone} of the {all} reads and writes of {device} on {host} could not be followed \
                 to {lower}, so they have no device time, and what they caused there has no owner"
            ),
            Self::NoDiskIo => formatter.write_str(
                "no I/O was seen to go through a disk, so nothing can be said of its speed",
            ),
            Self::Thinned => formatter.write_str(
                "the thinned past lacks single I/Os and all but the longest calls and sleeps, so \
                 trouble that was brief or mild, a limit that left no mark on the queue, and who held a lock or \
                 filled a journal may be missed there; no finding does not rule those out",
            ),
            Self::MayHideWaits => formatter.write_str(
                "the trace cannot show who waited in a disk's queue for whom, so a neighbour or a \
                 full queue may be missed; no finding does not rule those out",
            ),
            Self::MayHideFlushes { longest_ns } => {
                formatter.write_str(
                    "the trace cannot show who waited for a cache flush, so slow_flush may be missed",
                )?;
                longest_ns.iter().try_for_each(|&ns| {
                    let longest = duration(ns as f64);
                    write!(formatter, "; the longest flush in the table `requests` took {longest}")
                })
            }
            Self::FindingsLeftOut(count) => write!(
                formatter,
                "{count} lesser findings are left out; --device, --cgroup or a period shows them"
            ),
        }
    }
}
