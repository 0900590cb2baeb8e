//! One damaged time would stretch a recording, and lower every rate in it. It shows as a silence.

use iorec_schema::rows::Device;

use crate::error::Error;
use crate::trace::{SECOND_NS, Trace, seconds};

const LONG_NS: i64 = 60 * SECOND_NS;
const MAX_DAYS: i64 = 30;

/// The long times without any event.
#[derive(Default)]
pub struct Silences {
    previous: Option<EventName>,
    total_ns: i64,
    /// Its length, and the events on either side.
    longest: Option<(i64, [EventName; 2])>,
}

/// A time, a device, a CPU and a sequence number, which only blktrace's events have.
type EventName = (i64, u32, u16, u32);

fn between(events: [EventName; 2]) -> String {
    let [before, after] = events.map(|(time_ns, device, cpu, sequence)| match sequence {
        0 => format!("the event at {}", seconds(time_ns)),
        _ => format!("event {sequence} of {} on CPU {cpu}", Device::unnamed(device).device),
    });
    format!("between {before} and {after}")
}

impl Silences {
    /// Events must come in order of time.
    #[inline]
    pub fn add(&mut self, trace: &Trace) -> Result<(), Error> {
        let name = (trace.time_ns, trace.device, trace.cpu, trace.sequence);
        match self.previous.replace(name) {
            Some(before @ (before_ns, ..)) if trace.time_ns - before_ns >= LONG_NS => {
                self.add_long(trace.time_ns - before_ns, [before, name])
            }
            _ => Ok(()),
        }
    }

    #[cold]
    fn add_long(&mut self, length_ns: i64, events: [EventName; 2]) -> Result<(), Error> {
        let day_ns = 86_400 * SECOND_NS;
        if length_ns > MAX_DAYS * day_ns {
            let (days, place) = (length_ns / day_ns, between(events));
            return Err(Error::Silence { days, place, limit: MAX_DAYS });
        }
        self.total_ns += length_ns;
        self.longest = self.longest.max(Some((length_ns, events)));
        Ok(())
    }

    /// If they are most of the capture.
    pub fn warning(&self, span_ns: i64) -> Option<String> {
        let (longest_ns, events) = self.longest.filter(|_| self.total_ns > span_ns / 2)?;
        Some(format!(
            "The capture is silent for {} of its {}, at most for {} {}. Unless the device was \
             idle, a time is damaged and rates are too low: use --since and --until.",
            seconds(self.total_ns),
            seconds(span_ns),
            seconds(longest_ns),
            between(events)
        ))
    }
}
