//! What the rows of `blame` are made from: each victim's wait at each stage of each window, in shares.

use std::ops::ControlFlow;

use super::baselines::Baselines;
use super::disk::Disk;
use super::rounded::{Rounder, Source};
use super::window::Stage;
use super::window_builder::each_window;
use crate::time::Period;

pub struct Charges<'a> {
    /// That of the window, on the wall clock.
    pub start_ns: i64,
    pub victim: usize,
    pub stage: Stage,
    pub blocked: Blocked,
    pub shares_ns: &'a [(Source, i64)],
}

/// The part of its latency for which a victim's threads were blocked.
#[derive(Clone, Copy, Default)]
pub struct Blocked(f64);

impl Blocked {
    pub fn of(self, wait_ns: i64) -> i64 {
        (wait_ns as f64 * self.0).round() as i64
    }
}

/// Visits those of every party that has I/Os, until `visit` breaks off.
pub fn each_charges(
    disk: &Disk,
    baselines: &Baselines,
    period: Period,
    mut visit: impl FnMut(Charges) -> ControlFlow<()>,
) -> ControlFlow<()> {
    let (mut rounder, mut flow) = (Rounder::new(&disk.parties.all), ControlFlow::Continue(()));
    each_window(disk, baselines, period, |window, sharer| {
        let are_wanted = vec![flow.is_continue(); window.waits.len()];
        sharer.share_out(window, &are_wanted, &mut |waits, shares| {
            let (victim, stages) = (waits.victim, [Stage::Queue, Stage::Device]);
            let blocked = Blocked(waits.blocked_ns as f64 / waits.latency_ns.max(1) as f64);
            for (stage, shares_ns) in stages.into_iter().zip(shares.into_iter().flatten()) {
                if flow.is_continue() {
                    let (start_ns, total_ns) = (window.start_ns, waits.by_stage_ns[stage as usize]);
                    let shares_ns = rounder.round(shares_ns, total_ns, victim);
                    flow = visit(Charges { start_ns, victim, stage, blocked, shares_ns });
                }
            }
        });
    });
    flow
}
