//! Matches a capture's events by sector, and reports each with the bio or request that it is of.

mod ages;
mod bios;
mod completions;
mod flushes;
mod gather;
mod losses;
mod open;
mod remaps;
mod requests;
mod state;
mod step;
mod whole_requests;
mod zones;

use iorec_schema::lack;
use iorec_tracker::import::{Importer, RequestHandle};
use rustc_hash::FxHashMap;

use self::ages::Ages;
use self::open::{BySector, Stage, position_of};
pub use self::state::Tally;
use self::state::{Device, Flushes, Grain, Shared};
use self::step::Step;
use crate::gaps::GapMarker;
use crate::lacks::{Lacks, first_step};
use crate::names::Names;
use crate::survey::{DeviceSurvey, Survey};
use crate::trace::{Kind, SECOND_NS, Trace, category};

/// The least time after a capture's start in which I/O from before it may still turn up.
const SETTLING_NS: i64 = SECOND_NS / 10;
/// More overdue I/Os than this at the end are taken to have ended unseen, and not to be stuck.
const MAX_STUCK: usize = 64;

pub struct Matcher<'a> {
    devices: FxHashMap<u32, Device<'a>>,
    shared: Shared<'a>,
}

impl<'a> Matcher<'a> {
    pub fn new(survey: &'a Survey, names: &Names, lacks: &Lacks, offset_ns: i64) -> Self {
        let device = |(&number, seen): (&u32, &'a DeviceSurvey)| {
            let device = Device {
                seen,
                shows_completions: survey.shows_completions(seen),
                disk: seen.disk.unwrap_or(number),
                partition: number,
                announced: BySector::default(),
                waiting: BySector::default(),
                dispatched: BySector::default(),
                ages: Ages::default(),
                flushes: Flushes::default(),
            };
            (number, device)
        };
        let shared = Shared {
            survey,
            partitions: names.partitions().collect(),
            offset_ns,
            serial: 0,
            gaps: GapMarker::new(&survey.gaps, offset_ns),
            grain: match lacks.contains(lack::BIOS) {
                true => Grain::Request(first_step(survey).unwrap_or(Kind::Dispatch)),
                false => Grain::Bio,
            },
            orphans_ns: Vec::new(),
            tally: Tally::default(),
        };
        Self { devices: survey.devices.iter().map(device).collect(), shared }
    }

    /// Events must come in order of time.
    pub fn push(&mut self, trace: &Trace, importer: &mut Importer) {
        self.shared.gaps.mark(trace.time_ns, importer);
        let original = if trace.kind == Kind::Remap { self.claim_original(trace) } else { None };
        // A file that was replaced since the survey can name any device.
        let Some(device) = self.devices.get_mut(&trace.device) else { return };
        let (disk, unplugged) = (device.disk, trace.value as u32);
        let mut step =
            Step { device, shared: &mut self.shared, importer, trace, op: trace.operation() };
        let (grain, survey) = (step.shared.grain, step.shared.survey);
        let is_of_bio = !trace.has(category::FS);
        match trace.kind {
            Kind::Start | Kind::GetRequest if grain == Grain::Request(trace.kind) => {
                step.begin_whole_request();
            }
            Kind::Done if grain != Grain::Bio && !survey.has(Kind::Complete) => {
                if let Some(completion) = step.completion_for_done() {
                    return self.push(&Trace { kind: Kind::Complete, ..completion }, importer);
                }
            }
            Kind::Remap | Kind::Split | Kind::GetRequest | Kind::BackMerge | Kind::FrontMerge
                if grain != Grain::Bio && is_of_bio => {}
            // Some kernels also report the end of each bio in a request.
            Kind::Complete
                if is_of_bio
                    && survey.origin.tool.prints_tracepoints()
                    && step.device.seen.has_request_events => {}
            Kind::Remap => step.remap(original),
            Kind::Queue => step.queue(),
            Kind::Split => step.split(),
            Kind::GetRequest => step.place(Stage::Placed),
            Kind::BackMerge if step.is_request_merge() => step.merge_request(),
            Kind::BackMerge => step.place(Stage::BackMerged),
            Kind::FrontMerge => step.place(Stage::FrontMerged),
            Kind::Insert => step.insert(),
            Kind::Dispatch => step.dispatch(),
            Kind::Requeue => step.requeue(),
            Kind::Complete => step.complete(),
            Kind::Sleep => step.importer.wait_for_tag(step.moment(), disk, step.thread()),
            Kind::Plug => step.importer.plug(step.moment(), disk, step.thread()),
            Kind::Unplug => step.importer.unplug(step.moment(), disk, step.thread(), unplugged),
            Kind::SleepUnplug => {
                step.importer.unplug_to_sleep(step.moment(), disk, step.thread(), unplugged)
            }
            Kind::Start | Kind::Done => {}
            Kind::Bounce | Kind::Other | Kind::ProcessNote | Kind::ClockNote => {}
        }
        step.evict_if_full();
    }

    /// The request that a remap clones.
    fn claim_original(&mut self, remap: &Trace) -> Option<RequestHandle> {
        let above = self.devices.get_mut(&remap.source)?;
        let op = remap.operation();
        let twins = above.dispatched.oldest_at(position_of(remap, op));
        let fitting = twins.filter(|open| (open.op, open.bytes) == (op, remap.bytes));
        let key = fitting.min_by_key(|open| open.has_clone)?.key();
        let original = above.dispatched.get_mut(key);
        original.has_clone = true;
        original.request
    }

    /// Decides whether what is still open can be believed to be in flight.
    pub fn finish(self, importer: &mut Importer) -> Tally {
        let (survey, mut tally) = (self.shared.survey, self.shared.tally);
        let devices = || self.devices.values();
        let longest_ns = devices().map(|device| device.ages.longest_ns()).max().unwrap_or(0);
        let settled_ns = survey.first_ns + SETTLING_NS.max(2 * longest_ns);
        tally.unpaired +=
            self.shared.orphans_ns.iter().filter(|&&ns| ns > settled_ns).count() as u64;
        for device in devices() {
            device.abandon_refused(survey.last_ns, importer);
            let open = device.waiting.all().chain(device.dispatched.all());
            let overdue = open.filter(|open| device.ages.is_overdue(open, survey.last_ns)).count();
            tally.unpaired += if overdue > MAX_STUCK { overdue as u64 } else { 0 };
        }

        // The counts overlap, and each is the least that was lost.
        let seen = (tally.unpaired + tally.evicted).saturating_sub(survey.gaps.events());
        let lost = seen.max(survey.dropped()).max(survey.files_cut_early()).min(u32::MAX.into());
        let whole =
            (survey.first_ns + self.shared.offset_ns, survey.last_ns + self.shared.offset_ns);
        if lost > 0 {
            importer.count_loss(whole, lost as i64);
        }
        // `block_io_done` misses a request that has grown at its front.
        let ends_by_done = survey.has(Kind::Done) && !survey.has(Kind::Complete);
        if lost > 0 || tally.unpaired > 0 || ends_by_done {
            importer.mark_skip(whole.1);
        }
        tally
    }
}
