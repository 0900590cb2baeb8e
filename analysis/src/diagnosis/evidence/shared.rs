//! Evidence that several causes give. The constants are for reading its results from a case.

use super::query::EvidenceQuery;
use crate::diagnosis::case::Case;
use crate::sql::literal;

pub const CALLS: &str = include_str!("calls.sql");
pub const DEPTH: &str = include_str!("depth.sql");
pub const DIRTIERS: &str = include_str!("dirtiers.sql");
pub const LOAD: &str = include_str!("load.sql");
pub const PERIODS: &str = include_str!("periods.sql");
pub const SHARES: &str = include_str!("shares.sql");
pub const THROTTLES: &str = include_str!("throttles.sql");
pub const VICTIMS_CALLS: &str = include_str!("victims_calls.sql");

/// A condition on `vfs`.
pub const IS_SYNC: &str = "(op LIKE '%sync%' OR journal_ns > 0)";

/// The device's make and settings.
pub fn device(caption: &'static str) -> EvidenceQuery {
    EvidenceQuery::new(caption, include_str!("device.sql"))
}

/// The victim's I/O before, during and after.
pub fn victims_periods(caption: &'static str) -> EvidenceQuery {
    EvidenceQuery::new(caption, PERIODS).or_thinned(include_str!("thinned/periods.sql"))
}

/// The same for everyone's.
pub fn disks_periods(caption: &'static str) -> EvidenceQuery {
    victims_periods(caption).with("victim", "true")
}

pub fn shares(case: &Case) -> EvidenceQuery {
    let is_thinned = case.recording.is_thinned;
    let caption = if is_thinned {
        "Whose requests the disk had meanwhile"
    } else {
        "Whose requests it waited for"
    };
    EvidenceQuery::new(caption, SHARES).or_thinned(include_str!("thinned/shares.sql"))
}

/// The rates of the culprit's I/O or, without a culprit, of the victim's.
pub fn load(caption: &'static str) -> EvidenceQuery {
    EvidenceQuery::new(caption, LOAD).or_thinned(include_str!("thinned/load.sql"))
}

pub fn dirtiers() -> EvidenceQuery {
    EvidenceQuery::new("Whose data was written", DIRTIERS)
        .or_thinned(include_str!("thinned/dirtiers.sql"))
}

/// The rows of `throttle` of that kind, with the victim's first.
pub fn throttles(caption: &'static str, kind: &str) -> EvidenceQuery {
    EvidenceQuery::new(caption, THROTTLES)
        .or_thinned(include_str!("thinned/throttles.sql"))
        .with("kind", literal(kind))
        .alias("chosen", "task")
}

/// Who a throttle of the block layer held, and what it let through.
pub fn holds(kind: &str) -> Vec<EvidenceQuery> {
    vec![
        throttles("Who was held", kind).alias("chosen", "culprit_task"),
        load("What was let through"),
    ]
}

/// The rows of `vfs` that meet the condition.
pub fn calls(caption: &'static str, condition: &str) -> EvidenceQuery {
    EvidenceQuery::new(caption, CALLS)
        .or_thinned(include_str!("thinned/calls.sql"))
        .with("calls", condition)
}

/// The victim's among them, together.
pub fn victims_calls(condition: &str) -> EvidenceQuery {
    EvidenceQuery::new("The victim's, together", VICTIMS_CALLS)
        .or_thinned(include_str!("thinned/victims_calls.sql"))
        .with("calls", condition)
}

pub fn syncs() -> EvidenceQuery {
    calls("The syncs that waited", IS_SYNC)
}

/// Where the victim's time went, and how full the queue was.
pub fn queue(case: &Case) -> Vec<EvidenceQuery> {
    vec![
        victims_periods("The victim's time before the driver (q2d) and in it"),
        shares(case),
        EvidenceQuery::new("Requests in the driver", DEPTH)
            .or_thinned(include_str!("thinned/depth.sql")),
        device("The queue's settings"),
    ]
}
