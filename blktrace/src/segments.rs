//! Describes an import as a run, and cuts it into segments.

use std::path::{Path, PathBuf};

use iorec_schema::layout::SegmentName;
use iorec_schema::rows::Segment;
use iorec_schema::subject;
use iorec_segment::{SegmentWriter, write_standalone};

use crate::error::Error;
use crate::import::Options;
use crate::names::Names;
use crate::survey::Survey;
use crate::trace::{Kind, SECOND_NS};

/// A summary covers about this long, so no segment covers much more.
const PERIOD_NS: i64 = 60 * SECOND_NS;
const MAX_BYTES: u64 = 64 << 20;
/// How often the writer is asked whether it is full.
const CHECK_EVENTS: u64 = 1 << 10;

/// The tracepoint behind each action. Every capture that is not filtered has the first three.
const TRACEPOINTS: [(Kind, &str); 12] = [
    (Kind::Queue, "block_bio_queue"),
    (Kind::Dispatch, "block_rq_issue"),
    (Kind::Complete, "block_rq_complete"),
    (Kind::GetRequest, "block_getrq"),
    (Kind::BackMerge, "block_bio_backmerge"),
    (Kind::FrontMerge, "block_bio_frontmerge"),
    (Kind::Insert, "block_rq_insert"),
    (Kind::Requeue, "block_rq_requeue"),
    (Kind::Split, "block_split"),
    (Kind::Remap, "block_bio_remap"),
    (Kind::Plug, "block_plug"),
    (Kind::Sleep, "block_sleeprq"),
];

pub struct Segments {
    pub writer: SegmentWriter<Names>,
    pub sealed: u64,
    root: PathBuf,
    max_events: u64,
    /// Those in the open segment, and when that should end.
    events: u64,
    due_ns: i64,
}

impl Segments {
    /// `offset_ns` is what is added to the capture's times.
    pub fn new(root: &Path, survey: &Survey, options: &Options, offset_ns: i64) -> Self {
        let names = Names::new(survey, &options.device_names);
        let tracepoints = |among: &[(Kind, &str)], is_seen: bool| {
            let matching = among.iter().filter(|(kind, _)| survey.has(*kind) == is_seen);
            matching.map(|(_, name)| *name).collect::<Vec<_>>().join(" ")
        };
        let traced: Vec<_> = survey.devices.keys().map(|&number| names.name(number)).collect();
        let subjects =
            [subject::BLOCK].into_iter().chain(survey.has(Kind::Sleep).then_some(subject::TAG));
        let first = Segment {
            host: options.host.clone(),
            run: format!("{:016x}", fastrand::u64(..)),
            start_ts_ns: survey.first_ns + offset_ns,
            monotonic_offset_ns: offset_ns - survey.notes.zero_ns(),
            kernel: "unknown".into(),
            cpus: survey.cpus.into(),
            recorder: concat!(env!("CARGO_PKG_NAME"), " ", env!("CARGO_PKG_VERSION")).into(),
            detail: "full".into(),
            probes: tracepoints(&TRACEPOINTS, true),
            missing_probes: Some(tracepoints(&TRACEPOINTS[..3], false))
                .filter(|list| !list.is_empty()),
            device_filter: Some(traced.join(" ")),
            recorded: Some(subjects.collect::<Vec<_>>().join(" ")),
            ..Segment::default()
        };
        Self {
            due_ns: first.start_ts_ns + PERIOD_NS,
            writer: SegmentWriter::new(root, first, names),
            sealed: 0,
            root: root.to_owned(),
            max_events: options.segment_events.max(1),
            events: 0,
        }
    }

    /// Call before each event.
    #[inline]
    pub fn make_room(&mut self, now_ns: i64) -> Result<(), Error> {
        let is_full = self.events >= self.max_events
            || now_ns >= self.due_ns
            || (self.events % CHECK_EVENTS == CHECK_EVENTS - 1
                && (self.writer.has_failed() || self.writer.is_full(MAX_BYTES, 0)));
        if is_full {
            self.seal(now_ns, false)?;
        }
        self.events += 1;
        Ok(())
    }

    pub fn seal(&mut self, end_ns: i64, is_last: bool) -> Result<(), Error> {
        let recorded = self.writer.namer().recorded().map(|device| device.number as u32);
        for number in recorded.collect::<Vec<_>>() {
            self.writer.mention_device(number);
        }
        self.writer.marker().is_last = is_last;
        let sealed = self.writer.seal(end_ns)?;
        (self.sealed, self.events) = (self.sealed + 1, 0);
        if is_last || end_ns >= self.due_ns {
            let start_ns = self.writer.summary_start_ns();
            let name = SegmentName::new(start_ns, end_ns, &sealed.name.run, sealed.name.sequence);
            let rows = self.writer.take_summary();
            if !rows.is_empty() {
                write_standalone(&self.root, &name, &rows)?;
            }
            self.due_ns = end_ns + PERIOD_NS;
        }
        Ok(())
    }
}
