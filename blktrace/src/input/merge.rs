//! Merges streams that are each in order of time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use super::reader::Reader;
use crate::error::Error;
use crate::trace::Trace;

pub struct Merge {
    /// Each with its next record.
    streams: Vec<(Reader, Trace)>,
    order: BinaryHeap<Reverse<(i64, u8, usize)>>,
}

impl Merge {
    pub fn new(readers: Vec<Reader>) -> Result<Self, Error> {
        let mut merge = Self { streams: Vec::new(), order: BinaryHeap::new() };
        for mut reader in readers {
            if let Some(first) = reader.next()? {
                merge.order.push(turn(&first, merge.streams.len()));
                merge.streams.push((reader, first));
            }
        }
        Ok(merge)
    }

    #[inline]
    pub fn next(&mut self) -> Result<Option<Trace>, Error> {
        let Some(mut earliest) = self.order.peek_mut() else { return Ok(None) };
        let Reverse((.., stream)) = *earliest;
        let (reader, next) = &mut self.streams[stream];
        let trace = *next;
        match reader.next()? {
            Some(later) => (*next, *earliest) = (later, turn(&later, stream)),
            None => drop(PeekMut::pop(earliest)),
        }
        Ok(Some(trace))
    }
}

/// A note's time may be on another clock, so it holds nothing up.
#[inline]
fn turn(trace: &Trace, stream: usize) -> Reverse<(i64, u8, usize)> {
    let time_ns = if trace.kind.is_note() { i64::MIN } else { trace.time_ns };
    Reverse((time_ns, trace.kind.lateness(), stream))
}
