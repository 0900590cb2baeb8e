//! Describes a capture as a run.

use iorec_schema::rows::Segment;
use iorec_schema::{lack, subject};

use crate::lacks::Lacks;
use crate::names::Names;
use crate::survey::Survey;
use crate::trace::Kind;

/// The tracepoint behind each action. Every capture that is not filtered has the first three.
const TRACEPOINTS: [(Kind, &str); 14] = [
    (Kind::Queue, "block_bio_queue"),
    (Kind::Dispatch, "block_rq_issue"),
    (Kind::Complete, "block_rq_complete"),
    (Kind::GetRequest, "block_getrq"),
    (Kind::BackMerge, "block_bio_backmerge"),
    (Kind::FrontMerge, "block_bio_frontmerge"),
    (Kind::Insert, "block_rq_insert"),
    (Kind::Requeue, "block_rq_requeue"),
    (Kind::Split, "block_split"),
    (Kind::Remap, "block_bio_remap"),
    (Kind::Plug, "block_plug"),
    (Kind::Sleep, "block_sleeprq"),
    (Kind::Start, "block_io_start"),
    (Kind::Done, "block_io_done"),
];

/// `offset_ns` is what is added to the capture's times.
pub fn describe_run(
    survey: &Survey,
    host: &str,
    names: &Names,
    lacks: &Lacks,
    offset_ns: i64,
) -> Segment {
    let tool = survey.origin.tool;
    let lacking = lack::ALL.iter().map(|lack| lack.0).filter(|lack| lacks.contains(lack));
    let tracepoints = |among: &[(Kind, &str)], is_seen: bool| {
        // A snooper does not say what it attached to.
        let among = if tool.is_snooper() { &[] } else { among };
        let matching = among.iter().filter(|(kind, _)| survey.has(*kind) == is_seen);
        matching.map(|(_, name)| *name).collect::<Vec<_>>().join(" ")
    };
    let traced: Vec<_> = survey.devices.keys().map(|&number| names.name(number)).collect();
    let subjects =
        [subject::BLOCK].into_iter().chain(survey.has(Kind::Sleep).then_some(subject::TAG));
    Segment {
        host: host.to_owned(),
        run: format!("{:016x}", fastrand::u64(..)),
        start_ts_ns: survey.first_ns + offset_ns,
        monotonic_offset_ns: offset_ns - survey.notes.zero_ns(),
        kernel: "unknown".into(),
        cpus: survey.cpus.into(),
        recorder: concat!(env!("CARGO_PKG_NAME"), " ", env!("CARGO_PKG_VERSION")).into(),
        detail: if lacks.contains(lack::QUEUE) { "lite" } else { "full" }.into(),
        probes: tracepoints(&TRACEPOINTS, true),
        missing_probes: Some(tracepoints(&TRACEPOINTS[..3], false)).filter(|list| !list.is_empty()),
        device_filter: Some(traced.join(" ")),
        recorded: Some(subjects.collect::<Vec<_>>().join(" ")),
        imported_from: Some(tool.name().into()),
        lacks: Some(lacking.collect::<Vec<_>>().join(" ")).filter(|list| !list.is_empty()),
        ..Segment::default()
    }
}
