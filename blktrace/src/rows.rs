//! Reports the events of a snooper's rows, which need no matching: each has its row's number.

use iorec_schema::lack;
use iorec_tracker::import::{Bio, Completion, Importer, Io, Moment, Operation, Request};
use rustc_hash::FxHashMap;

use crate::gaps::GapMarker;
use crate::lacks::Lacks;
use crate::submitter::submitter;
use crate::survey::Survey;
use crate::trace::{Kind, Trace};

pub struct Rows<'a> {
    survey: &'a Survey,
    offset_ns: i64,
    gaps: GapMarker<'a>,
    has_extents: bool,
    has_dispatches: bool,
    open: FxHashMap<u64, Request>,
}

impl<'a> Rows<'a> {
    pub fn new(survey: &'a Survey, lacks: &Lacks, offset_ns: i64) -> Self {
        Self {
            survey,
            offset_ns,
            gaps: GapMarker::new(&survey.gaps, offset_ns),
            has_extents: !lacks.contains(lack::EXTENTS),
            has_dispatches: !lacks.contains(lack::DISPATCHES),
            open: FxHashMap::default(),
        }
    }

    /// Events must come in order of time.
    pub fn push(&mut self, trace: &Trace, importer: &mut Importer) {
        self.gaps.mark(trace.time_ns, importer);
        let at = Moment { ts_ns: trace.time_ns + self.offset_ns, cpu: 0 };
        let known = self.open.remove(&trace.value);
        let request = known.unwrap_or_else(|| self.new_request(trace, importer));
        let bio = request.first_bio.map(|handle| Bio { handle, io: request.io });
        let submitter = submitter(trace.thread(), 0, false);
        match (trace.kind, bio) {
            (Kind::Complete, Some(bio)) if !self.has_dispatches => {
                return importer.complete_bio(at, bio, None);
            }
            (Kind::Complete, _) => {
                return importer.complete(at, request, &[], Completion::Whole, None);
            }
            (Kind::Dispatch, _) if self.has_dispatches => {
                if known.is_none() {
                    importer.name_request(at, request, submitter);
                }
                importer.dispatch(at, request, &[]);
            }
            (_, Some(bio)) => importer.queue(at, bio, submitter),
            (_, None) => {}
        }
        self.open.insert(trace.value, request);
    }

    fn new_request(&self, trace: &Trace, importer: &mut Importer) -> Request {
        let Trace { device, sector, bytes, .. } = *trace;
        let operation = if self.has_extents { trace.operation() } else { Operation::Unknown };
        let io =
            Io { disk: device, partition: device, sector, bytes, operation, flags: trace.flags() };
        // A cache flush or a command carries no I/O.
        let first_bio = (bytes > 0 || !self.has_extents).then(|| importer.new_bio());
        Request { handle: importer.new_request(), first_bio, io }
    }

    pub fn finish(self, importer: &mut Importer) {
        let (survey, lost) = (self.survey, self.survey.dropped().min(u32::MAX.into()));
        if lost > 0 {
            let whole = (survey.first_ns + self.offset_ns, survey.last_ns + self.offset_ns);
            importer.count_loss(whole, lost as i64);
        }
    }
}
