//! The marks that a rate limit leaves, and that a disk which is merely slow or full does not.

use std::collections::BTreeMap;

use iorec_schema::rows::Device;

use super::disk::{Disk, Request};
use super::interval_union::IntervalUnion;
use super::thresholds::{EVEN_GAP_SPREAD, LEAST_DELAY_NS};
use super::time_order::in_time_order;
use crate::model::periods::Periods;

#[derive(Clone, Copy, Debug, Default)]
pub struct Pacing {
    /// Summed over I/Os, the time from getting a request to its last dispatch.
    pub ready_ns: f64,
    /// Time for which the driver held nothing although a request was ready for it.
    pub withheld_ns: f64,
    /// Requests that ended about the mean gap after the one before.
    pub even_gaps: f64,
}

impl Pacing {
    pub fn add(&mut self, other: Self) {
        self.ready_ns += other.ready_ns;
        self.withheld_ns += other.withheld_ns;
        self.even_gaps += other.even_gaps;
    }
}

/// These two keep requests from an idle driver of their own accord.
pub fn idles_by_design(device: &Device) -> bool {
    matches!(device.scheduler.as_deref(), Some("bfq" | "kyber"))
}

/// By window.
pub fn measure(disk: &Disk, window_ns: i64) -> BTreeMap<i64, Pacing> {
    let mut windows = BTreeMap::<i64, Pacing>::new();
    let mut add =
        |ts_ns: i64, pacing| windows.entry(ts_ns.div_euclid(window_ns)).or_default().add(pacing);
    for &(since_ns, until_ns) in &disk.ready {
        add(until_ns, Pacing { ready_ns: (until_ns - since_ns) as f64, ..Pacing::default() });
    }
    if !idles_by_design(&disk.device) {
        let ready = Periods::from_iter(disk.ready.iter().copied());
        for (since_ns, until_ns) in pauses(&disk.requests) {
            let withheld_ns = ready.within(since_ns, until_ns) as f64;
            add(until_ns, Pacing { withheld_ns, ..Pacing::default() });
        }
    }
    let long = disk.requests.iter().filter(|request| {
        request.is_measured && (request.end_ns - request.start_ns) as f64 >= LEAST_DELAY_NS
    });
    let all_ns = in_time_order(&Vec::from_iter(long.map(|request| request.end_ns)), |&ns| ns);
    let mut rest_ns = &all_ns[..];
    while let Some(first_ns) = rest_ns.first() {
        let is_within = |ns: &i64| ns.div_euclid(window_ns) == first_ns.div_euclid(window_ns);
        let ends_ns;
        (ends_ns, rest_ns) = rest_ns.split_at(rest_ns.partition_point(is_within));
        let mean_ns = window_ns as f64 / ends_ns.len() as f64;
        let gaps_ns = ends_ns.windows(2).map(|pair| (pair[1] - pair[0]) as f64);
        let even = gaps_ns.filter(|ns| (ns - mean_ns).abs() <= EVEN_GAP_SPREAD * mean_ns);
        add(ends_ns[0], Pacing { even_gaps: even.count() as f64, ..Pacing::default() });
    }
    windows
}

/// The times at which the driver was empty for longer than a busy CPU would leave it so.
fn pauses(requests: &[Request]) -> impl Iterator<Item = (i64, i64)> {
    let mut busy = IntervalUnion::default();
    requests.iter().filter_map(move |request| {
        let since_ns = busy.end_ns();
        busy.add(request.start_ns, request.end_ns);
        let since_ns = since_ns?;
        ((request.start_ns - since_ns) as f64 >= LEAST_DELAY_NS)
            .then_some((since_ns, request.start_ns))
    })
}
