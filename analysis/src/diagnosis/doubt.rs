//! Says so, before anything else, when a finding rests on a load that is only partly known.

use iorec_schema::lack;
use iorec_schema::rows::{Loss, words};

use super::advice::{Advice, text};
use super::case::Case;
use super::cause::Cause;
use super::evidence::EvidenceQuery;
use super::thresholds::INCOMPLETE_ONE_IN;
use crate::model::recording::Segment;

const INCOMPLETE: &str = "\
SELECT count(*) AS ios, count(missing) AS incomplete,
       round(100.0 * count(missing) / count(*), 1) AS incomplete_pct
FROM io
WHERE {scope} AND {windows}
HAVING count(missing) * {one_in} >= count(*) AND count(*) > 0";

const THINNED_INCOMPLETE: &str = "\
SELECT sum(count) AS ios, {lost} AS lost_events, round(100.0 * {lost} / (sum(count) + {lost}), 1) AS incomplete_pct
FROM thinned.io_totals
WHERE {host} AND {windows}
HAVING {lost} * {one_in} >= sum(count)";

/// Only where events were lost, which spares most findings the query.
pub fn evidence(case: &Case, cause: &dyn Cause) -> Option<EvidenceQuery> {
    let query =
        EvidenceQuery::new("The I/Os that miss events", INCOMPLETE).or_thinned(THINNED_INCOMPLETE);
    let lost: i64 = losses(case).map(|loss| loss.events).sum();
    (cause.rests_on_load() && losses(case).next().is_some())
        .then(|| query.with("one_in", INCOMPLETE_ONE_IN).with("lost", lost))
}

pub fn sentence(case: &Case, cause: &dyn Cause) -> Option<String> {
    let (why, place) = (reason(case, cause)?, case.phrases().place);
    Some(format!("This may be wrong, as the load on {place} is not fully known: {why}."))
}

pub fn advice(case: &Case, cause: &dyn Cause) -> Option<Advice> {
    reason(case, cause)
        .map(|_| text("Before you act on this, record all of the disk's I/O, without loss."))
}

fn reason(case: &Case, cause: &dyn Cause) -> Option<String> {
    if !cause.rests_on_load() {
        return None;
    }
    if let Some(percent) = case.figure(INCOMPLETE, "incomplete_pct") {
        let most = if case.recording.is_thinned { "up to " } else { "" };
        return Some(format!("{most}{percent:.1}% of its I/Os miss events"));
    }
    if losses(case).any(|loss| loss.kind == Loss::OF_WHOLE_CPU) {
        return Some("the capture lacks the events of a CPU".into());
    }
    if let Some(reason) = segments(case).find_map(|segment| of_import(segment, case)) {
        return Some(reason.into());
    }
    segments(case).find_map(|segment| {
        let cgroup = segment.files.marker.cgroup_filter.as_deref().filter(|&path| path != "/");
        let cgroup =
            cgroup.map(|path| format!("only the I/O of {} was recorded", case.cgroup_name(path)));
        cgroup.or(has_only_partitions(segment, case.scope.name())
            .then(|| "it was recorded by partition, and not as a whole".into()))
    })
}

/// What another tool's trace leaves open. Lost lines leave no I/O that misses events.
fn of_import(segment: &Segment, case: &Case) -> Option<&'static str> {
    let reasons = [
        (lack::DISPATCHES, "the trace does not tell time in the queue from time in the device"),
        (lack::STAGE, "the trace's time in the device may include that in the queue"),
        (lack::SUBMITTERS, "the trace names who dispatched an I/O, and not who submitted it"),
        (lack::QUEUE, "the trace does not show the I/O that waited in the queue"),
        (lack::FINE_TIMES, "the trace's times are too coarse to show what was ahead"),
    ];
    let marker = &segment.files.marker;
    let has_lost_lines = marker.is_without(lack::BIOS) && losses(case).next().is_some();
    let found = reasons.into_iter().find(|(lack, _)| marker.is_without(lack));
    found.map(|(_, reason)| reason).or(has_lost_lines.then_some("the trace lost some of its I/Os"))
}

/// Whether the recorder was asked for partitions of the disk, or volumes on them, and not for it.
fn has_only_partitions(segment: &Segment, disk: &str) -> bool {
    let asked = Vec::from_iter(words(&segment.files.marker.device_filter));
    let lower = segment.devices.iter().flat_map(|device| words(&device.lower));
    let whole = Vec::from_iter(asked.iter().copied().chain(lower));
    let mut partitions = segment.devices.iter().filter(|one| one.parent.as_deref() == Some(disk));
    !asked.is_empty()
        && !whole.contains(&disk)
        && partitions.any(|partition| whole.contains(&partition.device.as_str()))
}

/// Those of the host that the evidence's period touches.
fn segments<'a>(case: &'a Case) -> impl Iterator<Item = &'a Segment> {
    case.recording.segments().filter(|segment| {
        segment.host() == case.scope.host()
            && segment.period().touches(case.worst.since_ns, case.worst.until_ns)
    })
}

fn losses<'a>(case: &'a Case) -> impl Iterator<Item = &'a Loss> {
    case.recording.losses().filter_map(|(segment, loss)| {
        let drift_ns = segment.files.marker.wall_drift_ns;
        let is_then = loss.start_ts_ns + drift_ns <= case.worst.until_ns
            && loss.end_ts_ns + drift_ns >= case.worst.since_ns;
        (is_then && segment.host() == case.scope.host() && loss.kind != Loss::OF_LOG_LINES)
            .then_some(loss)
    })
}
