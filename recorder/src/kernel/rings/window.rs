//! Merges a short time at once. Where many rings are busy, each next record is in another ring, and
//! sorting costs a fraction of what choosing among them does.

use std::sync::mpsc::{channel, sync_channel};

use iorec_abi::RingSlot;
use iorec_segment::prefetch_bytes;

use super::{MAX_RUN, Next, Rings};

const DIGIT_BITS: u32 = 9;
/// A time within a window has two digits.
const LENGTH_NS: u64 = 1 << (2 * DIGIT_BITS);
/// With so many records to merge, another thread sorts each window while the last is passed on.
const WORTH_A_THREAD: u64 = if cfg!(test) { 2500 } else { 1 << 17 };
const WINDOWS_AHEAD: usize = 4;
/// The processor cannot foresee so many streams, and each is too short for it to pick up.
const RINGS_AHEAD: usize = 2;
const MOST_EXPECTED: usize = 32;

impl Rings {
    /// Merges those rings, which have so many records. It leaves the rest to the caller when it meets a
    /// slot that is being written.
    pub(super) fn merge_windows<E>(
        &mut self,
        (rings, backlog): (&[usize], u64),
        until_ns: u64,
        sink: &mut impl FnMut(&[RingSlot]) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut pass_on = |window: &[RingSlot]| window.chunks(MAX_RUN).try_for_each(&mut *sink);
        // The first window is most likely empty, and only finds the earliest record.
        let mut next_ns = Some(0);
        let mut take = |window: &mut Vec<RingSlot>| {
            let start_ns = next_ns.filter(|&ns| ns <= until_ns)?;
            let end_ns = until_ns.min(start_ns.saturating_add(LENGTH_NS - 1));
            next_ns = self.take_window(rings, start_ns, end_ns, window)?;
            Some(())
        };
        if backlog >= WORTH_A_THREAD {
            std::thread::scope(|scope| {
                let ((to_caller, sorted), (to_sorter, spent)) =
                    (sync_channel(WINDOWS_AHEAD), channel());
                let take = &mut take;
                // If it cannot start, this thread does its work.
                let _ = std::thread::Builder::new().name("merge".into()).spawn_scoped(
                    scope,
                    move || {
                        let mut window = Vec::new();
                        while take(&mut window).is_some() && to_caller.send(window).is_ok() {
                            window = spent.try_recv().unwrap_or_default();
                        }
                    },
                );
                sorted.into_iter().try_for_each(|window: Vec<RingSlot>| {
                    pass_on(&window).map(|()| drop(to_sorter.send(window)))
                })
            })?;
        }
        let mut window = Vec::new();
        while take(&mut window).is_some() {
            pass_on(&window)?;
        }
        Ok(())
    }

    fn expect(&self, ring: usize, records: usize) {
        let next = self.slots[ring]
            .pointer(self.cursors[ring].position as usize & ((1 << self.size.shift) - 1));
        prefetch_bytes(next, records * size_of::<RingSlot>());
    }

    /// Replaces `window` with the records up to `end_ns`, and returns when the next is, if there is one.
    /// `None`, with nothing taken, if a slot is being written.
    fn take_window(
        &mut self,
        rings: &[usize],
        start_ns: u64,
        end_ns: u64,
        window: &mut Vec<RingSlot>,
    ) -> Option<Option<u64>> {
        // A key is a record's time since the start, above its position among the records.
        let (mut records, mut keys) = (
            Vec::<&RingSlot>::with_capacity(window.capacity()),
            Vec::with_capacity(window.capacity()),
        );
        let expected = (window.len() / rings.len()).min(MOST_EXPECTED) + 2;
        let (mut moved, mut next_ns) = (Vec::with_capacity(rings.len()), None::<u64>);
        for (turn, &ring) in rings.iter().enumerate() {
            if let Some(&later) = rings.get(turn + RINGS_AHEAD) {
                self.expect(later, expected);
            }
            let (mut cursor, mut latest_ns) = (self.cursors[ring], start_ns);
            let next = loop {
                let (run, next) = self.run(ring, &cursor, end_ns);
                keys.extend(run.iter().zip(records.len() as u64..).map(|(record, position)| {
                    // None goes before one that lies before it.
                    latest_ns = record.ts_ns.max(latest_ns);
                    (latest_ns - start_ns) << 32 | position
                }));
                records.extend(run);
                cursor.position += run.len() as u64;
                cursor.last_ts_ns = run.last().map_or(0, |last| last.ts_ns).max(cursor.last_ts_ns);
                match next {
                    Next::More => {}
                    Next::Busy => return None,
                    Next::Later(ts_ns) => break Some(ts_ns),
                    Next::Empty => break None,
                }
            };
            next_ns = next_ns.into_iter().chain(next).min();
            moved.push(cursor);
        }
        let keys = sorted_by_digit(&sorted_by_digit(&keys, 32), 32 + DIGIT_BITS);
        window.clear();
        window.extend(keys.into_iter().map(|key| *records[key as u32 as usize]));
        for (&ring, mut cursor) in rings.iter().zip(moved) {
            self.release_if_due(ring, &mut cursor);
            self.cursors[ring] = cursor;
        }
        Some(next_ns)
    }
}

/// Those with the same digit keep their order.
fn sorted_by_digit(keys: &[u64], shift: u32) -> Vec<u64> {
    let digit = |key: u64| (key >> shift) as usize % (1 << DIGIT_BITS);
    let (mut places, mut before) = ([0u32; 1 << DIGIT_BITS], 0);
    keys.iter().for_each(|&key| places[digit(key)] += 1);
    places.iter_mut().for_each(|place| before += std::mem::replace(place, before));
    let mut sorted = vec![0; keys.len()];
    for &key in keys {
        sorted[places[digit(key)] as usize] = key;
        places[digit(key)] += 1;
    }
    sorted
}
