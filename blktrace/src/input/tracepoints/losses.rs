//! Finds when each CPU's buffer lost events, from what the tools say of it.

use memchr::memmem;
use rustc_hash::FxHashMap;

use crate::gaps::{Gap, Gaps};
use crate::input::cursor::{Cursor, number_after};
use crate::input::origin::Origin;

/// A buffer that was overwritten is full. One with under this share of the fullest's lines was not.
const FULL_ONE_IN: u64 = 4;

#[derive(Clone, Copy)]
struct Buffer {
    first_ns: i64,
    last_ns: i64,
    lines: u64,
}

#[derive(Default)]
pub struct Losses {
    buffers: FxHashMap<Option<u16>, Buffer>,
    /// By CPU, events that were lost before its next one.
    expected: FxHashMap<Option<u16>, u64>,
    gaps: Gaps,
    /// From ftrace's header: the events that its buffers held, and those that they had dropped.
    held: u64,
    overwritten: u64,
    /// perf's closing words tell of a loss, and not of when.
    is_declared: bool,
}

impl Losses {
    /// Returns whether the line is about a loss.
    pub fn add_remark(&mut self, text: &[u8]) -> bool {
        let has = |words: &[u8]| memmem::find(text, words).is_some();
        if let Some(cpu) = number_after(text, b"CPU:").filter(|_| has(b"EVENTS")) {
            let events = number_after(text, b"[LOST ").or(number_after(text, b"["));
            self.expect_gap(cpu.try_into().ok(), events);
        } else if text.starts_with(b"#####") && has(b"buffer started") {
            self.overwritten = self.overwritten.max(1);
        } else if let Some((held, written)) = header_counts(text) {
            (self.held, self.overwritten) = (held, written.saturating_sub(held));
        } else if text.starts_with(b"Processed ") && has(b" and lost ") {
            self.is_declared = true;
        } else {
            return false;
        }
        true
    }

    /// A loss that was not counted is of one event at least.
    pub fn expect_gap(&mut self, cpu: Option<u16>, events: Option<u64>) {
        let expected = self.expected.entry(cpu).or_default();
        *expected = expected.saturating_add(events.unwrap_or(1));
    }

    /// Any event shows that its CPU's buffer took events then.
    pub fn add_event(&mut self, cpu: Option<u16>, time_ns: i64) {
        if !self.expected.is_empty()
            && let Some(events) = self.expected.remove(&cpu)
        {
            self.add_gap(cpu, time_ns, events);
        }
        let new = Buffer { first_ns: time_ns, last_ns: time_ns, lines: 0 };
        let buffer = self.buffers.entry(cpu).or_insert(new);
        (buffer.last_ns, buffer.lines) = (time_ns, buffer.lines + 1);
    }

    fn add_gap(&mut self, cpu: Option<u16>, end_ns: i64, events: u64) {
        let before = self.buffers.get(&cpu).filter(|_| cpu.is_some());
        let start_ns = before.map_or(i64::MIN, |buffer| buffer.last_ns.min(end_ns));
        self.gaps.add(Gap::new(start_ns, end_ns, events));
    }

    pub fn finish(mut self, origin: &mut Origin) {
        for (cpu, events) in std::mem::take(&mut self.expected) {
            self.add_gap(cpu, i64::MAX, events);
        }
        if self.is_declared && self.gaps.is_empty() {
            self.gaps.add(Gap::new(i64::MIN, i64::MAX, 1));
            origin.remarks.push(
                "perf lost events and the text does not say when, so no latency can be trusted. \
                 Run `perf script --show-lost-events`."
                    .into(),
            );
        }
        if self.overwritten > 0 {
            self.gaps.add(Gap::new(i64::MIN, self.whole_from_ns(), self.overwritten));
        }
        origin.gaps = self.gaps;
    }

    /// When the last of the buffers begins that may have been overwritten.
    fn whole_from_ns(&self) -> i64 {
        let lines = || self.buffers.values().map(|buffer| buffer.lines);
        // Lines that were filtered out afterwards hide how full each was.
        let is_all_here = lines().sum::<u64>() >= self.held / 2 && self.held > 0;
        let least = if is_all_here { lines().max().unwrap_or(0) / FULL_ONE_IN } else { 0 };
        let full = self.buffers.values().filter(|buffer| buffer.lines >= least);
        full.map(|buffer| buffer.first_ns).max().unwrap_or(i64::MIN)
    }
}

/// The events that ftrace's buffers hold, and those that were written to them.
fn header_counts(text: &[u8]) -> Option<(u64, u64)> {
    let mut counts = Cursor(match text.strip_prefix(b"# entries-in-buffer/entries-written:") {
        Some(counts) => counts,
        None => text.strip_prefix(b"# latency:")?.split(|&byte| byte == b'#').nth(1)?,
    });
    Some((counts.number()?, counts.after(b'/')?.number()?))
}
