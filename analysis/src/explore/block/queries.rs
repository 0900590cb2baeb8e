//! The SQL that gives each picture's figures.

use super::patch::Patch;
use crate::explore::grid::Grid;
use crate::explore::kept::ios::edge_ns;
use crate::explore::scope::{Scope, all_of, begun_in};
use crate::model::owner::sql::{self as owner, Field};
use crate::model::recording::{DiskName, Recording, Segment};
use crate::report::felt::Felt;
use crate::sql::fill;
use crate::time::Period;

const ONLY_EVENTS: &str = "-- This reads the events. For the thinned past see thinned.io_totals, io_histogram and slow_io.\n";

/// The template may read `felt`: the scope's rows of `io` that meet `condition`.
fn over_felt(
    (recording, scope, period): (&Recording, &Scope, Period),
    condition: Option<String>,
    template: &str,
    terms: &[(&str, &str)],
) -> String {
    let [comm, pid] = [Field::Comm, Field::Pid].map(owner::label);
    let felt = Felt::with_any_holds(recording);
    let shared = [
        ("io", &*felt.table()),
        ("felt", &felt.latency_ns()),
        ("latency", recording.whole_stage().column()),
        ("filter", &*all_of([Some(scope.on_ios(period)), condition])),
        ("owner", &scope.owner_sql(&comm, &pid)),
    ];
    let note = if recording.filled.touches(None, period) { ONLY_EVENTS } else { "" };
    let terms = [&shared[..], terms].concat();
    [note, &fill(include_str!("felt.sql"), &terms), &fill(template, &terms)].concat()
}

pub fn heat(recording: &Recording, scope: &Scope, disk: &DiskName, grid: Grid) -> String {
    let (template, terms) = (include_str!("heat.sql"), [("bin", &*grid.sql())]);
    over_felt((recording, scope, grid.period()), Some(disk.condition()), template, &terms)
}

pub fn owners(recording: &Recording, scope: &Scope, disk: &DiskName, grid: Grid) -> String {
    let period = grid.period();
    let [bin, since, until] =
        [grid.bin_us * 1000, period.start_ns, period.end_ns].map(|ns| ns.to_string());
    let terms = [("bin_ns", &*bin), ("since", &since), ("until", &until)];
    // From as early as any I/O can have begun that was still under way.
    let touching = recording.segments().filter(|one| one.period().end_ns >= period.start_ns);
    let start_ns = touching.map(Segment::oldest_open_ns).fold(period.start_ns, i64::min);
    let (template, begun) = (include_str!("owners.sql"), Period { start_ns, ..period });
    over_felt((recording, scope, begun), Some(disk.condition()), template, &terms)
}

pub fn stack(recording: &Recording, scope: &Scope, grid: Grid) -> String {
    over_felt((recording, scope, grid.period()), None, include_str!("stack.sql"), &[])
}

pub fn patch(recording: &Recording, scope: &Scope, patch: &Patch) -> String {
    let period = scope.period(recording);
    let (low, high) = patch.buckets.unzip();
    let terms = [(
        "patch",
        &*all_of([
            patch.period.map(begun_in),
            low.map(|bucket| format!("felt_ns > {}", edge_ns(bucket))),
            high.map(|bucket| format!("felt_ns <= {}", edge_ns(bucket + 1))),
        ]),
    )];
    let layer = scope.devices.is_empty().then(|| "is_top_layer".to_owned());
    let widest = patch.period.map_or(period, |own| period.hull(own));
    over_felt((recording, scope, widest), layer, include_str!("patch.sql"), &terms)
}
