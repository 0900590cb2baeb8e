//! The I/Os that a finding is about and that never completed. They have no latency, only a least one.

use crate::diagnosis::Finding;
use crate::model::recording::{Recording, Segment};
use crate::sql::literal;

const CAUSES: [&str; 3] = ["stuck_io", "frozen", "no_space"];
/// A younger one may just have been under way when the recording ended.
const LEAST_US: i64 = 1_000_000;

/// SQL for how long such an I/O was seen to last, and NULL for any other.
pub fn lasted_ns(recording: &Recording, findings: &[Finding]) -> Option<String> {
    let cases = findings.iter().filter(|it| CAUSES.contains(&it.cause)).filter_map(|finding| {
        let (host, since_us) = (finding.scope.host(), finding.since_ns / 1000 - 1);
        let until_us = finding.until_ns.min(watched_until(recording, host, finding.since_ns)?) / 1000;
        Some(format!(
            "WHEN state = 'in_flight' AND host = {} AND CAST(ts AS BIGINT) BETWEEN {since_us} AND {} \
             THEN ({until_us} - CAST(ts AS BIGINT)) * 1000 ",
            literal(host),
            until_us - LEAST_US,
        ))
    });
    let cases = String::from_iter(cases);
    (!cases.is_empty()).then(|| format!("CASE {cases}END"))
}

/// The end of the unbroken run of events that has that moment.
fn watched_until(recording: &Recording, host: &str, ns: i64) -> Option<i64> {
    let own = recording.event_segments().filter(|segment| segment.host() == host);
    let mut later = own.skip_while(|segment| segment.period().end_ns <= ns);
    let first = later.next()?;
    let follows = |(segment, sequence): &(&Segment, i64)| {
        segment.files.marker.run == first.files.marker.run
            && segment.files.marker.sequence == *sequence
    };
    let last = later.zip(first.files.marker.sequence + 1..).take_while(follows).last();
    Some(last.map_or(first, |(segment, _)| segment).period().end_ns)
}
