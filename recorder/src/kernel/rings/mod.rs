//! The reading end of the per-CPU rings: merges them into one stream, in causal order.
//!
//! A probe commits its record before the kernel moves the I/O on. So once the clock has passed
//! `T`, every cause of a record stamped `T` or earlier is in some ring, and merging by time up to
//! `T` cannot put an effect before its cause.

mod window;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64};

use iorec_abi::tables::PerRing;
use iorec_abi::{Header, RingSlot, WAKE_DIVISOR, contention, failure, kind};

use super::mapped::MappedArray;
use super::ring_size::RingSize;

/// The most records that are passed on at once.
pub const MAX_RUN: usize = 1024;
/// The probes get their slots back once so many are read.
const RELEASE_AFTER: u64 = 256;

/// With so many rings and records to merge, they are sorted a window at a time.
const CROWD: (usize, u64) = (3, 2048);

/// What the probes could not deliver since the last look.
pub struct Overflow {
    /// Monotonic. The start is missing if a race hid it.
    pub start_ns: Option<u64>,
    pub end_ns: u64,
    pub records: [u64; kind::COUNT],
    pub failures: [u64; failure::NAMES.len()],
}

#[derive(Clone, Copy, Default)]
struct Cursor {
    position: u64,
    /// How far the probes have been told, which is not after every record, to spare their cache line.
    released: u64,
    /// The ring's head when the merge began.
    end: u64,
    last_ts_ns: u64,
}

/// What follows a run of records.
enum Next {
    /// A record with this time, which is too late for the run.
    Later(u64),
    /// The run is as long as it may be.
    More,
    Empty,
    /// Reserved but not yet written. It may hide records behind it.
    Busy,
}

pub struct Rings {
    size: RingSize,
    states: Vec<MappedArray<PerRing>>,
    slots: Vec<MappedArray<RingSlot>>,
    cursors: Vec<Cursor>,
}

/// One word of a ring's state.
macro_rules! state {
    ($rings:expr, $ring:expr, $($field:tt)+) => {
        // SAFETY: the word is mapped and aligned, and probes access it only as a whole.
        unsafe { AtomicU64::from_ptr(&raw mut (*$rings.states[$ring].pointer(0)).state.$($field)+) }
    };
}

impl Rings {
    /// For each ring, one state and `1 << size.shift` slots, all of which start as zeros.
    pub fn new(
        size: RingSize,
        states: Vec<MappedArray<PerRing>>,
        slots: Vec<MappedArray<RingSlot>>,
    ) -> Self {
        assert!(slots.iter().all(|ring| ring.length() == 1 << size.shift));
        let cursors = vec![Cursor::default(); size.rings as usize];
        Self { size, states, slots, cursors }
    }

    fn head(&self, ring: usize) -> u64 {
        state!(self, ring, head).load(SeqCst) % contention::CONTENDER
    }

    /// Passes on the records stamped up to `until_ns`, which must be in the past. Returns the time
    /// up to which the stream is now complete, which is earlier if a probe was caught mid-write.
    pub fn merge<E>(
        &mut self,
        mut until_ns: u64,
        mut sink: impl FnMut(&[RingSlot]) -> Result<(), E>,
    ) -> Result<u64, E> {
        for ring in 0..self.cursors.len() {
            self.cursors[ring].end = self.head(ring);
        }
        let backlogs = self.cursors.iter().map(|cursor| cursor.end - cursor.position);
        let busy =
            Vec::from_iter(backlogs.clone().enumerate().filter(|it| it.1 > 0).map(|it| it.0));
        let backlog = backlogs.sum();
        if busy.len() >= CROWD.0 && backlog >= CROWD.1 {
            self.merge_windows((&busy, backlog), until_ns, &mut sink)?;
        }
        let mut waiting = BinaryHeap::from_iter(busy.into_iter().map(|ring| Reverse((0, ring))));
        while let Some(Reverse((_, ring))) = waiting.pop() {
            let turn_ends_ns = waiting.peek().map_or(u64::MAX, |next| next.0.0).min(until_ns);
            let mut cursor = self.cursors[ring];
            loop {
                let (run, next) = self.run(ring, &cursor, turn_ends_ns);
                if let Some(last) = run.last() {
                    cursor.last_ts_ns = last.ts_ns.max(cursor.last_ts_ns);
                    sink(run)?;
                    cursor.position += run.len() as u64;
                    self.release_if_due(ring, &mut cursor);
                }
                match next {
                    Next::More => continue,
                    Next::Later(ts_ns) if ts_ns <= until_ns => waiting.push(Reverse((ts_ns, ring))),
                    Next::Busy => until_ns = until_ns.min(cursor.last_ts_ns),
                    Next::Later(_) | Next::Empty => {}
                }
                break;
            }
            self.cursors[ring] = cursor;
        }
        for (ring, cursor) in self.cursors.iter_mut().enumerate() {
            cursor.released = cursor.position;
            state!(self, ring, tail).store(cursor.position, Release);
        }
        Ok(until_ns)
    }

    #[inline]
    fn release_if_due(&self, ring: usize, cursor: &mut Cursor) {
        if cursor.position - cursor.released >= RELEASE_AFTER {
            cursor.released = cursor.position;
            state!(self, ring, tail).store(cursor.position, Release);
        }
    }

    /// The ring's next records that lie side by side, and are stamped up to `until_ns`.
    #[inline]
    fn run(&self, ring: usize, cursor: &Cursor, until_ns: u64) -> (&[RingSlot], Next) {
        let shift = self.size.shift;
        let start = (cursor.position & ((1 << shift) - 1)) as usize;
        let left = (cursor.end - cursor.position) as usize;
        let limit = left.min((1 << shift) - start).min(MAX_RUN);
        let first = self.slots[ring].pointer(start);
        let lap_bit = Header::new(0, Header::LAP, 0).0;
        let last_lap = if (cursor.position >> shift) & 1 == 0 { 0 } else { lap_bit };
        // SAFETY: the slots up to `limit` are within the ring, and a header is only ever written
        // as a whole. Once it shows this lap, the probe has finished with the slot, and none will
        // touch it until the tail has moved past it.
        unsafe {
            let run = |length| std::slice::from_raw_parts(first, length);
            let header =
                |length| AtomicU32::from_ptr(&raw mut (*first.add(length)).header.0).load(Acquire);
            let is_written = |length| header(length) & lap_bit != last_lap;
            // Eight at a time, with one test of their headers.
            let are_written = |from| match last_lap {
                0 => (from..from + 8).fold(lap_bit, |all, at| all & header(at)) != 0,
                _ => (from..from + 8).fold(0, |any, at| any | header(at)) & lap_bit == 0,
            };
            let mut sure = 0;
            while sure + 8 <= limit
                && are_written(sure)
                && (0..8).all(|step| (*first.add(sure + step)).ts_ns <= until_ns)
            {
                sure += 8;
            }
            for length in sure..limit {
                if !is_written(length) {
                    return (run(length), Next::Busy);
                }
                let ts_ns = (*first.add(length)).ts_ns;
                if ts_ns > until_ns {
                    return (run(length), Next::Later(ts_ns));
                }
            }
            (run(limit), if limit == left { Next::Empty } else { Next::More })
        }
    }

    pub fn has_backlog(&self) -> bool {
        let mark = (1 << self.size.shift) / WAKE_DIVISOR;
        self.cursors
            .iter()
            .enumerate()
            .any(|(ring, cursor)| self.head(ring) - cursor.position >= mark)
    }

    pub fn take_overflow(&self) -> Option<Overflow> {
        let mut overflow = Overflow {
            start_ns: Some(u64::MAX),
            end_ns: 0,
            records: [0; kind::COUNT],
            failures: Default::default(),
        };
        let take = |counter: &AtomicU64| {
            if counter.load(SeqCst) == 0 { 0 } else { counter.swap(0, SeqCst) }
        };
        for ring in 0..self.cursors.len() {
            let start_ns = take(state!(self, ring, loss_start_ns));
            let mut lost_here = 0;
            for (kind, total) in overflow.records.iter_mut().enumerate() {
                let lost = take(state!(self, ring, lost[kind]));
                (*total, lost_here) = (*total + lost, lost_here + lost);
            }
            if lost_here > 0 {
                overflow.start_ns = overflow.start_ns.min((start_ns != 0).then_some(start_ns));
                overflow.end_ns = overflow.end_ns.max(state!(self, ring, loss_end_ns).load(SeqCst));
            }
            for (failure, total) in overflow.failures.iter_mut().enumerate() {
                *total += take(state!(self, ring, failures[failure]));
            }
        }
        (overflow.end_ns != 0 || overflow.failures.iter().any(|&count| count > 0))
            .then_some(overflow)
    }
}

#[cfg(test)]
mod tests;
