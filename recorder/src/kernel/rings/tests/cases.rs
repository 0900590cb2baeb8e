//! Cases that can be checked by hand.

use iorec_abi::failure;

use super::writer::{Event, KIND, Writer, merge, rings};
use crate::kernel::rings::{MAX_RUN, Rings};

/// 256 slots, which is the smallest ring.
const SMALL: u32 = 8;

fn at(ts_ns: u64) -> Event {
    Event { ts_ns, id: ts_ns }
}

fn push(writer: &Writer, times: impl IntoIterator<Item = u64>) {
    times.into_iter().for_each(|ts_ns| assert!(writer.push(at(ts_ns))));
}

fn ids(rings: &mut Rings, until_ns: u64) -> (Vec<u64>, u64) {
    let (events, reached_ns) = merge(rings, until_ns);
    (events.iter().map(|event| event.id).collect(), reached_ns)
}

#[test]
fn rings_are_merged_by_time_and_later_records_wait() {
    let (mut rings, writers) = rings(3, SMALL);
    push(&writers[0], [2, 3, 7]);
    push(&writers[2], [1, 4, 5, 9]);
    assert_eq!(ids(&mut rings, 5), (vec![1, 2, 3, 4, 5], 5));
    assert_eq!(ids(&mut rings, 6), (vec![], 6));
    assert_eq!(ids(&mut rings, 10), (vec![7, 9], 10));
}

#[test]
fn a_ring_wraps_without_repeating_an_earlier_lap() {
    let (mut rings, writers) = rings(1, SMALL);
    // 100 does not divide the ring, and 128 ends at its end.
    let mut end = 0;
    for length in [128, 128, 100, 100, 100, 100, 100, 100, 192] {
        let times = end + 1..=end + length;
        end += length;
        push(&writers[0], times.clone());
        assert_eq!(ids(&mut rings, end), (times.collect(), end));
        assert_eq!((ids(&mut rings, end).0, writers[0].tail()), (vec![], end));
    }
}

#[test]
fn ties_keep_each_ring_s_order_and_none_is_left_behind() {
    let (mut rings, writers) = rings(3, SMALL);
    for (ring, writer) in (0..).zip(&writers) {
        (0..20).for_each(|index| assert!(writer.push(Event { ts_ns: 5, id: ring * 20 + index })));
    }
    assert_eq!(ids(&mut rings, 4), (vec![], 4));
    let (mut found, reached_ns) = ids(&mut rings, 5);
    // Which ring comes first is left open. The sort is stable.
    found.sort_by_key(|id| id / 20);
    assert_eq!((found, reached_ns), ((0..60).collect(), 5));
}

#[test]
fn a_probe_that_was_overtaken_before_it_reserved_keeps_its_place_in_the_ring() {
    let (mut rings, writers) = rings(2, SMALL);
    push(&writers[0], [5, 2]);
    push(&writers[1], [3, 6]);
    assert_eq!(ids(&mut rings, 10), (vec![3, 5, 2, 6], 10));
}

#[test]
fn a_slow_writer_holds_back_every_ring_until_it_commits() {
    for (slow, other) in [(0, 1), (1, 0)] {
        let (mut rings, writers) = rings(2, SMALL);
        push(&writers[slow], [2]);
        let position = writers[slow].reserve(4).unwrap();
        push(&writers[slow], [6]);
        push(&writers[other], [1, 3, 5, 7]);
        assert_eq!(ids(&mut rings, 10), (vec![1, 2], 2));
        assert_eq!(ids(&mut rings, 11), (vec![], 2));
        writers[slow].commit(position, at(4));
        assert_eq!(ids(&mut rings, 12), (vec![3, 4, 5, 6, 7], 12));
    }
}

#[test]
fn what_the_last_lap_left_in_a_reserved_slot_is_not_taken_for_a_record() {
    let (mut rings, writers) = rings(1, SMALL);
    for ts_ns in 1..=3 << SMALL {
        let position = writers[0].reserve(ts_ns).unwrap();
        assert_eq!(ids(&mut rings, ts_ns), (vec![], ts_ns - 1));
        writers[0].commit(position, at(ts_ns));
        assert_eq!(ids(&mut rings, ts_ns), (vec![ts_ns], ts_ns));
    }
}

#[test]
fn an_overflow_is_counted_once_with_its_times_and_damages_nothing() {
    let (mut rings, writers) = rings(2, SMALL);
    let room = writers[0].room();
    push(&writers[0], 1..=room);
    push(&writers[1], room + 1..=2 * room);
    assert!(rings.take_overflow().is_none());
    for (ring, ts_ns) in [(1, 1001), (0, 1002), (1, 1003), (0, 1004), (0, 1005)] {
        assert!(!writers[ring].push(at(ts_ns)));
    }

    let overflow = rings.take_overflow().unwrap();
    assert_eq!((overflow.start_ns, overflow.end_ns), (Some(1001), 1005));
    assert_eq!((overflow.records[KIND as usize], overflow.records.iter().sum::<u64>()), (5, 5));
    assert!(rings.take_overflow().is_none());
    assert_eq!(ids(&mut rings, 2000), ((1..=2 * room).collect(), 2000));
    push(&writers[0], [2001]);
    assert_eq!(ids(&mut rings, 2001).0, [2001]);
}

#[test]
fn an_overflow_whose_start_a_race_hid_has_none() {
    let (rings, writers) = rings(2, SMALL);
    for writer in &writers {
        push(writer, 1..=writer.room());
        assert!(!writer.push(at(1000)));
    }
    writers[0].hide_loss_start();
    let overflow = rings.take_overflow().unwrap();
    assert_eq!((overflow.start_ns, overflow.end_ns), (None, 1000));
}

#[test]
fn a_probe_s_other_failures_are_reported_without_a_gap() {
    let (rings, writers) = rings(2, SMALL);
    writers.iter().for_each(|writer| writer.count_failure(failure::FILE_NAME));
    let overflow = rings.take_overflow().unwrap();
    assert_eq!((overflow.failures[failure::FILE_NAME], overflow.end_ns), (2, 0));
    assert!(rings.take_overflow().is_none());
}

#[test]
fn a_quarter_of_a_ring_is_a_backlog() {
    let (mut rings, writers) = rings(2, SMALL);
    push(&writers[1], 1..64);
    assert!(!rings.has_backlog());
    push(&writers[1], [64]);
    assert!(rings.has_backlog());
    merge(&mut rings, 64);
    assert!(!rings.has_backlog());
}

#[test]
fn slots_are_given_back_during_a_long_merge_but_only_once_they_have_been_read() {
    let (mut rings, writers) = rings(1, 11);
    push(&writers[0], 1..=1500);
    let mut read = 0;
    let merged = rings.merge(1500, |run| {
        assert!((read - writers[0].tail()) < MAX_RUN as u64);
        read += run.len() as u64;
        Ok::<_, ()>(())
    });
    assert_eq!((merged, read, writers[0].tail()), (Ok(1500), 1500, 1500));
}

#[test]
fn an_error_from_the_sink_ends_the_merge() {
    let (mut rings, writers) = rings(1, SMALL);
    push(&writers[0], [1]);
    assert_eq!(rings.merge(1, |_| Err("full")), Err("full"));
}
