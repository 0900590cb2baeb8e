//! The SQL that gives each picture's figures.

use crate::explore::grid::Grid;
use crate::explore::kept::spans::Panel;
use crate::explore::scope::{Scope, all_of};
use crate::model::recording::Recording;
use crate::sql::fill;
use crate::time::Period;

const ONLY_EVENTS: &str =
    "-- This reads the events. The thinned past has these tables too, as thinned.NAME.\n";

fn over_spans(
    panel: Panel,
    (recording, scope, period): (&Recording, &Scope, Period),
    template: &str,
    terms: &[(&str, &str)],
) -> String {
    let on_tasks = all_of([scope.on_hosts(), scope.on_devices(), scope.on_tasks()]);
    let on_cgroups = scope.on_cgroups().map(|any| format!("(cgroup IS NULL OR {any})"));
    let (spans, filter) = match panel {
        Panel::Writeback => (include_str!("writeback.sql"), on_tasks),
        Panel::Throttle => (include_str!("throttle.sql"), on_tasks),
        Panel::Waits => (include_str!("waits.sql"), on_tasks),
        Panel::Pressure => (include_str!("pressure.sql"), all_of([scope.on_hosts(), on_cgroups])),
    };
    let spans = fill(spans, &[("filter", &filter), ("owner", &scope.owner_sql("comm", "pid"))]);
    let [since, until] = [period.start_ns, period.end_ns].map(|ns| ns.to_string());
    let shared = [("spans", spans.trim_end()), ("since", &since), ("until", &until)];
    let note = if recording.filled.touches(None, period) { ONLY_EVENTS } else { "" };
    let terms = [&shared[..], terms].concat();
    [note, &fill(include_str!("inside.sql"), &terms), &fill(template, &terms)].concat()
}

pub fn lanes(panel: Panel, recording: &Recording, scope: &Scope, grid: Grid) -> String {
    let (keys, only) = match panel {
        Panel::Writeback => ("reason, device", ""),
        Panel::Throttle => ("kind, owner", ""),
        Panel::Waits => ("kind", " WHERE NOT is_kernel_thread"),
        Panel::Pressure => ("resource, cgroup", ""),
    };
    let terms = [("keys", keys), ("only", only), ("bin_ns", &(grid.bin_us * 1000).to_string())];
    over_spans(panel, (recording, scope, grid.period()), include_str!("lanes.sql"), &terms)
}

pub fn flame(recording: &Recording, scope: &Scope, period: Period) -> String {
    over_spans(Panel::Waits, (recording, scope, period), include_str!("flame.sql"), &[])
}
