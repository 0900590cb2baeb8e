//! Finds missing events by their sequence numbers, which count for each device and CPU:
//! <https://github.com/gregkh/linux/blob/v6.12.122/kernel/trace/blktrace.c#L278-L281>

use rustc_hash::FxHashMap;

use crate::gaps::Gap;
use crate::trace::{Kind, SECOND_NS, Trace};

/// Gaps that are kept apart. Later ones widen the last.
const MAX_GAPS: usize = 1 << 12;

#[derive(Default)]
struct Lane {
    last: Trace,
    highest: u32,
    /// The numbers on either side of its latest gap, and that gap's position.
    hole: Option<(u32, u32, usize)>,
}

/// Those of one file.
#[derive(Default)]
pub struct Sequences {
    lanes: FxHashMap<(u32, u16), Lane>,
    gaps: Vec<Gap>,
    /// Gaps found, however many are kept.
    pub skips: u64,
}

impl Sequences {
    pub fn lanes(&self) -> usize {
        self.lanes.len()
    }

    /// Returns the previous event of the same device and CPU.
    #[inline]
    pub fn add(&mut self, trace: &Trace) -> Trace {
        let lane = self
            .lanes
            .entry((trace.device, trace.cpu))
            .or_insert_with(|| Lane { highest: trace.sequence.wrapping_sub(1), ..Lane::default() });
        let step = trace.sequence.wrapping_sub(lane.highest) as i32;
        if step > 1 {
            let gap = Gap {
                start_ns: lane.last.time_ns,
                end_ns: trace.time_ns,
                events: (step - 1).into(),
            };
            self.skips += 1;
            match self.gaps.get_mut(MAX_GAPS - 1) {
                Some(last) => last.widen(gap),
                None => self.gaps.push(gap),
            }
            lane.hole = Some((lane.highest, trace.sequence, self.gaps.len() - 1));
        } else if let Some((before, after, position)) = lane.hole
            && (before < trace.sequence && trace.sequence < after)
        {
            // An interrupt took its time before the event that it interrupted.
            self.gaps[position].events -= 1;
        }
        if step > 0 {
            lane.highest = trace.sequence;
        }
        std::mem::replace(&mut lane.last, *trace)
    }

    pub fn into_gaps(self) -> impl Iterator<Item = Gap> {
        self.gaps.into_iter().filter(|gap| gap.events > 0)
    }
}

/// Whether an event is far later than one with a higher number on the same device and CPU. An
/// interrupt explains microseconds. A remap's device may be a guess.
#[inline]
pub fn is_misplaced(previous: &Trace, trace: &Trace) -> bool {
    (trace.sequence.wrapping_sub(previous.sequence) as i32) < 0
        && trace.time_ns - previous.time_ns > SECOND_NS
        && [previous, trace].iter().all(|event| event.sequence > 0 && event.kind != Kind::Remap)
}

/// Recognises the copies in a stream that holds each event more than once.
#[derive(Default)]
pub struct Repeats {
    /// By device and CPU, the latest time and the highest sequence number at that time.
    latest: FxHashMap<(u32, u16), (i64, u32)>,
    pub count: u64,
}

impl Repeats {
    #[inline]
    pub fn is_repeat(&mut self, trace: &Trace) -> bool {
        let latest = self.latest.entry((trace.device, trace.cpu)).or_insert((-1, 0));
        let is_repeat = latest.0 == trace.time_ns && (1..=latest.1).contains(&trace.sequence);
        if !is_repeat {
            *latest = (trace.time_ns, trace.sequence);
        }
        self.count += u64::from(is_repeat);
        is_repeat
    }
}
