//! Matches a capture's events by sector, and reports them as the probes would have, with made-up
//! addresses in place of the kernel's.

mod ages;
mod bios;
mod completions;
mod flushes;
mod gather;
mod losses;
mod open;
mod remaps;
mod requests;
mod step;

use iorec_schema::probe::{flag, kind};
use iorec_segment::SegmentWriter;
use rustc_hash::{FxHashMap, FxHashSet};

use self::ages::Ages;
use self::flushes::Flushes;
use self::open::{Shelf, Stage};
use self::step::Step;
use crate::names::{Names, Op};
use crate::survey::{Habits, Survey};
use crate::trace::{Kind, Trace};

/// What the matching had to put up with.
#[derive(Default)]
pub struct Tally {
    pub unpaired: u64,
    pub unseen_requeues: u64,
    pub twins: u64,
    pub evicted: u64,
}

/// What is known of one traced device.
struct Device<'a> {
    habits: &'a Habits,
    shows_completions: bool,
    disk: u32,
    /// The traced partition, or the disk again.
    partition: u32,
    announced: Shelf,
    /// Bios from their Q, and requests that the driver does not hold.
    waiting: Shelf,
    dispatched: Shelf,
    ages: Ages,
    flushes: Flushes,
}

/// What all devices share.
struct Shared<'a> {
    survey: &'a Survey,
    partitions: FxHashSet<u32>,
    /// What to add to the capture's times.
    offset_ns: i64,
    /// The last address or serial number that was given out.
    serial: u64,
    gap_until_ns: i64,
    /// When I/Os were first seen after their start. Those soon after the capture's start are normal.
    orphans_ns: Vec<i64>,
    tally: Tally,
}

pub struct Matcher<'a> {
    devices: FxHashMap<u32, Device<'a>>,
    shared: Shared<'a>,
    /// Those of the survey that have been marked.
    gaps: usize,
}

impl<'a> Matcher<'a> {
    pub fn new(survey: &'a Survey, names: &Names, offset_ns: i64) -> Self {
        let device = |(&number, habits): (&u32, &'a Habits)| {
            let device = Device {
                habits,
                shows_completions: survey.shows_completions(habits),
                disk: habits.disk.unwrap_or(number),
                partition: number,
                announced: Shelf::default(),
                waiting: Shelf::default(),
                dispatched: Shelf::default(),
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
            gap_until_ns: i64::MIN,
            orphans_ns: Vec::new(),
            tally: Tally::default(),
        };
        Self { devices: survey.devices.iter().map(device).collect(), shared, gaps: 0 }
    }

    /// Events must come in order of time.
    pub fn push(&mut self, trace: &Trace, writer: &mut SegmentWriter<Names>) {
        self.mark_gaps(trace.time_ns, writer);
        let original = if trace.kind == Kind::Remap { self.claim_original(trace) } else { 0 };
        // A file that was replaced since the survey can name any device.
        let Some(device) = self.devices.get_mut(&trace.device) else { return };
        let mut step = Step { device, shared: &mut self.shared, writer, trace, op: Op::of(trace) };
        match trace.kind {
            Kind::Remap => step.remap(original),
            Kind::Queue => step.queue(),
            Kind::Split => step.split(),
            Kind::GetRequest => step.place(kind::GET_REQUEST, Stage::Placed),
            Kind::BackMerge if step.is_request_merge() => step.merge_request(),
            Kind::BackMerge => step.place(kind::BACK_MERGE, Stage::BackMerged),
            Kind::FrontMerge => step.place(kind::FRONT_MERGE, Stage::FrontMerged),
            Kind::Insert => step.insert(),
            Kind::Dispatch => step.dispatch(),
            Kind::Requeue => step.requeue(),
            Kind::Complete => step.complete(),
            Kind::Sleep => step.report_task(kind::TAG_WAIT, 0),
            Kind::Plug => step.report_task(kind::PLUG, 0),
            Kind::Unplug => step.report_task(kind::UNPLUG, flag::EXPLICIT),
            Kind::SleepUnplug => step.report_task(kind::UNPLUG, 0),
            Kind::Bounce | Kind::Other | Kind::ProcessNote | Kind::ClockNote => {}
        }
        step.evict_if_full();
    }
}
