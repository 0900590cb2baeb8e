//! What a snapshot is worth keeping: more the worse it was, and less the oftener it has happened.

use std::collections::VecDeque;

use iorec_schema::rows::Trigger;

/// A task that stood still for a second fared as badly as one that was slowed for this many.
pub const STALL_FACTOR: i64 = 10;
/// An error, or a lack of space, counts as a stall of a minute.
pub const OF_FAULT_NS: i64 = 600_000_000_000;
/// One is clearly worse than another at this many times its severity or worth.
pub const CLEARLY_WORSE: i64 = 4;
/// A repeat is within this factor. So an outage is no repeat of the same disk's nightly hiccup.
const ALIKE_FACTOR: i64 = 2;
/// Worth halves in a week, or the room would in time be filled for good.
const HALF_LIFE_NS: f64 = 7.0 * 86_400e9;
const MOST_REMEMBERED: usize = 4096;

/// An earlier release's trigger has none of its own.
pub fn severity_ns(trigger: &Trigger) -> i64 {
    trigger.severity_ns.unwrap_or_else(|| match trigger.rule.as_str() {
        "error" => OF_FAULT_NS,
        _ => STALL_FACTOR.saturating_mul(trigger.end_ts_ns - trigger.start_ts_ns),
    })
}

fn are_alike(one: &Trigger, other: &Trigger) -> bool {
    let (own_ns, other_ns) = (severity_ns(one), severity_ns(other));
    one.signature.is_some()
        && one.signature == other.signature
        && own_ns.max(other_ns) / ALIKE_FACTOR <= own_ns.min(other_ns)
}

/// That of a snapshot with the triggers `own`, among `all` that are kept.
pub fn worth(own: &[Trigger], all: &[&Trigger]) -> f64 {
    let now_ns = all.iter().map(|trigger| trigger.end_ts_ns).max().unwrap_or(0);
    let worths = own.iter().map(|trigger| {
        // The first of a series has become as common as the last.
        let alike = all.iter().copied().filter(|other| are_alike(trigger, other)).chain([trigger]);
        let repeats = alike.filter_map(|other| other.repeats).max().unwrap_or(0).max(0);
        let age = now_ns.saturating_sub(trigger.end_ts_ns).max(0) as f64 / HALF_LIFE_NS;
        severity_ns(trigger) as f64 / (repeats as f64 + 1.0) / age.exp2()
    });
    worths.fold(0.0, f64::max)
}

/// The latest triggers, of snapshots that have gone too.
pub struct Memory(VecDeque<Trigger>);

impl Memory {
    pub fn new(kept: impl Iterator<Item = Trigger>) -> Self {
        Self(kept.collect())
    }

    /// How many snapshots before `snapshot` had one like it.
    pub fn repeats_of(&self, trigger: &Trigger, snapshot: Option<&str>) -> i64 {
        let alike = self.0.iter().filter(|earlier| are_alike(trigger, earlier));
        let counts =
            alike.map(|it| it.repeats.unwrap_or(0) + i64::from(Some(&*it.snapshot) != snapshot));
        counts.max().unwrap_or(0)
    }

    pub fn add(&mut self, trigger: &Trigger, snapshot: &str) {
        self.0.drain(..self.0.len().saturating_sub(MOST_REMEMBERED));
        self.0.push_back(Trigger {
            snapshot: snapshot.to_owned(),
            detail: None,
            ..trigger.clone()
        });
    }
}
