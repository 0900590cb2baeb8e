//! Estimates how long a victim's processes waited for each other's syncs.
//!
//! A database lets one process at a time write and sync its log. The others wait for that one on a lock of the
//! program's own, which the kernel does not show as a wait for storage. Threads are left out,
//! as a runtime may move one task from thread to thread.

use super::case::Case;
use super::evidence::EvidenceQuery;
use super::profile::Class;
use super::thresholds::{IN_TURN_ONE_IN, LOG_SYNCS};

const TURNS: &str = include_str!("evidence/turns.sql");

pub fn evidence(case: &Case) -> Option<EvidenceQuery> {
    let may_take_turns =
        case.suffered.reads_ns < case.suffered.total_ns && case.cast.victim_pids.len() > 1;
    let query = EvidenceQuery::new("Its processes that sync one file in turn", TURNS);
    (may_take_turns && matches!(case.incident.profile.class, Class::DiskDelay | Class::Held))
        .then(|| query.with("least_syncs", LOG_SYNCS).with("one_in", IN_TURN_ONE_IN))
}

/// For the part of those turns' time that is due to the cause, which blocked the victim for
/// `shown_ns` by its own evidence.
pub fn waited_ns(case: &Case, shown_ns: f64) -> f64 {
    let figures = case.figure(TURNS, "others_waited_ns").zip(case.figure(TURNS, "total_ns"));
    let in_writes_ns =
        shown_ns * (1.0 - case.suffered.reads_ns / case.suffered.total_ns) + case.joined_ns();
    figures.map_or(0.0, |(waited_ns, total_ns)| waited_ns * (in_writes_ns / total_ns).min(1.0))
}

pub fn sentence(case: &Case) -> Option<String> {
    let sentence = "Its processes sync in turn, so others waited behind each slow sync; that time is estimated.";
    case.figure(TURNS, "others_waited_ns").map(|_| sentence.to_owned())
}
