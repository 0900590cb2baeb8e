//! Threads write while the rings are merged.

use std::collections::HashMap;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread;

use super::writer::{Event, KIND, Writer, merge, rings};

const RINGS: usize = 2;
/// As when a probe interrupts another on one CPU.
const THREADS_IN_RING: usize = 2;
/// Enough for some thirty laps of each ring.
const EVENTS_IN_THREAD: usize = 4000;

#[derive(Default)]
struct Shared {
    /// No two readings are equal, so a time also serves as an id.
    clock: AtomicU64,
    /// The id of some record that has been committed.
    committed: AtomicU64,
    lost: AtomicU64,
    is_reader_gone: AtomicBool,
}

impl Shared {
    fn now_ns(&self) -> u64 {
        self.clock.fetch_add(1, SeqCst) + 1
    }
}

/// Gives the ring and the position for a record of that time, from a thread with that ring for its own.
type Reserve = fn(&[Writer], usize, u64) -> Option<(&Writer, u64)>;

/// Returns each record's id, with that of one that was committed before it began.
fn write(writers: &[Writer], own: usize, reserve: Reserve, shared: &Shared) -> Vec<(u64, u64)> {
    let mut written = Vec::new();
    while written.len() < EVENTS_IN_THREAD && !shared.is_reader_gone.load(SeqCst) {
        let cause = shared.committed.load(SeqCst);
        let id = shared.now_ns();
        let Some((writer, position)) = reserve(writers, own, id) else {
            shared.lost.fetch_add(1, SeqCst);
            thread::yield_now();
            continue;
        };
        if id.is_multiple_of(101) {
            thread::yield_now();
        }
        writer.commit(position, Event { ts_ns: id, id });
        shared.committed.store(id, SeqCst);
        written.push((id, cause));
    }
    written
}

/// Lets the writers end if the reader panics.
struct Reading<'a>(&'a Shared);

impl Drop for Reading<'_> {
    fn drop(&mut self) {
        self.0.is_reader_gone.store(true, SeqCst);
    }
}

#[test]
fn each_record_comes_once_and_after_its_cause_or_is_counted_as_lost() {
    write_and_merge(|writers, own, now_ns| Some((&writers[own], writers[own].reserve(now_ns)?)));
}

#[test]
fn so_it_is_when_the_writers_contend_and_turn_to_other_rings() {
    write_and_merge(|writers, own, now_ns| {
        let mut tries = writers.iter().cycle().skip(own).take(8);
        let place = tries.find_map(|writer| Some((writer, writer.contend(now_ns % 7 == 0).ok()?)));
        if place.is_none() {
            writers[own].count_lost(now_ns);
        }
        place
    });
}

fn write_and_merge(reserve: Reserve) {
    let (mut rings, writers) = rings(RINGS, 8);
    let (shared, mut merged, mut lost) = (&Shared::default(), Vec::new(), 0);
    let written: Vec<_> = thread::scope(|scope| {
        let _reading = Reading(shared);
        let (writers, each) = (&writers, (0..RINGS).cycle().take(RINGS * THREADS_IN_RING));
        let threads: Vec<_> =
            each.map(|own| scope.spawn(move || write(writers, own, reserve, shared))).collect();
        loop {
            let is_last = threads.iter().all(|thread| thread.is_finished());
            merged.extend(merge(&mut rings, shared.now_ns()).0);
            lost += rings.take_overflow().map_or(0, |overflow| overflow.records[KIND as usize]);
            if is_last {
                break threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect();
            }
            thread::yield_now();
        }
    });

    assert_eq!(lost, shared.lost.load(SeqCst));
    assert!(merged.iter().all(|event| event.id == event.ts_ns), "a record is torn");
    let order: HashMap<_, _> = merged.iter().map(|event| event.id).zip(0..).collect();
    assert_eq!([merged.len(), order.len()], [RINGS * THREADS_IN_RING * EVENTS_IN_THREAD; 2]);
    for (id, cause) in written.into_iter().filter(|&(_, cause)| cause != 0) {
        assert!(order[&cause] < order[&id], "{id} came before its cause {cause}");
    }
}
