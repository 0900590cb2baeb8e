//! What could make an answer incomplete.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use iorec_schema::rows::reduced;
use iorec_schema::{lack, subject};
use jiff::SignedDuration;

use crate::loss::{self, Effect};
use crate::miss::Miss;
use crate::text::duration;
use crate::time::Moment;

/// Names in it are as recorded, so it must be escaped for wherever it is shown.
#[derive(Clone, Debug, PartialEq)]
pub enum Warning {
    DamagedSegment {
        cause: String,
    },
    /// One of a recording's segments, none of which can be read.
    UnreadableSegment {
        cause: String,
    },
    /// A running recorder deletes its oldest segments.
    DeletedSegment {
        cause: String,
    },
    /// A summary's, a trigger's or a piece's.
    DamagedFile {
        cause: String,
    },
    MissingSegments {
        host: String,
        since: Moment,
        until: Moment,
        count: i64,
    },
    /// They were deleted before a follower came to them.
    SkippedSegments {
        count: i64,
    },
    Lite {
        host: String,
    },
    /// `--cpu-budget` cut recording down to this, as a segment's marker names it.
    Reduced {
        host: String,
        to: String,
        since: Moment,
        until: Moment,
        /// The thinned past does not say for how much of that time.
        is_thinned: bool,
    },
    /// It was imported from a trace that does not show these, in [`lack`]'s words.
    Lacks {
        host: String,
        tool: String,
        lacks: Vec<String>,
    },
    SampledWaits {
        host: String,
    },
    LostEvents {
        host: String,
        source: String,
        events: i64,
        effects: BTreeSet<Effect>,
        since: Moment,
        until: Moment,
    },
    /// It was imported without one of its files.
    MissingCpu {
        host: String,
    },
    ConcurrentRecorders {
        host: String,
        device: String,
    },
    ReusedName {
        host: String,
        device: String,
        holders: usize,
    },
    /// It began before the period, and so is in no result.
    EarlierOpenIo {
        host: String,
        began: Moment,
    },
    OnlySummaries,
    OnlyThinned,
    /// Part of a timeline comes from the thinned past.
    Thinned {
        hosts: Vec<String>,
        since: Moment,
        until: Moment,
        /// Some time between those has events, or nothing at all.
        has_breaks: bool,
        longest_window_ns: i64,
        /// The period begins or ends within a window.
        is_cut: bool,
    },
    /// The thinned past has nothing on this, and so is left out of the answer.
    NotInThinned(&'static str),
    NotRecorded {
        host: String,
        table: &'static str,
        subjects: Vec<&'static str>,
    },
    /// A user's query takes these over rows of `vfs`, as if every call had one.
    ShortCalls {
        functions: BTreeSet<String>,
        min_ns: i64,
    },
    Unmatched(Miss),
    /// About a capture that was imported.
    Import(String),
    /// Stands for so many more of the kind before it.
    More(usize),
}

impl Warning {
    /// Whether it is about how the recording was made, and so comes with command after command.
    pub fn is_standing(&self) -> bool {
        matches!(
            self,
            Self::MissingSegments { .. }
                | Self::LostEvents { .. }
                | Self::MissingCpu { .. }
                | Self::ConcurrentRecorders { .. }
                | Self::ReusedName { .. }
                | Self::Lite { .. }
                | Self::NotRecorded { .. }
        )
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::DamagedSegment { cause } => write!(out, "skipping a segment: {cause}"),
            Self::UnreadableSegment { cause } => out.write_str(cause),
            Self::DeletedSegment { cause } => {
                write!(out, "skipping a segment that has been deleted: {cause}")
            }
            Self::DamagedFile { cause } => write!(out, "skipping a file: {cause}"),
            Self::MissingSegments { host, since, until, count } => write!(
                out,
                "{host} has no data from {since} to {until}: {count} of its segments are missing or unreadable"
            ),
            Self::SkippedSegments { count } => write!(out, "{count} segments are missing here"),
            Self::SampledWaits { host } => write!(
                out,
                "{host} had too many waits to keep a row for each, so some rows stand for several. Sum \
                 blocked_ns, and not dur_ns; wait_totals has the exact counts"
            ),
            Self::Lite { host } => write!(
                out,
                "{host} was recorded with --detail lite: an I/O is a whole request, with no process and no time before the driver"
            ),
            Self::Reduced { host, to, since, until, is_thinned } => {
                let (when, what) = (if *is_thinned { "at times from" } else { "from" }, reduced::meaning(to));
                write!(out, "to keep to --cpu-budget, {host} recorded {what} {when} {since} to {until}")?;
                match to.as_str() {
                    reduced::LITE => out.write_str(": there an I/O has no process, and volumes have none"),
                    _ => Ok(()),
                }
            }
            Self::Lacks { host, tool, lacks } => {
                let meanings: Vec<_> = lacks.iter().map(|word| lack::meaning(word)).collect();
                write!(out, "not shown by the {tool} trace of host {host}: {}", meanings.join("; "))
            }
            Self::LostEvents { host, source, events, effects, since, until } => {
                let cause = loss::cause(source);
                write!(
                    out,
                    "{host} lost {events} events between {since} and {until} ({source}: {cause}). "
                )?;
                effects.iter().try_for_each(|effect| write!(out, "{} ", effect.sentence()))?;
                out.write_str("See the loss table.")
            }
            Self::MissingCpu { host } => {
                write!(out, "the capture of {host} lacks a CPU's file, so counts may be too low")
            }
            Self::ConcurrentRecorders { host, device } => write!(
                out,
                "two recorders ran at once on {host}, so I/O on {device} may count twice; query one's folder"
            ),
            Self::ReusedName { host, device, holders } => write!(
                out,
                "{device} on {host} was {holders} different devices; a mapper name or a period tells them apart"
            ),
            Self::EarlierOpenIo { host, began } => write!(
                out,
                "an I/O or a call on {host} that began at {began} had not been seen to end; an earlier --since shows it"
            ),
            Self::OnlySummaries => out.write_str("only the summaries table covers that period"),
            Self::OnlyThinned => out.write_str(
                "the events of that period are gone; only summaries and the thinned.* tables cover it",
            ),
            Self::Thinned { hosts, since, until, has_breaks, longest_window_ns, is_cut } => {
                let hosts = match &hosts[..] {
                    [only] => only.clone(),
                    all => format!("{} hosts", all.len()),
                };
                write!(
                    out,
                    "{} {since} to {until} is read from the thinned past of {hosts}, in windows of up to {}. \
                     Counts, bytes and means are exact{}. Percentiles are estimates, within 50%. Files \
                     and threads are gone, and light owners may be merged",
                    if *has_breaks { "part of the time from" } else { "the time from" },
                    duration(*longest_window_ns as f64),
                    if *is_cut { ", but a window that the period cuts is shared out by time" } else { "" },
                )
            }
            Self::NotInThinned(what) => write!(
                out,
                "the thinned past knows no {what}, so this is only of the time that still has its events"
            ),
            Self::NotRecorded { host, table, subjects } => {
                let meanings: Vec<_> = subjects.iter().map(|name| subject::meaning(name)).collect();
                let lacking = meanings.join("; ");
                write!(out, "not recorded on {host}, and so missing from {table}: {lacking}")
            }
            Self::ShortCalls { functions, min_ns } => write!(
                out,
                "vfs has no row for a call under {} (--vfs-min), so this {} is of the slower calls only. \
                 For all calls use vfs_histogram, with sum(count), histogram_avg(gt_ns, le_ns, count) or \
                 histogram_percentile(gt_ns, le_ns, count, 0.99). If you mean the slow ones, add \
                 dur_ns >= '{:#}'",
                duration(*min_ns as f64),
                Vec::from_iter(functions.iter().map(String::as_str)).join(" or "),
                SignedDuration::from_nanos(*min_ns),
            ),
            Self::Unmatched(miss) => miss.fmt(out),
            Self::Import(sentence) => out.write_str(sentence),
            Self::More(count) => write!(out, "and {count} more like these"),
        }
    }
}

/// Collects warnings as they arise, which may be in the middle of a scan on another thread.
#[derive(Clone, Debug, Default)]
pub struct Warnings(Arc<Mutex<Vec<Warning>>>);

impl Warnings {
    /// Those since the last call, each once, in the order in which they arose.
    pub fn take(&self) -> Vec<Warning> {
        std::mem::take(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub(crate) fn add(&self, warnings: impl IntoIterator<Item = Warning>) {
        let mut pending = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        for warning in warnings {
            if !pending.contains(&warning) {
                pending.push(warning);
            }
        }
    }
}
