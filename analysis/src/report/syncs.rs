//! The data behind the charts of fsync and fdatasync.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::analyses::group::Group;
use crate::analyses::only::Only;
use crate::analyses::vfs::COUNTED_EVERY_NS;
use crate::analyses::vfs::calls::{Calls, Intervals};
use crate::engine::{Engine, Query};
use crate::error::Error;
use crate::time::{Bins, Period};

#[derive(Deserialize)]
pub struct Step {
    start_ns: i64,
    count: i64,
    p50_ns: i64,
    p99_ns: i64,
    max_ns: i64,
}

/// Short syncs are counted only once a second, so a step is the fewest bins that last as long.
fn step_ns(bins: Bins) -> i64 {
    (COUNTED_EVERY_NS as u64).next_multiple_of(bins.bin_ns as u64) as i64
}

pub fn query(engine: &Engine, places: &str, bins: Bins) -> Result<Query, Error> {
    let only = Only { ops: vec!["fsync".into(), "fdatasync".into()], files: Vec::new() };
    let intervals = Some(Intervals { origin_ns: bins.start_ns, length_ns: step_ns(bins) });
    let calls = Calls { engine, places, only: &only, by: &[Group::Device], intervals };
    calls.figures_in(include_str!("syncs.sql"), &[])
}

/// Each step's figures in each of its bins. The last step may be cut short by `period`.
pub fn series<'a>(steps: impl Iterator<Item = &'a Step>, bins: Bins, period: Period) -> Value {
    let bins_of = |step: &'a Step| {
        let end_ns = (step.start_ns + step_ns(bins)).min(period.end_ns).max(step.start_ns + 1);
        let per_s = (step.count as f64 * 1e10 / (end_ns - step.start_ns) as f64).round() / 10.0;
        (bins.index(step.start_ns)..=bins.index(end_ns - 1)).map(move |bin| (bin, per_s, step))
    };
    let points: Vec<_> = steps.flat_map(bins_of).collect();
    let each = |field: fn(&Step) -> i64| Vec::from_iter(points.iter().map(|point| field(point.2)));
    json!({
        "step_ms": step_ns(bins) / 1_000_000,
        "bin": Vec::from_iter(points.iter().map(|point| point.0)),
        "per_s": Vec::from_iter(points.iter().map(|point| point.1)),
        "p50_ns": each(|step| step.p50_ns),
        "p99_ns": each(|step| step.p99_ns),
        "max_ns": each(|step| step.max_ns),
    })
}
