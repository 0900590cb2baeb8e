//! What a run keeps between the budget's steps.

use std::time::Duration;

use iorec_schema::rows::Segment;
use rustix::time::{ClockId, clock_gettime};

use super::budget::{Budget, Usage};
use crate::kernel::families::Level;

pub struct Steps {
    pub budget: Budget,
    /// The first segment's marker.
    pub asked: Segment,
    /// Some bios have had a Q and others not.
    pub is_mixed: bool,
    pub has_warned: bool,
}

impl Steps {
    pub fn new(percent: f64, levels: Vec<Level>, asked: &Segment, start_ns: u64) -> Self {
        let start = Usage { time: Duration::from_nanos(start_ns), ..cpu_usage() };
        let budget = Budget::new(asked.cpus as f64 * percent / 100.0, levels, start);
        Self { budget, asked: asked.clone(), is_mixed: false, has_warned: false }
    }
}

pub fn cpu_usage() -> Usage {
    let read = |clock| clock_gettime(clock).try_into().unwrap_or_default();
    let (cpu, loop_cpu) = (read(ClockId::ProcessCPUTime), read(ClockId::ThreadCPUTime));
    Usage { cpu, loop_cpu, ..Usage::default() }
}
