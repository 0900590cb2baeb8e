//! What the matcher knows between one event and the next.

use rustc_hash::FxHashSet;

use super::ages::Ages;
use super::open::BySector;
use crate::gaps::GapMarker;
use crate::survey::{DeviceSurvey, Survey};
use crate::trace::Kind;

/// What the matching had to put up with.
#[derive(Default)]
pub struct Tally {
    pub unpaired: u64,
    pub unseen_requeues: u64,
    pub twins: u64,
    pub evicted: u64,
}

/// What is known of one traced device.
pub struct Device<'a> {
    pub seen: &'a DeviceSurvey,
    pub shows_completions: bool,
    pub disk: u32,
    /// The traced partition, or the disk again.
    pub partition: u32,
    pub announced: BySector,
    /// Bios from their Q, and requests that the driver does not hold.
    pub waiting: BySector,
    pub dispatched: BySector,
    pub ages: Ages,
    pub flushes: Flushes,
}

/// When the last two flush requests that completed were dispatched.
pub struct Flushes {
    pub last_ns: i64,
    pub previous_ns: i64,
}

impl Default for Flushes {
    fn default() -> Self {
        Self { last_ns: i64::MAX, previous_ns: i64::MIN }
    }
}

/// What an I/O stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Grain {
    Bio,
    /// A whole request, which begins with this event.
    Request(Kind),
}

/// What all devices share.
pub struct Shared<'a> {
    pub survey: &'a Survey,
    pub partitions: FxHashSet<u32>,
    /// What to add to the capture's times.
    pub offset_ns: i64,
    /// The last serial number that was given out.
    pub serial: u64,
    pub gaps: GapMarker<'a>,
    pub grain: Grain,
    /// When I/Os were first seen after their start. Those soon after the capture's start are normal.
    pub orphans_ns: Vec<i64>,
    pub tally: Tally,
}
