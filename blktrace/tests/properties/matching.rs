//! Matching by sector recovers the latencies that a synthetic workload was made from.

use iorec_schema::event::Action;

use crate::SEEDS;
use crate::encode::USUAL;
use crate::imported::import_bytes;
use crate::workload::{Event, renumber, workload};

#[test]
fn merges_splits_and_requeues_give_the_true_latencies() {
    for seed in SEEDS {
        let workload = workload(seed);
        let imported = import_bytes(USUAL.file(&workload.events)).unwrap();
        assert_eq!(imported.latencies(), workload.truth, "seed {seed}");
        assert_eq!((imported.report.warnings.len(), imported.report.lost_events), (1, 0));
        assert!(imported.warns("no wall clock"));
    }
}

#[test]
fn a_capture_filtered_to_some_actions_gives_the_same_latencies() {
    for (seed, left_out) in SEEDS.flat_map(|seed| ["X", "RI", "XD", "XRD"].map(|out| (seed, out))) {
        let mut workload = workload(seed);
        workload.events.retain(|event| !left_out.contains(event.action));
        renumber(&mut workload.events);
        let imported = import_bytes(USUAL.file(&workload.events)).unwrap();
        assert_eq!(imported.latencies(), workload.truth, "seed {seed} without {left_out}");
        assert_eq!(imported.warns("no D events of 8,0"), left_out.contains('D'));
        assert_eq!(imported.report.lost_events, 0, "seed {seed} without {left_out}");
    }
}

/// Reads of one sector, 1 ms apart, each of which takes 30 µs, and others between them.
fn hot_sector() -> Vec<Event> {
    let first = Event { action: 'Q', sectors: 8, ..workload(0).events[0].clone() };
    let steps = (0..40).flat_map(|io| "QGDC".chars().zip(0..).map(move |step| (io, step)));
    let event = |(io, (action, step)): (u64, (char, u64))| Event {
        time_ns: io * 500_000 + step * 10_000,
        sector: 64 + io % 2 * 1000,
        action,
        ..first.clone()
    };
    steps.map(event).collect()
}

#[test]
fn a_dropped_completion_does_not_shift_later_ones_at_its_sector() {
    let mut events = hot_sector();
    assert_eq!(events.remove(4 * 10 + 3).action, 'C');
    renumber(&mut events);
    let imported = import_bytes(USUAL.file(&events)).unwrap();
    let latencies: Vec<_> = imported.latencies().into_iter().map(|(_, ns)| ns).collect();
    assert_eq!(latencies, [30_000; 39]);
    assert!(imported.warns("in mid-capture: 1."));
    assert_eq!(imported.report.lost_events, 1);
}

#[test]
fn a_hole_in_the_sequence_is_a_gap() {
    let mut events = hot_sector();
    renumber(&mut events);
    events.drain(42..45);
    let imported = import_bytes(USUAL.file(&events)).unwrap();
    let gaps: Vec<_> = imported.rows.iter().filter(|row| row.action == Action::Gap).collect();
    assert_eq!(gaps.len(), 1);
    let around = [41, 42].map(|index| events[index].time_ns as i64);
    assert_eq!([gaps[0].ts_ns, gaps[0].loss_end_ns()], around);
    assert_eq!(imported.report.lost_events, 3);
}
