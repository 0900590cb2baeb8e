//! The names of threads and the wall clock, which a capture gives apart from its events.

use std::collections::BTreeMap;

use crate::trace::{Comm, Kind, SECOND_NS, Trace};

/// Threads beyond this have no name.
pub const MAX_NAMES: usize = 1 << 20;
/// In a dump, how far a note may seem to follow the event that it came just before.
const DUMP_SLACK_NS: i64 = 1_000_000;

#[derive(Default)]
pub struct Notes {
    /// By thread and time.
    names: BTreeMap<(u32, i64), Comm>,
    first_name_ns: Option<i64>,
    /// The earliest clock note's time, and the wall clock then.
    clock: Option<(i64, i64)>,
    /// Two clock notes cannot be from the same boot of the same host.
    pub clocks_disagree: bool,
    /// What to add to an event's time to get that of a note.
    zero_ns: i64,
}

impl Notes {
    pub fn add(&mut self, note: &Trace) {
        if note.kind == Kind::ClockNote {
            let clock = (note.time_ns, note.value as i64);
            let known = *self.clock.get_or_insert(clock);
            self.clocks_disagree |=
                (known.1 - known.0).abs_diff(clock.1 - clock.0) > 60_000_000_000;
            self.clock = Some(known.min(clock));
        } else if !self.is_full() {
            self.names.insert((note.tid, note.time_ns), note.comm);
            self.first_name_ns = Some(note.time_ns.min(self.first_name_ns.unwrap_or(i64::MAX)));
        }
    }

    pub fn is_full(&self) -> bool {
        self.names.len() >= MAX_NAMES
    }

    /// `blkparse -d` counts its events from the first, and leaves its notes as they were. The
    /// kernel names the first event's thread just before it, which tells when that was:
    /// <https://github.com/gregkh/linux/blob/v6.12.122/kernel/trace/blktrace.c#L267-L268>
    pub fn align(&mut self, first_event_ns: i64) {
        let is_dump = match self.clock {
            Some((note_ns, _)) => first_event_ns + SECOND_NS < note_ns,
            None => first_event_ns <= 0,
        };
        if is_dump {
            let first_ns = self.first_name_ns.or(self.clock.map(|clock| clock.0));
            self.zero_ns = first_ns.map_or(0, |ns| ns - first_event_ns.min(0));
        }
    }

    pub fn is_dump(&self) -> bool {
        self.zero_ns != 0
    }

    /// What to add to an event's time to get Unix time.
    pub fn wall_offset_ns(&self) -> Option<i64> {
        self.clock.map(|(note_ns, wall_ns)| wall_ns - note_ns + self.zero_ns)
    }

    pub fn zero_ns(&self) -> i64 {
        self.zero_ns
    }

    /// The thread's name at the time of an event. Thread ids are used again in a long capture.
    #[inline]
    pub fn comm(&self, event: &Trace) -> Comm {
        if self.names.is_empty() {
            return event.comm;
        }
        let slack_ns = if self.is_dump() { DUMP_SLACK_NS } else { 0 };
        let now = (event.tid, event.time_ns + self.zero_ns + slack_ns);
        let is_own = |((tid, _), _): &(&(u32, i64), &Comm)| *tid == event.tid;
        let earlier = self.names.range(..=now).next_back().filter(is_own);
        let name = earlier.or_else(|| self.names.range(now..).next().filter(is_own));
        name.map_or(event.comm, |(_, comm)| *comm)
    }
}
